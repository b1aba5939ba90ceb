"""Test a family's CUDA launches without a GPU.

    run = simulate(banditcomm.chain, n=3, seeds=4)  # backend="cuda", in Numba's simulator
    assert_same(run.result, banditcomm.chain(n=3, seeds=4), rtol=1e-9)
    assert set(run.compile()) == {"one_seed"}  # every launch: compiled, linked and its arguments packed

The simulator interprets Python, so keep runs tiny. It checks no types, which is what `compile` is for.
Launched bodies and their NamedTuples must be defined at the top level of a module. Without numba-cuda,
`simulate` skips the test.
"""

import ctypes
import os
import pickle
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from banditcomm.results.result import Result
from banditcomm.runner.cuda import Gpu, map_arrays

CAPABILITY = (7, 5)  # the oldest that numba-cuda targets by default
needs_cuda = pytest.mark.skipif(not find_spec("numba_cuda"), reason="needs the `cuda` extra (numba-cuda)")


@dataclass
class Simulated:
    result: Result
    launches: list  # (body, arguments) for each distinct signature, with arrays cut down to their type

    def compile(self):
        """Compile, link and pack each launch as a real GPU would. Returns the PTX by the body's name."""
        assert self.launches, "the call launched nothing"
        return {body.__name__: compile_launch(body, *arguments) for body, arguments in self.launches}


def simulate(function, /, *arguments, **keywords):
    """Call `function(*arguments, backend="cuda", **keywords)` in a fresh process under the simulator."""
    if not find_spec("numba_cuda"):
        pytest.skip(needs_cuda.kwargs["reason"])
    with tempfile.TemporaryDirectory() as folder:
        exchange = Path(folder, "exchange")
        exchange.write_bytes(pickle.dumps((function, arguments, keywords)))
        child = subprocess.run(
            [sys.executable, "-W", "ignore:overflow:RuntimeWarning", "-m", __name__, exchange],
            cwd=Path(__file__).parents[1],
            env=os.environ | {"NUMBA_ENABLE_CUDASIM": "1"},
            capture_output=True,
            text=True,
        )
        assert child.returncode == 0, child.stderr
        return Simulated(*pickle.loads(exchange.read_bytes()))


def assert_same(got, want, rtol=0.0, atol=0.0):
    """Two results hold the same seeds and arrays. Integers must be equal, and floats within tolerance."""
    assert (got.seeds, got.settings) == (want.seeds, want.settings)
    assert (set(got.per_seed), set(got.shared)) == (set(want.per_seed), set(want.shared))
    for name in [*want.per_seed, *want.shared]:
        if want[name].dtype.kind == "f":
            np.testing.assert_allclose(got[name], want[name], rtol, atol, err_msg=name, strict=True)
        else:
            np.testing.assert_array_equal(got[name], want[name], err_msg=name, strict=True)


def compile_launch(body, *arguments):
    """The PTX of `Gpu.launch(body, count, *arguments)`. Host arrays stand for device arrays here.

    This takes numba-cuda's real path, through typing, compiling and packing the arguments, up to the driver.
    What would reach the driver must fit the compiled kernel's parameters, one for one.
    """
    device = SimpleNamespace(compute_capability=CAPABILITY)
    with (
        mock.patch("numba.cuda.dispatcher.get_current_device", return_value=device),
        mock.patch("numba.cuda.cudadrv.devices.get_context", return_value=SimpleNamespace(device=device)),
        mock.patch("numba.cuda.dispatcher._Kernel.bind"),  # this would load the code onto the device
        mock.patch("numba.cuda.codegen.CUDACodeLibrary.get_cufunc", autospec=True) as loading,
        mock.patch("numba.cuda.cudadrv.driver._to_core_stream"),
        mock.patch("numba.cuda.dispatcher.LaunchConfig"),
        mock.patch("numba.cuda.dispatcher.launch") as driver,
    ):
        Gpu.launch(None, body, 1, *map_arrays(_on_device, arguments))
        (library,) = loading.call_args.args
        assert library.get_cubin()  # fails on any symbol that only the CPU has
        ptx = library.get_asm_str()
    parameters = re.search(r"\.entry [^(]*\(([^)]*)\)", ptx)[1]
    declared = [
        (kind == "f", int(bits) // 8) for kind, bits in re.findall(r"\.param \.([a-z])(\d+)", parameters)
    ]
    assert len(declared) == parameters.count(".param")
    assert list(map(_as_parameter, driver.call_args.args[3:])) == declared
    return ptx


def _on_device(array):
    """A device array like `array`, at an address that is never read."""
    from numba.cuda.cudadrv import devicearray, driver

    memory = driver.MemoryPointer(None, driver.binding.CUdeviceptr(2**20), array.nbytes)
    return devicearray.DeviceNDArray(array.shape, array.strides, array.dtype, gpu_data=memory)


def _as_parameter(value):
    """Whether the driver would pass a packed value as a float, and in how many bytes."""
    if isinstance(value, bool | np.bool_):
        return False, 1
    if isinstance(value, int):
        return False, 8
    return isinstance(value, ctypes.c_float | ctypes.c_double), ctypes.sizeof(value)


def _stand_in(array):
    assert not isinstance(array, np.ndarray), "launch got a host array; move it with machine.put first"
    assert array.is_c_contiguous(), "launch got a strided view; pass the whole array and an index"
    return np.zeros((1,) * array.ndim, array.dtype)


def _signature(value):
    if isinstance(value, tuple):
        return type(value), tuple(map(_signature, value))
    return (value.dtype, value.ndim) if isinstance(value, np.ndarray) else type(value)


def _serve(exchange):
    function, arguments, keywords = pickle.loads(exchange.read_bytes())
    launches, launch = {}, Gpu.launch

    def recording(gpu, body, count, *given):
        small = map_arrays(_stand_in, given)
        launches[body, _signature(small)] = body, small
        launch(gpu, body, count, *given)

    with mock.patch.object(Gpu, "launch", recording):
        result = function(*arguments, backend="cuda", **keywords)
    exchange.write_bytes(pickle.dumps((result, list(launches.values()))))


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
