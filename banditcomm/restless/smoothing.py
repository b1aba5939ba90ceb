"""An arm's transition probabilities from its own counts, borrowing from neighbouring states.

Local linear regression across states does the borrowing. Cross-validation picks its bandwidth, and picks
none where the states' order means nothing.
"""

from typing import NamedTuple

import numpy as np

BANDWIDTHS = (0.03, 0.06, 0.12, 0.24)  # as shares of the state space
FEW_STATES = 8  # no more than this are never smoothed


class _Smoother(NamedTuple):
    """A sample from state t weighs level[s] * kernel[s, t] - tilt[s] * lever[s, t] in the fit at s."""

    kernel: np.ndarray
    lever: np.ndarray
    level: np.ndarray  # (arms, actions, states, 1)
    tilt: np.ndarray
    support: np.ndarray  # the weight of the samples near each state

    def __call__(self, sums: np.ndarray) -> np.ndarray:
        return self.level * (self.kernel @ sums) - self.tilt * (self.lever @ sums)


def _smoother(visits: np.ndarray, x: np.ndarray, bandwidth: float) -> _Smoother:
    distance = (x - x[:, None]) / bandwidth
    kernel = np.exp(-0.5 * np.minimum(distance**2, 100))
    zeroth, first, second = (kernel * distance**power @ visits for power in range(3))
    second += 1  # a ridge, which flattens the line where samples are few
    determinant = zeroth * second - first**2 + 1e-9
    return _Smoother(kernel, kernel * distance, second / determinant, first / determinant, zeroth)


def _held_out_error(smoother: _Smoother, visits: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> float:
    """The squared error of predicting each sample's next state from all the other samples."""
    mean = smoother(sums)
    errors = (squares - 2 * mean * sums + visits * mean**2) / np.maximum(1 - smoother.level, 0.1) ** 2
    return float(errors[visits > 1].sum())


def estimate_transitions(counts: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Probabilities (arms, states, actions, states) from counts (arms, actions, states, states)."""
    visits = counts.sum(axis=3, keepdims=True)
    population = counts.sum(axis=0) + 1e-3
    if len(x) > FEW_STATES:
        sums, squares = counts @ x[:, None], counts @ x[:, None] ** 2
        smoothers = [_smoother(visits, x, bandwidth) for bandwidth in (1e-9, *BANDWIDTHS)]
        best = min(smoothers, key=lambda smoother: _held_out_error(smoother, visits, sums, squares))
        counts = np.maximum(best(counts), 0) * best.support
    counts = counts + 0.1 * population / population.sum(axis=2, keepdims=True)  # for states never seen
    return (counts / counts.sum(axis=3, keepdims=True)).transpose(0, 2, 1, 3)
