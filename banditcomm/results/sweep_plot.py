"""A sweep's estimates against one of its settings."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from banditcomm.results import style
from banditcomm.results.stats import Estimate

MOST_TICKS = 10  # up to this many values of a numeric setting each get a tick
LOGARITHMIC_RATIO = 100  # between the largest and the smallest value


def draw(
    ax: Axes | None,
    lines: dict[str, list[tuple[Any, Estimate]]],
    setting: str,
    quantity: str,
    statistic: str,
    baseline: str,
) -> Axes:
    """Each line has a legend entry, and an estimate at some values of the setting.

    Numbers are joined in order. Other values have no order, so their points stand side by side.
    """
    ax = style.axes(ax)
    values = list(dict.fromkeys(value for points in lines.values() for value, _ in points))
    numeric = all(type(value) in (int, float) and np.isfinite(value) for value in values)
    places = {value: value if numeric else k for k, value in enumerate(values)}
    for series, (name, points) in enumerate(lines.items()):
        look = style.look(series)
        look.update(marker=style.MARKERS[series % len(style.MARKERS)], markersize=4)
        x, centre, low, high = np.array(sorted((places[at], *point) for at, point in points), float).T
        if not numeric:
            x += 0.5 * ((series + 0.5) / len(lines) - 0.5)
            look["linestyle"] = "none"
        ax.errorbar(x, centre, np.abs([centre - low, high - centre]), label=name, capsize=2, **look)
    if numeric and 0 < LOGARITHMIC_RATIO * min(values) <= max(values):
        ax.set_xscale("log")
    elif not numeric:
        ax.set_xticks(list(places.values()), list(map(str, values)), parse_math=False)
        ax.set_xlim(-0.5, len(values) - 0.5)
    elif len(values) <= MOST_TICKS:
        ax.set_xticks(values)
    if baseline:
        ax.axhline(0, color="black", linewidth=0.7)
    title = f"Paired difference from {baseline}" if baseline else ""
    legend = f"{'IQM' if statistic == 'iqm' else 'Mean'} over seeds, 95% interval"
    style.finish(ax, title, setting, f"difference in {quantity}" if baseline else quantity, legend)
    for text in ax.xaxis.label, ax.yaxis.label:
        text.set_parse_math(False)
    return ax
