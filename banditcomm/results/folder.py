"""Reading a run's folder, and telling whether its blocks belong together.

A folder has no index to lose. Each block is a whole result file, named by its first and last seed. A block's
origin is the code and the settings that made it. Blocks of different origins are read as one result only
if a run has found that they agree, by computing stored seeds again.
"""

import hashlib
import json
import re
import reprlib
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from banditcomm.common import files
from banditcomm.common.checks import InputError
from banditcomm.results import archive
from banditcomm.results.archive import Archive, Damaged, OnDisk

AGREEMENTS = "agreed-*.json"  # each lists origins that agree, where a run had no block to record that in
_BLOCK_NAME = re.compile(r"seeds-(\d+)-(\d+)\.npz")

About = dict[str, Any]


class DamagedBlock(NamedTuple):
    path: Path
    seeds: range  # those that its name promises
    about: About | None  # if that much can be read


def block_name(seeds: range) -> str:
    return f"seeds-{seeds[0]:010}-{seeds[-1]:010}.npz"


def block_files(folder: Path) -> list[tuple[Path, range]]:
    """The files that are named like blocks, in seed order, with the seeds that their names promise."""
    with files.blame(str(folder), "be read"):
        names = [match for path in folder.iterdir() if (match := _BLOCK_NAME.fullmatch(path.name))]
    found = [(folder / name[0], range(int(name[1]), int(name[2]) + 1)) for name in names]
    return sorted((block for block in found if block[1]), key=lambda block: (block[1].start, block[0]))


def scan(folder: Path) -> tuple[list[Archive], list[DamagedBlock]]:
    """The intact blocks and the damaged ones. Any other file with a block's exact name is an error."""
    archives, damaged = [], []
    for path, seeds in block_files(folder):
        try:
            stored = archive.read(path)
        except Damaged as error:
            if path.name == block_name(seeds):  # otherwise the file is the user's own
                damaged.append(_damaged_block(path, seeds, error))
            continue
        if stored.seeds != seeds:
            held = f"{stored.seeds[0]} to {stored.seeds[-1]}"
            raise InputError(str(path), f"was renamed: it holds seeds {held}")
        archives.append(stored)
    return archives, damaged


def _damaged_block(path: Path, seeds: range, error: Damaged) -> DamagedBlock:
    ours, about = archive.read_start(path)
    if not ours and not archive.is_blank(path):
        advice = "Nothing was changed. Restore the original, or move this file out of the folder"
        raise InputError(str(path), f"is named like a block of seeds, but {error.problem}. {advice}")
    return DamagedBlock(path, seeds, about)


def cover(archives: Iterable[Archive], seeds: range) -> tuple[list[tuple[Archive, range]], list[range]]:
    """Split `seeds` into the parts that some block holds, each taken once, and the gaps between them."""
    pieces, gaps, reached = [], [], seeds.start
    for stored in sorted(archives, key=lambda stored: stored.seeds.start):
        if part := range(max(stored.seeds.start, reached), min(stored.seeds.stop, seeds.stop)):
            gaps.append(range(reached, part.start))
            pieces.append((stored, part))
            reached = part.stop
    return pieces, list(filter(None, [*gaps, range(reached, seeds.stop)]))


def read_folder(path: Path, wanted: range | None = None) -> tuple[OnDisk, range, float]:
    """A folder's arrays, their seeds, and the wall time spent on them.

    The seeds are the `wanted` ones, by default all that its runs asked for, up to the first gap.
    """
    archives, damaged = scan(path)
    if damaged:
        advice = "Repeat the run with the same folder to compute it again"
        raise Damaged(str(damaged[0].path), f"is damaged. {advice}")
    origins = by_origin(archives)
    _require_one_run(path, origins)
    asked = [_requested(stored) for stored in archives]
    if wanted is None and asked:
        wanted = range(min(seeds.start for seeds in asked), max(seeds.stop for seeds in asked))
    if wanted is None or not (held := cover(archives, wanted)[0]):
        raise InputError(str(path), "holds no finished seeds of a banditcomm run")
    first = held[0][1].start
    gaps = cover(archives, range(first, wanted.stop))[1]
    seeds = range(first, gaps[0].start if gaps else wanted.stop)
    if seeds != wanted:
        warnings.warn(
            f"{path} is unfinished: of seeds {wanted[0]:,} to {wanted[-1]:,}, loading {first:,} to "
            f"{seeds[-1]:,}, which have no gap. Repeat the run with the same folder to finish it",
            stacklevel=4,
        )
    pieces = cover(archives, seeds)[0]
    return OnDisk(pieces), seeds, sum(stored.about["seconds"] for stored, _ in pieces)


def _requested(stored: Archive) -> range:
    return range(*stored.about.get("requested", stored.about["seeds"]))


def code(about: About) -> dict[str, str]:
    """The source and libraries that made a block. The processor is left out, as clusters mix them."""
    build = about.get("build", {"version": about["version"]})
    return {name: value for name, value in build.items() if name != "processor"}


def origin(about: About) -> str:
    """A short name for a block's code and settings."""
    described = json.dumps([code(about), _identity(about)], sort_keys=True)
    return hashlib.sha256(described.encode()).hexdigest()[:16]


def by_origin(archives: Iterable[Archive]) -> dict[str, list[Archive]]:
    groups: dict[str, list[Archive]] = {}
    for stored in archives:
        groups.setdefault(origin(stored.about), []).append(stored)
    return groups


def agreeing(folder: Path, origins: dict[str, list[Archive]], known: str) -> set[str]:
    """The origins that runs have found to agree with the origin `known`, directly or through others."""
    links = []
    for name, blocks in origins.items():
        links += [{name, *others} for others in {tuple(each.about.get("agreed", ())) for each in blocks}]
    for path in folder.glob(AGREEMENTS):
        with suppress(OSError, ValueError, TypeError):  # a record that cannot be read proves nothing
            links.append(set(json.loads(path.read_bytes())))
    found = {known}
    while more := set().union(*(link for link in links if link & found)) - found:
        found |= more
    return found


def _require_one_run(folder: Path, origins: dict[str, list[Archive]]) -> None:
    if len(origins) < 2:
        return
    (known, (first, *_)), *others = origins.items()
    for _, (stored, *_) in others:
        if changes := differences(stored.about, first.about):
            raise InputError(str(stored.path), f"is from another run than {first.path.name}: {changes}")
    joined = agreeing(folder, origins, known)
    strangers = [blocks[0] for name, blocks in others if name not in joined]
    if strangers and not _resumed_without_records(list(origins.values())):
        causes = describe(code(strangers[0].about), code(first.about))
        raise InputError(
            str(strangers[0].path),
            f"was made by other code than {first.path.name} ({causes}), so their numbers may not belong "
            f"together. Repeat the run with {folder} as its `out`: it computes some seeds of each again, and "
            "if they agree the folder then loads",
        )


def _resumed_without_records(groups: list[list[Archive]]) -> bool:
    """Whether release 0.1.0, which rechecked seeds but kept no record of it, resumed this folder.

    Such a run asked for seeds that it found in the folder, so it saw every other origin's blocks, and wrote
    none of its own in their place. The tasks of a job array ask only for their own seeds.
    """
    blocks = [stored for group in groups for stored in group]
    if any("agreed" in stored.about or "build" not in stored.about for stored in blocks):
        return False
    spanned = range(min(each.seeds.start for each in blocks), max(each.seeds.stop for each in blocks))
    if sum(len(seeds) for _, seeds in cover(blocks, spanned)[0]) < sum(len(each.seeds) for each in blocks):
        return False  # a resumed run never computes a stored seed into a second block
    return any(
        all(cover(other, asked)[0] for other in groups)
        for group in groups
        for asked in set(map(_requested, group))
    )


def _identity(about: About) -> dict[str, Any]:
    return {"the simulation": about["kind"], "the device": about.get("device", "cpu")} | about["settings"]


def differences(there: About, here: About) -> str:
    """Name what makes two runs different ones. Empty if nothing does.

    Releases add and drop settings. So between different code, a setting that only one side has is no
    difference, and the numbers must decide.
    """
    if there["kind"] != here["kind"]:
        return describe({"the simulation": there["kind"]}, {"the simulation": here["kind"]})
    return describe(_identity(there), _identity(here), only_common=code(there) != code(here))


def describe(there: dict[str, Any], here: dict[str, Any], prefix: str = "", only_common: bool = False) -> str:
    """Name each entry in which two nested dictionaries differ. Empty if they are equal."""
    found = []
    for name in there | here:
        if only_common and (name not in there or name not in here):
            continue
        old, new = there.get(name), here.get(name)
        if isinstance(old, dict) and isinstance(new, dict):
            found.append(describe(old, new, f"{prefix}{name}.", only_common))
        elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new) > 6 and old != new:
            k = next(k for k in range(len(old)) if old[k] != new[k])  # a short repr would hide it
            found.append(describe({f"{name}[{k}]": old[k]}, {f"{name}[{k}]": new[k]}, prefix))
        elif old != new:
            found.append(f"{prefix}{name} is {reprlib.repr(old)} there and {reprlib.repr(new)} here")
    return "; ".join(filter(None, found))
