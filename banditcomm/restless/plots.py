"""The Whisperer's Figures 1 and 2, for any restless run."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes

from banditcomm.restless.settings import METHODS
from banditcomm.results import style

if TYPE_CHECKING:
    from banditcomm.restless.results import RmabResult


def _series(method: str) -> int:
    """A method keeps its look in every figure. `consensus` and `oracle` reuse colours with other dashes."""
    return {"consensus": 14, "oracle": 15}.get(method, METHODS.index(method))


def add_curves(result: "RmabResult", ax: Axes, statistic: str, methods: Sequence[str]) -> None:
    for method in methods:
        curve = result.curve(result.name(method, "returns"), statistic)
        style.band(ax, result["epochs"], curve, method, _series(method))


def curves(result: "RmabResult", ax: Any, statistic: str, methods: Sequence[str] | None = None) -> Axes:
    ax = style.axes(ax)
    add_curves(result, ax, statistic, methods or result.methods)
    if len(result["rounds"]):
        ax.axvline(result.settings["comm_start"], color="0.5", linewidth=0.8, linestyle=":")
    summary = "IQM" if statistic == "iqm" else "Mean"
    legend = f"{summary} of {len(result.seeds):,} seeds, 95% interval"
    return style.finish(
        ax, result.caption, "Epoch", f"True return over {result.settings['eval_steps']} steps", legend
    )


def channels(result: "RmabResult", ax: Any, method: str) -> Axes:
    senders, receivers = result.noise_free_shares(method)
    ax = style.axes(ax)
    style.band(ax, result["rounds"], senders, "Noise-free senders", 0)
    style.band(ax, result["rounds"], receivers, "Noise-free receivers", 1)
    ax.axhline(100 * (1 - result["noisy"].mean()), color="0.3", linewidth=0.8, label="Noise-free arms")
    legend = f"{method}: {len(result.seeds):,} seeds, 95% interval"
    return style.finish(ax, result.caption, "Epoch", "Share of open channels (%)", legend)
