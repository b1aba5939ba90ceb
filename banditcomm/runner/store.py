"""Where finished blocks go: into arrays in memory, or into a folder from which a run resumes.

A folder has no index to lose. Each block is a whole result file, named by its first and last seed.
"""

import re
import reprlib
import shutil
import sys
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from banditcomm.common import files, limits
from banditcomm.common.checks import InputError
from banditcomm.results import archive
from banditcomm.results.archive import Archive, Damaged, OnDisk
from banditcomm.runner.blocks import Block
from banditcomm.runner.job import Arrays

_BLOCK_NAME = re.compile(r"seeds-(\d+)-(\d+)\.npz")


class Memory:
    """Collects blocks into whole arrays."""

    def __init__(self, seeds: range) -> None:
        self.seeds = seeds
        self._arrays: Arrays = {}

    def missing(self) -> list[range]:
        return [self.seeds]

    def add(self, block: Block) -> None:
        row = block.seeds.start - self.seeds.start
        for name, values in block.arrays.items():
            if name not in self._arrays:
                self._arrays[name] = np.empty((len(self.seeds), *values.shape[1:]), values.dtype)
            self._arrays[name][row : row + len(block.seeds)] = values

    def per_seed(self) -> Mapping[str, np.ndarray]:
        return self._arrays


class Folder:
    """A run's locked folder. `about` holds the kind, device, settings and version of the run."""

    def __init__(self, path: Path, seeds: range, about: dict[str, Any], shared: Arrays) -> None:
        self.path, self.seeds, self._about, self._shared = path, seeds, about, shared
        self.archives, self._damaged = _scan(path)
        for stored in self.archives:
            if changes := _differences(stored.about, about):
                advice = "Nothing was changed. Use another folder, or the stored settings"
                raise InputError("out", f"{path} holds a different run: {changes}. {advice}")
        self._clock = time.perf_counter()

    def missing(self) -> list[range]:
        return _cover(self.archives, self.seeds)[1]

    def require_room(self, seed_bytes: int) -> None:
        count, free = sum(map(len, self.missing())), shutil.disk_usage(self.path).free
        advice = "Free some space, or ask for fewer seeds"
        limits.require("out", f"{count:,} more seeds", count * seed_bytes, free, advice, "disk")

    def begin(self) -> None:
        """Clear away what a killed run left, and the damaged blocks that are about to be recomputed."""
        with files.blame("out", f"tidy {self.path}"):
            for draft in self.path.glob(files.UNFINISHED):
                draft.unlink()
            for path, seeds in self._damaged.items():
                if max(seeds.start, self.seeds.start) < min(seeds.stop, self.seeds.stop):
                    print(f"{path} is damaged, so its seeds are computed again.", file=sys.stderr)
                    path.unlink()
        self._clock = time.perf_counter()

    def add(self, block: Block) -> None:
        path = self.path / f"seeds-{block.seeds[0]:010}-{block.seeds[-1]:010}.npz"
        before, self._clock = self._clock, time.perf_counter()  # so blocks' seconds sum to the wall time
        about = self._about | {"seconds": self._clock - before, "build": block.build}
        about |= {"requested": [self.seeds.start, self.seeds.stop]}
        # No fsync: a block that a power cut tears fails its checksum, and is computed again.
        with files.blame("out", f"write to {self.path}"):
            stored = archive.write(path, about, block.seeds, block.arrays, self._shared, sync=False)
        self.archives.append(stored)

    def per_seed(self) -> Mapping[str, np.ndarray]:
        return OnDisk(_cover(self.archives, self.seeds)[0]).settle()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Create the folder and keep other runs out of it. The system frees the lock if the process dies."""
    import filelock  # slow to import, and only runs that save need it

    lock = filelock.FileLock(path / ".lock", timeout=0)
    with files.blame("out", f"write to {path}"):
        if path.exists() and not path.is_dir():
            raise InputError("out", f"{path} is a file; give a folder")
        path.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(
                "out", f"another run is using {path}; wait for it, or use another folder"
            ) from None
    try:
        yield
    finally:
        lock.release()


def read_folder(path: Path) -> tuple[OnDisk, range, float]:
    """The consecutive seeds that a folder holds, from its lowest on, and the wall time spent on them."""
    archives, damaged = _scan(path)
    if damaged:
        raise Damaged(
            str(min(damaged)), "is damaged. Repeat the run with the same folder to compute it again"
        )
    if not archives:
        raise InputError(str(path), "holds no finished seeds of a banditcomm run")
    for stored in archives:
        if changes := _differences(stored.about, archives[0].about):
            raise InputError(str(stored.path), f"is from another run than {archives[0].path.name}: {changes}")
    asked = [range(*stored.about.get("requested", stored.about["seeds"])) for stored in archives]
    whole = range(min(seeds.start for seeds in asked), max(seeds.stop for seeds in asked))
    first = archives[0].seeds.start
    gaps = _cover(archives, range(first, whole.stop))[1]
    seeds = range(first, gaps[0].start if gaps else whole.stop)
    if seeds != whole:
        warnings.warn(
            f"{path} is unfinished: of seeds {whole[0]:,} to {whole[-1]:,}, loading {first:,} to "
            f"{seeds[-1]:,}, which have no gap. Repeat the run with the same folder to finish it",
            stacklevel=3,
        )
    pieces = _cover(archives, seeds)[0]
    return OnDisk(pieces), seeds, sum(stored.about["seconds"] for stored, _ in pieces)


def _scan(folder: Path) -> tuple[list[Archive], dict[Path, range]]:
    """The intact blocks in seed order, and the damaged ones with the seeds that their names promise."""
    archives, damaged = [], {}
    with files.blame(str(folder), "be read"):
        names = [match for path in folder.iterdir() if (match := _BLOCK_NAME.fullmatch(path.name))]
    for match in sorted(names, key=lambda match: int(match[1])):
        path, seeds = folder / match[0], range(int(match[1]), int(match[2]) + 1)
        try:
            archives.append(stored := archive.read(path))
        except Damaged:
            damaged[path] = seeds
            continue
        if stored.seeds != seeds:
            raise InputError(
                str(path), f"was renamed: it holds seeds {stored.seeds[0]} to {stored.seeds[-1]}"
            )
    return archives, damaged


def _cover(archives: Iterable[Archive], seeds: range) -> tuple[list[tuple[Archive, range]], list[range]]:
    """Split `seeds` into the parts that some block holds, each taken once, and the gaps between them."""
    pieces, gaps, reached = [], [], seeds.start
    for stored in sorted(archives, key=lambda stored: stored.seeds.start):
        if part := range(max(stored.seeds.start, reached), min(stored.seeds.stop, seeds.stop)):
            gaps.append(range(reached, part.start))
            pieces.append((stored, part))
            reached = part.stop
    return pieces, list(filter(None, [*gaps, range(reached, seeds.stop)]))


def _differences(stored: dict[str, Any], wanted: dict[str, Any]) -> str:
    if stored["kind"] != wanted["kind"]:
        return describe({"the simulation": stored["kind"]}, {"the simulation": wanted["kind"]})
    there, here = (
        about["settings"] | {"the device": about.get("device", "cpu")} for about in (stored, wanted)
    )
    return describe(there, here)


def describe(there: dict[str, Any], here: dict[str, Any], prefix: str = "") -> str:
    """Name each entry in which two nested dictionaries differ. Empty if they are equal."""
    found = []
    for name in there | here:
        old, new = there.get(name), here.get(name)
        if isinstance(old, dict) and isinstance(new, dict):
            found.append(describe(old, new, f"{prefix}{name}."))
        elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new) > 6 and old != new:
            k = next(k for k in range(len(old)) if old[k] != new[k])  # a short repr would hide it
            found.append(describe({f"{name}[{k}]": old[k]}, {f"{name}[{k}]": new[k]}, prefix))
        elif old != new:
            found.append(f"{prefix}{name} is {reprlib.repr(old)} there and {reprlib.repr(new)} here")
    return "; ".join(filter(None, found))
