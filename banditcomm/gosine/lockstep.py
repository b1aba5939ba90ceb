"""Stepping in vector registers: on the CPU a tile of agents takes each step together, one to a column."""

import math
from typing import Any, NamedTuple

import numpy as np

from banditcomm.compiled.jit import body, inline
from banditcomm.gosine.indices import level, note_nan, scale, score, summarise
from banditcomm.gosine.pulls import next_stop, record_checkpoint, uniform_bits
from banditcomm.gosine.state import NEVER, Bandit, Record, State, record

TILE_LANES = 128
FEWEST_LANES = 6  # that repay the set-up of a vector loop
SCALES = 2**16

_VECTOR = (TILE_LANES + 8,)
_ROW = record(average=("f8", _VECTOR), scale=("f8", _VECTOR))
_LEAD = record(top=("f8", _VECTOR), leader=("i8", _VECTOR))
_COLUMNS = record(
    key=("u8", _VECTOR),
    # Asynchronous agents start and stop at their own steps. `first` and `flat_slot` are the places in
    # `Tile.slots` of an agent's first slot and of its leader.
    **dict.fromkeys(
        ["lane", "first", "start", "stop", "last", "switches", "bits", "flat_slot"], ("i8", _VECTOR)
    ),
)


class Tile(NamedTuple):
    """Scratch with agents side by side at fixed offsets, so that loops over them vectorise."""

    rows: np.ndarray  # (width,) _ROW
    leads: np.ndarray  # (2,) _LEAD
    columns: np.ndarray  # (1,) _COLUMNS
    slots: np.ndarray  # a flat view of the state's
    scales: np.ndarray  # `scale` by the number of pulls


def new_tile(state: State, horizon: int) -> Tile:
    rows, scales = np.zeros(state.slots.shape[1], _ROW), np.zeros(min(horizon + 1, SCALES))
    return Tile(rows, np.zeros(2, _LEAD), np.zeros(1, _COLUMNS), state.slots.ravel(), scales)


@inline
def join(index: Any, bandit: Bandit, state: State, tile: Tile, column: int, lane: int) -> None:
    agent, slots, columns = state.agents[lane], state.slots[lane], tile.columns[0]
    columns.lane[column], columns.first[column] = lane, lane * len(slots)
    columns.key[column] = agent.reward_key
    columns.start[column], columns.stop[column] = agent.clock, min(next_stop(agent), bandit.horizon)
    columns.last[column], columns.switches[column] = agent.last, 0
    for slot in range(len(slots)):
        summarise(index, slots, slot)
        tile.rows[slot].average[column] = slots[slot].average if slot < agent.arms else -math.inf
        tile.rows[slot].scale[column] = slots[slot].scale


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
def _draw(columns: Record, lead: Record, count: int, step: int) -> bool:
    """Draw each agent's reward bits and locate its leader, or -1 if it waits. False if a score was NaN."""
    faults = 0
    for column in range(count):
        playing = -np.int64((columns.start[column] < step) & (step <= columns.stop[column]))
        change = (lead.leader[column] - columns.last[column]) & playing
        columns.switches[column] += change != 0
        columns.last[column] += change
        columns.flat_slot[column] = (columns.first[column] + lead.leader[column]) | ~playing
        columns.bits[column] = uniform_bits(columns.key[column], step - 1)
        faults += (lead.top[column] == math.inf) & playing
    return faults == 0


@inline
def _pull(index: Any, tile: Tile, columns: Record, count: int) -> None:
    for column in range(count):
        if columns.flat_slot[column] >= 0:
            held, row = tile.slots[columns.flat_slot[column]], tile.rows[np.uint64(columns.last[column])]
            pulls, wins = held.pulls + 1, held.wins + (columns.bits[column] < held.cutoff)
            held.pulls, held.wins = pulls, wins
            row.average[column] = wins / pulls
            known = pulls < len(tile.scales)
            row.scale[column] = tile.scales[np.uint64(pulls)] if known else scale(index, pulls, 0)


@body
def _lockstep(index: Any, state: State, tile: Tile, count: int, clock: int, goal: int) -> None:
    columns, count = tile.columns[0], (count + 7) & ~7  # whole vectors leave no scalar remainder
    for step in range(clock + 1, goal + 1):
        lead = _choose(index, tile, count, step)
        if not _draw(columns, lead, count, step):
            for column in range(count):
                if columns.flat_slot[column] >= 0 and lead.top[column] == math.inf:
                    note_nan(state.agents[columns.lane[column]], tile.slots[columns.flat_slot[column]], step)
        _pull(index, tile, columns, count)


@body
def step_together(index: Any, bandit: Bandit, state: State, tile: Tile, count: int, work_limit: int) -> None:
    """`step_alone` for the first `count` agents that joined the tile, with the same outcome."""
    if tile.scales[1] == 0.0:
        for pulls in range(1, len(tile.scales)):
            tile.scales[pulls] = scale(index, pulls, 0)
    columns, clock, goal, recorded = tile.columns[0], NEVER, 0, NEVER
    for column in range(count):
        clock, goal = min(clock, columns.start[column]), max(goal, columns.stop[column])
        recorded = min(recorded, state.agents[columns.lane[column]].recorded)
    for column in range(count, TILE_LANES):
        columns.stop[column] = 0
    goal = min(goal, clock + 1 + work_limit // len(tile.rows))
    while clock < goal:
        reached = min(goal, bandit.checkpoints[recorded])
        _lockstep(index, state, tile, count, clock, reached)
        clock = reached
        if clock == bandit.checkpoints[recorded]:
            recorded += 1
            for column in range(count):
                lane = columns.lane[column]
                if columns.flat_slot[column] >= 0:
                    record_checkpoint(bandit, state.agents[lane], state.slots[lane], state.curves[lane])
    for column in range(count):
        agent = state.agents[columns.lane[column]]
        agent.clock = max(agent.clock, min(goal, columns.stop[column]))
        agent.last, agent.work = columns.last[column], (agent.clock - columns.start[column]) * agent.arms
        agent.switches += columns.switches[column]
