"""The result of `gossip`: summaries, bounds and plots."""

from typing import Any

import numpy as np

from banditcomm.common import checks
from banditcomm.gosine.bounds import bounds
from banditcomm.results.result import Result
from banditcomm.results.stats import estimate
from banditcomm.results.tables import Table

_ALGORITHMS = {
    "gosine": "GosInE",
    "async": "Asynchronous GosInE",
    "relay": "Relay",
    "no_comm": "No communication",
    "full": "Full interaction, sequential",
    "full_batched": "Full interaction, batched",
}
_INDICES = {"ucb": "UCB", "klucb": "KL-UCB", "thompson": "Thompson"}
INTERVALS = "Bands: 95% intervals over seeds"


class GossipResult(Result):
    """Arrays by name, as in `result["regret"]`. Regret is the sum of gap times pulls.

    checkpoints (checkpoints,): the steps at which curves are recorded. The last is the horizon.
    means (arms,): the true means.
    regret (seeds, checkpoints): averaged over agents.
    holders (seeds, checkpoints): the agents that hold a best arm.
    spread_time (seeds,): the step by which every agent had held a best arm; infinite if not by the horizon.
    settle_time (seeds,): the step from which every agent held one to the horizon; likewise.
    messages (seeds,): the answers received by all agents, or under full interaction their broadcasts.
    agent_final_regret (seeds, agents).

    With `per_agent=True` there are also agent_regret and agent_holds (seeds, checkpoints, agents), and
    agent_first_held and agent_messages (seeds, agents).
    """

    kind = "gossip"

    @property
    def regret(self) -> np.ndarray:
        """Each seed's final regret, averaged over agents."""
        return self.column("regret", -1)

    @property
    def label(self) -> str:
        """The algorithm and its index, for a legend."""
        about = self.settings
        parts = [_ALGORITHMS[about["algorithm"]], _INDICES.get(about["index"], "own index")]
        return ", ".join(parts + ["fast elimination"] * about["fast_elimination"])

    def bounds(self) -> dict[str, np.ndarray]:
        """The Lai-Robbins line, the UCB bound and GosInE's ln T term at the checkpoints, where they apply."""
        return bounds(self.settings, self["means"], self["checkpoints"])

    def metrics(self) -> dict[str, np.ndarray]:
        """Per seed: final regret, messages per agent, whether the best arm spread, and the capped time."""
        spread = self["spread_time"]
        return {
            "regret": self.regret,
            "messages_per_agent": self["messages"] / self.settings["agents"],
            "spread": np.isfinite(spread).astype(float),
            "spread_time_or_horizon": np.minimum(spread, self.settings["horizon"]),
        }

    def as_json(self) -> dict[str, Any]:
        """What `banditcomm gossip --json` prints. A time that was not reached is None."""
        times = {
            name: [int(step) if step < np.inf else None for step in self[name].tolist()]
            for name in ("spread_time", "settle_time")
        }
        names = [name for name in self.per_seed if name.startswith("agent_") and self.settings["per_agent"]]
        detail = {name: np.ma.masked_invalid(self[name]).tolist() for name in names}
        curve = [float(self.column("regret", k).mean()) for k in range(len(self["checkpoints"]))]
        return {
            "regret": self.regret.tolist(),
            "messages": self["messages"].tolist(),
            **times,
            **detail,
            "checkpoints": self["checkpoints"].tolist(),
            "mean_regret": curve,
            "bounds": {name: float(values[-1]) for name, values in self.bounds().items()},
            "settings": self.settings,
            "seconds": self.seconds,
        }

    def table(self) -> Table:
        about = self.settings
        sent = f"{self['messages'].mean() / about['agents']:,.1f}".removesuffix(".0")
        rows = [
            ["Regret per agent", f"{estimate(self.regret):,.1f}"],
            ["In the worst seed", f"{self.regret.max():,.1f}"],
            ["Messages per agent", sent],
        ]
        title = self.label + ("" if about["alpha"] is None else f" (alpha {about['alpha']:g})")
        title += f": {about['agents']:,} agents, {about['arms']:,} arms, {about['horizon']:,} steps"
        if about["graph"] is not None:
            title += f"; graph {about['graph']}; budget {about['budget']}"
            rows[-1][1] += f" of {about['allowed_messages']:,} allowed"
            rows += [["All had held the best arm by step", _median(self["spread_time"])]]
            rows += [["All kept it from step", _median(self["settle_time"])]]
        rows += [[name, f"{values[-1]:,.1f}"] for name, values in self.bounds().items()]
        note = f"{len(self.seeds):,} seeds in {self.seconds:.3g} s. Regret is a mean with its 95% interval."
        if len(self.seeds) == 1:
            note = f"One seed in {self.seconds:.3g} s, so there is no interval."
        return Table(title, ["Quantity", "Value"], rows, note)

    def plot(self, ax: Any = None, *, label: str | None = None, bounds: bool = False) -> Any:
        """Draw mean regret against time, with its 95% interval. Returns the axes.

        Args:
            ax: Matplotlib axes; new ones by default. Results drawn on the same axes take new colours.
            label: The legend's entry. The default names the algorithm and the index.
            bounds: Whether to add the bounds that apply.
        """
        from banditcomm.results import style

        shown = self.bounds() if checks.flag("bounds", bounds) else {}
        ax = self._band(ax, "regret", label)
        for series, (name, values) in enumerate(shown.items()):
            ax.plot(self["checkpoints"], values, label=name, color="0.35", lw=1, ls=style.DASHES[series + 1])
        return style.finish(ax, self._size, "Step", "Regret per agent", INTERVALS)

    def plot_spread(self, ax: Any = None, *, label: str | None = None) -> Any:
        """Draw how many agents hold the best arm over time, with its 95% interval. Returns the axes.

        Args:
            ax: Matplotlib axes; new ones by default.
            label: The legend's entry. The default names the algorithm and the index.
        """
        from banditcomm.results import style

        ax = self._band(ax, "holders", label)
        ax.set(xscale="log", ylim=(0, 1.04 * self.settings["agents"]))
        return style.finish(ax, self._size, "Step", "Agents that hold the best arm", INTERVALS)

    @property
    def _size(self) -> str:
        return f"N = {self.settings['agents']:,}, K = {self.settings['arms']:,}"

    def _band(self, ax: Any, name: str, label: str | None) -> Any:
        from banditcomm.results import style

        if not isinstance(label, str | None):
            raise checks.InputError("label", f"must be text, got {type(label).__name__}")
        ax = style.axes(ax)
        style.band(ax, self["checkpoints"], self.curve(name), label or self.label, len(ax.collections))
        return ax


def _median(times: np.ndarray) -> str:
    middle, missed = np.quantile(times, 0.5, method="lower"), int(np.isinf(times).sum())
    text = f"{middle:,.0f} (median)" if middle < np.inf else "beyond the horizon (median)"
    return text + (f"; not reached in {missed:,} of {len(times):,} seeds" if missed else "")
