"""Short, stable names for data and code, so that a job's settings can be stored as JSON."""

import hashlib
import pickle
from collections import namedtuple
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import cached_property
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from banditcomm.common.code import Libraries, attributes, globals_read, is_numba, names_read

Parts = Iterator[Any]  # text and bytes, to be hashed

_SCALARS = None | int | float | complex | str | bytes | range | Enum
_CONTAINERS = Mapping | set | frozenset | tuple | list
_METHODS = FunctionType | classmethod | staticmethod | property
_DATA = _SCALARS | _CONTAINERS | np.ndarray | np.generic
_NAMEDTUPLE_METHODS = {*vars(namedtuple("Any", "")), "__replace__"}


def digest(value: Any) -> str:
    """Sixteen hex digits that change with the content of `value` and are the same in every process.

    - Arrays, scalars and containers count by their contents.
    - A plain or `@njit` function counts by its bytecode, and by the defaults, closure cells, globals and
      module attributes that it reads. Its name, comments, docstring and place in the file do not count.
    - A class counts by its methods, attributes and bases, and an instance by its class and by the state
      that pickle would save. Bound methods and `functools.partial` count by their parts.
    - An installed library's modules, functions, classes and shared objects count by name.
    """
    return _hash(_Reader(Libraries(value), []).parts(value))


def _hash(parts: Parts) -> str:
    total = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="backslashreplace") if isinstance(part, str) else part
        total.update(len(data).to_bytes(8, "little"))
        total.update(data)
    return total.hexdigest()[:16]


class _Reader:
    """Walks through a value and all that it refers to. Stored results depend on the order of the parts."""

    def __init__(self, libraries: Libraries, enclosing: list[int]) -> None:
        self.libraries = libraries
        self.enclosing = enclosing  # the ids of the values that are being read, to end cycles
        self.seen: dict[int, tuple[int, Any]] = {}  # by id: the order of first sight, and the object

    def parts(self, value: Any) -> Parts:
        if is_numba(value):  # @njit, @vectorize and @cfunc all keep the original function
            value = getattr(value, "__wrapped__", value)
            if isinstance(value, FunctionType):
                yield from self._once(value, self._function(value, _with_namesakes(value)))
                return
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            yield f"array {value.dtype} {value.shape}"
            yield np.asarray(value).ravel().view(np.uint8)
            if type(value).__name__ == "MaskedArray":
                yield from self.parts(np.ma.getmaskarray(value))
        elif isinstance(value, np.ndarray | np.generic):
            yield from self.parts(value.tolist())
        elif isinstance(value, _SCALARS):  # type: ignore[arg-type]
            yield repr(value)
        elif isinstance(value, CodeType):
            yield value.co_code
            yield from self.parts((value.co_argcount, value.co_consts, value.co_names))
        elif (name := self._library_name(value)) is not None:
            yield name
        elif isinstance(value, _CONTAINERS):
            yield from self._container(value)
        elif isinstance(value, FunctionType):
            yield from self._once(value, self._function(value, globals_read(value).values()))
        elif isinstance(value, type):
            yield from self._once(value, self._class(value))
        else:
            yield from self._once(value, self._instance(value))

    def _once(self, value: Any, parts: Parts) -> Parts:
        """The parts of a function, class or instance at first sight, and a reference after that."""
        if id(value) in self.seen:
            yield f"function {self.seen[id(value)][0]}"
        else:
            self.seen[id(value)] = len(self.seen), value
            yield from self._within(value, parts)

    def _within(self, value: Any, parts: Parts) -> Parts:
        if id(value) in self.enclosing:
            yield f"cycle {len(self.enclosing) - self.enclosing.index(id(value))}"
        else:
            self.enclosing.append(id(value))
            yield from parts
            self.enclosing.pop()

    def _apart(self, value: Any) -> str:
        """A digest that does not depend on what was read before, for things that come in no fixed order."""
        return _hash(_Reader(self.libraries, self.enclosing).parts(value))

    def _library_name(self, value: Any) -> str | None:
        libraries = self.libraries
        if isinstance(value, ModuleType):
            return value.__name__ if libraries.has_module(value.__name__) else None
        if isinstance(value, MethodType | BuiltinFunctionType):
            owner = value.__self__
            return value.__name__ if owner is None or self._library_name(owner) else None
        if isinstance(value, np.ufunc):
            return value.__name__
        if isinstance(value, np.dtype) and value.isbuiltin:
            return type(value).__name__
        if callable(value) and libraries.has(value):
            is_python = isinstance(value, FunctionType)
            return f"{value.__module__}.{value.__qualname__}" if is_python else value.__name__
        return libraries.name_of_instance(value)

    def _container(self, value: Any) -> Parts:
        yield from self._within(value, self._items(value))
        kind = type(value)
        if self.libraries.has(kind):
            return
        own = [vars(base) for base in kind.__mro__ if not self.libraries.has(base)]
        added = [item for members in own for name, item in members.items() if name not in _NAMEDTUPLE_METHODS]
        state = getattr(value, "__dict__", None)
        if state or any(isinstance(item, _METHODS) for item in added):  # more than a holder of items
            yield from self._within(value, self.parts((kind, state)))

    def _items(self, value: Any) -> Parts:
        if isinstance(value, Mapping):
            yield "mapping"
            yield from self.parts(sorted(value.items(), key=lambda item: self._sort_key(item[0])))
        elif isinstance(value, set | frozenset):
            yield from ["set", *sorted(map(self._apart, value))]
        else:
            yield f"sequence {len(value)}"
            for item in value:
                yield from self.parts(item)

    def _sort_key(self, key: Any) -> str:
        """The key's text, unless that holds an address or a set's order, which vary between processes."""
        text = repr(key)
        return text if isinstance(key, str) or not (" at 0x" in text or "{" in text) else self._apart(key)

    def _function(self, function: FunctionType, its_globals: Iterable[Any]) -> Parts:
        code, names = function.__code__, names_read(function)
        constants = [None if isinstance(c, str) and c == function.__doc__ else c for c in code.co_consts]
        read = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # the variable has no value yet
                read.append(cell.cell_contents)
        read += [*its_globals, *self.libraries.own_imports(function)]
        read += self._through_modules(read, names)
        defaults = function.__defaults__, function.__kwdefaults__
        yield "sequence 3"
        yield from self.parts(code.replace(co_consts=tuple(constants)))
        yield from self.parts(defaults)
        yield f"sequence {len(read)}"
        for item in read:  # of a module, only the attributes that the function names count
            yield from [item.__name__] if isinstance(item, ModuleType) else self.parts(item)
        if extras := _defined(vars(function)):
            yield from self.parts(extras)

    def _through_modules(self, read: Iterable[Any], names: list[str]) -> list[Any]:
        """The named attributes of the modules among `read`, and of the user's modules among those."""
        modules, found = [item for item in read if isinstance(item, ModuleType)], []
        for module in modules:
            is_library = self.libraries.has_module(module.__name__)
            if is_library and "__getattr__" in vars(module):  # loaded lazily, so its contents vary
                continue
            for item in attributes(module, names).values():
                found.append(_data_or_name(item) if is_library else item)
                is_own_module = isinstance(item, ModuleType) and not self.libraries.has_module(item.__name__)
                if is_own_module and not is_library and item not in modules:
                    modules.append(item)
        return found

    def _class(self, kind: type) -> Parts:
        yield "class"
        yield from self.parts((kind.__bases__, {} if is_numba(kind) else _defined(vars(kind))))

    def _instance(self, value: Any) -> Parts:
        kind = type(value)
        yield "instance"
        yield from self.parts(kind)
        if isinstance(value, ModuleType):
            yield from self.parts(_defined(vars(value)))
        elif isinstance(value, MethodType):
            yield from self.parts((value.__func__, value.__self__))
        elif isinstance(value, property):
            yield from self.parts((value.fget, value.fset, value.fdel))
        elif isinstance(value, cached_property):
            yield from self.parts(value.func)
        elif self.libraries.has(kind) and hasattr(value, "__wrapped__"):  # as by `staticmethod` or `cache`
            yield from self.parts(value.__wrapped__)
        else:
            yield from self.parts(_state(value))


def _with_namesakes(function: FunctionType) -> Iterator[Any]:
    """A jitted function's globals, and any that only share a name with an attribute that it reads.

    The digests in stored results count those namesakes too, and an object among them by its name alone.
    """
    loaded = globals_read(function)
    for name in filter(function.__globals__.__contains__, names_read(function)):
        item = function.__globals__[name]
        is_numba_type = is_numba(item) and str(item) == name  # as after `from numba import float64`
        yield item if name in loaded and not is_numba_type else _data_or_name(item)


def _data_or_name(item: Any) -> Any:
    """Data and functions as they are. Any other object becomes an empty module, which is read by name."""
    content = getattr(item, "__wrapped__", item) if is_numba(item) else item
    if isinstance(content, _DATA | FunctionType | ModuleType):  # type: ignore[arg-type]
        return item
    return ModuleType(getattr(item, "__name__", type(item).__name__))


def _defined(members: Mapping[str, Any]) -> dict[str, Any]:
    """A namespace without the entries that Python keeps there for its own bookkeeping."""
    return {
        name: item
        for name, item in members.items()
        if name != "_abc_impl" and (not name.startswith("__") or _is_special_method(name, item))
    }


def _is_special_method(name: str, item: Any) -> bool:
    return isinstance(item, _METHODS) and not name.startswith(("__annotat", "__wrapped"))


def _state(value: Any) -> Any:
    """What pickle would save of an instance, less any cached properties. A lock or a file has nothing."""
    if is_numba(value):  # a Numba type, whose pickle holds a serial number
        return str(value)
    try:
        recipe = value.__reduce_ex__(4)
    except (TypeError, RuntimeError, pickle.PicklingError):
        return getattr(value, "__dict__", None)
    if isinstance(recipe, str):
        return recipe
    make, arguments, state, items, pairs = (*recipe, None, None, None)[:5]
    if isinstance(state, dict):
        members = (member for base in type(value).__mro__ for member in vars(base).items())
        cached = {name for name, item in members if isinstance(item, cached_property)}
        state = {name: item for name, item in state.items() if name not in cached} or None
    return make, arguments, state, [*(items or ())], [*(pairs or ())]
