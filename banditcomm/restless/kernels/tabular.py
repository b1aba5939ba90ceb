"""One epoch of one arm's tabular Q-learning."""

import numpy as np

from banditcomm.compiled import rng
from banditcomm.compiled.jit import body, inline
from banditcomm.compiled.qlearning import td_update
from banditcomm.compiled.scalars import uint64
from banditcomm.compiled.simd import LANES, prefetch
from banditcomm.restless.kernels.state import (
    ACTION,
    NEXT,
    REWARD,
    STATE,
    Hyperparameters,
    TrainingBatch,
    q_index,
)
from banditcomm.restless.kernels.world import cell_of


@inline
def _slot(batch: TrainingBatch, oldest: int, steps: int, key: rng.Key, update: int) -> int:
    """Where an update's sample is: the newest episode backwards, then anywhere in the buffer."""
    size = batch.stop - batch.first
    slot = oldest + (size - 1 - update if update < steps else rng.below(key, update, size))
    return uint64(slot if slot < len(batch.replay) else slot - len(batch.replay))


@body
def learn(q: np.ndarray, hyper: Hyperparameters, batch: TrainingBatch, key: rng.Key) -> None:
    agent, actions, oldest = uint64(batch.agent), len(batch.costs), batch.first % len(batch.replay)
    for update in range(hyper.steps + hyper.replays):
        prefetch(batch.replay[_slot(batch, oldest, hyper.steps, key, update), agent], 0)
    for update in range(hyper.steps + hyper.replays):
        sample = batch.replay[_slot(batch, oldest, hyper.steps, key, update), agent]
        here = q_index(cell_of(batch.cells, sample[STATE]), 0, actions)
        there = q_index(cell_of(batch.cells, sample[NEXT]), 0, actions)
        action, future = uint64(sample[ACTION]), q[uint64(there)]
        for other in range(1, actions):
            future = max(future, q[uint64(there + other * LANES)])
        target = sample[REWARD] - batch.price * batch.costs[action] + batch.discount * future
        td_update(q, uint64(here) + action * uint64(LANES), target, hyper.rate)
