"""Tables of all that the arms have seen, which outlast the replay ring."""

from typing import NamedTuple

import numpy as np

from banditcomm.compiled.jit import kernel
from banditcomm.restless.kernels.state import ACTION, NEXT, REWARD, STATE
from banditcomm.restless.kernels.world import Cells, cell_of


class Counts(NamedTuple):
    transitions: np.ndarray  # (agents, cells, actions, cells)
    arrivals: np.ndarray  # (agents, cells)
    rewards: np.ndarray  # (agents, cells): the sum of the rewards observed on arrival
    starts: np.ndarray  # (agents, cells)


@kernel
def count_samples(
    replay: np.ndarray, cells: Cells, first: int, stop: int, steps: int, counts: Counts
) -> None:
    """Add the samples from `first` to before `stop`. An episode is `steps` samples."""
    for agent in range(replay.shape[1]):
        for index in range(first, stop):
            sample = replay[index % len(replay), agent]
            here, there = cell_of(cells, sample[STATE]), cell_of(cells, sample[NEXT])
            counts.transitions[agent, here, int(sample[ACTION]), there] += 1
            counts.arrivals[agent, there] += 1
            counts.rewards[agent, there] += sample[REWARD]
            counts.starts[agent, here] += index % steps == 0
