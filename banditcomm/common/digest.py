"""Short, stable names for arrays and functions, so that a job's settings can be stored as JSON."""

import hashlib
from collections.abc import Iterator, Mapping
from enum import Enum
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np


def digest(value: Any) -> str:
    """Sixteen hex digits that change with the content of `value` and are the same in every process.

    `value` is an array, a scalar, a plain or `@njit` function, or nested containers of these. A function
    stands for its bytecode and for the defaults, closure cells, globals and functions that it reads.
    Its name, comments, docstring and place in the file do not count.
    """
    total = hashlib.sha256()
    for part in _parts(value, []):
        data = part.encode(errors="backslashreplace") if isinstance(part, str) else part
        total.update(len(data).to_bytes(8, "little"))
        total.update(data)
    return total.hexdigest()[:16]


def _parts(value: Any, seen: list[FunctionType]) -> Iterator[Any]:
    if type(value).__module__.startswith("numba."):  # @njit, @vectorize and @cfunc all keep the original
        value = getattr(value, "__wrapped__", value)
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield f"array {value.dtype} {value.shape}"
        yield value.ravel().view(np.uint8)
    elif isinstance(value, np.ndarray | np.generic):
        yield from _parts(value.tolist(), seen)
    elif isinstance(value, Mapping):
        yield "mapping"
        yield from _parts(sorted(value.items(), key=lambda item: repr(item[0])), seen)
    elif isinstance(value, set | frozenset):
        yield from ["set", *sorted(map(digest, value))]
    elif isinstance(value, tuple | list):
        yield f"sequence {len(value)}"
        for item in value:
            yield from _parts(item, seen)
    elif isinstance(value, FunctionType):
        yield from _function_parts(value, seen)
    elif isinstance(value, CodeType):
        yield value.co_code
        yield from _parts((value.co_argcount, value.co_consts, value.co_names), seen)
    elif isinstance(value, None | int | float | complex | str | bytes | range | Enum):
        yield repr(value)
    else:  # modules, classes and library routines go by name
        yield getattr(value, "__name__", type(value).__name__)


def _function_parts(function: FunctionType, seen: list[FunctionType]) -> Iterator[Any]:
    if function in seen:
        yield f"function {seen.index(function)}"
        return
    seen.append(function)
    code, names = function.__code__, sorted(_names(function.__code__))
    constants = [None if isinstance(c, str) and c == function.__doc__ else c for c in code.co_consts]
    read = [cell.cell_contents for cell in function.__closure__ or ()]
    read += [function.__globals__[name] for name in names if name in function.__globals__]
    modules = [item for item in read if isinstance(item, ModuleType) and item is not np]
    read += [vars(module)[name] for module in modules for name in names if name in vars(module)]
    defaults = function.__defaults__, function.__kwdefaults__
    yield from _parts((code.replace(co_consts=tuple(constants)), defaults, read), seen)


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(c) for c in code.co_consts if isinstance(c, CodeType)))
