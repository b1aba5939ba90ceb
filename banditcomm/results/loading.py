"""Open what a run or a sweep has stored."""

from importlib import import_module
from pathlib import Path
from typing import Any

from banditcomm import __version__
from banditcomm.common import files
from banditcomm.common.checks import InputError
from banditcomm.results import archive, sweep_folder
from banditcomm.results.archive import OnDisk
from banditcomm.results.folder import read_folder
from banditcomm.results.kinds import KINDS
from banditcomm.results.result import Result


def load(path: str | Path) -> Any:
    """Read `path`: a file that `Result.save` wrote, or the `out` folder of a run or of a sweep.

    Checksums are verified, and nothing is unpickled. Per-seed arrays past 64 MB stay on disk, so keep the
    files while you use the result. An unfinished folder gives its first seeds, with a warning.
    """
    path = files.as_path("path", path)
    with files.blame(str(path), "be read"):
        is_folder = path.is_dir()
    if not is_folder:
        stored = archive.read(path)
        return _result(path, OnDisk([(stored, stored.seeds)]), stored.seeds, stored.about["seconds"])
    if sweep_folder.holds_sweep(path):
        return sweep_folder.read(path, load_run)
    return load_run(path)


def load_run(folder: Path, seeds: range | None = None) -> Result:
    """The result in a run's folder: all of it, or only the given seeds."""
    return _result(folder, *read_folder(folder, seeds))


def _result(path: Path, per_seed: OnDisk, seeds: range, seconds: float) -> Result:
    about = per_seed.oldest.about
    if (kind := KINDS.get(about["kind"])) is None:
        made = f"{about['kind']!r}, from banditcomm {about['version']}"
        raise InputError(str(path), f"holds a kind of result that release {__version__} lacks ({made})")
    return getattr(import_module(kind.module), kind.result_class)(
        about["settings"],
        seeds,
        per_seed.read_if_small(),
        per_seed.oldest.shared(),
        seconds,
        about["version"],
    )
