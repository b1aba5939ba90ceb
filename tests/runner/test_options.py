import math
import sys
import threading
import time

import numba
import pytest

from banditcomm import InputError
from banditcomm.common import limits
from banditcomm.runner import backends
from banditcomm.runner.options import check_options
from banditcomm.runner.run import choose_backend, run
from tests.runner.processes import python
from tests.runner.toys import SlowJob, ToyResult, assert_expected, slow

NONSENSE = ["", "many", -1, 1.5, math.nan, math.inf, 10**30, [], b"x", object()]
BAD = {
    "seeds": [*NONSENSE, 0, None, True],
    "first_seed": [*NONSENSE, None, True],
    "threads": [*NONSENSE, 0, True],
    "backend": [*NONSENSE, 0, None, "GPU"],
    "client": [*NONSENSE, 0, "tcp://", "tcp://:8786", "127.0.0.1:99999"],
    "out": ["", " ", "a\0b", 0, math.nan, [], b"x", True, "x" * 5000],
    "progress": [*NONSENSE, 0],
    "sedes": [3],
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_option_is_named_before_anything_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for value in BAD[name]:
        with pytest.raises(InputError) as caught:
            slow(log="log", **{name: value})
        assert caught.value.name == name
    assert not list(tmp_path.iterdir())


def test_a_misspelt_option_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean threads"):
        slow(thread=2)


def test_a_client_implies_dask_and_contradicts_other_backends():
    assert check_options({"client": "127.0.0.1:1"}).backend == "dask"
    with pytest.raises(InputError, match="client: is for the backend dask"):
        slow(client="127.0.0.1:1", backend="threads")


@pytest.mark.parametrize(("backend", "module"), [("dask", "distributed"), ("cuda", "numba_cuda")])
def test_a_missing_extra_is_named(backend, module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=f"backend: needs the `{backend}` extra"):
        slow(backend=backend)


def test_the_extremes_of_the_seed_range_and_whole_floats():
    assert_expected(slow(seeds=1), range(1))
    assert_expected(slow(seeds=1e2, first_seed=2**62), range(2**62, 2**62 + 100))


def test_all_usable_cores_work_at_once_by_default(monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 5)
    barrier = threading.Barrier(5, timeout=120)

    class Meeting(SlowJob):
        def run(self, seeds, machine):
            barrier.wait()
            return super().run(seeds, machine)

    assert_expected(run(Meeting(), ToyResult, seeds=5), range(5))


def test_seconds_leaves_out_the_warm_up(monkeypatch):
    class Compiling(SlowJob):
        def warm_up(self, machine):
            clock = time.perf_counter
            monkeypatch.setattr(time, "perf_counter", lambda: clock() + 1000)

    assert 0.02 <= run(Compiling(pause=0.01), ToyResult, seeds=2, threads=1).seconds < 1000


@pytest.mark.parametrize(
    ("progress", "terminal", "shown"),
    [(None, False, False), (None, True, True), (True, False, True), (False, True, False)],
)
def test_the_progress_bar_goes_to_standard_error(progress, terminal, shown, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    slow(seeds=7, progress=progress)
    out, err = capsys.readouterr()
    assert out == ""
    assert "0/7" in err if shown else err == ""


def test_a_notebook_gets_a_progress_bar(monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    assert check_options({}).progress


def test_a_run_too_large_for_memory_is_refused_with_the_estimate(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "free_memory", lambda: 10**9)
    with pytest.raises(
        InputError, match=r"seeds: 1,000,000 seeds would need 2\.0 GB.* 1\.0 GB is free.*`out`"
    ):
        slow(seeds=10**6, length=100)
    choose_backend(SlowJob(100), {"seeds": 10**6, "out": tmp_path})
    with pytest.raises(InputError, match=r"one running seed would need 5\.0 GB"):
        slow(working=5 * 10**9)


def test_default_threads_give_way_to_memory_and_chosen_ones_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "free_memory", lambda: 10**9)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 16)
    assert choose_backend(SlowJob(working=3 * 10**8), {}).workers == 3
    with pytest.raises(InputError, match="threads: 4 workers .* At most 3 fit"):
        slow(working=3 * 10**8, threads=4)


def test_a_run_too_large_for_the_disk_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "free_memory", lambda: 10**11)
    with pytest.raises(InputError, match=r"out: 1,000,000,000 more seeds would need 2,000\.0 TB of disk"):
        slow(seeds=10**9, length=10**5, out=tmp_path)


def test_the_limit_of_a_container_or_a_batch_job_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "_GROUPS", tmp_path)
    monkeypatch.setattr(limits, "_MEMBERSHIP", tmp_path / "cgroup")
    (tmp_path / "cgroup").write_text("1:cpu:/\n0::/job/step\n")
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "job/step/memory.max").write_text("max\n")
    assert limits.free_memory() > 10**6
    (tmp_path / "job/memory.max").write_text("1000000\n")
    assert limits.free_memory() == 0


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce this limit")
def test_a_limit_on_the_address_space_counts():
    code = """
import psutil, resource
from tests.runner.toys import slow
resource.setrlimit(resource.RLIMIT_AS, [psutil.Process().memory_info().vms + 10**8] * 2)
slow(seeds=10**7)
"""
    assert "InputError: seeds: 10,000,000 seeds would need 1.2 GB of memory" in python(code).stderr


def test_blocks_are_bounded_in_bytes():
    backend = choose_backend(SlowJob(100), {"seeds": 10**5, "threads": 2})
    assert (
        backends.BLOCK_BYTES / 2 < backend.largest_block * SlowJob(100).output_bytes() <= backends.BLOCK_BYTES
    )
