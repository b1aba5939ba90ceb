"""Summaries over seeds. A paired difference is `estimate(a - b)`. docs/statistics.md gives the methods."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from banditcomm.common import checks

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
        statistic: "mean", which has an interval from 2 seeds, or "iqm", which has one from 5. Seeds that
            all tie at a value other than 0 have none.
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
    rows, kept = _winsorised(curves, trimmed), seeds - 2 * trimmed
    spread, skewness = _moments(rows)
    t = _student(kept, confidence)
    margins = t * spread / math.sqrt(kept * (kept - 1))  # Yuen's, which is Student's if every seed is kept
    below, above = (margins * factor for factor in _widening(t, kept, skewness))
    points = zip(centres.tolist(), (centres - below).tolist(), (centres + above).tolist(), strict=True)
    return [
        Estimate(point[0], None, None) if tied else Estimate(*point)
        for point, tied in zip(points, _tied(rows), strict=True)
    ]


def _winsorised(rows: np.ndarray, trimmed: int) -> np.ndarray:
    """Move each row's `trimmed` lowest and highest values to the nearest value that is kept."""
    if not trimmed:
        return rows
    ordered = np.sort(rows, axis=1)
    return ordered.clip(ordered[:, [trimmed]], ordered[:, [-1 - trimmed]])


def _tied(rows: np.ndarray) -> np.ndarray:
    """Whether each row repeats one value. Seeds can tie by chance, and then show nothing of their spread.

    Zero is exempt, as it is the paired difference between two methods that act alike.
    """
    return (np.ptp(rows, axis=1) == 0) & (rows[:, 0] != 0)


def _moments(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's root of the summed squared deviations, and the skewness of its mean."""
    deviations = rows - rows.mean(axis=-1, keepdims=True)
    scale = np.abs(deviations).max(axis=-1).clip(np.finfo(float).tiny)  # keeps squares and cubes in range
    deviations /= scale[..., None]
    squares = deviations * deviations
    second, third = squares.sum(axis=-1), (squares * deviations).sum(axis=-1)
    return scale * np.sqrt(second), third / second.clip(np.finfo(float).eps) ** 1.5


def _student(count: int, confidence: float) -> float:
    from scipy.special import stdtrit  # slow to import, and not every command needs it

    return float(stdtrit(count - 1, 0.5 + confidence / 2))


def _widening(t: float, count: int, skewness: Any) -> tuple[Any, Any]:
    """The factors, 1 or more, by which to stretch Student's interval below and above a skewed mean.

    Few seeds show only part of a long tail, so it gets twice Johnson's correction. Very few can mistake
    its side, so both sides get 3 / count of it. These multiples were calibrated by simulation.
    """
    johnson = skewness * (2 * t**2 + 1) / (6 * t)
    either_side = 1 + 3 / count * np.abs(johnson)
    return either_side + 2 * np.maximum(-johnson, 0), either_side + 2 * np.maximum(johnson, 0)


def ratio(top: np.ndarray, bottom: np.ndarray, confidence: float = 0.95) -> Estimate:
    """The ratio of two means over the same seeds, with Fieller's interval widened toward any long tail.

    There is none unless the denominator is clearly away from zero, nor if every seed has the same ratio.
    A zero denominator gives 0.
    """
    top, bottom = checks.array("top", top, 1), checks.array("bottom", bottom, 1)
    confidence = checks.number("confidence", confidence, 0, 1, "()")
    seeds, denominator = len(top), bottom.mean()
    value = float(top.mean() / denominator) if denominator else 0.0
    if seeds < FEWEST_SEEDS["mean"] or not denominator:
        return Estimate(value, None, None)
    t, residuals = _student(seeds, confidence), (top - value * bottom) / denominator
    # value + d is in Fieller's interval if the mean of top - (value + d) bottom is within t standard errors
    # of zero, which is where (1 - of_bottom) d^2 + 2 of_both d - of_residuals <= 0.
    (of_residuals, of_both), (_, of_bottom) = t**2 * np.cov(residuals, bottom / denominator) / seeds
    tied = value != 0 and np.ptp(residuals) < 1e-12 * abs(value)
    if of_bottom >= 1 or tied:
        return Estimate(value, None, None)
    root = math.sqrt(of_both**2 + (1 - of_bottom) * of_residuals)
    margins = np.array([root + of_both, root - of_both]) / (1 - of_bottom)
    # Two seeds clear zero mostly when they happen to lie close together, so their margins are doubled.
    below, above = margins * (2 if seeds == 2 else _widening(t, seeds, _moments(residuals)[1]))
    return Estimate(value, float(value - below), float(value + above))


def bounded_mean(values: np.ndarray, least: float, most: float, confidence: float = 0.95) -> Estimate:
    """The mean of values that must lie from `least` to `most`, with an interval that ties cannot shrink.

    This is Gaffke's interval, with a beta law of the same two moments in place of its Dirichlet average.
    For values of 0 and 1 it is exactly Clopper and Pearson's, which holds however rare the event.
    """
    from scipy.special import betaincinv  # slow to import

    tail = (1 - checks.number("confidence", confidence, 0, 1, "()")) / 2
    shares = (values - float(least)) / (most - least)

    def end(extra_seed: float, level: float) -> float:
        padded = np.append(shares, extra_seed)
        share, variance = padded.mean(), padded.var() / (len(padded) + 1)
        if variance:
            weight = share * (1 - share) / variance - 1
            share = betaincinv(share * weight, (1 - share) * weight, level)
        return float(least + (most - least) * share)

    return Estimate(float(values.mean()), end(0, tail), end(1, 1 - tail))


def dominance_note(values: Any) -> str:
    """A sentence for a table if a few far-out seeds move the mean by a fifth or more, and otherwise ""."""
    values = checks.array("values", values, 1)
    distances = np.abs(values - np.median(values))
    # Twelve median distances are eight standard deviations of normal data.
    far = distances > max(12 * np.median(distances), 3 * np.median(np.abs(values)))
    if not 0 < far.sum() <= len(values) / 4:
        return ""
    mean, without = values.mean(), values[~far].mean()
    if abs(mean - without) < np.abs(values).mean() / 5:
        return ""
    spec = f",.{decimals([Estimate(mean, None, None)], 0)}f"
    return (
        f"A few seeds dominate the mean: without the furthest {far.sum():,} of {len(values):,}, it would be "
        f"{without:{spec}} and not {mean:{spec}}. Its interval may be too narrow."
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
