"""One look for every figure. Nothing here changes Matplotlib's backend or global settings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from banditcomm.common import files
from banditcomm.common.checks import InputError
from banditcomm.results.stats import Estimate

# Okabe and Ito's palette for colour-blind readers. Dashes and markers repeat the distinction.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#777777"]
DASHES: list[Any] = ["-", "--", "-.", ":", (0, (5, 1)), (0, (3, 1, 1, 1, 1, 1)), (0, (1, 2))]
MARKERS = "osD^vP*X"


def look(series: int) -> dict[str, Any]:
    """The colour and dash of the numbered series."""
    return {"color": COLOURS[series % len(COLOURS)], "linestyle": DASHES[series % len(DASHES)]}


def panels(rows: int = 1, columns: int = 1, width: float = 5.2, height: float = 3.9) -> tuple[Figure, Any]:
    """A figure and a flat array of its axes."""
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False).ravel()


def axes(ax: Axes | None) -> Axes:
    """The caller's axes, or new ones that a notebook or `plt.show()` will display."""
    if ax is None:
        from matplotlib import pyplot

        return pyplot.subplots(layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise InputError("ax", f"must be Matplotlib axes, got {type(ax).__name__}")
    return ax


def band(ax: Axes, x: Any, estimates: Sequence[Estimate], label: str, series: int) -> None:
    """A curve with its shaded interval."""
    value, low, high = np.array(estimates, dtype=float).T
    if label.startswith("_"):  # Matplotlib would leave it out of the legend
        label = " " + label
    ax.plot(x, value, label=label, linewidth=1.6, marker="o" if len(value) == 1 else None, **look(series))
    ax.fill_between(x, low, high, color=look(series)["color"], alpha=0.18, linewidth=0)


def points(ax: Axes, x: Any, estimates: Sequence[Estimate], label: str | None, series: int) -> None:
    """Separate values, each with a bar for its interval."""
    value, low, high = np.array(estimates, dtype=float).reshape(-1, 3).T
    reach, colour = np.abs([value - low, high - value]), look(series)["color"]
    marker = MARKERS[series % len(MARKERS)]
    ax.errorbar(x, value, reach, fmt=marker, color=colour, markersize=4.5, linewidth=1, label=label)


def finish(ax: Axes, title: str, xlabel: str, ylabel: str, legend: str | None = None) -> Axes:
    """Label the axes. `legend` is the legend's title, which says what the intervals are."""
    ax.set_title(title, fontsize=10, parse_math=False)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25, linewidth=0.5)
    if legend is not None:
        for text in ax.legend(title=legend, fontsize=8, title_fontsize=8, framealpha=0.85).get_texts():
            text.set_parse_math(False)
    return ax


def save(figure: Any, path: str | Path) -> None:
    """Write a figure in the format of the path's suffix. If that fails, any old file there is kept."""
    path = Path(path)
    with files.atomic(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=130)
