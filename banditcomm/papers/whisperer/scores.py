"""Remark 7's scores, and the range in which the authors' procedure would print them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from banditcomm.papers.whisperer.runs import NOISY_METHODS, TABLE_SEEDS, Runs
from banditcomm.restless.results import RmabResult
from banditcomm.results.stats import Estimate

PRINTED_SEEDS = 100
OPTIMIZERS: dict[str, dict[str, Any]] = {"separate": {}, "shared": {"shared_optimizer": True}}
METHOD_NOTE = (
    "Brackets are 95% prediction intervals for the authors' procedure, which averages one evaluation episode "
    f"from each of {PRINTED_SEEDS} seeds. They include our own error."
)


def prediction(gain: np.ndarray, room: np.ndarray) -> Estimate:
    """Our score in percent, with a 95% prediction interval for a new run of the authors' procedure.

    Both arrays are (2, seeds): a mean over many episodes, and one episode alone. The new score is below r
    when its mean of gain - r * room is below 0. That mean differs from ours by the errors of both, so the
    ends are the two values of r at which ours is t such errors from 0, as in Fieller's interval.
    """
    seeds, top, bottom = gain.shape[1], gain[0].mean(), room[0].mean()
    value = float(100 * top / bottom)
    if seeds < 2:
        return Estimate(value, None, None)
    covariance = np.cov(gain[0], room[0]) / seeds + np.cov(gain[1], room[1]) / PRINTED_SEEDS
    excess = np.outer([top, bottom], [top, bottom]) - stdtrit(seeds - 1, 0.975) ** 2 * covariance
    if excess[1, 1] <= 0:  # the new run's denominator could be 0
        return Estimate(value, None, None)
    low, high = np.sort(100 * np.roots([excess[1, 1], -2 * excess[0, 1], excess[0, 0]]).real).tolist()
    return Estimate(value, low, high)


class Cell(NamedTuple):
    method: str
    printed: int
    ours: Estimate  # with its prediction interval

    @property
    def is_inside(self) -> bool:
        """Printed scores are rounded, so the ends are too."""
        _, low, high = self.ours
        return low is not None and high is not None and round(low) <= self.printed <= round(high)

    def __str__(self) -> str:
        verdict = "no interval" if self.ours.low is None else "inside" if self.is_inside else "outside"
        return f"{self.ours:.0f} {verdict}"


def count_inside(cells: Sequence[Cell]) -> str:
    return f"{sum(cell.is_inside for cell in cells)} of {len(cells)}"


def mean_distance(cells: Sequence[Cell]) -> str:
    return f"{np.mean([abs(cell.ours.value - cell.printed) for cell in cells]):.1f}"


def by_method(values: Sequence[Any]) -> list[str]:
    """A row's entry for each noisy method. Table 5 leaves out the last."""
    return [*map(str, values), *[""] * (len(NOISY_METHODS) - len(values))]


def judge(
    runs: Runs, printed: Sequence[int], result: RmabResult, start_from: RmabResult, no_noise: RmabResult
) -> list[Cell]:
    """Score `result` from the return in `start_from` when communication starts to that of `no_noise`."""

    def returns(run: RmabResult, method: str, epoch: str) -> np.ndarray:
        checkpoint = run["epochs"].tolist().index(run.settings[epoch])
        both = [run.column(f"{method}.{name}", checkpoint) for name in ("returns", "first_episode")]
        return np.array(both)[:, : runs.count(TABLE_SEEDS)]

    start = returns(start_from, "no_comm", "comm_start")
    room = returns(no_noise, "no_noise", "epochs") - start
    return [
        Cell(method, score, prediction(returns(result, method, "epochs") - start, room))
        for method, score in zip(NOISY_METHODS, printed, strict=False)
    ]
