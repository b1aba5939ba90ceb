"""Compiler options, in one place.

`@body` marks logic that compiles for the CPU and for CUDA and also runs as plain Python. It cannot
allocate, so scratch arrays are passed in. `@kernel` marks a CPU entry point that Python calls.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from banditcomm.compiled import cache
from banditcomm.compiled.linking import LinkOnly

F = TypeVar("F", bound=Callable[..., Any])

# Without `nnan` and `ninf`, tests for NaN and infinity keep working. Without `reassoc` and `arcp`, a
# vectorised loop and its scalar remainder round alike, so a seed's result ignores its place in a block.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "nsz"}}
_BODY_OPTIONS = OPTIONS | {"_nrt": False, "no_cfunc_wrapper": True, "pipeline_class": LinkOnly}


def body(function: F) -> F:
    """Make `function` callable from kernels. Arrays cross its boundary without reference counting."""
    return cast(F, register_jitable(**_BODY_OPTIONS)(function))


def inline(function: F) -> F:
    """A `body` that is always inlined, for the small functions of a hot loop."""
    return cast(F, register_jitable(forceinline=True, **_BODY_OPTIONS)(function))


def kernel(function: F) -> F:
    """Compile on first call, release the GIL, and cache on disk."""
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **OPTIONS)(function)
    cache.attach(dispatcher, function)
    return cast(F, dispatcher)


class _Announcer(event.Listener):
    said = False

    def on_start(self, compilation: Any) -> None:
        if not _Announcer.said:
            _Announcer.said = True
            print("Compiling kernels; later runs load them from the cache.", file=sys.stderr, flush=True)

    def on_end(self, compilation: Any) -> None:
        pass


@contextmanager
def announce_compilation() -> Iterator[None]:
    """Say once, on standard error, if anything has to be compiled inside the block."""
    with event.install_listener("numba:compile", _Announcer()):
        yield
