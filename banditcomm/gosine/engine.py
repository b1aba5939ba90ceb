"""A round moves every agent to its next stop and then lets them talk. The CPU loops; a GPU launches.

Agents do not interact within a phase, so each has its own clock. `fuel` bounds an agent's work in a round,
in scores computed, which keeps every kernel call short and Ctrl-C prompt without changing any result.
"""

from typing import Any

from banditcomm.core.jit import body, inline, kernel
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
def _prepare(index: Any, play: Play, agent: Record, row: Any) -> bool:
    """Get an agent ready to play, choosing between stepping and skipping if due. False if it must wait."""
    if agent.clock == agent.review:
        agent.skipping = int(agent.switches + 1 < play.skip_below * (agent.clock - agent.reviewed + 1))
        agent.switches, agent.reviewed = 0, agent.clock
        agent.review = agent.clock + max(256, agent.clock // 4)
    if agent.clock >= min(next_stop(agent), play.horizon):
        return False
    for slot in range(agent.arms):
        summarise(index, row, slot)
    return True


@body
def advance(lane: int, index: Any, play: Play, state: State, fuel: int) -> None:
    if _prepare(index, play, state.agents[lane], state.slots[lane]):
        play_on(index, play, state.agents[lane], state.slots[lane], state.log[lane], fuel)


@body
def _advance_all(index: Any, play: Play, state: State, tile: Tile | None, fuel: int) -> None:
    """`advance` for every lane, with the stepping agents gathered into tiles."""
    lanes, count = len(state.agents), 0
    for lane in range(lanes):
        if tile is None:
            advance(lane, index, play, state, fuel)
            continue
        agent = state.agents[lane]
        if _prepare(index, play, agent, state.slots[lane]):
            if agent.skipping:
                advance(lane, index, play, state, fuel)
            else:
                join(play, state, tile, count, lane)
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


@inline
def _most_work(play: Play, state: State, fuel: int) -> int:
    """A bound on one agent's work in the coming round."""
    steps = 0
    for agent in state.agents:
        due = agent.phase_end if agent.clock == agent.review else next_stop(agent)
        steps = max(steps, min(due - agent.clock, fuel))
    return min(fuel, (steps + 8) * (state.slots.shape[1] + play.batch))


@kernel
def run_rounds(index: Any, play: Play, talk: Talk, state: State, tile: Tile | None, fuel: int) -> None:
    """Play rounds until every seed is done, or each agent may have used twice the `fuel`."""
    left, busy = fuel, 1
    while left > 0 and busy:
        left -= _most_work(play, state, fuel)
        _advance_all(index, play, state, tile, fuel)
        busy = 0
        for place in range(len(state.seeds)):
            exchange(place, play, talk, state)
            busy += state.busy[place]
