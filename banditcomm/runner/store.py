"""Where finished blocks go: into arrays in memory, or into a folder from which a run resumes."""

import itertools
import json
import shutil
import sys
import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from banditcomm.common import files, limits
from banditcomm.common.checks import InputError
from banditcomm.results import archive, folder
from banditcomm.results.archive import OnDisk
from banditcomm.results.folder import About
from banditcomm.runner.blocks import Block
from banditcomm.runner.job import Arrays


class OtherRun(InputError):
    """The folder holds seeds that this run would not give."""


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
    """A run's locked folder. `about` holds the kind, device, settings, version and build of the run."""

    def __init__(self, path: Path, seeds: range, about: About, shared: Arrays) -> None:
        self.path, self.seeds, self.about, self._shared = path, seeds, about, shared
        self.archives, self._damaged = folder.scan(path)
        self.origin, self.origins = folder.origin(about), folder.by_origin(self.archives)
        stored = [blocks[0].about for blocks in self.origins.values()]
        for other in filter(None, [*stored, *(block.about for block in self._damaged)]):
            if changes := folder.differences(other, about):
                advice = "Nothing was changed. Use another folder, or the stored settings"
                raise OtherRun("out", f"{path} holds a different run: {changes}. {advice}")
        self.all_agree = folder.agreeing(path, self.origins, self.origin).issuperset(self.origins)
        self._agreed = sorted({self.origin, *self.origins})  # true once the recheck has passed
        self._clock = time.perf_counter()

    def missing(self) -> list[range]:
        return folder.cover(self.archives, self.seeds)[1]

    def require_room(self, seed_bytes: int) -> None:
        count, free = sum(map(len, self.missing())), shutil.disk_usage(self.path).free
        advice = "Free some space, or ask for fewer seeds"
        limits.require("out", f"{count:,} more seeds", count * seed_bytes, free, advice, "disk")

    def begin(self) -> None:
        """Once the stored seeds have passed their recheck, make way for new blocks."""
        with files.blame("out", f"tidy {self.path}"):
            files.remove_drafts(self.path)
            for path, seeds, _ in self._damaged:
                if max(seeds.start, self.seeds.start) < min(seeds.stop, self.seeds.stop):
                    _set_aside(path)
            if not self.missing() and not self.all_agree:
                name = folder.AGREEMENTS.replace("*", self.origin)
                with files.atomic(self.path / name) as file:
                    file.write(json.dumps(self._agreed).encode())
        self._clock = time.perf_counter()

    def add(self, block: Block) -> None:
        before, self._clock = self._clock, time.perf_counter()  # so blocks' seconds sum to the wall time
        about = self.about | {"seconds": self._clock - before, "build": block.build, "agreed": self._agreed}
        about |= {"requested": [self.seeds.start, self.seeds.stop]}
        path = self.path / folder.block_name(block.seeds)
        # No fsync: a block that a power cut tears fails its checksum, and is computed again.
        with files.blame("out", f"write to {self.path}"):
            stored = archive.write(path, about, block.seeds, block.arrays, self._shared, sync=False)
        self.archives.append(stored)

    def per_seed(self) -> Mapping[str, np.ndarray]:
        return OnDisk(folder.cover(self.archives, self.seeds)[0]).read_if_small()


def _set_aside(path: Path) -> None:
    """Rename a damaged block. What is left of it may matter to someone, so it is never deleted."""
    names = (path.with_name(f"{path.name}.damaged{number or ''}") for number in itertools.count())
    kept = path.rename(next(name for name in names if not name.exists()))
    print(f"{path} is damaged, so its seeds are computed again. It is kept as {kept.name}.", file=sys.stderr)
