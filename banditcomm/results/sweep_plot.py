"""A sweep's estimates against one of its settings."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from banditcomm.results import style
from banditcomm.results.stats import Estimate

MOST_TICKS = 10  # up to this many values of a numeric setting each get a tick
LOGARITHMIC_RATIO = 100  # between the largest and the smallest value

Lines = dict[str, list[tuple[Any, Estimate]]]


def draw(ax: Axes | None, lines: Lines, setting: str, quantity: str, statistic: str, baseline: str) -> Axes:
    """Each line has a legend entry, and an estimate at some values of the setting."""
    ax = style.axes(ax)
    values = list(dict.fromkeys(value for points in lines.values() for value, _ in points))
    numeric = all(type(value) in (int, float) and np.isfinite(value) for value in values)
    if numeric and all(len(points) > 1 for points in lines.values()):
        _as_curves(ax, lines, values)
    else:
        _side_by_side(ax, lines, values)
    if baseline:
        ax.axhline(0, color="black", linewidth=0.7)
    title = f"Paired difference from {baseline}" if baseline else ""
    legend = f"{'IQM' if statistic == 'iqm' else 'Mean'} over seeds, 95% interval"
    style.finish(ax, title, setting, f"difference in {quantity}" if baseline else quantity, legend)
    for text in ax.xaxis.label, ax.yaxis.label:
        text.set_parse_math(False)
    return ax


def _as_curves(ax: Axes, lines: Lines, values: list[Any]) -> None:
    for series, (name, points) in enumerate(lines.items()):
        x, estimates = zip(*sorted(points, key=lambda point: point[0]), strict=True)
        style.band(ax, x, estimates, name, series)
        ax.lines[-1].set(marker=_marker(series), markersize=4)
    if 0 < LOGARITHMIC_RATIO * min(values) <= max(values):
        ax.set_xscale("log")
    elif len(values) <= MOST_TICKS:
        ax.set_xticks(values)


def _side_by_side(ax: Axes, lines: Lines, values: list[Any]) -> None:
    """Values that have no order are not joined. At each, the lines' points stand next to each other."""
    for series, (name, points) in enumerate(lines.items()):
        shift = 0.5 * ((series + 0.5) / len(lines) - 0.5)
        x, centre, low, high = np.array([(values.index(at) + shift, *point) for at, point in points], float).T
        colour, reach = style.look(series)["color"], np.abs([centre - low, high - centre])
        ax.errorbar(x, centre, reach, fmt=_marker(series), color=colour, markersize=4, capsize=2, label=name)
    ax.set_xticks(range(len(values)), list(map(str, values)), parse_math=False)
    ax.set_xlim(-0.5, len(values) - 0.5)


def _marker(series: int) -> str:
    return style.MARKERS[series % len(style.MARKERS)]
