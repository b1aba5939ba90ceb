"""One arm's transitions, given its counts and the population.

States are ranked by reward. In each cell (state, action) an arm tilts the population's chances of the next
state by exp(tilt * rank), which for two states is a shift in log-odds. The tilts are `basis @ traits`, and
the traits have a joint Gaussian prior, so what one cell shows informs the others. The posterior is the
Gaussian variational one, found by Newton steps with the expectations taken by quadrature.
"""

import math
from typing import NamedTuple

import numpy as np

from banditcomm.compiled.jit import body, inline, kernel
from banditcomm.planning.linear import solve_dominant

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(5)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()
_SETTLED = 0.02  # stop after a Newton step this short, as the next would be far shorter


class Prior(NamedTuple):
    base: np.ndarray  # (cells, S): the chances of an arm with no tilt
    basis: np.ndarray  # (cells, traits)
    precision: np.ndarray  # (traits, traits)


class Posterior(NamedTuple):
    traits: np.ndarray  # (N, traits): posterior means
    covariance: np.ndarray  # (N, traits, traits)


@inline
def _cell_tilt(prior: Prior, posterior: Posterior, i: int, cell: int) -> tuple[float, float]:
    """The mean and standard deviation of arm i's tilt in a cell."""
    mean = variance = 0.0
    for p in range(prior.basis.shape[1]):
        if prior.basis[cell, p] != 0:
            mean += prior.basis[cell, p] * posterior.traits[i, p]
            for q in range(prior.basis.shape[1]):
                variance += prior.basis[cell, p] * posterior.covariance[i, p, q] * prior.basis[cell, q]
    return mean, math.sqrt(max(variance, 0.0))


@inline
def _tilted(base: np.ndarray, cell: int, tilt: float) -> tuple[float, float, float, float]:
    """The ratio between neighbouring ranks' weights, the weights' sum, and the rank's mean and variance."""
    limit = 500 / base.shape[1]  # keeps every power finite
    ratio, power = math.exp(min(max(tilt, -limit), limit)), 1.0
    total = first = second = 0.0
    for rank in range(base.shape[1]):
        weight = base[cell, rank] * power
        total, first, second = total + weight, first + rank * weight, second + rank * rank * weight
        power *= ratio
    scale = 1 / total
    return ratio, scale, first * scale, max(second * scale - (first * scale) ** 2, 0.0)


@body
def _add_evidence(prior: Prior, counts: np.ndarray, posterior: Posterior, i: int, system: np.ndarray) -> None:
    """Add the log-likelihood's expected curvature to the left of `system`, and its slope to the right."""
    size = len(system)
    for cell in range(counts.shape[1]):
        seen = slope = curvature = 0.0
        for rank in range(counts.shape[2]):
            seen, slope = seen + counts[i, cell, rank], slope + rank * counts[i, cell, rank]
        if seen == 0:
            continue
        tilt, deviation = _cell_tilt(prior, posterior, i, cell)
        for k in range(len(_NODES)):
            _, _, mean, variance = _tilted(prior.base, cell, tilt + deviation * _NODES[k])
            slope, curvature = slope - seen * _WEIGHTS[k] * mean, curvature + seen * _WEIGHTS[k] * variance
        for p in range(size):
            if prior.basis[cell, p] != 0:
                system[p, 2 * size] += slope * prior.basis[cell, p]
                for q in range(size):
                    system[p, q] += curvature * prior.basis[cell, p] * prior.basis[cell, q]


@kernel
def update_posterior(
    prior: Prior, counts: np.ndarray, centres: np.ndarray, posterior: Posterior, steps: int
) -> None:
    """Take up to `steps` Newton steps for each arm. `centres` are the arms' prior means."""
    size = centres.shape[1]
    system = np.empty((size, 2 * size + 1))  # curvature | identity | slope
    for i in range(len(counts)):
        for step in range(steps):
            for p in range(size):
                system[p, 2 * size] = 0.0
                for q in range(size):
                    system[p, q], system[p, size + q] = prior.precision[p, q], p == q
                    system[p, 2 * size] -= prior.precision[p, q] * (posterior.traits[i, q] - centres[i, q])
            _add_evidence(prior, counts, posterior, i, system)
            solve_dominant(system)
            longest = 0.0
            for p in range(size):
                longest = max(longest, abs(system[p, 2 * size]))
            damping = 1.0 if step < 6 else 0.5  # damp the steps of an arm that oscillates
            for p in range(size):
                posterior.traits[i, p] += system[p, 2 * size] * damping / max(1.0, longest / 1.5)
                for q in range(size):
                    posterior.covariance[i, p, q] += damping * (
                        system[p, size + q] - posterior.covariance[i, p, q]
                    )
            if longest < _SETTLED and step > 0:
                break


@kernel
def add_chances(prior: Prior, posterior: Posterior, chances: np.ndarray) -> None:
    """Add each arm's posterior mean chances to `chances` (N, cells, S)."""
    for i in range(len(chances)):
        for cell in range(chances.shape[1]):
            tilt, deviation = _cell_tilt(prior, posterior, i, cell)
            for k in range(len(_NODES)):
                ratio, scale, _, _ = _tilted(prior.base, cell, tilt + deviation * _NODES[k])
                for rank in range(chances.shape[2]):
                    chances[i, cell, rank] += _WEIGHTS[k] * scale * prior.base[cell, rank]
                    scale *= ratio
