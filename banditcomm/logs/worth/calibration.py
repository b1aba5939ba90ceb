"""Correct the model's estimates by how its past forecasts erred, and say how sure the correction is.

Forecast errors are regressed on the forecasts, separately for each action and with a constant for each state.
The difference between an action's fit and resting's is what the model misses of that action's effect. If
actions do nothing, it cancels the model's estimate, whatever the model believed.
"""

import numpy as np
from scipy.special import stdtrit

from banditcomm.logs.learning.rewards import group_means
from banditcomm.logs.learning.steps import Steps

# A forecast effect may be all noise (its error has the slope -1) or right (0). The prior leans to noise.
_SLOPE, _SLOPE_SPREAD = -1.0, 1.0
_CONTROL_SPREAD = 0.3  # likewise for a control, as a share of the errors' size per the control's
_ENOUGH_IDS = 10  # for a variance that is clustered by id


def covariates(expected: np.ndarray, knot: float, controls: np.ndarray) -> np.ndarray:
    """From forecasts (..., A): the forecast at rest, what each action adds to it, a hinge, and the controls.

    The hinge is how far the best action's effect is above `knot`. It gives a list's top its own slope.
    """
    effects = expected[..., 1:] - expected[..., :1]
    hinge = np.maximum(effects.max(axis=-1, keepdims=True) - knot, 0)
    return np.concatenate([expected[..., :1], effects, hinge, controls], axis=-1)


class Calibration:
    """The regression. Its parameters are the mean error in each (state, action), then each action's slopes.

    Args:
        steps: The steps that were forecast.
        x: Their `covariates` (steps, K).
        errors: What followed, less the forecast for the action taken.
    """

    def __init__(self, steps: Steps, x: np.ndarray, errors: np.ndarray) -> None:
        arms, states, actions, _ = steps.shape
        cell, cells, width = steps.state * actions + steps.action, states * actions, x.shape[1]
        means, sizes = group_means(cell, errors, cells)
        centres = np.column_stack([group_means(cell, column, cells)[0] for column in x.T])
        scales = np.mean(x[:, actions + 1 :] ** 2, axis=0)
        scales[scales == 0] = 1
        x, residuals = x - centres[cell], errors - means[cell]
        noise = self._noise(steps, errors)
        self._parameters = np.r_[means, np.zeros(actions * width)]
        self._plain = np.diag(np.r_[noise.repeat(actions) / np.maximum(sizes, 1), np.zeros(actions * width)])
        self._prior = np.zeros_like(self._plain)
        influence = np.zeros((arms, len(self._plain)))  # how each id's residuals move each parameter

        ridge = np.diag(
            np.r_[np.full(actions + 1, noise.mean() / _SLOPE_SPREAD**2), scales / _CONTROL_SPREAD**2]
        )
        for action in range(actions):
            rows = np.flatnonzero(steps.action == action)
            slopes = slice(cells + action * width, cells + (action + 1) * width)
            own, prior = x[rows], np.zeros(width)
            if action > 0:
                prior[action] = _SLOPE
            inverse = np.linalg.inv(own.T @ own + ridge)
            self._parameters[slopes] = inverse @ (own.T @ residuals[rows] + ridge @ prior)
            residuals[rows] -= own @ self._parameters[slopes]
            self._plain[slopes, slopes] = inverse @ (own.T * noise[steps.state[rows]]) @ own @ inverse
            self._prior[slopes, slopes] = noise.mean() * inverse @ ridge @ inverse
            sums = [np.bincount(steps.arm[rows], column * residuals[rows], arms) for column in own.T]
            influence[:, slopes] = np.column_stack(sums) @ inverse
        totals = np.bincount(steps.arm * cells + cell, residuals, arms * cells).reshape(arms, cells)
        influence[:, :cells] = totals / np.maximum(sizes, 1)

        ids, sizes = np.count_nonzero(np.bincount(steps.arm)), sizes.reshape(states, actions)
        self._clustered = influence.T @ influence * (ids / (ids - 1) if ids >= _ENOUGH_IDS else 0)
        self._centres = centres.reshape(states, actions, width)
        self.known = (sizes > 0) & (sizes[:, :1] > 0)  # (S, A): where an action can be compared with resting
        self._freedom = max(
            min(sizes[:, 0].sum(), sizes[:, 1:].sum(), ids if ids >= _ENOUGH_IDS else 100) - 1, 1
        )

    @staticmethod
    def _noise(steps: Steps, errors: np.ndarray) -> np.ndarray:
        """The errors' mean square in each state. A rare state's leans on the others'."""
        squares, sizes = group_means(steps.state, errors**2, steps.shape[1])
        return (squares * sizes + 2 * np.mean(errors**2)) / (sizes + 2) + 1e-200

    def correct(self, weights: np.ndarray, moments: np.ndarray) -> tuple[float, float]:
        """What to add to a weighted sum of the model's effects, and the variance of the result.

        Args:
            weights: (S, A): the sum's weight on each action in each state. Resting's column is ignored.
            moments: (S, A, K): the weighted sums of the covariates.
        """
        weights, moments = weights * self.known, moments * self.known[..., None]
        weights[:, 0], moments[:, 0] = -weights[:, 1:].sum(axis=1), -moments[:, 1:].sum(axis=1)
        contrast = np.r_[weights.ravel(), (moments - weights[..., None] * self._centres).sum(axis=0).ravel()]
        plain, clustered, prior = (
            contrast @ each @ contrast for each in (self._plain, self._clustered, self._prior)
        )
        # The clustered variance allows for more, but is too small by chance when actions are few.
        return float(contrast @ self._parameters), float(max(plain, clustered) + prior)

    def margin(self, variance: float) -> float:
        """Half the width of a 95% interval."""
        return float(stdtrit(self._freedom, 0.975) * variance**0.5)
