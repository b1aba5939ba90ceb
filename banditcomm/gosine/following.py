"""Stepping UCB agents that seldom switch arms: at each step, only each agent's leader is looked at.

A rival's score is a line in the level, so the best rival's is convex in it, and lies under its chord from now
to the end of the stretch. A leader that clears the chord is the arm that `step_alone` would pull. An agent
whose leader does not scores all its slots again. Counts are in float64, which is exact up to 2^53.
"""

import math

from banditcomm.compiled.jit import body, inline
from banditcomm.gosine.indices import Ucb, level, score, summarise
from banditcomm.gosine.packs import SIZE, load, lowest_bit, store, true_bits, where
from banditcomm.gosine.state import NEVER, Record, State
from banditcomm.gosine.stepping import highest
from banditcomm.gosine.tiles import Tile, reward_bits, whole_packs

CLEARANCE = 1e-12  # over the chord, which covers all rounding
WORD = 64


@inline
def _take_leader(
    index: Ucb, state: State, columns: Record, column: int, clock: int, now: float, later: float
) -> None:
    """Choose the arm of the step after `clock`, whose level is `now`, and draw the chord to `later`."""
    lane = columns.lane[column]
    agent, slots = state.agents[lane], state.slots[lane]
    leader, _ = highest(index, agent, slots, now)
    rival_now = rival_later = -1.0
    for slot in range(agent.arms):
        average, scale = -math.inf if slot == leader else slots[slot].average, slots[slot].scale
        rival_now = max(rival_now, score(index, average, scale, now))
        rival_later = max(rival_later, score(index, average, scale, later))
    slope = (rival_later - rival_now) / (later - now + 0.1 * CLEARANCE)  # the levels may be equal
    held = slots[leader]
    columns.slope[column], columns.intercept[column] = slope, rival_now - slope * now + CLEARANCE
    columns.other_steps[column], columns.wins[column] = clock - held.pulls, held.wins
    columns.cutoff[column] = held.cutoff
    columns.switches[column] += leader != columns.last[column]
    columns.last[column] = leader


@inline
def _put_back(index: Ucb, state: State, columns: Record, column: int, clock: int) -> None:
    slots, leader = state.slots[columns.lane[column]], columns.last[column]
    slots[leader].pulls, slots[leader].wins = clock - columns.other_steps[column], columns.wins[column]
    summarise(index, slots, leader)


@inline
def _pull_leaders(columns: Record, count: int, step: int) -> None:
    for column in range(0, count, SIZE):
        wins, paid = (
            load(columns.wins, column),
            reward_bits(columns, column, step) < load(columns.cutoff, column),
        )
        store(columns.wins, column, where(paid, wins + 1.0, wins))


@inline
def _in_doubt(columns: Record, column: int, clock: int, now: float) -> int:
    """A bit for each column of a pack whose leader does not clear the chord.

    This is wins / pulls + now / sqrt(pulls) < chord, without the division and the root.
    """
    pulls = clock - load(columns.other_steps, column)
    chord = load(columns.intercept, column) + load(columns.slope, column) * now
    shortfall = chord * pulls - load(columns.wins, column)
    shortfall = where(shortfall > 0.0, shortfall, 0.0)
    return true_bits(shortfall * shortfall > now * now * pulls)


@inline
def _doubtful_columns(columns: Record, first: int, count: int, clock: int, now: float) -> int:
    """`_in_doubt` for up to 64 columns, which spares a mispredicted branch for each pack."""
    doubtful = 0
    for offset in range(0, min(count - first, WORD), SIZE):
        doubtful |= _in_doubt(columns, first + offset, clock, now) << offset
    return doubtful


@inline
def _start_and_stop(columns: Record, count: int, clock: int, goal: int, step: int) -> int:
    """Put in doubt the agents that start or stop after `step`. Returns the next step after which any does."""
    soonest = NEVER
    for column in range(count):
        start, stop = max(columns.start[column], clock), min(columns.stop[column], goal)
        if start < stop:
            if step in (start, stop):
                columns.intercept[column] = math.inf
            soonest = min(soonest, start if step < start else stop if step < stop else NEVER)
    return soonest


@body
def follow_leaders(index: Ucb, state: State, tile: Tile, count: int, clock: int, goal: int) -> None:
    """Play a stretch. A column whose agent is not playing has a chord that anything clears."""
    columns, later, due = tile.columns[0], level(index, goal), clock
    for column in range(whole_packs(count)):
        lane = columns.lane[column]
        columns.intercept[column], columns.slope[column], columns.other_steps[column] = -math.inf, 0.0, -1.0
        for slot in range(state.agents[lane].arms):
            summarise(index, state.slots[lane], slot)
    for step in range(clock, goal + 1):  # the first only brings in the agents that start at once
        now = level(index, step + 1)
        _pull_leaders(columns, count, step)
        if step == due:
            due = _start_and_stop(columns, count, clock, goal, step)
        for first in range(0, count, WORD):
            doubtful = _doubtful_columns(columns, first, count, step, now)
            while doubtful:
                column = first + lowest_bit(doubtful)
                doubtful &= doubtful - 1
                if step > max(columns.start[column], clock):
                    _put_back(index, state, columns, column, step)
                if step < min(columns.stop[column], goal):
                    _take_leader(index, state, columns, column, step, now, later)
                else:
                    columns.intercept[column] = -math.inf
