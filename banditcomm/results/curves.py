"""Bootstrap intervals at all of a curve's checkpoints at once.

The resamples are those of `stats.estimate`, and so are the answers. Each resample is reduced to how often it
drew each seed, which every checkpoint then shares.
"""

from typing import Any

import numpy as np

from banditcomm.common import checks
from banditcomm.results.stats import RESAMPLES, STATISTICS, Estimate

TOGETHER = 256  # checkpoints, which bounds the memory


def _means(counts: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.einsum("sc,sr->cr", values, counts.astype(float)) / len(values)  # BLAS stalls on busy cores


def _iqms(counts: np.ndarray, values: np.ndarray) -> np.ndarray:
    """In sorted order, a seed counts for as many of its copies as fall in the middle half."""
    low, high = len(values) // 4, len(values) - len(values) // 4
    totals = np.empty((values.shape[1], counts.shape[1]))
    for total, column in zip(totals, values.T, strict=True):
        order = column.argsort()
        reached = counts[order].cumsum(axis=0, dtype=np.int16).clip(low, high)
        total[:] = column[order] @ np.diff(reached, axis=0, prepend=np.int16(low))
    return totals / (high - low)


_FROM_COUNTS = {"mean": _means, "iqm": _iqms}


def bootstrap_curve(values: Any, statistic: str) -> list[Estimate]:
    """`values` is (seeds, checkpoints), with from 2 to `stats.BOOTSTRAP_LIMIT` seeds."""
    values = checks.array("values", values, 2)
    parts = (values[:, start : start + TOGETHER] for start in range(0, values.shape[1], TOGETHER))
    return [point for part in parts for point in _intervals(part, statistic)]


def _intervals(values: np.ndarray, statistic: str) -> list[Estimate]:
    from scipy import stats  # slow to import

    seeds = len(values)

    def of_draws(draws: np.ndarray, axis: int) -> np.ndarray:
        resamples = draws.size // seeds
        cells = draws.reshape(resamples, seeds).astype(np.intp) * resamples + np.arange(resamples)[:, None]
        counts = np.bincount(cells.ravel(), minlength=cells.size).reshape(seeds, resamples).astype(np.int16)
        return _FROM_COUNTS[statistic](counts, values).reshape(-1, *draws.shape[:-1])

    low, high = stats.bootstrap(
        (np.arange(seeds),),
        of_draws,
        n_resamples=RESAMPLES,
        batch=2**18 // seeds,
        vectorized=True,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return list(map(Estimate, STATISTICS[statistic](values, axis=0).tolist(), low.tolist(), high.tolist()))
