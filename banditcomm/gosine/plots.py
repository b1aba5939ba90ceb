"""The figures of a gossip result. Importing this loads Matplotlib."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from banditcomm.common.checks import InputError
from banditcomm.results import style
from banditcomm.results.result import Result

INTERVALS = "Bands: 95% intervals over seeds"


def regret(ax: Any, result: Result, label: str, bounds: Mapping[str, np.ndarray]) -> Any:
    ax = _band(ax, result, "regret", label)
    for series, (name, values) in enumerate(bounds.items(), 1):
        ax.plot(result["checkpoints"], values, label=name, color="0.35", lw=1, ls=style.DASHES[series])
    return style.finish(ax, _title(result), "Step", "Regret per agent", INTERVALS)


def spread(ax: Any, result: Result, label: str) -> Any:
    ax = _band(ax, result, "holders", label)
    ax.set(xscale="log", ylim=(0, 1.04 * result.settings["agents"]))
    return style.finish(ax, _title(result), "Step", "Agents that hold the best arm", INTERVALS)


def _title(result: Result) -> str:
    return f"N = {result.settings['agents']:,}, K = {result.settings['arms']:,}"


def _band(ax: Any, result: Result, name: str, label: str) -> Any:
    """Each band already on the axes moves this one on to the next look."""
    if not isinstance(label, str):
        raise InputError("label", f"must be text, got {type(label).__name__}")
    ax = style.axes(ax)
    style.band(ax, result["checkpoints"], result.curve(name), label, len(ax.collections))
    return ax
