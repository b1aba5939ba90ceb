"""The arms that an agent holds: its sticky arms, and then its guests. An evicted arm keeps its tally."""

import math
from typing import Any

import numpy as np

from banditcomm.compiled.jit import body, inline
from banditcomm.gosine.state import CERTAIN, Record


@inline
def load(held: Record, means: np.ndarray, arm: int, pulls: int, wins: int) -> None:
    mean = means[arm]
    held.arm, held.pulls, held.wins, held.start = arm, pulls, wins, pulls
    held.cutoff = int(math.ceil(mean * CERTAIN))
    held.streak_scale = 0.0 if mean == 0.0 else 1e300 if mean == 1.0 else -1.0 / math.log(mean)


@inline
def find(records: Any, count: int, arm: int) -> int:
    """The place of `arm` among the first `count` records, or `count`."""
    place = 0
    while place < count and records[place].arm != arm:
        place += 1
    return place


@inline
def copy_tally(source: Record, target: Record) -> None:
    target.arm, target.pulls, target.wins = source.arm, source.pulls, source.wins


@body
def set_guests(means: np.ndarray, agent: Record, slots: Any, evicted: Any, guests: tuple[int, int]) -> None:
    """Hold the sticky arms and these two. One that is sticky, or named twice, leaves a slot unused."""
    for slot in range(agent.sticky, agent.arms):
        place = find(evicted, agent.evicted, slots[slot].arm)
        copy_tally(slots[slot], evicted[place])
        agent.evicted = max(agent.evicted, place + 1)
    agent.arms = agent.sticky
    for arm in guests:
        if find(slots, agent.arms, arm) == agent.arms:
            place = find(evicted, agent.evicted, arm)
            pulls, wins = (evicted[place].pulls, evicted[place].wins) if place < agent.evicted else (0, 0)
            load(slots[agent.arms], means, arm, pulls, wins)
            agent.arms += 1
