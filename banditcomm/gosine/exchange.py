"""Dealing the arms, and what happens at the end of a phase: recommend, ask, insert and eliminate."""

import math
from typing import Any

import numpy as np

from banditcomm.compiled.jit import body, inline
from banditcomm.compiled.rng import below, child, stream, uniform
from banditcomm.gosine.indices import kl_upper
from banditcomm.gosine.pulls import phase_regret
from banditcomm.gosine.state import CERTAIN, NEVER, Play, Record, State, Talk

REWARDS, NOISE, TALK, SHUFFLE = range(4)
GOLDEN = (math.sqrt(5) - 1) / 2  # steps of this size spread most evenly around a circle


@inline
def _load(held: Record, means: np.ndarray, arm: int, pulls: int, wins: int) -> None:
    held.arm, held.pulls, held.wins, held.start = arm, pulls, wins, pulls
    held.cutoff = int(math.ceil(means[arm] * CERTAIN))
    held.wait = 0.0 if means[arm] == 0.0 else 1e300 if means[arm] == 1.0 else -1.0 / math.log(means[arm])


@inline
def _schedule(talk: Talk, agent: Record) -> None:
    """Fix the end of the phase that starts now."""
    end = talk.ends[agent.phase]
    if talk.asynchronous and end < NEVER:
        length = end - (talk.ends[agent.phase - 1] if agent.phase else 0)
        extra = int(math.ceil(talk.delta * length * (1.0 - 1e-15)))  # 0.1 * 30 must not round up to 4
        end = agent.clock + length + below(agent.talk, 2 * agent.phase, extra + 1)
    agent.phase_end = end


@inline
def _note_best(play: Play, agent: Record, row: Any) -> None:
    _, holds = phase_regret(play.means, play.best, agent, row)
    agent.kept_from = min(agent.kept_from, agent.clock) if holds else NEVER
    agent.first_held = min(agent.first_held, agent.kept_from)


@inline
def _sift(agents: Any, queue: np.ndarray, place: int) -> None:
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


@inline
def _sooner(agents: Any, lane: int, other: int) -> bool:
    end, other_end = agents[lane].phase_end, agents[other].phase_end
    return end < other_end or (end == other_end and lane < other)


@body
def deal(place: int, play: Play, talk: Talk, state: State) -> None:
    """Start one seed, whose records are zero: agent i holds the arms from position i * sticky on."""
    seed, order, queue = state.seeds[place], state.order[place], state.queue[place]
    for position in range(len(order)):
        swap = below(stream(seed, SHUFFLE), position, position + 1) if talk.shuffle else position
        order[position] = order[swap]
        order[swap] = position
    for who in range(talk.agents):
        lane = queue[who] = place * talk.agents + who
        agent, row = state.agents[lane], state.slots[lane]
        agent.key, agent.noise = child(stream(seed, REWARDS), who), child(stream(seed, NOISE), who)
        agent.talk = child(stream(seed, TALK), who)
        agent.arms, agent.first_held, agent.kept_from = len(row), NEVER, NEVER
        agent.depth, agent.span = 0.1, 1.0
        for slot in range(len(row)):
            _load(row[slot], play.means, order[(who * talk.sticky + slot) % len(order)], 0, 0)
        agent.advice = row[0].arm
        _note_best(play, agent, row)
        _schedule(talk, agent)
    for who in range(talk.agents // 2 - 1, -1, -1):
        _sift(state.agents, queue, who)


@inline
def _merit(talk: Talk, held: Record) -> float:
    """GosInE ranks arms by their plays in the phase; the relay, by a lower confidence bound."""
    if not talk.relay:
        return float(held.pulls - held.start)
    return 1.0 - kl_upper(1.0 - held.wins / held.pulls, 1.0 / held.pulls) if held.pulls else 0.0


@body
def _recommend(talk: Talk, agent: Record, row: Any) -> None:
    choice, top = 0, -1.0
    for slot in range(agent.arms):
        merit = _merit(talk, row[slot])
        if merit > top:
            choice, top = slot, merit
    agent.advice, agent.advice_pulls, agent.advice_wins = row[choice].arm, row[choice].pulls, row[choice].wins


@inline
def _neighbour(talk: Talk, agent: Record, who: int) -> int:
    """A draw from the agent's row of the gossip matrix. The relay's draws take turns rather than repeat."""
    draw = uniform(agent.talk, 1 if talk.relay else 2 * agent.phase + 1)
    if talk.relay:
        draw += agent.phase * GOLDEN
        draw -= int(draw)
    if len(talk.offsets) == 0:
        return (who + 1 + int(draw * (talk.agents - 1))) % talk.agents
    low, high = talk.offsets[who], talk.offsets[who + 1] - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if draw < talk.cumulative[middle] else (middle + 1, high)
    return talk.neighbours[low]


@inline
def _find(records: Any, count: int, arm: int) -> int:
    """The place of `arm` among the first `count` records, or `count`."""
    place = 0
    while place < count and records[place].arm != arm:
        place += 1
    return place


@inline
def _hold(means: np.ndarray, agent: Record, row: Any, archive: Any, arm: int) -> int:
    """The arm's slot. A new arm takes the next one, with any statistics that it had when evicted."""
    slot = _find(row, agent.arms, arm)
    if slot == agent.arms:
        place = _find(archive, agent.archived, arm)
        pulls, wins = (archive[place].pulls, archive[place].wins) if place < agent.archived else (0, 0)
        _load(row[slot], means, arm, pulls, wins)
        agent.arms += 1
    return slot


@inline
def _evict_guests(talk: Talk, agent: Record, row: Any, archive: Any) -> None:
    """Archive every arm but the sticky ones."""
    for slot in range(talk.sticky, agent.arms):
        held, place = row[slot], _find(archive, agent.archived, row[slot].arm)
        archive[place].arm, archive[place].pulls, archive[place].wins = held.arm, held.pulls, held.wins
        agent.archived = max(agent.archived, place + 1)
    agent.arms = talk.sticky


@body
def _ask(play: Play, talk: Talk, state: State, lane: int) -> None:
    """End an agent's phase: ask one neighbour, and take its advice."""
    agent, row, archive = state.agents[lane], state.slots[lane], state.archive[:, lane]
    who = lane % talk.agents
    answer = state.agents[lane - who + _neighbour(talk, agent, who)]
    agent.banked += phase_regret(play.means, play.best, agent, row)[0]
    kept = answer.advice
    if talk.fast_elimination:
        kept = agent.advice
        _evict_guests(talk, agent, row, archive)
    elif _find(row, agent.arms, answer.advice) == agent.arms:
        upper, lower = row[talk.sticky], row[talk.sticky + 1]
        kept = int(lower.arm if _merit(talk, lower) > _merit(talk, upper) else upper.arm)
        _evict_guests(talk, agent, row, archive)
    _hold(play.means, agent, row, archive, kept)
    held = row[_hold(play.means, agent, row, archive, answer.advice)]
    if talk.relay and answer.advice_pulls > held.pulls:  # never a sum, which would count pulls twice
        held.pulls, held.wins = answer.advice_pulls, answer.advice_wins
    for slot in range(agent.arms):
        row[slot].start = row[slot].pulls
    _note_best(play, agent, row)
    agent.phase += 1
    _schedule(talk, agent)


@inline
def _due(play: Play, agent: Record) -> bool:
    return agent.clock == agent.phase_end and agent.clock <= play.horizon


@body
def exchange(place: int, play: Play, talk: Talk, state: State) -> None:
    """End every phase of one seed that no earlier, unfinished phase could affect."""
    first, queue = place * talk.agents, state.queue[place]
    while talk.asynchronous and _due(play, state.agents[queue[0]]):
        lane = queue[0]
        _recommend(talk, state.agents[lane], state.slots[lane])
        _ask(play, talk, state, lane)
        _sift(state.agents, queue, 0)
    busy, everyone = 0, not talk.asynchronous
    for lane in range(first, first + talk.agents):
        everyone = everyone and _due(play, state.agents[lane])
        busy += int(state.agents[lane].clock < play.horizon)
    state.busy[place] = busy
    if everyone:
        for lane in range(first, first + talk.agents):
            _recommend(talk, state.agents[lane], state.slots[lane])
        for lane in range(first, first + talk.agents):
            _ask(play, talk, state, lane)
