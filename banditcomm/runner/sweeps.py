"""One simulation over a grid of settings, as a tidy table."""

import itertools
import math
import reprlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from numbers import Number
from typing import Any

import numpy as np

from banditcomm.common import checks, files
from banditcomm.common.checks import InputError
from banditcomm.common.digest import digest
from banditcomm.results.result import Result
from banditcomm.results.stats import STATISTICS, Estimate, estimate
from banditcomm.results.tables import Table
from banditcomm.runner.cluster import connected
from banditcomm.runner.options import RunOptions
from banditcomm.runner.run import rehearse

MOST_CELLS = 10**5
SHOWN_ROWS = 60
_COLUMNS = ("metric", "value", "low", "high", "seed", "folder")


class Sweep(dict[str, np.ndarray]):
    """Columns of equal length by name, so `pandas.DataFrame(sweep)` takes it. It prints as a table."""

    note = ""

    def table(self, rows: int | None = None) -> Table:
        """The table as text, cut to its first `rows` rows if that is given."""
        total = len(self["value"])
        shown = total if rows is None else min(total, checks.integer("rows", rows, 1, 2**62))
        names = [name for name in self if name not in ("value", "low", "high", "folder")]
        cells = [[str(self[name][k]) for name in names] + [self._value(k)] for k in range(shown)]
        cut = f" Showing {shown:,} of {total:,} rows." if shown < total else ""
        return Table("", [*names, "value"], cells, (self.note + cut).strip())

    def _value(self, row: int) -> str:
        low, high = (self[end][row] if end in self else math.nan for end in ("low", "high"))
        return str(Estimate(self["value"][row], None if math.isnan(low) else low, high))

    def __repr__(self) -> str:
        return repr(self.table(SHOWN_ROWS))

    def _repr_html_(self) -> str:
        return self.table(SHOWN_ROWS)._repr_html_()


def sweep(
    simulation: Callable[..., Result],
    grid: Mapping[str, Any],
    *,
    statistic: str = "mean",
    per_seed: bool = False,
    **fixed: Any,
) -> Sweep:
    """Run a simulation at every combination of some settings, on the same seeds.

    All combinations are checked before the first one runs.

    simulation: `rmab`, `gossip` or `chain`, or your own function that passes its keywords on to one.
    grid: the values of each setting to vary: a list, or a dict from labels to values, which suits graphs,
        arrays and functions. The last setting varies fastest.
    statistic: "mean" or "iqm", over seeds.
    per_seed: give a row for each seed instead of the statistic.
    fixed: other settings and run options, for every combination. With `out`, each combination has a
        subfolder, so a sweep resumes and can gain values or seeds.

    Returns a row for each combination and metric. The columns are the grid's settings, `metric`, `value`,
    and either `low` and `high` (the 95% interval, NaN for one seed) or `seed`. `out` adds `folder`.
    """
    if not callable(simulation):
        raise InputError("simulation", f"must be a function such as banditcomm.gossip, got {simulation!r}")
    statistic, per_seed = checks.choice("statistic", statistic, STATISTICS), checks.flag("per_seed", per_seed)
    out = None if fixed.get("out") is None else files.as_path("out", fixed["out"])
    cells, workers = [], 0
    for labels, settings in _combinations(grid, fixed):
        about, backend = rehearse(partial(simulation, **fixed, **settings))
        if out is not None:
            labels["folder"] = settings["out"] = str(out / f"{about['kind']}-{digest(about)}")
        cells.append((labels, settings))
        workers = min(workers or backend.workers, backend.workers)
    parts = []
    with ExitStack() as stack:
        if backend.request.backend == "dask":  # one cluster for the whole sweep
            fixed = fixed | {"client": stack.enter_context(connected(backend.request.client, workers))}
        for labels, settings in cells:
            parts += _rows(simulation(**fixed | settings), labels, None if per_seed else statistic)
    names = [*grid, *(name for name in _COLUMNS if name in parts[0])]
    table = Sweep({name: _column(parts, name) for name in names})
    table.note = "" if per_seed else f"The {statistic} over seeds, with its 95% interval."
    return table


def _combinations(grid: Any, fixed: Mapping[str, Any]) -> Iterable[tuple[dict[str, Any], dict[str, Any]]]:
    if not isinstance(grid, Mapping) or not grid or not all(isinstance(name, str) for name in grid):
        wanted = "must map at least one setting's name to its values, as in {'agents': [5, 10]}"
        raise InputError("grid", f"{wanted}; got {reprlib.repr(grid)}")
    for name in grid:
        if name in fixed:
            raise InputError("grid", f"{name} is both in the grid and fixed")
        if name in _COLUMNS or name in RunOptions.__annotations__.keys() - {"seeds", "first_seed"}:
            raise InputError("grid", f"{name} is a run option or a column of the table, and cannot vary")
    axes = [_axis(name, values) for name, values in grid.items()]
    if math.prod(map(len, axes)) > MOST_CELLS:
        raise InputError("grid", f"has more than {MOST_CELLS:,} combinations")
    for cell in itertools.product(*axes):
        labels, values = zip(*cell, strict=True)
        yield dict(zip(grid, labels, strict=True)), dict(zip(grid, values, strict=True))


def _axis(name: str, values: Any) -> list[tuple[Any, Any]]:
    """The (label, value) pairs of one setting."""
    if isinstance(values, Mapping):
        pairs = [(_label(label), value) for label, value in values.items()]
    elif np.iterable(values) and not isinstance(values, str | bytes):
        pairs = [(_label(value), value) for value in itertools.islice(values, MOST_CELLS + 1)]
    else:
        pairs = []
    if not pairs:
        raise InputError("grid", f"{name} needs a list of values, got {reprlib.repr(values)}")
    if len({label for label, _ in pairs}) < len(pairs):
        raise InputError(
            "grid", f"two values of {name} look alike; drop one, or give a dict of labels to values"
        )
    return pairs


def _label(value: Any) -> Any:
    """Something hashable, so that pandas can group by it."""
    if isinstance(value, np.ndarray | np.generic):
        return _label(value.tolist())
    if isinstance(value, list | tuple):
        return tuple(map(_label, value))
    return value if isinstance(value, Number | str | None) else getattr(value, "__name__", str(value))


def _rows(result: Any, labels: dict[str, Any], statistic: str | None) -> list[dict[str, Any]]:
    """Per metric, a group of rows: arrays for the columns that vary within it, and labels for the rest."""
    if not isinstance(result, Result):
        raise InputError("simulation", f"must return the simulation's result, got {type(result).__name__}")
    groups = []
    for metric, values in result.metrics().items():
        if statistic is None:
            seeds = np.arange(result.seeds.start, result.seeds.stop)
            numbers = {"seed": seeds, "value": np.array(values, float)}
        else:
            summary = np.array([estimate(values, statistic)], float).T
            numbers = dict(zip(Estimate._fields, summary, strict=True))
        groups.append(labels | {"metric": metric} | numbers)
    return groups


def _column(groups: list[dict[str, Any]], name: str) -> np.ndarray:
    items = [group[name] for group in groups]
    if isinstance(items[0], np.ndarray):
        return np.concatenate(items)
    numeric = {type(item) for item in items} <= {int, float} or all(isinstance(item, bool) for item in items)
    labels = np.array(items) if numeric else np.fromiter(items, object)
    return labels.repeat([len(group["value"]) for group in groups])
