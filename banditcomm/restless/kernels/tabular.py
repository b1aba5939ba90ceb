"""One epoch of one arm's tabular Q-learning."""

import numpy as np

from banditcomm.compiled import rng
from banditcomm.compiled.jit import body, inline
from banditcomm.compiled.qlearning import td_update
from banditcomm.compiled.scalars import uint64
from banditcomm.compiled.simd import LANES, prefetch
from banditcomm.restless.kernels.state import ACTION, NEXT, REWARD, STATE, Lesson, Rules, q_index
from banditcomm.restless.kernels.world import cell_of


@inline
def _slot(lesson: Lesson, oldest: int, steps: int, key: rng.Key, update: int) -> int:
    """Where an update's sample is: the newest episode backwards, then anywhere in the buffer."""
    size = lesson.stop - lesson.first
    slot = oldest + (size - 1 - update if update < steps else rng.below(key, update, size))
    return uint64(slot if slot < len(lesson.replay) else slot - len(lesson.replay))


@body
def learn(q: np.ndarray, rules: Rules, lesson: Lesson, key: rng.Key) -> None:
    unit, actions, oldest = uint64(lesson.unit), len(lesson.costs), lesson.first % len(lesson.replay)
    for update in range(rules.steps + rules.replays):
        prefetch(lesson.replay[_slot(lesson, oldest, rules.steps, key, update), unit], 0)
    for update in range(rules.steps + rules.replays):
        sample = lesson.replay[_slot(lesson, oldest, rules.steps, key, update), unit]
        here = q_index(cell_of(lesson.cells, sample[STATE]), 0, actions)
        there = q_index(cell_of(lesson.cells, sample[NEXT]), 0, actions)
        action, future = uint64(sample[ACTION]), q[uint64(there)]
        for other in range(1, actions):
            future = max(future, q[uint64(there + other * LANES)])
        target = sample[REWARD] - lesson.price * lesson.costs[action] + lesson.discount * future
        td_update(q, uint64(here) + action * uint64(LANES), target, rules.rate)
