"""Paths that users give, and files that appear whole or not at all."""

import os
import reprlib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from banditcomm.common.checks import InputError

UNFINISHED = ".banditcomm-*.part"


def as_path(name: str, value: Any) -> Path:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or not text.strip() or "\0" in text:
        raise InputError(name, f"must be a path, got {reprlib.repr(value)}")
    return Path(os.path.expanduser(text))


@contextmanager
def blame(name: str, action: str) -> Iterator[None]:
    """Turn an error of the operating system into an InputError: "name: cannot <action>: <reason>"."""
    try:
        yield
    except OSError as error:
        raise InputError(name, f"cannot {action}: {error.strerror or error}") from None


def writable_file(name: str, value: Any) -> Path:
    """Check, leaving nothing behind, that a file and any missing folders above it could be written."""
    path = as_path(name, value)
    with blame(name, f"write {path}"):
        if path.exists() and not path.is_file():
            raise InputError(name, f"{path} is a folder or a device; give a file's name")
        nearest = next(folder for folder in path.absolute().parents if folder.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    return path


@contextmanager
def atomic(path: Path, sync: bool = True) -> Iterator[BinaryIO]:
    """A file that replaces `path` when the block ends well. `sync` makes that hold through a power cut."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(UNFINISHED.replace("*", os.urandom(8).hex()))
    try:
        with open(draft, "xb") as file:
            yield file
            if sync:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
