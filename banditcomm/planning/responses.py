"""How arms act over a finite horizon when each step has its own price on cost, by backward induction."""

import math
from typing import NamedTuple

import numpy as np

from banditcomm.compiled.jit import body, inline, kernel
from banditcomm.planning.sparse import BLOCK, SparseArms, expectation, spread

_UNLIKELY = 20.0  # an action this many temperatures below the best is never taken
_NO_MASS = 1e-12


class Response(NamedTuple):
    """What the arms do under their softmax policies. Spending counts every copy of every arm."""

    values: np.ndarray  # (arms,): expected rewards less charges, plus temperature times entropy
    spending: np.ndarray  # (steps,): the expected cost at each step
    variance: np.ndarray  # (steps,): the part of that cost's variance that the policies' randomness causes


@inline
def _action_values(arms: SparseArms, arm: int, price: float, later: np.ndarray, q: np.ndarray) -> None:
    """One step of backward induction: q (states, actions), from the next step's values."""
    states, actions = q.shape
    row = arm * states * actions
    for s in range(states):
        for a in range(actions):
            q[s, a] = arms.rewards[arm, s, a] - price * arms.costs[a] + expectation(arms.rows, row, later)
            row += 1


@inline
def _largest(q: np.ndarray, s: int) -> float:
    best = q[s, 0]
    for a in range(1, q.shape[1]):
        best = max(best, q[s, a])
    return best


@inline
def _from_start(arms: SparseArms, arm: int, values: np.ndarray) -> float:
    total = 0.0
    for s in range(arms.start.shape[1]):
        total += arms.start[arm, s] * values[s]
    return total


@kernel
def best_values(arms: SparseArms, prices: np.ndarray) -> np.ndarray:
    """The most that each arm can expect of its rewards less its charges."""
    count, states, actions = arms.rewards.shape
    best, q = np.empty(count), np.empty((states, actions))
    for arm in range(count):
        values = np.zeros(states + BLOCK)
        for t in range(len(prices) - 1, -1, -1):
            _action_values(arms, arm, prices[t], values, q)
            for s in range(states):
                values[s] = _largest(q, s)
        best[arm] = _from_start(arms, arm, values)
    return best


@inline
def _soften(q: np.ndarray, temperature: float, values: np.ndarray) -> None:
    """Turn q into softmax weights, which need not sum to 1, and give each state its log-sum-exp."""
    for s in range(q.shape[0]):
        best, total = _largest(q, s), 0.0
        for a in range(q.shape[1]):
            shortfall = (best - q[s, a]) / temperature
            weight = 1.0 if shortfall == 0 else 0.0
            if 0 < shortfall < _UNLIKELY:
                weight = math.exp(-shortfall)
            q[s, a] = weight
            total += weight
        values[s] = best if total == 1 else best + temperature * math.log(total)


@body
def _advance(
    arms: SparseArms, arm: int, weights: np.ndarray, now: np.ndarray, then: np.ndarray
) -> tuple[float, float]:
    """Move the arm's distribution over states on by a step. Returns the step's spending and its variance."""
    states, actions = weights.shape
    spending, variance = 0.0, 0.0
    for s in range(states):
        if now[s] > _NO_MASS:
            total, mean, square = 0.0, 0.0, 0.0
            for a in range(actions):
                total += weights[s, a]
            for a in range(actions):
                if weights[s, a] > 0:
                    chance = weights[s, a] / total
                    mean += chance * arms.costs[a]
                    square += chance * arms.costs[a] ** 2
                    spread(arms.rows, (arm * states + s) * actions + a, now[s] * chance, then)
            spending += now[s] * mean
            variance += now[s] * (square - mean**2)
    return spending, variance


@kernel
def respond(arms: SparseArms, prices: np.ndarray, temperatures: np.ndarray, response: Response) -> None:
    """Fill a response of zeros: find each arm's policy backwards in time, then follow it forwards."""
    count, states, actions = arms.rewards.shape
    weights = np.empty((len(prices), states, actions))
    for arm in range(count):
        values, now, then = np.zeros(states + BLOCK), np.zeros(states + BLOCK), np.empty(states + BLOCK)
        for t in range(len(prices) - 1, -1, -1):
            _action_values(arms, arm, prices[t], values, weights[t])
            _soften(weights[t], temperatures[t], values)
        response.values[arm] = _from_start(arms, arm, values)
        for s in range(states):
            now[s] = arms.start[arm, s]
        for t in range(len(prices)):
            then.fill(0.0)
            spending, variance = _advance(arms, arm, weights[t], now, then)
            response.spending[t] += arms.copies[arm] * spending
            response.variance[t] += arms.copies[arm] * variance
            now, then = then, now
