"""What a user's Python code reads, and where their code ends and installed libraries begin."""

import dis
import site
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

_ALWAYS_LIBRARIES = sys.stdlib_module_names | {"banditcomm", "numba", "numpy", "scipy"}
_SCRIPTS = "__main__", "__mp_main__"


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def names_read(function: FunctionType) -> list[str]:
    """The names of the globals and attributes that a function, or one defined inside it, mentions."""
    return sorted({name for code in _nested(function.__code__) for name in code.co_names})


def globals_read(function: FunctionType) -> dict[str, Any]:
    """The globals that a function loads, by name. `view.rng` does not load a global called `rng`."""
    steps = (step for code in _nested(function.__code__) for step in dis.get_instructions(code))
    names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    return {name: function.__globals__[name] for name in sorted(names) if name in function.__globals__}


def attributes(module: ModuleType, names: list[str]) -> dict[str, Any]:
    """Those of the names that the module defines."""
    return {name: vars(module)[name] for name in names if name in vars(module)}


def is_numba(value: Any) -> bool:
    return type(value).__module__.startswith("numba.")


@cache
def _is_installed(file: str) -> bool:
    folders = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    return any(Path(file).resolve().is_relative_to(Path(folder).resolve()) for folder in folders)


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]


class Libraries:
    """Tells installed code from the user's. The package that defines `entry` is always the user's."""

    def __init__(self, entry: Any) -> None:
        while isinstance(entry, partial | MethodType):
            entry = entry.func if isinstance(entry, partial) else entry.__func__
        package = _package(getattr(entry, "__module__", None)) if callable(entry) else ""
        self._own = {*_SCRIPTS, package} - _ALWAYS_LIBRARIES

    def has_module(self, name: str | None) -> bool:
        """Whether the imported module of this name is a library's."""
        package = _package(name)
        if package in self._own or name not in sys.modules:
            return False
        file = getattr(sys.modules[name], "__file__", None)
        if file is None:
            return package in _ALWAYS_LIBRARIES
        return package == "banditcomm" or _is_installed(file)

    def has(self, value: Any) -> bool:
        """Whether a library exports this function or class. One that it made for the user is the user's."""
        module = getattr(value, "__module__", None)
        if not self.has_module(module):
            return False
        if isinstance(value, type) and value.__flags__ & (1 << 8):  # immutable, so written in C
            return True
        found: Any = sys.modules[str(module)]
        for name in getattr(value, "__qualname__", "").split("."):
            found = getattr(found, name, None)
        return found is value

    def name_of_instance(self, value: Any) -> str | None:
        """The name of an object that a library keeps beside its class, such as `scipy.stats.norm`."""
        module = type(value).__module__
        if module == "builtins" or not self.has_module(module):
            return None
        names = [name for name, other in list(vars(sys.modules[module]).items()) if other is value]
        return f"{module}.{min(names)}" if names else None

    def own_imports(self, function: FunctionType) -> Iterator[ModuleType]:
        """The user's own modules that a function imports in its body."""
        for code in _nested(function.__code__):
            steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
            for level, step in zip(steps, steps[2:], strict=False):
                if step.opname == "IMPORT_NAME":
                    name, inside = "." * level.argval + step.argval, function.__globals__.get("__package__")
                    if self._is_own_package(_package(inside if level.argval else name)):
                        yield import_module(name, inside)

    def _is_own_package(self, package: str) -> bool:
        if package in sys.modules:
            return not self.has_module(package)
        spec = find_spec(package) if package and package not in _ALWAYS_LIBRARIES else None
        return spec is not None and not (spec.origin and _is_installed(spec.origin))
