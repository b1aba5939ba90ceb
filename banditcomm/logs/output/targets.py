"""Writing a plan's files without harming the files that it was made from."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from banditcomm.common import files
from banditcomm.common.checks import InputError
from banditcomm.logs.reading.workbooks import SUFFIXES


def sources(log: Any, calls: Any = None) -> dict[str, Path]:
    """The files among a plan's inputs, by what a message calls them."""
    inputs = {"the log": log, "the calls file": calls}
    return {
        what: Path(path).absolute() for what, path in inputs.items() if isinstance(path, str | os.PathLike)
    }


def _same_file(one: Path, other: Path) -> bool:
    if os.path.exists(one) and os.path.exists(other):
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)


def _check_target(name: str, path: Any, protected: Mapping[str, Path]) -> Path:
    """A path that can be written and is none of the `protected` files. `name` is the argument to blame."""
    target = files.writable_file(name, path)
    for what, source in protected.items():
        if _same_file(target, source):
            raise InputError(name, f"{target} is {what} itself; choose another name")
    return target


def check_list_target(name: str, path: Any, protected: Mapping[str, Path]) -> Path:
    target = _check_target(name, path, protected)
    if target.suffix.lower() in set(SUFFIXES) - {".xlsx"}:
        raise InputError(name, f"must end in .xlsx to be a workbook, got {target.name}")
    return target


def check_report_target(name: str, path: Any, protected: Mapping[str, Path]) -> Path:
    target = _check_target(name, path, protected)
    if target.suffix.lower() not in (".html", ".htm"):
        raise InputError(name, f"must end in .html, got {target.name}")
    return target


def write(name: str, target: Path, content: bytes) -> None:
    with files.blame(name, f"write {target}"), files.atomic(target) as file:
        file.write(content)
