"""Results of simulations that wait for an event, which a run may never see."""

import math
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from banditcomm.common import checks
from banditcomm.common.checks import InputError
from banditcomm.results.result import Result
from banditcomm.results.stats import Estimate, estimate
from banditcomm.results.tables import Table
from banditcomm.theory.chains import Chain
from banditcomm.theory.exact import GoalTime, NoExactSolution, solve

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def proportion(count: int, total: int, confidence: float = 0.95) -> Estimate:
    """A share with Clopper and Pearson's interval, which is valid however rare the event."""
    from scipy.special import betaincinv  # slow to import

    tail = (1 - checks.number("confidence", confidence, 0, 1, "()")) / 2
    low = betaincinv(count, total - count + 1, tail) if count else 0
    high = betaincinv(count + 1, total - count, 1 - tail) if count < total else 1
    return Estimate(count / total, float(low), float(high))


def probability_text(log_probability: float) -> str:
    """Six significant digits, even for a probability too small for a float."""
    if log_probability > -700:
        return f"{math.exp(log_probability):.6g}"
    exponent, digits = divmod(log_probability / math.log(10), 1)
    return f"{10**digits:.6g}e{exponent:.0f}" if exponent > -1e8 else f"10^({exponent:.6g})"


def exact_summary(exact: GoalTime, episodes: float) -> dict[str, Any]:
    return {
        "expected_episodes": exact.expected_episodes,
        "miss_probability": exact.miss_probability(episodes),
        "hit_probability": exact.hit_probability(episodes),
    }


class WaitResult(Result):
    """`result["waited"]` is how long each seed ran, and `result["reached"]` whether it then saw the event."""

    unit: ClassVar[str]

    @property
    def censored(self) -> int:
        """How many runs ended before the event."""
        return len(self.seeds) - int(np.count_nonzero(self["reached"]))

    def mean(self, confidence: float = 0.95) -> Estimate | None:
        """The mean wait, with an interval at `confidence`. It is None if any run was censored."""
        return None if self.censored else self.restricted_mean(confidence)

    def restricted_mean(self, confidence: float = 0.95) -> Estimate:
        """The mean of min(wait, limit), a lower bound on the mean wait, with an interval at `confidence`."""
        return estimate(self["waited"], confidence=confidence)

    def mean_text(self) -> str:
        mean = self.restricted_mean()
        spec = ",.0f" if mean.value >= 1000 else ".4g"
        return f"unknown (censored), at least {mean.value:{spec}}" if self.censored else format(mean, spec)

    def metrics(self) -> dict[str, np.ndarray]:
        return {"censored": 1.0 - self["reached"], f"restricted_{self.unit}": self["waited"].astype(float)}


class SampleResult(WaitResult):
    """The samples that each seed took until its Q was first accurate."""

    kind = "samples"
    unit = "samples"

    def table(self) -> Table:
        title = (
            f"Samples until Q is within {self.settings['accuracy']:g} of Q*, over {len(self.seeds):,} seeds"
        )
        rows = [
            ["Mean", self.mean_text()],
            [f"Censored at {self.settings['limit']:,}", f"{self.censored:,} runs"],
        ]
        return Table(title, ["", "Simulated [95% interval]"], rows)


class ChainResult(WaitResult):
    """Each seed's first episode at the goal.

    With `checkpoints`, `result["error_observed"]` and `result["error_true"]` hold max |Q - Q*| by seed and
    checkpoint. With `keep_q`, `result["q"]` and `result["rewards"]` hold the final Q and observed rewards.
    """

    kind = "chain"
    unit = "episodes"

    @property
    def chain(self) -> Chain:
        return Chain(*(self.settings[name] for name in Chain._fields))

    def exact(self) -> GoalTime:
        """The exact law of the same case. Raises `NoExactSolution`, with the reason, if there is none."""
        return solve(self.chain)

    def miss_probability(self, episodes: int | None = None, confidence: float = 0.95) -> Estimate:
        """The share of seeds that had not reached the goal.

        Args:
            episodes: After how many episodes. The default is all that were run.
            confidence: The level of the interval.
        """
        most = self.settings["episodes"]
        episodes = most if episodes is None else checks.integer("episodes", episodes, 0, most)
        hits = int(np.count_nonzero(self["reached"] & (self["waited"] <= episodes)))
        return proportion(len(self.seeds) - hits, len(self.seeds), confidence)

    def table(self) -> Table:
        episodes, note = self.settings["episodes"], ""
        try:
            exact = self.exact()
            miss, mean = (
                probability_text(exact.log_miss_probability(episodes)),
                f"{exact.expected_episodes:.6g}",
            )
        except NoExactSolution as refusal:
            miss, mean, note = "-", "-", f"No exact values: {refusal.problem}."
        rows = [
            [f"Chance of missing the goal in {episodes:,} episodes", miss, f"{self.miss_probability():.5g}"],
            ["Expected episodes to the goal", mean, self.mean_text()],
            ["Censored runs", "", f"{self.censored:,} of {len(self.seeds):,}"],
        ]
        for rewards in ("observed", "true") if self.settings["checkpoints"] else ():
            error = estimate(self.column(f"error_{rewards}", -1))
            rows.append([f"Final Q error, against the {rewards} rewards", "", f"{error:.5g}"])
        return Table(self.chain.title(), ["", "Exact", "Simulated [95% interval]"], rows, note)

    def as_json(self) -> dict[str, Any]:
        """The summary as JSON values. What is unknown, through censoring or for want of a solver, is None."""
        try:
            exact = exact_summary(self.exact(), self.settings["episodes"])
        except NoExactSolution as refusal:
            exact = dict.fromkeys(["expected_episodes", "miss_probability", "hit_probability"])
            exact["unavailable"] = refusal.problem
        found = {
            "miss_probability": self.miss_probability(),
            "expected_episodes": self.mean(),
            "restricted_mean_episodes": self.restricted_mean(),
        }
        simulated: dict[str, Any] = {name: value and value.value for name, value in found.items()}
        simulated["intervals"] = {name: value and [value.low, value.high] for name, value in found.items()}
        simulated |= {"seeds": len(self.seeds), "censored": self.censored}
        if self.settings["checkpoints"]:
            curves = {
                name: [point._asdict() for point in self.curve(f"error_{name}")]
                for name in ("observed", "true")
            }
            simulated["q_error"] = {"episodes": self["checkpoints"].tolist(), **curves}
        return {"settings": self.settings, "exact": exact, "simulated": simulated, "seconds": self.seconds}

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the chance of having missed the goal against episodes, on `ax` or on new axes."""
        from banditcomm.theory.figures import draw_misses

        return draw_misses(self, ax)

    def plot_error(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the Q error against episodes, on `ax` or on new axes. The run needs `checkpoints`."""
        if not self.settings["checkpoints"]:
            raise InputError(
                "checkpoints", "was 0, so this run recorded no Q error; run it again with 30, say"
            )
        from banditcomm.theory.figures import draw_errors

        return draw_errors(self, ax)
