"""From a log's rows to a model of every id."""

from typing import NamedTuple

import numpy as np

from banditcomm.logs import shrinkage
from banditcomm.logs.history import Timeline
from banditcomm.logs.holdout import HeldOut, hold_out
from banditcomm.logs.meanings import Coding
from banditcomm.logs.rewards import estimate_rewards


class Model(NamedTuple):
    counts: np.ndarray  # (N, S, A, S)
    transitions: np.ndarray  # (N, S, A, S)
    rewards: np.ndarray  # (N, S, A)

    def take(self, arms: np.ndarray) -> "Model":
        return Model(*(array[arms] for array in self))


def learn(
    timeline: Timeline, states: Coding, actions: Coding, design: shrinkage.Design
) -> tuple[Model, HeldOut | None]:
    """The model, and its test. A sample of the ids fits the population, and then every id is estimated."""
    rows, steps = (
        timeline.rows,
        timeline.steps(states.codes, actions.codes, len(states.names), len(actions.names)),
    )
    counts = steps.counts()
    some = shrinkage.sample(np.flatnonzero(counts.any(axis=(1, 2, 3))))
    test = hold_out(steps.of(some), design.take(some))
    transitions = shrinkage.estimate(shrinkage.fit(counts[some], design.take(some)), counts, design)
    if rows.rewards is None:
        rewards = np.zeros(counts.shape[:3]) + states.amounts[:, None]
    else:
        taken = np.where(np.arange(len(rows.arm)) < rows.planned[rows.arm], actions.codes, -1)
        rewards = estimate_rewards(rows.arm, states.codes, taken, rows.rewards, steps.shape[:3])
    return Model(counts, transitions, rewards), test
