"""The GPU as a `Machine`. No other module imports numba.cuda."""

import warnings
from collections.abc import Callable
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from banditcomm.common import checks
from banditcomm.common.checks import InputError
from banditcomm.runner.job import Machine

THREADS_PER_BLOCK = 128  # small enough to launch whatever number of registers a body needs
cuda: Any = None  # numba.cuda. The simulator replaces it in a kernel's globals, so it must be one


def library() -> ModuleType:
    """numba.cuda as NVIDIA's numba-cuda package provides it, not Numba's deprecated built-in target."""
    checks.extra("numba_cuda", "backend", "cuda")
    return checks.extra("numba.cuda", "backend", "cuda")


@cache
def launcher(body: Callable[..., None]) -> Any:
    """The CUDA kernel that runs `body(i, *arguments)` in thread i. It compiles once per argument types."""
    global cuda
    cuda = library()

    def each(count: int, arguments: tuple[Any, ...]) -> None:
        i = cuda.grid(1)
        if i < count:
            body(i, *arguments)

    kernel = cuda.jit(each)
    kernel.extensions.append(_NoneAsNull())
    return kernel


class _NoneAsNull:
    """numba-cuda compiles an argument of None to an unused pointer, but cannot pack one for a launch."""

    def prepare_args(self, kind: Any, value: Any, **_: Any) -> tuple[Any, Any]:
        return (import_module("numba.cuda.types").uintp, 0) if value is None else (kind, value)


def map_arrays(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply `function` to the host and device arrays in nested tuples and NamedTuples."""
    if isinstance(value, tuple):
        items = [map_arrays(function, item) for item in value]
        return getattr(type(value), "_make", tuple)(items)
    return function(value) if isinstance(value, np.ndarray) or hasattr(value, "copy_to_host") else value


class Gpu(Machine):
    """The first visible NVIDIA GPU. Launches queue up in order, and `get` and `poll` wait for them."""

    is_gpu = True

    def __init__(self) -> None:
        super().__init__()
        self._cuda = library()
        try:
            self.free_bytes = min(self._cuda.current_context().get_memory_info().free, 2**40)
        except Exception as error:  # the driver's bindings raise many types, with no common base
            cause = " ".join(str(error).split())[:200] or type(error).__name__
            raise InputError(
                "backend",
                "cuda found no usable GPU. Install NVIDIA's driver for CUDA 12 or later and check that "
                f"nvidia-smi lists a GPU, or use the backend threads. The driver said: {cause}",
            ) from None

    def poll(self) -> None:
        self._cuda.synchronize()  # otherwise the host would queue minutes of work that cannot be stopped
        super().poll()

    def put(self, value: Any) -> Any:
        def move(array: Any) -> Any:
            on_host = isinstance(array, np.ndarray)
            return self._cuda.to_device(np.require(array, requirements=["C", "W"])) if on_host else array

        return map_arrays(move, value)

    def get(self, array: Any) -> np.ndarray:
        return array.copy_to_host()

    def copy(self, source: Any, target: Any) -> None:
        if target.size:
            target.copy_to_device(source)

    def launch(self, body: Any, count: int, *arguments: Any) -> None:
        if count == 0:
            return
        threads = min(int(count), THREADS_PER_BLOCK)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Grid size")  # a warm-up or a small run cannot fill a GPU
            launcher(body)[-(-int(count) // threads), threads](int(count), arguments)
