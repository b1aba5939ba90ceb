from types import SimpleNamespace

import numpy as np
import pytest

from banditcomm import InputError
from banditcomm.common import limits
from banditcomm.compiled.jit import body
from banditcomm.runner import cuda
from banditcomm.runner.run import choose_backend
from tests.cuda_tools import assert_same, compile_launch, needs_cuda, simulate
from tests.runner.processes import python
from tests.runner.toys import SlowJob, Steps, slow, walk


def test_the_simulator_matches_the_cpu_and_the_launch_compiles(tmp_path):
    # More than one block of threads, and a ragged last one.
    run = simulate(walk, seeds=130, first_seed=7, out=tmp_path)
    assert_same(run.result, walk(seeds=130, first_seed=7), atol=1e-12)
    assert ".entry" in run.compile()["walk_one"]
    with pytest.raises(InputError, match="the device is 'cuda' there and 'cpu' here"):
        walk(seeds=200, out=tmp_path)


@body
def mistyped(i, values):
    values[i] = values[i / 2]


@needs_cuda
def test_compiling_finds_a_type_error():
    with pytest.raises(Exception, match="getitem"):
        compile_launch(mistyped, np.zeros(1))


@body
def optional(i, absent, steps, flag, small, values):
    if absent is None and steps.scales is None and flag:
        values[i] = steps.drift + small


@needs_cuda
def test_none_is_packed_wherever_it_stands(monkeypatch):
    arguments = None, Steps(None, 0.5), True, np.float32(2), np.zeros(1)
    assert ".entry" in compile_launch(optional, *arguments)
    monkeypatch.setattr(cuda._NoneAsNull, "prepare_args", lambda self, kind, value, **_: (kind, value))
    with pytest.raises(NotImplementedError):  # as on a real GPU, so the tests do reach numba-cuda's packing
        compile_launch(optional, *arguments)


@needs_cuda
def test_without_a_gpu_the_error_says_what_to_install_and_nothing_runs(tmp_path):
    code = f"from tests.runner.toys import slow; slow(backend='cuda', out='{tmp_path}/run')"
    error = python(code, CUDA_VISIBLE_DEVICES="", NUMBA_ENABLE_CUDASIM=0).stderr.splitlines()[-1]
    assert "InputError: backend: cuda found no usable GPU. Install NVIDIA's driver" in error
    assert not list(tmp_path.iterdir())


def test_blocks_fit_the_memory_of_the_gpu(monkeypatch):
    context = SimpleNamespace(get_memory_info=lambda: SimpleNamespace(free=2 * 10**9))
    monkeypatch.setattr(cuda, "library", lambda: SimpleNamespace(current_context=lambda: context))
    monkeypatch.setattr(limits, "free_memory", lambda: 10**11)
    backend = choose_backend(SlowJob(working=10**6 - 88), {"backend": "cuda", "seeds": 10**4})
    assert (backend.workers, backend.grain, backend.largest_block) == (1, 1000, 1000)
    with pytest.raises(InputError, match=r"one running seed would need 3\.0 GB of GPU memory"):
        slow(backend="cuda", working=3 * 10**9)
