"""A round moves every agent to its next stop and then lets them gossip. The CPU loops; a GPU launches.

Agents do not interact within a phase, so each has its own clock. `work_limit` bounds the scores that an agent
computes in a round, which keeps every kernel call short and Ctrl-C prompt without changing any result.
"""

from typing import Any

from banditcomm.compiled.jit import body, inline, kernel
from banditcomm.gosine.dispatch import by_class
from banditcomm.gosine.exchange import deal, exchange
from banditcomm.gosine.indices import Thompson, summarise
from banditcomm.gosine.lockstep import FEWEST_LANES, TILE_LANES, Tile, join, step_together
from banditcomm.gosine.pulls import next_stop
from banditcomm.gosine.skipping import skip_ahead
from banditcomm.gosine.state import Bandit, Network, Record, State
from banditcomm.gosine.stepping import sample_each_step, step_alone
from banditcomm.gosine.thinning import thin_ahead


@by_class
def play_on(index: Any, bandit: Bandit, agent: Record, slots: Any, curve: Any, work_limit: int) -> None:
    if agent.skipping:
        skip_ahead(index, bandit, agent, slots, curve, work_limit)
    else:
        step_alone(index, bandit, agent, slots, curve, work_limit)


@play_on.register(Thompson)
def _sample_on(
    index: Thompson, bandit: Bandit, agent: Record, slots: Any, curve: Any, work_limit: int
) -> None:
    if agent.skipping:
        thin_ahead(index, bandit, agent, slots, curve, work_limit)
    else:
        sample_each_step(index, bandit, agent, slots, curve, work_limit)


@inline
def _ready(bandit: Bandit, agent: Record) -> bool:
    """Choose between stepping and skipping, if that is due. False if the agent must wait for others."""
    if agent.clock == agent.review:
        agent.skipping = int(agent.switches + 1 < bandit.skip_below * (agent.clock - agent.reviewed + 1))
        agent.switches, agent.reviewed = 0, agent.clock
        agent.review = agent.clock + max(256, agent.clock // 4)
    agent.work = 0
    return agent.clock < min(next_stop(agent), bandit.horizon)


@body
def advance(lane: int, index: Any, bandit: Bandit, state: State, work_limit: int) -> None:
    agent, slots = state.agents[lane], state.slots[lane]
    if _ready(bandit, agent):
        for slot in range(agent.arms):
            summarise(index, slots, slot)
        play_on(index, bandit, agent, slots, state.curves[lane], work_limit)


@body
def _advance_all(index: Any, bandit: Bandit, state: State, tile: Tile | None, work_limit: int) -> None:
    """`advance` for every lane, with the stepping agents gathered into tiles."""
    lanes, count = len(state.agents), 0
    for lane in range(lanes):
        if tile is None:
            advance(lane, index, bandit, state, work_limit)
            continue
        agent = state.agents[lane]
        if _ready(bandit, agent):
            if agent.skipping:
                advance(lane, index, bandit, state, work_limit)
            else:
                join(index, bandit, state, tile, count, lane)
                count += 1
        if count == TILE_LANES or lane == lanes - 1:
            if count >= FEWEST_LANES:
                step_together(index, bandit, state, tile, count, work_limit)
            else:
                for column in range(count):
                    advance(tile.columns[0].lane[column], index, bandit, state, work_limit)
            count = 0


@kernel
def deal_all(count: int, bandit: Bandit, network: Network, state: State) -> None:
    for place in range(count):
        deal(place, bandit, network, state)


@kernel
def run_rounds(
    index: Any,
    protocol: Any,
    bandit: Bandit,
    network: Network,
    state: State,
    tile: Tile | None,
    work_limit: int,
) -> None:
    """Play rounds until no agent can go on, or the agents have done `work_limit` each on average."""
    left, busy = work_limit * len(state.agents), 1
    while left > 0 and busy:
        _advance_all(index, bandit, state, tile, work_limit)
        for lane in range(len(state.agents)):
            left -= state.agents[lane].work + state.slots.shape[1]
        busy = 0
        for place in range(len(state.seeds)):
            exchange(place, protocol, bandit, network, state)
            busy += state.busy[place]
