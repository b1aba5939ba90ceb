"""Compiler options, in one place.

`@body` marks logic that compiles for the CPU and for CUDA and also runs as plain Python. It cannot
allocate, so scratch arrays are passed in. `@kernel` marks a CPU entry point that Python calls.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import event
from numba.extending import register_jitable

from banditcomm.compiled.linking import LinkOnly
from banditcomm.compiled.sources import fingerprint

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
    """Compile on first call, release the GIL, and cache on disk.

    Numba's own cache ignores edits to callees in other files. Ours lives in a folder named by all the
    code that the kernel can reach, and is skipped if that folder cannot be used.
    """
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **OPTIONS)
    users = numba.config.CACHE_DIR
    checked = "-checked" if numba.config.BOUNDSCHECK else ""
    folder = Path(
        users or platformdirs.user_cache_dir(), "banditcomm", fingerprint(function.__module__) + checked
    )
    numba.config.CACHE_DIR = str(folder)
    try:
        dispatcher = compiled(function)
        if numba.config.DISABLE_JIT:
            return function
        dispatcher.enable_caching()
        if Path(dispatcher.stats.cache_path).is_relative_to(folder):
            return cast(F, dispatcher)
    except RuntimeError:  # Numba found no writable folder at all
        pass
    finally:
        numba.config.CACHE_DIR = users
    return cast(F, compiled(function))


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
