"""A sweep's folder: a subfolder for each run, and a record of the last sweep that finished there."""

import json
import re
from collections.abc import Callable
from numbers import Real
from pathlib import Path
from typing import Any

from banditcomm.common import files
from banditcomm.common.checks import InputError
from banditcomm.results import archive
from banditcomm.results.folder import About, block_files
from banditcomm.results.sweep import COLUMNS, Sweep, SweepBuilder, label

RECORD = "banditcomm-sweep.json"
_RUN_NAME = re.compile(r"[a-z_]+-[0-9a-f]{16}")


def holds_sweep(folder: Path) -> bool:
    return not block_files(folder) and ((folder / RECORD).exists() or bool(_run_folders(folder)))


def write(folder: Path, sweep: Sweep) -> None:
    """Record the labels, subfolder and seeds of each combination."""
    runs = [
        {"labels": run.labels, "folder": run.folder.name, "seeds": [run.seeds.start, run.seeds.stop]}
        for run in sweep.runs
        if run.folder is not None
    ]
    record = {"statistic": sweep.statistic, "runs": runs}
    with files.blame("out", f"write to {folder}"), files.atomic(folder / RECORD) as file:
        file.write(json.dumps(record, default=str).encode())


def read(folder: Path, load_run: Callable[[Path, range | None], Any]) -> Sweep:
    """The recorded sweep. Without a record, every run in the folder, labelled by the settings that vary."""
    statistic, runs = _recorded(folder) if (folder / RECORD).exists() else ("mean", _unrecorded(folder))
    builder = SweepBuilder(statistic, load_run)
    for labels, path, seeds in runs:
        builder.add(labels, load_run(path, seeds), path)
    sweep = builder.finish()
    if others := len(set(_run_folders(folder)) - {path for _, path, _ in runs}):
        sweep.note += f" Runs of other sweeps in the folder: {others:,}. `load` opens each one's subfolder."
    return sweep


_Runs = list[tuple[dict[str, Any], Path, range | None]]  # each one's labels, subfolder and seeds


def _recorded(folder: Path) -> tuple[str | None, _Runs]:
    path = folder / RECORD
    with files.blame(str(path), "be read"):
        text = path.read_bytes()
    try:
        record = json.loads(text)
        return record["statistic"], [
            (
                {name: label(x) for name, x in run["labels"].items()},
                folder / run["folder"],
                range(*run["seeds"]),
            )
            for run in record["runs"]
        ]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(
            str(path), "is damaged. Repeat the sweep, or delete this file to load every run"
        ) from None


def _unrecorded(folder: Path) -> _Runs:
    if not (runs := stored_runs(folder)):
        raise InputError(str(folder), "holds no finished seeds of a banditcomm sweep")
    names = dict.fromkeys(name for settings in runs.values() for name in settings if name not in COLUMNS)
    varied = [name for name in names if len({settings.get(name) for settings in runs.values()}) > 1]
    labelled: _Runs = [
        ({name: settings.get(name) for name in varied}, path, None) for path, settings in runs.items()
    ]
    return sorted(labelled, key=lambda run: list(map(_order, run[0].values())))


def _order(value: Any) -> tuple[int, Any]:
    return (0, value) if isinstance(value, Real) else (1, str(value))


def _run_folders(folder: Path) -> list[Path]:
    with files.blame(str(folder), "be read"):
        paths = sorted(folder.iterdir()) if folder.is_dir() else []
        return [path for path in paths if _RUN_NAME.fullmatch(path.name) and path.is_dir()]


def stored_runs(folder: Path) -> dict[Path, dict[str, Any]]:
    """The `stored_settings` of each subfolder that has a block. Only the start of one block is read."""
    runs = {}
    for path in _run_folders(folder):
        abouts = (archive.read_start(block)[1] for block, _ in block_files(path))
        if about := next(filter(None, abouts), None):
            runs[path] = stored_settings(about)
    return runs


def stored_settings(about: About) -> dict[str, Any]:
    """A run's kind, device and settings as hashable values. Nested settings get dotted names."""
    return {"simulation": about["kind"], "device": about.get("device", "cpu")} | _flat(about["settings"], "")


def _flat(settings: dict[str, Any], prefix: str) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: label(value)}
    return flat
