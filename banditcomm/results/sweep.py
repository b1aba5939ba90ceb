"""The result of a sweep: a tidy table, its paired gains and its plot."""

import math
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from numbers import Number
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from banditcomm.common import checks
from banditcomm.common.checks import InputError
from banditcomm.results.result import Result
from banditcomm.results.stats import Estimate, dominance_note, estimate
from banditcomm.results.tables import Table

COLUMNS = ("metric", "value", "low", "high", "seed", "folder")  # those that follow the settings
SHOWN_ROWS = 60
KEPT_BYTES = 2**28  # of per-seed metrics, for pairing. Those of further runs are read from their folders
_DOMINATED = "a few seeds dominate"  # a mark on a group of rows, which is no column

Metrics = dict[str, np.ndarray]


class Run(NamedTuple):
    """One combination of a sweep."""

    labels: dict[str, Any]
    seeds: range
    folder: Path | None
    metrics: Callable[[], Metrics]


class Sweep(dict[str, np.ndarray]):
    """Columns of equal length by name, so `pandas.DataFrame(sweep)` takes it. It prints as a table."""

    note = ""
    runs: Sequence[Run] = ()
    statistic: str | None = "mean"  # None if there is a row for each seed
    methods: Sequence[str] = ()  # the metrics that are the same quantity under different methods
    baseline = ""  # what has been subtracted, in a table of gains

    def to_frame(self) -> Any:
        """The table as a pandas frame."""
        return checks.extra("pandas", "to_frame", "pandas").DataFrame(self)

    def gains(self, baseline: str | None = None, /, **setting: Any) -> "Sweep":
        """Each value less a baseline's on the same seeds, as a table like this one.

        `gains("no_comm")` subtracts that method, or any other metric, within each combination.
        `gains(noisy_arms=0)` subtracts the combination that has that value and is otherwise the same.
        """
        if (baseline is not None) + len(setting) != 1:
            raise InputError("baseline", "give one: a metric as in gains('no_comm'), or as in gains(arms=10)")
        if baseline is not None:
            against = checks.choice("baseline", baseline, dict.fromkeys(self["metric"]))
            runs = [run._replace(metrics=partial(_less_metric, run, against)) for run in self.runs]
        else:
            ((name, value),) = setting.items()
            runs, against = self._less_setting(name, label(value)), f"{name} = {label(value)}"
        groups = _all_rows(runs, self.statistic)
        if not groups:
            raise InputError("baseline", f"the sweep has nothing to compare with {against}")
        return _tabulate(runs, groups, self.statistic, self.methods, against)

    def _less_setting(self, name: str, value: Any) -> list[Run]:
        if name not in self.runs[0].labels:
            raise InputError(
                name, f"is not a setting of this sweep, which has {', '.join(self.runs[0].labels)}"
            )
        others = self._axes(name)[1:]
        baselines = {_pick(run.labels, others): run for run in self.runs if run.labels[name] == value}
        if not baselines:
            tried = reprlib.repr(list(dict.fromkeys(run.labels[name] for run in self.runs)))
            raise InputError(name, f"is never {value!r} in this sweep; it has {tried}")
        paired = []
        for run in self.runs:
            baseline = baselines.get(_pick(run.labels, others))
            if baseline is not None and baseline is not run:
                seeds = range(max(run.seeds[0], baseline.seeds[0]), min(run.seeds.stop, baseline.seeds.stop))
                if not seeds:
                    raise InputError(name, "the combinations share no seeds, so they cannot be paired")
                paired.append(run._replace(seeds=seeds, metrics=partial(_less_run, run, baseline, seeds)))
        return paired

    def _axes(self, first: str) -> list[str]:
        """`first`, and only as many other settings as it takes to tell the runs apart."""

        def distinct(names: list[str]) -> int:
            return len({_pick(run.labels, names) for run in self.runs})

        axes = [first]
        for name in self.runs[0].labels:
            if distinct([*axes, name]) > distinct(axes):
                axes.append(name)
        return axes

    def plot(self, x: str | None = None, metrics: Any = None, ax: Any = None) -> Any:
        """Draw values with their 95% intervals against a setting, and return the axes.

        Args:
            x: The setting along the horizontal axis, by default the grid's first. Any others get a line each.
            metrics: The metrics to draw. The default is every method, or else the first metric.
            ax: Matplotlib axes, by default new ones.
        """
        from banditcomm.results import sweep_plot  # Matplotlib is slow to import

        settings, present = list(self.runs[0].labels), list(dict.fromkeys(self["metric"]))
        if not settings:
            raise InputError("x", "no setting varies in this sweep")
        x, *others = self._axes(settings[0] if x is None else checks.choice("x", x, settings))
        default = [name for name in present if name in self.methods] or present[:1]
        drawn = checks.choices("metrics", default if metrics is None else metrics, present)
        statistic = self.statistic or "mean"
        table = self if self.statistic else _tabulate(self.runs, _all_rows(self.runs, "mean"), "mean", (), "")
        lines: sweep_plot.Lines = {}
        for k in np.flatnonzero([metric in drawn for metric in table["metric"]]).tolist():
            words = [table["metric"][k], *(f"{name} = {table[name][k]}" for name in others)]
            lines.setdefault(", ".join(words), []).append((label(table[x][k]), table._estimate(k)))
        quantity = "final return" if set(drawn) <= set(self.methods) else ", ".join(drawn)
        return sweep_plot.draw(ax, lines, x, quantity, statistic, self.baseline)

    def table(self, rows: int | None = None) -> Table:
        """The table as text, cut to its first `rows` rows if that is given."""
        total = len(self["value"])
        shown = total if rows is None else min(total, checks.integer("rows", rows, 1, 2**62))
        names = [name for name in self if name not in ("value", "low", "high", "folder")]
        cells = [[str(self[name][k]) for name in names] + [str(self._estimate(k))] for k in range(shown)]
        cut = f" Showing {shown:,} of {total:,} rows." if shown < total else ""
        return Table("", [*names, "value"], cells, (self.note + cut).strip())

    def _estimate(self, row: int) -> Estimate:
        if "low" not in self or math.isnan(self["low"][row]):
            return Estimate(self["value"][row], None, None)
        return Estimate(*(self[name][row] for name in Estimate._fields))

    def __repr__(self) -> str:
        return repr(self.table(SHOWN_ROWS))

    def _repr_html_(self) -> str:
        return self.table(SHOWN_ROWS)._repr_html_()


class SweepBuilder:
    """Takes a sweep's results one at a time, so that only one need be in memory."""

    def __init__(self, statistic: str | None, load_run: Callable[[Path, range], Result]) -> None:
        self._statistic, self._load_run, self._room = statistic, load_run, KEPT_BYTES
        self._runs: list[Run] = []
        self._groups: list[dict[str, Any]] = []
        self._methods: dict[str, None] = {}

    def add(self, labels: dict[str, Any], result: Result, folder: Path | None) -> None:
        metrics = {name: np.array(values, float) for name, values in result.metrics().items()}
        self._room -= sum(values.nbytes for values in metrics.values())
        source = metrics.copy if self._room >= 0 else partial(_reread, self._load_run, folder, result.seeds)
        self._runs.append(run := Run(labels, result.seeds, folder, source))
        self._groups += _rows(run, metrics, self._statistic, result.bounded_means())
        self._methods |= dict.fromkeys(getattr(result, "methods", ()))

    def finish(self) -> Sweep:
        return _tabulate(self._runs, self._groups, self._statistic, list(self._methods), "")


def label(value: Any) -> Any:
    """A setting's value as something hashable, so that pandas can group by it."""
    if isinstance(value, np.ndarray | np.generic):
        return label(value.tolist())
    if isinstance(value, list | tuple):
        return tuple(map(label, value))
    if isinstance(value, Mapping):
        return str({key: label(item) for key, item in value.items()})
    return value if isinstance(value, Number | str | None) else getattr(value, "__name__", str(value))


def _pick(labels: dict[str, Any], names: Iterable[str]) -> tuple[Any, ...]:
    return tuple(labels[name] for name in names)


def _reread(load_run: Callable[[Path, range], Result], folder: Path | None, seeds: range) -> Metrics:
    if folder is None:
        raise InputError("out", "this sweep was too large to keep every seed's values; give it a folder")
    return {name: np.array(values, float) for name, values in load_run(folder, seeds).metrics().items()}


def _less_metric(run: Run, baseline: str) -> Metrics:
    metrics = run.metrics()
    if baseline not in metrics:
        return {}
    return {name: values - metrics[baseline] for name, values in metrics.items() if name != baseline}


def _less_run(run: Run, baseline: Run, seeds: range) -> Metrics:
    def shared_part(of: Run) -> Metrics:
        rows = slice(seeds.start - of.seeds.start, seeds.stop - of.seeds.start)
        return {name: values[rows] for name, values in of.metrics().items()}

    ours, theirs = shared_part(run), shared_part(baseline)
    return {name: values - theirs[name] for name, values in ours.items() if name in theirs}


def _rows(
    run: Run, metrics: Metrics, statistic: str | None, means: Mapping[str, Estimate]
) -> list[dict[str, Any]]:
    """Per metric, a group of rows: arrays for the columns that vary within it, and labels for the rest."""
    groups, folder = [], {} if run.folder is None else {"folder": str(run.folder)}
    for metric, values in metrics.items():
        if statistic is None:
            numbers = {"seed": np.arange(run.seeds.start, run.seeds.stop), "value": values}
        else:
            known = means.get(metric) if statistic == "mean" else None
            summary = np.array([known or estimate(values, statistic)], float).T
            numbers = dict(zip(Estimate._fields, summary, strict=True))
        dominated = statistic == "mean" and bool(dominance_note(values))
        groups.append(run.labels | {"metric": metric, _DOMINATED: dominated} | numbers | folder)
    return groups


def _all_rows(runs: Iterable[Run], statistic: str | None) -> list[dict[str, Any]]:
    return [group for run in runs for group in _rows(run, run.metrics(), statistic, {})]


def _tabulate(
    runs: Sequence[Run],
    groups: list[dict[str, Any]],
    statistic: str | None,
    methods: Sequence[str],
    baseline: str,
) -> Sweep:
    names = [*runs[0].labels, *(name for name in COLUMNS if name in groups[0])]
    sweep = Sweep({name: _column(groups, name) for name in names})
    sweep.runs, sweep.statistic, sweep.methods, sweep.baseline = runs, statistic, methods, baseline
    notes = [f"Each value less that of {baseline} on the same seed."] if baseline else []
    if statistic is not None:
        notes.append(f"The {statistic} over seeds, with its 95% interval.")
    if dominated := [group for group in groups if group[_DOMINATED]]:
        first = [dominated[0]["metric"], *(f"{name} = {dominated[0][name]}" for name in runs[0].labels)]
        notes.append(
            f"In {len(dominated):,} of the rows a few seeds dominate the mean, first at {', '.join(first)}. "
            "Those intervals may be too narrow; run more seeds."
        )
    sweep.note = " ".join(notes)
    return sweep


def _column(groups: list[dict[str, Any]], name: str) -> np.ndarray:
    items = [group[name] for group in groups]
    if isinstance(items[0], np.ndarray):
        return np.concatenate(items)
    numeric = {type(item) for item in items} <= {int, float} or all(isinstance(item, bool) for item in items)
    labels = np.array(items) if numeric else np.fromiter(items, object)
    return labels.repeat([len(group["value"]) for group in groups])
