"""The tabular update and the behaviour policies. Each takes one state's row of Q values."""

import math

import numpy as np

from banditcomm.compiled.jit import inline

Row = np.ndarray | tuple[float, ...]


@inline
def greedy_value(row: Row) -> float:
    best = row[0]
    for action in range(1, len(row)):
        best = max(best, row[action])
    return best


@inline
def td_update(row: np.ndarray, action: int, target: float, rate: float) -> None:
    """Q-learning (Watkins 1989), where target = reward + discount * greedy_value(next row)."""
    row[action] += rate * (target - row[action])


@inline
def epsilon_greedy(row: Row, epsilon: float, uniform: float) -> int:
    """Act uniformly with probability epsilon, and among tied best actions otherwise."""
    if len(row) == 2:  # the same rule without the division, which would double the cost of a step
        return int(
            uniform >= (1 - epsilon / 2 if row[0] > row[1] else epsilon / 2 if row[0] < row[1] else 0.5)
        )
    best, ties = greedy_value(row), 0
    for action in range(len(row)):
        ties += row[action] == best
    chosen, cumulative = 0, 0.0
    for action in range(len(row) - 1):
        cumulative += epsilon / len(row) + (1.0 - epsilon) * (row[action] == best) / ties
        chosen += uniform >= cumulative
    return chosen


@inline
def softmax_action(row: Row, uniform: float) -> int:
    """Eq. 4: sample from softmax(row) at temperature 1."""
    best, total = greedy_value(row), 0.0
    for action in range(len(row)):
        total += math.exp(row[action] - best)
    chosen, cumulative = 0, 0.0
    for action in range(len(row) - 1):
        cumulative += math.exp(row[action] - best)
        chosen += uniform * total >= cumulative
    return chosen
