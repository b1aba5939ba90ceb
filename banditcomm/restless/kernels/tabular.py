"""One epoch of one arm's tabular Q-learning."""

import numpy as np

from banditcomm.core import rng
from banditcomm.core.jit import body
from banditcomm.core.qlearning import greedy_value, td_update
from banditcomm.core.scalars import uint64
from banditcomm.core.simd import LANES
from banditcomm.restless.kernels.state import ACTION, NEXT, REWARD, STATE, Lesson, Rules, q_index
from banditcomm.restless.kernels.world import cell_of


@body
def learn(q: np.ndarray, rules: Rules, lesson: Lesson, key: rng.Key) -> None:
    """Update on the newest episode from its last step to its first, then on random samples of the buffer."""
    actions, oldest, size = len(lesson.costs), lesson.first % len(lesson.replay), lesson.stop - lesson.first
    for k in range(rules.steps + rules.replays):
        at = oldest + (size - 1 - k if k < rules.steps else rng.below(key, k, size))
        sample = lesson.replay[
            uint64(at if at < len(lesson.replay) else at - len(lesson.replay)), lesson.unit
        ]
        here = q_index(cell_of(lesson.cells, sample[STATE]), 0, actions)
        there = q_index(cell_of(lesson.cells, sample[NEXT]), 0, actions)
        action = uint64(sample[ACTION])
        earned = sample[REWARD] - lesson.price * lesson.costs[action]
        target = earned + lesson.discount * greedy_value(q[there : there + actions * LANES : LANES])
        td_update(q[here : here + actions * LANES : LANES], action, target, rules.rate)
