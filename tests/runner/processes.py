"""Fresh interpreters for the tests that kill, interrupt or limit a run."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from signal import SIGINT, SIGKILL, default_int_handler, signal

ROOT = Path(__file__).parents[2]
PATIENCE = 180  # seconds; only a failing test waits this long


def python(code, cwd=ROOT, **environment):
    command = [sys.executable, "-c", code]
    env = os.environ | {name: str(value) for name, value in environment.items()}
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=PATIENCE)


@contextmanager
def background(code):
    """An interpreter in a process group of its own, as a terminal would start it."""
    before = signal(SIGINT, default_int_handler)  # a child would inherit "ignore" from a background shell
    command = [sys.executable, "-c", code]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True, process_group=0) as process:
        signal(SIGINT, before)
        try:
            yield process
        finally:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, SIGKILL)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def blocks(folder):
    return sorted(Path(folder).glob("seeds-*.npz"))


def saved(folder):
    """The seeds that the names of a folder's blocks promise."""
    ends = [map(int, path.stem.split("-")[1:]) for path in blocks(folder)]
    return {seed for first, last in ends for seed in range(first, last + 1)}


def logged(log):
    return [int(line) for line in log.read_text().split()] if log.exists() else []


def contents(folder):
    return {path.name: path.read_bytes() for path in blocks(folder)}
