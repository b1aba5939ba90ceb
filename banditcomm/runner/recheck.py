"""Find out whether today's kernels give a folder's numbers, by computing some of its seeds again.

A hash of the code would strand a run after any edit, and would miss what changes outside the code.
"""

from collections.abc import Iterator

import numpy as np

from banditcomm.common.checks import InputError
from banditcomm.results.archive import Archive, OnDisk
from banditcomm.runner.backends import Threads
from banditcomm.runner.blocks import Block
from banditcomm.runner.store import Folder, describe

ENOUGH_SECONDS = 0.1
LONGEST_SAMPLE = 4096


def refuse_other_kernels(folder: Folder, backend: Threads) -> None:
    """Sample the seeds of each build in the folder, unless this build made them and none is to be added."""
    trusted = [] if folder.missing() else backend.builds()
    groups: dict[str, list[Archive]] = {}
    for stored in folder.archives:
        if stored.about.get("build") not in trusted:
            groups.setdefault(str(stored.about.get("build")), []).append(stored)
    for group in groups.values():
        spent = 0.0
        for stored, seeds in _samples(group):
            block = backend.collect(backend.submit(seeds, len(seeds)))
            _require_same(stored, block)
            if (spent := spent + block.seconds) > ENOUGH_SECONDS:
                break


def _samples(archives: list[Archive]) -> Iterator[tuple[Archive, range]]:
    """Ever longer runs of stored seeds. One cheap seed, such as a count, could agree by chance."""
    size = 1
    for stored in sorted(archives, key=lambda stored: -len(stored.seeds)):
        seeds = stored.seeds
        while seeds and size <= LONGEST_SAMPLE:
            yield stored, seeds[:size]
            seeds, size = seeds[size:], 4 * size


def _require_same(stored: Archive, block: Block) -> None:
    old, new = OnDisk([(stored, block.seeds)]), block.arrays
    if changed := [name for name in sorted({*old, *new}) if not _identical(old.get(name), new.get(name))]:
        causes = describe(stored.about.get("build", {}), block.build) or "under the same release and settings"
        raise InputError(
            "out",
            f"{stored.path.parent} was made by other kernels: computed again, seeds {block.seeds[0]} to "
            f"{block.seeds[-1]} differ in {', '.join(changed)} ({causes}). Nothing was changed. Use another "
            "folder; banditcomm.load still reads this one",
        )


def _identical(old: np.ndarray | None, new: np.ndarray | None) -> bool:
    if old is None or new is None or old.dtype != new.dtype:
        return False
    return np.array_equal(old, new, equal_nan=old.dtype.kind == "f")
