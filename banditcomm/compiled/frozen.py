"""Private copies of users' jitted functions, which hold the constants as they are now.

Numba reads a function's globals once, when it first compiles it, and `cache=True` keeps that code on disk.
After the user edits a constant, their own dispatcher therefore goes on using the old value. We never call
it. We copy it, with every function, array and module attribute that it reads, and compile the copy.
"""

from types import CellType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core.ccallback import CFunc
from numba.core.typing.templates import builtin_registry
from numba.experimental.jitclass.base import JitClassType
from numba.extending import is_jitted
from numba.np.ufunc.dufunc import DUFunc

from banditcomm.common.checks import InputError
from banditcomm.common.code import Libraries, attributes, globals_read, is_numba, names_read
from banditcomm.common.digest import digest


class Frozen(NamedTuple):
    """A copy, and the digest of its original. It can be pickled, and no later edit changes it."""

    function: Any
    digest: str


_copies: dict[str, Frozen] = {}


def freeze(name: str, function: Any) -> Frozen:
    """The `@njit` function given as the argument `name`, as it stands. Equal functions share one copy."""
    if isinstance(function, Frozen):
        return function
    key = digest(function)
    if key not in _copies:
        _copies.setdefault(key, Frozen(_Copier(name, function).copy(function, []), key))
    return _copies[key]


def _jitable_options(function: FunctionType) -> dict[str, Any] | None:
    """The options given to `register_jitable`, or None if Numba runs something else in its place."""
    for registered, kind in builtin_registry.globals:
        if registered is function:
            template = kind.templates[0]
            overload = getattr(template, "_overload_func", None)
            is_itself = overload is not None and overload.__qualname__.startswith("register_jitable")
            return dict(template._jit_options) if is_itself else None
    return None


class _Copier:
    def __init__(self, name: str, entry: Any) -> None:
        self.name, self.libraries = name, Libraries(entry)
        self.functions: dict[int, Any] = {}  # the copies so far, by the id of the original

    def copy(self, value: Any, names: list[str], modules: tuple[ModuleType, ...] = ()) -> Any:
        """Copy what a function reads. `names` are those it mentions, and `modules` led to `value`."""
        if id(value) in self.functions:
            return self.functions[id(value)]
        if isinstance(value, np.ndarray | np.void):
            return value.copy("A") if value.ndim else value.copy()
        if isinstance(value, tuple):
            return tuple.__new__(type(value), [self.copy(item, names) for item in value])
        if isinstance(value, ModuleType):
            return value if value in modules else self._module(value, names, modules)
        if is_jitted(value):
            options = value.targetoptions | {"locals": value.locals}
            return self._function(value, options, [] if value._can_compile else value.nopython_signatures)
        wraps_a_function = is_numba(value) and hasattr(value, "__wrapped__")
        if wraps_a_function or isinstance(value, FunctionType | JitClassType):
            return value if self.libraries.has(value) else self._other_function(value)
        return value

    def _module(self, module: ModuleType, names: list[str], modules: tuple[ModuleType, ...]) -> ModuleType:
        is_library = self.libraries.has_module(module.__name__)
        if is_library and "__getattr__" in vars(module):
            return module
        originals = attributes(module, names)
        copies = {name: self.copy(item, names, (*modules, module)) for name, item in originals.items()}
        if is_library and all(copies[name] is originals[name] for name in copies):
            return module
        duplicate = ModuleType(f"{module.__name__} (copy)")  # under a new name, it is pickled by value
        vars(duplicate).update(copies)
        return duplicate

    def _other_function(self, value: Any) -> Any:
        """Numba's other ways to make a user's function callable from compiled code."""
        if isinstance(value, CFunc):
            return self._function(value, {}, [value._sig])
        if isinstance(value, DUFunc):
            signatures = list(value._dispatcher.overloads) if value._frozen else []
            plain = self._function(value, {}, []).py_func
            self.functions[id(value)] = numba.vectorize(signatures)(plain)
            return self.functions[id(value)]
        if isinstance(value, FunctionType):
            if all(registered is not value for registered, _ in builtin_registry.globals):
                return value  # Numba cannot call it, and will say so
            if (options := _jitable_options(value)) is not None:
                return self._function(value, options, [])
        raise InputError(
            self.name,
            f"uses {value.__name__}, whose compiled code could be out of date without our knowing; "
            "write it with numba.njit in place of jitclass, overload or the like",
        )

    def _function(self, value: Any, options: dict[str, Any], signatures: list[Any]) -> Any:
        """A new dispatcher. It is recorded before its globals are filled in, as they may refer to it."""
        original = value if isinstance(value, FunctionType) else value.__wrapped__
        names, cells = names_read(original), tuple(CellType() for _ in original.__closure__ or ())
        scope = {"__name__": original.__globals__.get("__name__", "__main__")}
        plain = FunctionType(original.__code__, scope, original.__name__, None, cells)
        plain.__defaults__ = self.copy(original.__defaults__, names)
        plain.__kwdefaults__ = original.__kwdefaults__
        self.functions[id(value)] = dispatcher = numba.jit(**options | {"cache": False})(plain)
        scope |= {name: self.copy(item, names) for name, item in globals_read(original).items()}
        for cell, source in zip(cells, original.__closure__ or (), strict=True):
            cell.cell_contents = self.copy(source.cell_contents, names)
        for signature in signatures:
            dispatcher.compile(signature)
        if signatures:
            dispatcher.disable_compile()
        return dispatcher
