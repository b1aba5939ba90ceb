"""The tabular update and the behaviour policies. Each takes one state's row of Q values."""

import math

import numpy as np

from banditcomm.core.jit import inline


@inline
def greedy_value(row: np.ndarray) -> float:
    best = row[0]
    for action in range(1, len(row)):
        best = max(best, row[action])
    return best


@inline
def td_update(row: np.ndarray, action: int, target: float, rate: float) -> None:
    """Q-learning (Watkins 1989), where target = reward + discount * greedy_value(next row)."""
    row[action] += rate * (target - row[action])


@inline
def epsilon_greedy(row: np.ndarray, epsilon: float, uniform: float) -> int:
    """Act uniformly with probability epsilon, and among tied best actions otherwise."""
    best, ties = greedy_value(row), 0
    for action in range(len(row)):
        ties += row[action] == best
    chosen, cumulative = 0, 0.0
    for action in range(len(row) - 1):
        cumulative += epsilon / len(row) + (1.0 - epsilon) * (row[action] == best) / ties
        chosen += uniform >= cumulative
    return chosen


@inline
def softmax_action(row: np.ndarray, uniform: float) -> int:
    """Eq. 4: sample from softmax(row) at temperature 1."""
    best, total = greedy_value(row), 0.0
    for action in range(len(row)):
        total += math.exp(row[action] - best)
    chosen, cumulative = 0, 0.0
    for action in range(len(row) - 1):
        cumulative += math.exp(row[action] - best)
        chosen += uniform * total >= cumulative
    return chosen
