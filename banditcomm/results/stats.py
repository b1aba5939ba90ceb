"""Summaries over seeds. A paired difference is `estimate(a - b)`."""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from banditcomm.common import checks

RESAMPLES = 2000
BOOTSTRAP_LIMIT = 2000  # seeds; past this the bootstrap distribution is normal, and its limit is used


class Estimate(NamedTuple):
    """A statistic with its confidence interval. One seed has no interval, and the ends are None."""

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


def bootstrap(samples: tuple[np.ndarray, ...], statistic: Any, confidence: float = 0.95) -> Estimate:
    """A percentile interval for `statistic(*samples, axis=...)`, resampling seeds jointly."""
    value = float(statistic(*samples, axis=0))
    if len(samples[0]) < 2:
        return Estimate(value, None, None)
    from scipy import stats  # slow to import, and not every command needs it

    interval = stats.bootstrap(
        samples,
        statistic,
        n_resamples=RESAMPLES,
        batch=max(1, 2**20 // len(samples[0])),
        vectorized=True,
        paired=len(samples) > 1,
        confidence_level=confidence,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return Estimate(value, float(interval.low), float(interval.high))


def estimate(values: Any, statistic: str = "mean", confidence: float = 0.95) -> Estimate:
    """The mean or IQM of one value per seed, with a bootstrap confidence interval."""
    values = checks.array("values", values, 1)
    function = STATISTICS[checks.choice("statistic", statistic, STATISTICS)]
    confidence = checks.number("confidence", confidence, 0, 1, "()")
    if len(values) <= BOOTSTRAP_LIMIT:
        return bootstrap((values,), function, confidence)
    influence = 2 * np.clip(values, *np.quantile(values, [0.25, 0.75])) if statistic == "iqm" else values
    return _normal_limit(float(function(values)), influence, confidence)


def _normal_limit(value: float, influence: np.ndarray, confidence: float) -> Estimate:
    reach = NormalDist().inv_cdf(0.5 + confidence / 2) * float(influence.std(ddof=1)) / len(influence) ** 0.5
    return Estimate(value, value - reach, value + reach)


def ratio(top: np.ndarray, bottom: np.ndarray, confidence: float = 0.95) -> Estimate:
    """The ratio of two means over the same seeds. A zero denominator gives 0."""

    def of_means(top: np.ndarray, bottom: np.ndarray, axis: int) -> Any:
        below = bottom.mean(axis)
        return top.mean(axis) / np.where(below == 0, np.inf, below)

    if len(top) <= BOOTSTRAP_LIMIT:
        return bootstrap((top, bottom), of_means, confidence)
    value = float(of_means(top, bottom, 0))
    return _normal_limit(value, (top - value * bottom) / (bottom.mean() or np.inf), confidence)
