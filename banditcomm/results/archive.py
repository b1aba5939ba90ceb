"""The stored format: an uncompressed .npz file that holds a range of seeds and says what made them.

Its members are `about.json`, `shared/NAME.npy` and `seed/NAME.npy`. Arrays are in Fortran order, so one
checkpoint of all the seeds is contiguous and can be read alone. The zip format's checksums find damage.
"""

import errno
import json
import math
import mmap
import os
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.lib import format as npy

from banditcomm import __version__
from banditcomm.common import files, limits
from banditcomm.common.checks import InputError

FORMAT = 1
SLAB_BYTES = 2**24  # copied at a time when a result on disk is saved
EAGER_BYTES = 2**26  # a result up to this size is read into memory, and then no longer needs its files

_OPENING = b'about.json{"package": "banditcomm"'  # what `write` puts after the zip format's first header


class Damaged(InputError):
    """A file that cannot be read back as it was written."""


class Member(NamedTuple):
    offset: int
    shape: tuple[int, ...]
    fortran: bool
    dtype: np.dtype


@dataclass(frozen=True)
class Archive:
    """The table of contents of one stored file. It keeps no file open."""

    path: Path
    about: dict[str, Any]
    members: dict[str, Member]
    stamp: tuple[int, int]  # the file's size and time of change, to notice if it is replaced

    @property
    def seeds(self) -> range:
        return range(*self.about["seeds"])

    def view(self, member: str) -> np.ndarray:
        """A read-only memory map of one array. Copy from it and drop it, so that its pages are freed."""
        offset, shape, fortran, dtype = self.members[member]
        with files.blame(str(self.path), "be read any more"), open(self.path, "rb") as file:
            if _stamp(file.fileno()) != self.stamp:
                raise InputError(str(self.path), "has changed since it was opened; load the result again")
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return np.ndarray(shape, dtype, content, offset, order="F" if fortran else "C")

    def shared(self) -> dict[str, np.ndarray]:
        return {name: self.view(f"shared/{name}").copy() for name in self.about["shared"]}


class OnDisk(Mapping[str, np.ndarray]):
    """Per-seed arrays that stay in their files. `pieces` say which file gives which consecutive seeds.

    If a release added arrays between two pieces, only those that every piece has are offered, and `oldest`
    is a file that describes them.
    """

    def __init__(self, pieces: list[tuple[Archive, range]]) -> None:
        self.pieces = pieces
        self.oldest = min((stored for stored, _ in pieces), key=lambda stored: len(stored.about["per_seed"]))
        common = set.intersection(*(set(stored.about["per_seed"]) for stored, _ in pieces))
        self._names = [name for name in self.oldest.about["per_seed"] if name in common]
        self._count = sum(len(seeds) for _, seeds in pieces)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> np.ndarray:
        advice = "Read a checkpoint at a time with `column`."
        limits.require(name, "the whole array", self.nbytes(name), limits.free_memory(), advice)
        return self._gather(name, self.shape(name), lambda array: array, "C")

    def shape(self, name: str) -> tuple[int, ...]:
        if name not in self:
            raise KeyError(name)
        return self._count, *self.oldest.members[f"seed/{name}"].shape[1:]

    def dtype(self, name: str) -> np.dtype:
        return self.oldest.members[f"seed/{name}"].dtype

    def nbytes(self, name: str) -> int:
        return math.prod(self.shape(name)) * self.dtype(name).itemsize

    def column(self, name: str, checkpoint: int) -> np.ndarray:
        shape = (self._count, *self.shape(name)[2:])
        return self._gather(name, shape, lambda array: array[:, checkpoint], "C")

    def row(self, name: str, index: int) -> np.ndarray:
        seed = self.pieces[0][1].start + index
        archive = next(archive for archive, seeds in self.pieces if seed in seeds)
        return archive.view(f"seed/{name}")[seed - archive.seeds.start].copy()

    def slabs(self, name: str) -> Iterator[np.ndarray]:
        """The array, as a matrix in Fortran order, a few columns at a time."""
        width = math.prod(self.shape(name)[1:])
        step = max(1, SLAB_BYTES // (self._count * self.dtype(name).itemsize))
        for start in range(0, width, step):

            def pick(array: np.ndarray, start: int = start) -> np.ndarray:
                return array.reshape(len(array), width, order="F")[:, start : start + step]

            yield self._gather(name, (self._count, min(step, width - start)), pick, "F")

    def read_if_small(self) -> Mapping[str, np.ndarray]:
        """Plain arrays if they are small, and otherwise this."""
        if sum(map(self.nbytes, self)) > EAGER_BYTES:
            return self
        return {name: self[name] for name in self}

    def _gather(self, name: str, shape: tuple[int, ...], pick: Any, order: Any) -> np.ndarray:
        values, row = np.empty(shape, self.dtype(name), order), 0
        for archive, seeds in self.pieces:
            skip = seeds.start - archive.seeds.start
            values[row : row + len(seeds)] = pick(archive.view(f"seed/{name}"))[skip : skip + len(seeds)]
            row += len(seeds)
        return values


def write(
    path: Path,
    about: dict[str, Any],
    seeds: range,
    per_seed: Mapping[str, np.ndarray],
    shared: Mapping[str, np.ndarray],
    sync: bool = True,
) -> Archive:
    """Write `path` atomically. `about` holds at least the kind, settings, version and seconds."""
    about = {"package": "banditcomm", "format": FORMAT, **about, "seeds": [seeds.start, seeds.stop]}
    about |= {"per_seed": list(per_seed), "shared": list(shared)}
    members = {}
    with files.atomic(path, sync) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("about.json", json.dumps(about))
        for folder, arrays in ("shared", shared), ("seed", per_seed):
            for name in arrays:
                with archive.open(f"{folder}/{name}.npy", "w", force_zip64=True) as entry:
                    members[f"{folder}/{name}"] = _write_array(file, entry, arrays, name)
    return Archive(path.absolute(), about, members, _stamp(path))


def _write_array(file: BinaryIO, entry: Any, arrays: Mapping[str, np.ndarray], name: str) -> Member:
    slabs: Iterable[np.ndarray]
    if isinstance(arrays, OnDisk):
        shape, dtype, slabs = arrays.shape(name), arrays.dtype(name), arrays.slabs(name)
    else:
        array = np.asarray(arrays[name])
        shape, dtype, slabs = array.shape, array.dtype, _slabs(array)
    if dtype.hasobject:
        raise InputError(name, "holds Python objects, which cannot be stored without pickle")
    header = {"descr": npy.dtype_to_descr(dtype), "fortran_order": True, "shape": shape}
    npy.write_array_header_1_0(entry, header)
    offset = file.tell()
    for slab in slabs:
        entry.write(slab.ravel("F").view(np.uint8))
    return Member(offset, shape, True, dtype)


def _slabs(array: np.ndarray) -> Iterator[np.ndarray]:
    if array.nbytes <= SLAB_BYTES or array.ndim == 1:
        yield array
        return
    step = max(1, SLAB_BYTES * array.shape[-1] // array.nbytes)
    for start in range(0, array.shape[-1], step):
        yield from _slabs(array[..., start] if step == 1 else array[..., start : start + step])


def read(path: Path) -> Archive:
    """Open a stored file. This reads all of it, in bounded memory, to check its checksums."""
    with files.blame(str(path), "be read"), open(path, "rb") as file:
        if not b"PK".startswith(file.read(2)):
            raise Damaged(str(path), "is not a banditcomm result")
        try:
            with zipfile.ZipFile(file) as archive:
                about = _about(path, archive)
                if bad := archive.testzip():
                    raise zipfile.BadZipFile(f"{bad} fails its checksum")
                names = [f"seed/{name}" for name in about["per_seed"]]
                names += [f"shared/{name}" for name in about["shared"]]
                members = {name: _member(file, archive.getinfo(f"{name}.npy")) for name in names}
        except (InputError, MemoryError):
            raise
        except Exception as error:  # zipfile raises many types of error for a wrong byte
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                raise  # a failing disk or network says nothing about the file
            raise Damaged(str(path), f"is damaged or cut short ({error})") from None
        return Archive(path.absolute(), about, members, _stamp(file.fileno()))


def read_start(path: Path) -> tuple[bool, dict[str, Any] | None]:
    """Whether a file starts as `write` starts one, and its `about` if that is whole. The rest may be lost."""
    with files.blame(str(path), "be read"), open(path, "rb") as file:
        header = file.read(30)
        if not header.startswith(b"PK") or file.read(len(_OPENING)) != _OPENING:
            return False, None
        checksum, size = struct.unpack("<II", header[14:22])
        file.seek(len(header) + len("about.json"))
        text = file.read(min(size, os.fstat(file.fileno()).st_size))
    return True, json.loads(text) if text and zlib.crc32(text) == checksum else None


def is_blank(path: Path) -> bool:
    """Whether a file is empty or all zeros, as a power cut can leave a new one."""
    with files.blame(str(path), "be read"), open(path, "rb") as file:
        return not any(chunk.strip(b"\0") for chunk in iter(lambda: file.read(SLAB_BYTES), b""))


def _about(path: Path, archive: zipfile.ZipFile) -> dict[str, Any]:
    about = json.loads(archive.read("about.json")) if "about.json" in archive.namelist() else None
    if not isinstance(about, dict) or about.get("package") != "banditcomm":
        raise Damaged(str(path), "is not a banditcomm result")
    if about["format"] > FORMAT:
        raise InputError(
            str(path),
            f"is in format {about['format']}, from banditcomm {about.get('version')}. This is "
            f"{__version__}, which reads formats up to {FORMAT}: upgrade banditcomm",
        )
    if lacking := {"kind", "settings", "version", "seconds", "seeds"} - set(about):
        raise ValueError(f"about.json lacks {', '.join(sorted(lacking))}")
    return about


def _member(file: BinaryIO, info: zipfile.ZipInfo) -> Member:
    if info.compress_type != zipfile.ZIP_STORED:
        raise Damaged(file.name, "has been compressed; zip its members again with no compression")
    file.seek(info.header_offset + 26)  # a local header ends with the lengths of the two fields after it
    start = file.seek(sum(struct.unpack("<HH", file.read(4))), os.SEEK_CUR)
    npy.read_magic(file)
    shape, fortran, dtype = npy.read_array_header_1_0(file)
    if dtype.hasobject or file.tell() - start + math.prod(shape) * dtype.itemsize != info.file_size:
        raise ValueError(f"{info.filename} is not a plain array")
    return Member(file.tell(), shape, fortran, dtype)


def _stamp(file: Path | int) -> tuple[int, int]:
    status = os.stat(file)
    return status.st_size, status.st_mtime_ns
