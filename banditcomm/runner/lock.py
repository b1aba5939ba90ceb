"""One run at a time in a folder.

The operating system frees the lock of a process that dies. A cluster's file system may not, if the process
was on another node. So a run keeps touching its lock file, and one that has gone untouched is taken over.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread
from typing import Any

from banditcomm.common import files
from banditcomm.common.checks import InputError

TOUCH_SECONDS = 10.0
ABANDONED_SECONDS = 300.0  # generous, as the clocks of two nodes can differ
WAIT_SECONDS = 0.25  # in which a run that has just taken the lock touches it


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Create the folder and keep other runs out of it."""
    path, finished = folder / ".lock", Event()
    with files.blame("out", f"write to {folder}"):
        if folder.exists() and not folder.is_dir():
            raise InputError("out", f"{folder} is a file; give a folder")
        folder.mkdir(parents=True, exist_ok=True)
        lock = _acquire(path) or _take_over(path)
    try:
        Thread(target=_keep_touching, args=(path.absolute(), finished), daemon=True).start()
        yield
    finally:
        finished.set()
        lock.release()


def _acquire(path: Path) -> Any:
    """The lock, or None if another run has it."""
    import filelock  # slow to import, and only runs that save need it

    with suppress(filelock.Timeout):
        (lock := filelock.FileLock(path, timeout=WAIT_SECONDS)).acquire()
        return lock
    return None


def _take_over(path: Path) -> Any:
    with suppress(FileNotFoundError):
        if time.time() - path.stat().st_mtime > ABANDONED_SECONDS:
            path.unlink()
    if lock := _acquire(path):
        return lock
    raise InputError(
        "out",
        f"another run is using {path.parent}; wait for it, or use another folder. If that run was killed, "
        f"delete {path}, or try again in {ABANDONED_SECONDS / 60:g} minutes",
    )


def _keep_touching(path: Path, finished: Event) -> None:
    while not finished.is_set():
        with suppress(OSError):
            os.utime(path)
        finished.wait(TOUCH_SECONDS)
