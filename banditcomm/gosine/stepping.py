"""Advance one step at a time: a lone agent, or on the CPU a tile of agents in lockstep."""

import math
from typing import Any, NamedTuple

import numpy as np

from banditcomm.compiled.jit import body, inline
from banditcomm.gosine.indices import level, note_fault, scale, score, summarise
from banditcomm.gosine.pulls import next_stop, pull, steps_within, ticket, write_log
from banditcomm.gosine.state import NEVER, Play, Record, State, record

TILE_LANES = 128
FEWEST_LANES = 6  # that repay the set-up of a vector loop
SCALES = 2**16


@body
def step_alone(index: Any, play: Play, agent: Record, row: Any, log: Any, fuel: int) -> None:
    """Pull the held arm with the highest score, the earliest of equals, until the next stop."""
    for _ in range(steps_within(play, agent, fuel)):
        now = level(index, agent.clock + 1)
        leader, top = 0, -math.inf
        for slot in range(agent.arms):
            value = score(index, row[slot].average, row[slot].scale, now)
            if value > top:
                leader, top = slot, value
        if top == math.inf:
            note_fault(agent, row[leader], agent.clock + 1)
        pull(play, agent, row, log, leader, 1, play.batch)
        summarise(index, row, leader)


_VECTOR = (TILE_LANES + 8,)
_ROW = record(average=("f8", _VECTOR), scale=("f8", _VECTOR))
_LEAD = record(top=("f8", _VECTOR), leader=("i8", _VECTOR))
_FRONT = record(
    key=("u8", _VECTOR),
    # Asynchronous agents start and stop at their own steps. `home` is the place of the leader in `slots`.
    **dict.fromkeys(
        ["lane", "first", "start", "stop", "last", "switches", "ticket", "home"], ("i8", _VECTOR)
    ),
)


class Tile(NamedTuple):
    """Scratch with agents side by side at fixed offsets, so that loops over them vectorise."""

    rows: np.ndarray  # (width,) _ROW
    leads: np.ndarray  # (2,) _LEAD
    front: np.ndarray  # (1,) _FRONT
    slots: np.ndarray  # a flat view of the state's
    scales: np.ndarray  # `scale` by the number of pulls


def new_tile(state: State, horizon: int) -> Tile:
    rows, scales = np.zeros(state.slots.shape[1], _ROW), np.zeros(min(horizon + 1, SCALES))
    return Tile(rows, np.zeros(2, _LEAD), np.zeros(1, _FRONT), state.slots.ravel(), scales)


@inline
def join(index: Any, play: Play, state: State, tile: Tile, column: int, lane: int) -> None:
    agent, row, front = state.agents[lane], state.slots[lane], tile.front[0]
    front.lane[column], front.first[column], front.key[column] = lane, lane * len(row), agent.key
    front.start[column], front.stop[column] = agent.clock, min(next_stop(agent), play.horizon)
    front.last[column], front.switches[column] = agent.last, 0
    for slot in range(len(row)):
        summarise(index, row, slot)
        tile.rows[slot].average[column] = row[slot].average if slot < agent.arms else -math.inf
        tile.rows[slot].scale[column] = row[slot].scale


@inline
def _choose(index: Any, tile: Tile, count: int, step: int) -> Record:
    """Each agent's top score and leader.

    Passes alternate between two buffers, as an update in place compiles to a masked store, slow on AMD.
    """
    now, rows, lead, spare = level(index, step), tile.rows, tile.leads[0], tile.leads[1]
    for column in range(count):
        lead.top[column] = score(index, rows[0].average[column], rows[0].scale[column], now)
        lead.leader[column] = 0
    for first in range(1, len(rows), 4):  # four slots a pass quarter the traffic to the buffers
        for column in range(count):
            top, leader = lead.top[column], lead.leader[column]
            for offset in range(4):
                slot = np.uint64(min(first + offset, len(rows) - 1))
                value = score(index, rows[slot].average[column], rows[slot].scale[column], now)
                top, leader = (value, first + offset) if value > top else (top, leader)
            spare.top[column], spare.leader[column] = top, leader
        lead, spare = spare, lead
    return lead


@inline
def _draw(front: Record, lead: Record, count: int, step: int) -> bool:
    """Draw each agent's ticket and find its leader's home, or -1 if it sits out. False if a score was NaN."""
    faults = 0
    for column in range(count):
        playing = -np.int64((front.start[column] < step) & (step <= front.stop[column]))
        change = (lead.leader[column] - front.last[column]) & playing
        front.switches[column] += change != 0
        front.last[column] += change
        front.home[column] = (front.first[column] + lead.leader[column]) | ~playing
        front.ticket[column] = ticket(front.key[column], step - 1)
        faults += (lead.top[column] == math.inf) & playing
    return faults == 0


@inline
def _pull(index: Any, tile: Tile, front: Record, count: int) -> None:
    for column in range(count):
        if front.home[column] >= 0:
            held, row = tile.slots[front.home[column]], tile.rows[np.uint64(front.last[column])]
            pulls, wins = held.pulls + 1, held.wins + (front.ticket[column] < held.cutoff)
            held.pulls, held.wins = pulls, wins
            row.average[column] = wins / pulls
            known = pulls < len(tile.scales)
            row.scale[column] = tile.scales[np.uint64(pulls)] if known else scale(index, pulls, 0)


@body
def _lockstep(index: Any, state: State, tile: Tile, count: int, clock: int, goal: int) -> None:
    front, count = tile.front[0], (count + 7) & ~7  # whole vectors leave no scalar remainder
    for step in range(clock + 1, goal + 1):
        lead = _choose(index, tile, count, step)
        if not _draw(front, lead, count, step):
            for column in range(count):
                if front.home[column] >= 0 and lead.top[column] == math.inf:
                    note_fault(state.agents[front.lane[column]], tile.slots[front.home[column]], step)
        _pull(index, tile, front, count)


@body
def step_together(index: Any, play: Play, state: State, tile: Tile, count: int, fuel: int) -> None:
    """`step_alone` for the first `count` agents that joined the tile, with the same outcome."""
    if tile.scales[1] == 0.0:
        for pulls in range(1, len(tile.scales)):
            tile.scales[pulls] = scale(index, pulls, 0)
    front, clock, goal, logged = tile.front[0], NEVER, 0, NEVER
    for column in range(count):
        clock, goal = min(clock, front.start[column]), max(goal, front.stop[column])
        logged = min(logged, state.agents[front.lane[column]].logged)
    for column in range(count, TILE_LANES):
        front.stop[column] = 0
    goal = min(goal, clock + 1 + fuel // len(tile.rows))
    while clock < goal:
        reached = min(goal, play.checkpoints[logged])
        _lockstep(index, state, tile, count, clock, reached)
        clock = reached
        if clock == play.checkpoints[logged]:
            logged += 1
            for column in range(count):
                lane = front.lane[column]
                if front.home[column] >= 0:
                    write_log(play, state.agents[lane], state.slots[lane], state.log[lane])
    for column in range(count):
        agent = state.agents[front.lane[column]]
        agent.clock = max(agent.clock, min(goal, front.stop[column]))
        agent.last, agent.work = front.last[column], (agent.clock - front.start[column]) * agent.arms
        agent.switches += front.switches[column]
