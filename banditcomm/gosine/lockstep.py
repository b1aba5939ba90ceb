"""Stepping in vector registers: at each step, every slot of every agent in a pack of columns is scored.

A leader's counts are fetched and put back under masks, as gathers and scatters are slow.
"""

import math
from typing import Any

import numpy as np

from banditcomm.compiled.jit import body, inline
from banditcomm.gosine.dispatch import by_class
from banditcomm.gosine.indices import UNTRIED, Ucb, level, note_nan, score
from banditcomm.gosine.packs import SIZE, Pack, convert, load, lowest_bit, repeat, store, true_bits, where
from banditcomm.gosine.pulls import uniform_bits
from banditcomm.gosine.screening import NEAR, rough_leaders, rough_summary, settle
from banditcomm.gosine.state import Record, State
from banditcomm.gosine.tiles import (
    CACHED_SLOTS,
    Counts,
    Tile,
    counts_of,
    counts_where,
    reward_bits,
    whole_packs,
)

LAST_STEP = 2**31 - 1  # as rows count in 32 bits
DROPPED_BITS = 23  # of the 53 in a draw and in a cutoff; they are read only if the others are equal
UNUSED = -1  # in place of the pulls of a slot that holds no arm


@by_class
def _summary(index: Any, pulls: Pack, wins: Pack) -> tuple[Pack, Pack]:
    """The average and the scale."""
    count = convert(pulls, np.float64)
    return convert(wins, np.float64) / count, count


@_summary.register(Ucb)
def _ucb_summary(index: Ucb, pulls: Pack, wins: Pack) -> tuple[Pack, Pack]:
    return rough_summary(pulls, wins)


@inline
def _fill(index: Any, state: State, columns: Record, rows: Any, column: int) -> None:
    """Copy in the agents of the pack that starts at `column`."""
    for place in range(SIZE):
        agent, slots = state.agents[columns.lane[column + place]], state.slots[columns.lane[column + place]]
        columns.short_start[column + place] = min(columns.start[column + place], LAST_STEP)
        columns.short_stop[column + place] = min(columns.stop[column + place], LAST_STEP)
        for slot in range(len(rows)):
            held, row = slots[slot], rows[slot]
            row.pulls[place] = held.pulls if slot < agent.arms else UNUSED
            row.wins[place], row.cutoff[place] = held.wins, held.cutoff >> DROPPED_BITS
    for slot in range(len(rows)):
        row, pulls = rows[slot], load(rows[slot].pulls, 0)
        average, scale = _summary(index, pulls, load(row.wins, 0))
        untried = min(UNTRIED, np.finfo(row.average.dtype).max)
        store(row.average, 0, where(pulls == UNUSED, -math.inf, where(pulls == 0, untried, average)))
        store(row.scale, 0, where(pulls > 0, scale, 0.0))


@inline
def _copy_back(state: State, lane: int, rows: Any, place: int) -> None:
    for slot in range(state.agents[lane].arms):
        held = state.slots[lane, slot]
        held.pulls, held.wins = rows[slot].pulls[place], rows[slot].wins[place]


@inline
def _playing(columns: Record, column: int, step: int) -> Pack:
    return (load(columns.short_start, column) < step) & (load(columns.short_stop, column) >= step)


@inline
def _visited(columns: Record, rows: Any, column: int, visit: int) -> int:
    """min(slots, SIZE) visits reach every leader of a pack: one to each slot, or to each column's leader."""
    return visit if len(rows) <= SIZE else columns.leader[np.uint64(column + visit)]


@inline
def _leaders_counts(columns: Record, rows: Any, column: int) -> Counts:
    leader, counts = load(columns.leader, column), counts_of(rows[0])
    for visit in range(min(len(rows), SIZE)):
        slot = _visited(columns, rows, column, visit)
        counts = counts_where(leader == slot, rows[np.uint64(slot)], counts)
    return counts


@by_class
def _choose(index: Any, state: State, tile: Tile, rows: Any, column: int, step: int, now: float) -> Counts:
    """Set the leaders of the pack that starts at `column`, and return their counts."""
    columns = tile.columns[0]
    for slot in range(len(rows)):
        row = rows[slot]
        for place in range(tile.pack_size):
            row.score[place] = score(index, row.average[place], row.scale[place], now)
    top, leader, counts = load(rows[0].score, 0), repeat(np.int32(0)), counts_of(rows[0])
    for slot in range(1, len(rows)):
        value = load(rows[slot].score, 0)
        ahead = value > top
        top, leader = where(ahead, value, top), where(ahead, slot, leader)
        counts = counts_where(ahead, rows[slot], counts)
    store(columns.leader, column, leader)
    undefined = true_bits((top == math.inf) & _playing(columns, column, step))
    while undefined:
        place = lowest_bit(undefined)
        undefined &= undefined - 1
        row = rows[columns.leader[column + place]]
        note_nan(state.agents[columns.lane[column + place]], row.pulls[place], row.wins[place], step)
    return counts


@_choose.register(Ucb)
def _ucb_choose(
    index: Ucb, state: State, tile: Tile, rows: Any, column: int, step: int, now: float
) -> Counts:
    columns = tile.columns[0]
    if len(rows) <= CACHED_SLOTS:
        leader, counts, top, second = rough_leaders(rows, now)
        store(columns.leader, column, leader)
    else:  # the scan's counts go unused, so the compiler drops their loads
        leader, _, top, second = rough_leaders(rows, now)
        store(columns.leader, column, leader)
        counts = _leaders_counts(columns, rows, column)
    if true_bits(second >= NEAR * top) and settle(index, rows, columns.leader[column:], counts, top, now):
        return _leaders_counts(columns, rows, column)
    return counts


@inline
def _pays(state: State, columns: Record, column: int, step: int, cutoff: Pack) -> Pack:
    undecided = true_bits(load(columns.draw, column) == cutoff)
    while undecided:
        at = column + lowest_bit(undecided)
        undecided &= undecided - 1
        if uniform_bits(columns.key[at], step - 1) < state.slots[columns.lane[at], columns.leader[at]].cutoff:
            columns.draw[at] = -1
    return load(columns.draw, column) < cutoff


@inline
def _update(index: Any, columns: Record, rows: Any, column: int, step: int, pulls: Pack, wins: Pack) -> None:
    """Give the leaders of the agents that play this step their new tallies."""
    average, scale = _summary(index, pulls, wins)
    playing, last = _playing(columns, column, step), load(columns.last, column)
    leader, switches = where(playing, load(columns.leader, column), last), load(columns.switches, column)
    store(columns.switches, column, where(leader != last, switches + 1, switches))
    store(columns.last, column, leader)
    pulled = where(playing, leader, -1)
    for visit in range(min(len(rows), SIZE)):
        slot = _visited(columns, rows, column, visit)
        changed, row = pulled == slot, rows[np.uint64(slot)]
        store(row.pulls, 0, where(changed, pulls, load(row.pulls, 0)))
        store(row.wins, 0, where(changed, wins, load(row.wins, 0)))
        store(row.average, 0, where(changed, average, load(row.average, 0)))
        store(row.scale, 0, where(changed, scale, load(row.scale, 0)))


@body
def score_every_slot(
    index: Any, state: State, tile: Tile, count: int, clock: int, goal: int, resumes: bool
) -> None:
    """Play a stretch, for as many packs at a time as the tile has rows for.

    If it `resumes` the same agents' last stretch, and they all fit, the rows hold them already.
    """
    columns = tile.columns[0]
    for first in range(0, count, len(tile.rows) * SIZE):
        stop = min(first + len(tile.rows) * SIZE, count)
        packs = whole_packs(stop - first) // SIZE
        if not resumes or count > len(tile.rows) * SIZE:
            for pack in range(packs):
                _fill(index, state, columns, tile.rows[pack], first + pack * SIZE)
        for step in range(clock + 1, goal + 1):
            now = level(index, step)
            for column in range(first, stop, SIZE):
                store(
                    columns.draw,
                    column,
                    convert(reward_bits(columns, column, step) >> DROPPED_BITS, np.int32),
                )
            for pack in range(packs):
                rows, column = tile.rows[pack], first + pack * SIZE
                pulls, wins, cutoff = _choose(index, state, tile, rows, column, step, now)
                wins = where(_pays(state, columns, column, step, cutoff), wins + 1, wins)
                _update(index, columns, rows, column, step, pulls + 1, wins)
        for offset in range(stop - first):
            if (
                columns.start[first + offset] < goal
            ):  # an agent further on may have counts that rows cannot hold
                _copy_back(state, columns.lane[first + offset], tile.rows[offset // SIZE], offset % SIZE)
