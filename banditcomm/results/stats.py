"""Summaries over seeds. A paired difference is `estimate(a - b)`. docs/statistics.md gives the methods."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from banditcomm.common import checks

BOOTSTRAP_LIMIT = 2000  # seeds, up to which `Result.curve` reads a whole array at once
FEWEST_SEEDS = {"mean": 2, "iqm": 5}  # for an interval


class Estimate(NamedTuple):
    """A statistic with its confidence interval. Where the seeds cannot bound it, both ends are None."""

    value: float
    low: float | None
    high: float | None

    def __format__(self, spec: str) -> str:
        spec = spec or ".4g"
        interval = "" if self.low is None else f" [{self.low:{spec}}, {self.high:{spec}}]"
        return f"{self.value:{spec}}{interval}"

    def __str__(self) -> str:
        return format(self)


def iqm(values: np.ndarray, axis: int = 0) -> Any:
    """The interquartile mean: the mean of the middle half."""
    count = values.shape[axis]
    return np.sort(values, axis).take(np.arange(count // 4, count - count // 4), axis).mean(axis)


STATISTICS: dict[str, Any] = {"mean": np.mean, "iqm": iqm}


def estimate(values: Any, statistic: str = "mean", confidence: float = 0.95) -> Estimate:
    """Summarise one value per seed, with Student's interval widened on the side of any long tail.

    Args:
        values: One number for each seed.
        statistic: "mean", which has an interval from 2 seeds, or "iqm", which has one from 5.
        confidence: The level of the interval.
    """
    return estimates(checks.array("values", values, 1)[:, None], statistic, confidence)[0]


def estimates(values: Any, statistic: str = "mean", confidence: float = 0.95) -> list[Estimate]:
    """`estimate` at each checkpoint of `values`, which is (seeds, checkpoints)."""
    curves = np.ascontiguousarray(checks.array("values", values, 2).T)
    statistic = checks.choice("statistic", statistic, STATISTICS)
    confidence = checks.number("confidence", confidence, 0, 1, "()")
    centres, seeds = STATISTICS[statistic](curves, axis=1), curves.shape[1]
    if seeds < FEWEST_SEEDS[statistic]:
        return [Estimate(centre, None, None) for centre in centres.tolist()]
    trimmed = seeds // 4 if statistic == "iqm" else 0
    below, above = _margins(_winsorised(curves, trimmed), seeds - 2 * trimmed, confidence)
    return list(map(Estimate, centres.tolist(), (centres - below).tolist(), (centres + above).tolist()))


def _winsorised(rows: np.ndarray, trimmed: int) -> np.ndarray:
    """Move each row's `trimmed` lowest and highest values to the nearest value that is kept."""
    if not trimmed:
        return rows
    ordered = np.sort(rows, axis=1)
    return ordered.clip(ordered[:, [trimmed]], ordered[:, [-1 - trimmed]])


def _margins(rows: np.ndarray, kept: int, confidence: float) -> tuple[np.ndarray, np.ndarray]:
    """How far each row's interval reaches below and above the mean of its `kept` middle values.

    The standard error is Yuen's, which is the usual one when every value is kept.
    """
    deviations = rows - rows.mean(axis=1, keepdims=True)
    scale = np.abs(deviations).max(axis=1).clip(np.finfo(float).tiny)  # keeps squares and cubes in range
    deviations /= scale[:, None]
    squares = deviations * deviations
    second, third = squares.sum(axis=1), (squares * deviations).sum(axis=1)
    error = scale * np.sqrt(second / (kept * (kept - 1)))
    skewness = third / second.clip(np.finfo(float).eps) ** 1.5
    t = _student_quantile(kept, confidence)
    return error * _widened(t, -skewness), error * _widened(t, skewness)


def _student_quantile(count: int, confidence: float) -> float:
    from scipy.special import stdtrit  # slow to import, and not every command needs it

    return float(stdtrit(count - 1, 0.5 + confidence / 2))


def _widened(t: float, skewness: Any) -> Any:
    """Student's quantile `t`, plus Johnson's correction where the `skewness` of the mean is positive."""
    return t + np.maximum(skewness, 0) * (2 * t**2 + 1) / 6


def ratio(top: np.ndarray, bottom: np.ndarray, confidence: float = 0.95) -> Estimate:
    """The ratio of two means over the same seeds, with Fieller's interval.

    There is none unless the denominator is clearly away from zero. A zero denominator gives 0.
    """
    top, bottom = checks.array("top", top, 1), checks.array("bottom", bottom, 1)
    confidence = checks.number("confidence", confidence, 0, 1, "()")
    seeds, denominator = len(top), bottom.mean()
    value = float(top.mean() / denominator) if denominator else 0.0
    if seeds < FEWEST_SEEDS["mean"] or not denominator:
        return Estimate(value, None, None)
    # value + d is in the interval if the t test cannot tell the mean of top - (value + d) bottom from zero.
    # That holds where (1 - of_bottom) d^2 + 2 of_both d - of_residuals <= 0.
    covariance = np.cov((top - value * bottom) / denominator, bottom / denominator) / seeds
    (of_residuals, of_both), (_, of_bottom) = _student_quantile(seeds, confidence) ** 2 * covariance
    if of_bottom >= 1:
        return Estimate(value, None, None)
    root = math.sqrt(of_both**2 + (1 - of_bottom) * of_residuals)
    low, high = (value + float((end - of_both) / (1 - of_bottom)) for end in (-root, root))
    return Estimate(value, low, high)


def dominance_note(values: Any) -> str:
    """A sentence for a table if a few far-out seeds make up most of the mean, and otherwise ""."""
    sizes = np.sort(np.abs(checks.array("values", values, 1)))[::-1]
    totals = sizes.cumsum()
    few = int(np.searchsorted(totals, totals[-1] / 2)) + 1  # the fewest seeds that make up half
    if few > math.ceil(len(sizes) / 10) or sizes[few - 1] <= 5 * np.median(sizes):
        return ""
    return (
        f"A few seeds dominate the mean: {few:,} of {len(sizes):,} make up "
        f"{totals[few - 1] / totals[-1]:.0%} of it, and the median is {np.median(values):,.4g}. "
        "The interval may be too narrow; run more seeds."
    )


def decimals(estimates: Iterable[Estimate | None], least: int = 1) -> int:
    """The decimal places at which a column of estimates is readable, whatever its scale.

    Its largest number gets three significant digits, or up to six if a typical interval needs them.
    """
    known = [each for each in estimates if each is not None]
    largest = max((abs(number) for each in known for number in each if number is not None), default=0)
    if not 0 < largest < math.inf:
        return least
    places = 2 - math.floor(math.log10(largest))
    widths = [high - low for _, low, high in known if low is not None and high is not None and high > low]
    if widths:
        places = min(max(places, -math.floor(math.log10(np.median(widths)))), places + 3)
    return max(least, places)


def bootstrap(samples: tuple[np.ndarray, ...], statistic: Any) -> Estimate:
    """A percentile interval for `statistic(*samples, axis=...)`. It is too narrow with few seeds."""
    from scipy import stats

    found = stats.bootstrap(samples, statistic, n_resamples=2000, paired=True, method="percentile", rng=0)
    return Estimate(float(statistic(*samples, axis=0)), *map(float, found.confidence_interval))
