"""An arm's transition probabilities from its own counts, borrowing from neighbouring states.

Local linear regression across states gives each state a prior. Cross-validation picks how much to borrow,
by how well the next state's value is predicted. It borrows nothing where the states' order means nothing.
"""

import numpy as np

# Each is a bandwidth, as a share of the state space, and the prior's weight in samples.
LADDER = ((0.03, 0.0), (0.03, 30.0), (0.06, 300.0), (0.12, 3000.0))
FEW_STATES = 8  # no more than this are never smoothed


class _Smoother:
    """In the prior for state s, a sample from t weighs level[s] * kernel[s, t] - tilt[s] * lever[s, t]."""

    def __init__(self, visits: np.ndarray, x: np.ndarray, bandwidth: float, weight: float) -> None:
        distance = (x - x[:, None]) / bandwidth
        self.kernel = np.exp(-0.5 * np.minimum(distance**2, 100))
        self.lever = self.kernel * distance
        zeroth, first, second = (part @ visits for part in (self.kernel, self.lever, self.lever * distance))
        second += 1  # a ridge, which flattens the line where samples are few
        scale = weight / (zeroth * second - first**2 + 1e-9)
        self.level, self.tilt = scale * second, scale * first

    def prior(self, sums: np.ndarray) -> np.ndarray:
        return self.level * (self.kernel @ sums) - self.tilt * (self.lever @ sums)


def _choose(counts: np.ndarray, x: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each arm, the rung that best predicts each sample's next value from its other samples."""
    visits, sums, squares = (counts @ values[:, None, :, None] ** power for power in range(3))

    def held_out_error(rung: tuple[float, float]) -> np.ndarray:
        smoother, total = _Smoother(visits, x, *rung), np.maximum(visits + rung[1], 1)
        mean, leverage = (sums + smoother.prior(sums)) / total, (1 + smoother.level) / total
        errors = (squares - 2 * mean * sums + visits * mean**2) / np.maximum(1 - leverage, 0.1) ** 2
        return np.where(visits > 1, errors, 0).sum(axis=(1, 2, 3))

    return np.argmin([held_out_error(rung) for rung in LADDER], axis=0)


def estimate_transitions(counts: np.ndarray, x: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Probabilities (arms, states, actions, states) from counts (arms, actions, states, states).

    `x` places the states in [0, 1], and `values` (arms, states) is a guess at what each is worth.
    """
    # An action never tried is taken to do what the others did, and a state never seen to lead anywhere.
    by_state = counts.sum(axis=1, keepdims=True) + 1e-3
    weights = counts + 0.1 * by_state / by_state.sum(axis=3, keepdims=True)
    if len(x) > FEW_STATES:
        rungs = _choose(counts, x, values)
        for rung in range(1, len(LADDER)):
            own = counts[rungs == rung]
            smoother = _Smoother(own.sum(axis=3, keepdims=True), x, *LADDER[rung])
            weights[rungs == rung] += np.maximum(smoother.prior(own), 0)
    weights /= weights.sum(axis=3, keepdims=True)
    return np.ascontiguousarray(weights.transpose(0, 2, 1, 3))
