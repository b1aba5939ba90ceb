"""The result of any simulation: per-seed arrays, with the settings that made them."""

import math
import re
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from banditcomm import __version__
from banditcomm.common import checks, files, limits
from banditcomm.common.checks import InputError
from banditcomm.results import archive
from banditcomm.results.archive import OnDisk
from banditcomm.results.kinds import KINDS
from banditcomm.results.stats import STATISTICS, Estimate, estimate, estimates
from banditcomm.results.tables import Table

VALUES_AT_ONCE = 2**17  # a curve with more is summarised a checkpoint at a time, to bound the memory
FRAME_ROW_BYTES = 100  # while pandas builds a frame


@dataclass(repr=False, eq=False)
class Result:
    """A simulation's outputs. A family subclasses this to add named views, `table` and plots, but no fields.

    settings: everything that decided the numbers, as JSON values.
    seeds: the seeds, in the order of the arrays' first axis.
    per_seed: arrays by name. Large ones from a folder or a file stay there until they are read.
    shared: arrays that are the same for every seed, such as the checkpoints.
    seconds: the wall time of the simulation, without compilation. A resumed call counts its own part.
    version: the release of banditcomm that made the result.
    """

    kind: ClassVar[str]
    settings: dict[str, Any]
    seeds: range
    per_seed: Mapping[str, np.ndarray]
    shared: dict[str, np.ndarray]
    seconds: float
    version: str = __version__

    def __getitem__(self, name: str) -> np.ndarray:
        """A whole array. Per-seed arrays have seeds on the first axis."""
        if name not in self:
            raise KeyError(
                f"{reprlib.repr(name)}; the arrays are {', '.join([*self.per_seed, *self.shared])}"
            )
        return self.shared[name] if name in self.shared else self.per_seed[name]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and (name in self.per_seed or name in self.shared)

    def shape(self, name: str) -> tuple[int, ...]:
        """The shape of the per-seed array `name`, without reading it."""
        name = checks.choice("name", name, self.per_seed)
        return self.per_seed.shape(name) if isinstance(self.per_seed, OnDisk) else self.per_seed[name].shape

    def column(self, name: str, checkpoint: int) -> np.ndarray:
        """Every seed's value of `name` at one `checkpoint` (-1 is the last). No more is read from disk."""
        count = self._checkpoints(name)
        checkpoint = checks.integer("checkpoint", checkpoint, -count, count - 1)
        if isinstance(self.per_seed, OnDisk):
            return self.per_seed.column(name, checkpoint)
        return self.per_seed[name][:, checkpoint]

    def row(self, name: str, seed: int) -> np.ndarray:
        """One `seed`'s part of the array `name`. No more is read from disk."""
        name = checks.choice("name", name, self.per_seed)
        index = checks.integer("seed", seed, self.seeds[0], self.seeds[-1]) - self.seeds[0]
        return (
            self.per_seed.row(name, index)
            if isinstance(self.per_seed, OnDisk)
            else self.per_seed[name][index]
        )

    def curve(self, name: str, statistic: str = "mean") -> list[Estimate]:
        """The `statistic` ("mean" or "iqm") of `name` over seeds, with its 95% interval, per checkpoint."""
        count, statistic = self._checkpoints(name), checks.choice("statistic", statistic, STATISTICS)
        if len(self.shape(name)) > 2:
            raise InputError("name", f"{name} has several values per checkpoint; summarise its `column`s")
        if 0 < count * len(self.seeds) <= VALUES_AT_ONCE:
            return estimates(self[name], statistic)
        return [estimate(self.column(name, k), statistic) for k in range(count)]

    def _checkpoints(self, name: str) -> int:
        if len(shape := self.shape(name)) < 2:
            raise InputError(
                "name", f"{name} has one value per seed and no checkpoints; use result[{name!r}]"
            )
        return shape[1]

    def metrics(self) -> dict[str, np.ndarray]:
        """The headline numbers, one value per seed each. A sweep tabulates these."""
        raise NotImplementedError

    def to_frame(self, curves: bool = False) -> Any:
        """A tidy pandas frame with the columns `seed`, `metric` and `value`, from `metrics`.

        With `curves`, it holds the curves instead, and has a column for the epoch, step or episode too.
        """
        pandas = checks.extra("pandas", "to_frame", "pandas")
        levels: dict[str, Any] = {"seed": np.arange(self.seeds.start, self.seeds.stop)}
        if checks.flag("curves", curves):
            kind, arrays = KINDS[self.kind], self._curves()
            levels[kind.time] = self.shared[kind.times]
        else:
            arrays = self.metrics()
        index = pandas.MultiIndex.from_product([list(arrays), *levels.values()], names=["metric", *levels])
        values = np.concatenate([np.ravel(array) for array in arrays.values()], dtype=float)
        return pandas.DataFrame({"value": values}, index).reset_index()[[*levels, "metric", "value"]]

    def _curves(self) -> dict[str, np.ndarray]:
        found = [re.fullmatch(KINDS[self.kind].curves, name) for name in self.per_seed]
        names = {match[1]: match[0] for match in found if match and self.shape(match[0])[1]}
        if not names:
            raise InputError("curves", "this run recorded none")
        rows = sum(math.prod(self.shape(name)) for name in names.values())
        advice = "Use `curve` for a summary, or `column` for one checkpoint"
        limits.require("curves", f"{rows:,} rows", rows * FRAME_ROW_BYTES, limits.free_memory(), advice)
        return {metric: self[name] for metric, name in names.items()}

    def bounded_means(self) -> dict[str, Estimate]:
        """The means of the metrics that often tie at a limit, where Student's interval would not hold."""
        return {}

    def table(self) -> Table:
        """The summary that the result prints as."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return repr(self.table())

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()

    def save(self, path: str | Path) -> None:
        """Write one .npz file at `path`, which `load` reads. If this fails, any old file there is kept."""
        path = files.writable_file("path", path)
        about = {name: getattr(self, name) for name in ("kind", "settings", "version", "seconds")}
        with files.blame("path", f"write {path}"):
            written = archive.write(path, about, self.seeds, self.per_seed, self.shared)
        sources = self.per_seed.pieces if isinstance(self.per_seed, OnDisk) else []
        if any(stored.path.resolve() == path.resolve() for stored, _ in sources):
            self.per_seed = OnDisk([(written, self.seeds)])
