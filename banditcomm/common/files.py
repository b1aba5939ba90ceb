"""Paths that users give, and files that appear whole or not at all."""

import os
import reprlib
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from banditcomm.common.checks import InputError

_DRAFT = ".banditcomm-{}.part"
_NOT_WRITTEN = "cannot be written: "


def as_path(name: str, value: Any) -> Path:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or not text.strip() or "\0" in text:
        raise InputError(name, f"must be a path, got {reprlib.repr(value)}")
    return Path(os.path.expanduser(text))


class _NotWritten(InputError):
    """The failure of `atomic`. It names the file, unless a `blame` around it names the argument."""


@contextmanager
def blame(name: str, action: str) -> Iterator[None]:
    """Turn an error of the operating system into an InputError: "name: cannot <action>: <reason>"."""
    try:
        yield
    except OSError as error:
        raise InputError(name, f"cannot {action}: {error.strerror or error}") from None
    except _NotWritten as error:
        raise InputError(name, f"cannot {action}: {error.problem.removeprefix(_NOT_WRITTEN)}") from None


def writable_file(name: str, value: Any) -> Path:
    """Check, leaving nothing behind, that a file and any missing folders above it could be written."""
    path = as_path(name, value)
    with blame(name, f"write {path}"):
        target = Path(os.path.realpath(path))
        _replaceable(target)
        nearest = next(folder for folder in target.parents if folder.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    return path


@contextmanager
def atomic(path: Path, sync: bool = True) -> Iterator[BinaryIO]:
    """A binary file that replaces `path` when the block ends well, and otherwise leaves it as it was.

    A symbolic link stays, and its target is replaced. The new file keeps the old one's permissions. Missing
    folders are made. `sync` makes the promise hold through a power cut. An error of the operating system
    becomes an InputError that names the file.
    """
    try:
        target = Path(os.path.realpath(path))
        replaced = _replaceable(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(_DRAFT.format(os.urandom(8).hex()))
        try:
            with open(draft, "xb") as file:
                if replaced is not None:
                    _copy_permissions(replaced, draft)
                yield file
                if sync:
                    file.flush()
                    os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise _NotWritten(str(path), f"{_NOT_WRITTEN}{error.strerror or error}") from None


def remove_drafts(folder: Path) -> None:
    """Delete the unfinished files that `atomic` left in `folder` when its process was killed."""
    for draft in folder.glob(_DRAFT.format("[0-9a-f]" * 16)):
        draft.unlink(missing_ok=True)


def _replaceable(path: Path) -> os.stat_result | None:
    """The status of the file at `path`, if there is one. Renaming would replace what `open` would refuse."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(status.st_mode):
        raise OSError("it is a folder or a device; give a file's name")
    if not os.access(path, os.W_OK):
        raise OSError("it is read-only")
    return status


def _copy_permissions(status: os.stat_result, path: Path) -> None:
    """As far as the user and the file system allow: only root may give a file away, and FAT has no modes."""
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(path, -1, status.st_gid)
            os.chown(path, status.st_uid, -1)
    with suppress(OSError):
        path.chmod(stat.S_IMODE(status.st_mode))
