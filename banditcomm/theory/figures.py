"""Drawing one run, and the marks that the paper's figures share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from banditcomm.results import style
from banditcomm.results.stats import Estimate
from banditcomm.theory.chains import log_spaced
from banditcomm.theory.exact import NoExactSolution

if TYPE_CHECKING:
    from banditcomm.theory.results import ChainResult

REFERENCE: dict[str, Any] = {"color": "#777777", "linewidth": 1.1}  # a bound or claim from the paper


def points(ax: Axes, x: Any, estimates: Sequence[Estimate], series: int, label: str | None = None) -> None:
    """Simulated values with their intervals."""
    value, low, high = np.array(estimates, dtype=float).reshape(-1, 3).T
    reach, colour = np.abs([value - low, high - value]), style.look(series)["color"]
    marker = style.MARKERS[series % len(style.MARKERS)]
    ax.errorbar(x, value, reach, fmt=marker, color=colour, markersize=4.5, linewidth=1, label=label)


def draw_misses(result: "ChainResult", ax: Axes | None) -> Axes:
    ax, episodes = style.axes(ax), log_spaced(result.settings["episodes"], 25)
    try:
        exact = result.exact()
        ax.plot(episodes, [exact.miss_probability(k) for k in episodes], label="exact", **style.look(0))
    except NoExactSolution:
        pass
    points(ax, episodes, [result.miss_probability(k) for k in episodes], 1, "simulated")
    ax.set(xscale="log", ylim=(-0.02, 1.02))
    legend = f"95% intervals, {len(result.seeds):,} seeds"
    return style.finish(ax, result.chain.title(), "Episodes", "Chance that the goal is still unseen", legend)


def draw_errors(result: "ChainResult", ax: Axes | None) -> Axes:
    ax = style.axes(ax)
    for series, rewards in enumerate(("observed", "true")):
        curve = result.curve(f"error_{rewards}")
        style.band(ax, result["checkpoints"], curve, f"Q* of the {rewards} rewards", series)
    ax.set(xscale="log")
    legend = f"Mean and 95% interval, {len(result.seeds):,} seeds"
    return style.finish(ax, result.chain.title(), "Episodes", "Largest |Q - Q*|", legend)
