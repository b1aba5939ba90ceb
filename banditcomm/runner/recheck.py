"""Find out whether today's kernels give a folder's numbers, by computing some of its seeds again.

A hash of the code would strand a run after any edit, and would miss what changes outside the code.
"""

import sys
from collections.abc import Iterator

import numpy as np

from banditcomm.results.archive import Archive, OnDisk
from banditcomm.results.folder import describe
from banditcomm.runner.backends import Threads
from banditcomm.runner.blocks import Block
from banditcomm.runner.store import Folder, OtherRun

ENOUGH_SECONDS = 0.1
LONGEST_SAMPLE = 4096
# Where a release has added a setting, the numbers are the only sign that its value matches the stored run.
THOROUGH_SECONDS, THOROUGH_SEEDS = 2.0, 5


def refuse_other_kernels(folder: Folder, backend: Threads) -> None:
    """Sample the seeds of each build in the folder, unless all are known to agree and none is to be added."""
    if folder.all_agree and not folder.missing():
        return
    lacking = set()
    for blocks in folder.origins.values():
        thorough = not folder.all_agree and blocks[0].about["settings"] != folder.about["settings"]
        for same_build in _by_build(blocks):
            lacking |= _recheck(same_build, folder, backend, thorough)
    if lacking:
        print(
            f"{folder.path} has seeds from a release that did not store {', '.join(sorted(lacking))}. "
            "A result that includes them leaves that out; use a new folder if you need it.",
            file=sys.stderr,
        )


def _by_build(blocks: list[Archive]) -> list[list[Archive]]:
    groups: dict[str, list[Archive]] = {}
    for stored in blocks:
        groups.setdefault(str(stored.about.get("build")), []).append(stored)
    return list(groups.values())


def _recheck(blocks: list[Archive], folder: Folder, backend: Threads, thorough: bool) -> set[str]:
    """Refuse unless the samples agree. Returns the names of today's arrays that the blocks lack."""
    seconds, count = (THOROUGH_SECONDS, THOROUGH_SEEDS) if thorough else (ENOUGH_SECONDS, 1)
    lacking = set()
    for stored, seeds in _samples(blocks):
        block = backend.collect(backend.submit(seeds, len(seeds)))
        _require_same(stored, block, folder)
        lacking |= block.arrays.keys() - stored.about["per_seed"]
        seconds, count = seconds - block.seconds, count - len(seeds)
        if seconds < 0 and count <= 0:
            break
    return lacking


def _samples(archives: list[Archive]) -> Iterator[tuple[Archive, range]]:
    """Ever longer runs of stored seeds. One cheap seed, such as a count, could agree by chance."""
    size = 1
    for stored in sorted(archives, key=lambda stored: -len(stored.seeds)):
        seeds = stored.seeds
        while seeds and size <= LONGEST_SAMPLE:
            yield stored, seeds[:size]
            seeds, size = seeds[size:], 4 * size


def _require_same(stored: Archive, block: Block, folder: Folder) -> None:
    old = OnDisk([(stored, block.seeds)])
    if changed := [name for name in old if not _identical(old[name], block.arrays.get(name))]:
        there = stored.about.get("build", {}) | stored.about["settings"]
        here = block.build | folder.about["settings"]
        causes = describe(there, here) or "under the same release and settings"
        raise OtherRun(
            "out",
            f"{folder.path} was made by other kernels: computed again, seeds {block.seeds[0]} to "
            f"{block.seeds[-1]} differ in {', '.join(changed)} ({causes}). Nothing was changed. Use another "
            "folder; banditcomm.load still reads what one release made",
        )


def _identical(old: np.ndarray, new: np.ndarray | None) -> bool:
    if new is None or old.dtype != new.dtype:
        return False
    return np.array_equal(old, new, equal_nan=old.dtype.kind == "f")
