"""When each agent's phase ends, and for asynchronous agents, a heap that says whose ends next."""

import math
from typing import Any

import numpy as np

from banditcomm.compiled.jit import inline
from banditcomm.compiled.rng import below
from banditcomm.gosine.state import ASYNCHRONOUS, NEVER, Bandit, Network, Record


@inline
def set_phase_end(network: Network, agent: Record) -> None:
    """Fix the end of the phase that starts now."""
    end = network.ends[agent.phase]
    if network.timing == ASYNCHRONOUS and end < NEVER:
        length = end - (network.ends[agent.phase - 1] if agent.phase else 0)
        extra = int(math.ceil(network.delta * length * (1.0 - 1e-15)))  # 0.1 * 30 must not round up to 4
        end = agent.clock + length + below(agent.gossip_key, 2 * agent.phase, extra + 1)
    agent.phase_end = end


@inline
def at_phase_end(bandit: Bandit, agent: Record) -> bool:
    return agent.clock == agent.phase_end and agent.clock <= bandit.horizon


@inline
def _sooner(agents: Any, lane: int, other: int) -> bool:
    end, other_end = agents[lane].phase_end, agents[other].phase_end
    return end < other_end or (end == other_end and lane < other)


@inline
def sift_down(agents: Any, queue: np.ndarray, place: int) -> None:
    """Restore the heap of lanes, by phase end and then ID, below `place`."""
    lane = queue[place]
    while 2 * place + 1 < len(queue):
        lower = 2 * place + 1
        if lower + 1 < len(queue) and _sooner(agents, queue[lower + 1], queue[lower]):
            lower += 1
        if _sooner(agents, lane, queue[lower]):
            break
        queue[place], place = queue[lower], lower
    queue[place] = lane
