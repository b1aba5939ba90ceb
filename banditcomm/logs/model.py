"""From a log's rows to a model of every id."""

from typing import NamedTuple

import numpy as np

from banditcomm.logs import shrinkage
from banditcomm.logs.history import Timeline
from banditcomm.logs.holdout import HeldOut, hold_out
from banditcomm.logs.meanings import Coding
from banditcomm.logs.rewards import estimate_rewards


class Model(NamedTuple):
    """Its arms are the ids that have a state."""

    arms: np.ndarray  # (N,): places among the log's ids
    now: np.ndarray  # (N,): the last states
    counts: np.ndarray  # (N, S, A, S)
    transitions: np.ndarray  # (N, S, A, S)
    rewards: np.ndarray  # (N, S, A)
    states: Coding
    actions: Coding
    held_out: HeldOut | None


def learn(timeline: Timeline, states: Coding, actions: Coding, design: shrinkage.Design) -> Model:
    """Fit and test the population on a sample of the ids, then estimate every id."""
    rows = timeline.rows
    steps = timeline.steps(states.codes, actions.codes, len(states.names), len(actions.names))
    counts, arms = steps.counts(), np.flatnonzero(rows.planned >= 0)
    some = shrinkage.sample(np.flatnonzero(counts.any(axis=(1, 2, 3))))
    population, counts = shrinkage.fit(counts[some], design.take(some)), counts[arms]
    if rows.rewards is None:
        rewards = np.zeros(steps.shape[:3]) + states.amounts[:, None]
    else:
        taken = np.where(np.arange(len(rows.arm)) < rows.planned[rows.arm], actions.codes, -1)
        rewards = estimate_rewards(rows.arm, states.codes, taken, rows.rewards, steps.shape[:3])
    return Model(
        arms=arms,
        now=states.codes[rows.planned[arms]],
        counts=counts,
        transitions=shrinkage.estimate(population, counts, design.take(arms)),
        rewards=rewards[arms],
        states=states,
        actions=actions,
        held_out=hold_out(steps.of(some), design.take(some)),
    )
