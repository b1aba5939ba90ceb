"""The Whisperer's Figures 1 and 2, for any restless run."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.colors import same_color

from banditcomm.restless.methods.registry import METHODS
from banditcomm.results import style
from banditcomm.results.stats import Estimate


def series_for(ax: Axes, built_in: str | None) -> int:
    """A built-in method keeps its look in every figure. Any other, or a repeat, takes an unused colour."""
    drawn = [line.get_color() for line in ax.lines]

    def is_free(series: int) -> bool:
        return not any(same_color(style.look(series)["color"], colour) for colour in drawn)

    usual = None if built_in is None else list(METHODS).index(built_in)
    if usual is not None and usual >= len(style.COLOURS):  # black and grey come before repeated colours
        usual = 2 * len(style.COLOURS) - 2 + usual - len(style.COLOURS)
    candidates = range(len(style.COLOURS)) if usual is None else [usual, *range(len(style.COLOURS))]
    return next(filter(is_free, candidates), len(drawn))


def curves(ax: Axes, epochs: Any, drawn: Sequence[tuple[str, str | None, list[Estimate]]]) -> None:
    """Draw each (label, built-in name, curve). Built-in methods choose their looks first."""
    for label, built_in, curve in sorted(drawn, key=lambda each: each[1] is None):
        style.band(ax, epochs, curve, label, series_for(ax, built_in))


def channels(ax: Axes, rounds: Any, shares: tuple[list[Estimate], list[Estimate]], noise_free: float) -> None:
    style.band(ax, rounds, shares[0], "Noise-free senders", 0)
    style.band(ax, rounds, shares[1], "Noise-free receivers", 1)
    ax.axhline(noise_free, color="0.3", linewidth=0.8, label="Noise-free arms")
