"""A round moves every agent to its next stop and then lets them talk. The CPU loops; a GPU launches.

Agents do not interact within a phase, so each has its own clock. `fuel` bounds an agent's work in a round,
in scores computed, which keeps every kernel call short and Ctrl-C prompt without changing any result.
"""

from typing import Any

from banditcomm.compiled.jit import body, inline, kernel
from banditcomm.gosine.dispatch import by_index
from banditcomm.gosine.exchange import deal, exchange
from banditcomm.gosine.indices import Thompson, summarise
from banditcomm.gosine.pulls import next_stop
from banditcomm.gosine.skipping import skip_ahead
from banditcomm.gosine.state import Play, Record, State, Talk
from banditcomm.gosine.stepping import FEWEST_LANES, TILE_LANES, Tile, join, step_alone, step_together
from banditcomm.gosine.thompson import sample_each_step, thin_ahead


@by_index
def play_on(index: Any, play: Play, agent: Record, row: Any, log: Any, fuel: int) -> None:
    if agent.skipping:
        skip_ahead(index, play, agent, row, log, fuel)
    else:
        step_alone(index, play, agent, row, log, fuel)


@play_on.register(Thompson)
def _sample_on(index: Thompson, play: Play, agent: Record, row: Any, log: Any, fuel: int) -> None:
    if agent.skipping:
        thin_ahead(index, play, agent, row, log, fuel)
    else:
        sample_each_step(index, play, agent, row, log, fuel)


@inline
def _ready(play: Play, agent: Record) -> bool:
    """Choose between stepping and skipping, if that is due. False if the agent must wait for others."""
    if agent.clock == agent.review:
        agent.skipping = int(agent.switches + 1 < play.skip_below * (agent.clock - agent.reviewed + 1))
        agent.switches, agent.reviewed = 0, agent.clock
        agent.review = agent.clock + max(256, agent.clock // 4)
    agent.work = 0
    return agent.clock < min(next_stop(agent), play.horizon)


@body
def advance(lane: int, index: Any, play: Play, state: State, fuel: int) -> None:
    agent, row = state.agents[lane], state.slots[lane]
    if _ready(play, agent):
        for slot in range(agent.arms):
            summarise(index, row, slot)
        play_on(index, play, agent, row, state.log[lane], fuel)


@body
def _advance_all(index: Any, play: Play, state: State, tile: Tile | None, fuel: int) -> None:
    """`advance` for every lane, with the stepping agents gathered into tiles."""
    lanes, count = len(state.agents), 0
    for lane in range(lanes):
        if tile is None:
            advance(lane, index, play, state, fuel)
            continue
        agent = state.agents[lane]
        if _ready(play, agent):
            if agent.skipping:
                advance(lane, index, play, state, fuel)
            else:
                join(index, play, state, tile, count, lane)
                count += 1
        if count == TILE_LANES or lane == lanes - 1:
            if count >= FEWEST_LANES:
                step_together(index, play, state, tile, count, fuel)
            else:
                for column in range(count):
                    advance(tile.front[0].lane[column], index, play, state, fuel)
            count = 0


@kernel
def deal_all(play: Play, talk: Talk, state: State) -> None:
    for place in range(len(state.seeds)):
        deal(place, play, talk, state)


@kernel
def run_rounds(index: Any, play: Play, talk: Talk, state: State, tile: Tile | None, fuel: int) -> None:
    """Play rounds until every seed is done, or the agents have used `fuel` each on average."""
    left, busy = fuel * len(state.agents), 1
    while left > 0 and busy:
        _advance_all(index, play, state, tile, fuel)
        for lane in range(len(state.agents)):
            left -= state.agents[lane].work + state.slots.shape[1]
        busy = 0
        for place in range(len(state.seeds)):
            exchange(place, play, talk, state)
            busy += state.busy[place]
