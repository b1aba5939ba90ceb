"""Compiled kernels on disk.

Numba's own cache misses edits to callees in other files, raises on a damaged file, and lets two processes
claim the same numbered file, after which one signature runs the other's code.

Here a kernel has one file for each signature, named by everything that decides its machine code. The file
repeats the signature, carries a checksum and appears atomically. There is no shared index, so processes
need no lock that a killed one could leave behind: any that race write the same entry. Threads take turns
under Numba's compiler lock.

This stands in for a private part of Numba. Whatever goes wrong, with a file or with Numba's internals, is a
miss, and the kernel compiles as if there were no cache.
"""

import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs

from banditcomm.compiled.sources import fingerprint, source

_CHECKSUM_BYTES = 32


def attach(dispatcher: Any, function: Callable[..., Any]) -> None:
    """Have `dispatcher` cache `function`, if we can read its source and know Numba's interface."""
    theirs: type = type(getattr(dispatcher, "_cache", None))
    if source(function.__module__) and _stands_in_for(theirs):
        dispatcher._cache = KernelCache(function)


class KernelCache:
    """The cache of one kernel. Numba's dispatcher calls the public methods."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        root = numba.config.CACHE_DIR or platformdirs.user_cache_dir()
        self._folder = Path(root, "banditcomm", fingerprint(function.__module__)).absolute()

    @property
    def cache_path(self) -> str:
        return str(self._folder)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The stored compilation, or None."""
        with suppress(Exception):
            from numba.core.compiler import CompileResult

            context.refresh()
            path = self._path(signature, context.codegen())
            content = path.read_bytes()
            checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if checksum == _checksum(path, payload):
                stored_signature, compiled = pickle.loads(payload)
                if stored_signature == signature:  # two types can print alike
                    return CompileResult._rebuild(context, *compiled)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            from numba.core.serialize import dumps

            from banditcomm.common import files  # imported here, it stays out of every kernel's fingerprint

            if compiled.lifted or compiled.library.has_dynamic_globals:  # these hold this process's addresses
                return
            path = self._path(signature, compiled.codegen)
            payload = dumps((signature, compiled._reduce()))
            with files.atomic(path, sync=False) as file:
                file.write(_checksum(path, payload) + payload)

    def flush(self) -> None:
        """Numba calls this to forget stale entries. Ours have other names, and are never read."""

    def _path(self, signature: Any, codegen: Any) -> Path:
        from numba.core.serialize import dumps

        function = self._function
        closure = dumps([cell.cell_contents for cell in function.__closure__ or ()])
        identity = function.__module__, function.__qualname__, function.__code__.co_firstlineno, closure
        releases = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__
        target = codegen.magic_tuple(), numba.config.BOUNDSCHECK, numba.config.OPT
        arguments = list(map(_describe, signature))
        key = hashlib.sha256(repr((identity, arguments, releases, target)).encode()).hexdigest()[:24]
        return self._folder / f"{function.__name__}-{key}.nbc"


def _describe(kind: Any) -> tuple[Any, ...]:
    """A Numba type, with the fields of its NamedTuples, which their printed names leave out."""
    return str(kind), getattr(kind, "fields", ()), list(map(_describe, getattr(kind, "types", ())))


def _checksum(path: Path, payload: bytes) -> bytes:
    """It covers the name too, so that an entry is valid only in its own place."""
    return hashlib.sha256(f"{path.parent.name}/{path.name}".encode() + payload).digest()


@cache
def _stands_in_for(theirs: type) -> bool:
    """Whether `KernelCache` has the methods of Numba's cache class, with as many arguments."""
    return _interface(KernelCache) == _interface(theirs)


def _interface(kind: type) -> dict[str, int]:
    names = {name for name in dir(kind) if not name.startswith("_")} - {"cache_path", "enable", "disable"}
    methods = {name: getattr(kind, name) for name in names}
    return {name: len(inspect.signature(m).parameters) if callable(m) else 0 for name, m in methods.items()}
