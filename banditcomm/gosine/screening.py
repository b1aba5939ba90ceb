"""UCB's leaders from float32 scores. Float64 settles any near-tie, so the leaders are those of `step_alone`.

With counts up to 2^24, rounding moves a score by less than 4.6 parts in 2^24. A rival whose rough score is
more than 12 such parts below the top therefore loses.
"""

import math
from typing import Any

import numpy as np

from banditcomm.compiled.jit import inline
from banditcomm.gosine.indices import Ucb, scale, score
from banditcomm.gosine.packs import Pack, convert, load, lowest_bit, repeat, root, true_bits, where
from banditcomm.gosine.state import Record
from banditcomm.gosine.tiles import CACHED_SLOTS, Counts, counts_of, counts_where

EXACT_COUNTS = 2**24
NEAR = 1.0 - 12 * 2.0**-24


@inline
def rough_summary(pulls: Pack, wins: Pack) -> tuple[Pack, Pack]:
    inverse = 1.0 / convert(pulls, np.float32)
    return convert(wins, np.float32) * inverse, root(inverse)


@inline
def _rough_score(row: Record, now: float) -> Pack:
    return load(row.average, 0) + now * load(row.scale, 0)


@inline
def rough_leaders(rows: Any, now: float) -> tuple[Pack, Counts, Pack, Pack]:
    """The slot with the top rough score, its counts, and the two best rough scores."""
    top, second = _rough_score(rows[0], now), repeat(np.float32(-math.inf))
    leader, counts = repeat(np.int32(0)), counts_of(rows[0])
    for slot in range(1, len(rows)):
        value = _rough_score(rows[slot], now)
        ahead, loser = value > top, where(top < value, top, value)
        top, second = where(ahead, value, top), where(loser > second, loser, second)
        leader, counts = where(ahead, slot, leader), counts_where(ahead, rows[slot], counts)
    return leader, counts, top, second


@inline
def _exact_score(index: Ucb, row: Record, place: int, now: float) -> float:
    return score(index, row.wins[place] / row.pulls[place], scale(index, row.pulls[place], 0), now)


@inline
def settle(index: Ucb, rows: Any, leaders: Any, counts: Counts, top: Pack, now: float) -> bool:
    """Correct the rough `leaders`, which have these `counts` and rough scores. True if any has changed."""
    changed = False
    for slot in range(len(rows)):
        row = rows[slot]
        near = _rough_score(row, now) >= NEAR * top
        if len(rows) > CACHED_SLOTS and not true_bits(near):
            continue
        # Most near-ties are with a later slot that has the very same tally, and so loses.
        differs = (load(row.pulls, 0) != counts.pulls) | (load(row.wins, 0) != counts.wins)
        contenders = true_bits(near & differs)
        while contenders:
            place = lowest_bit(contenders)
            contenders &= contenders - 1
            best = _exact_score(index, rows[leaders[place]], place, now)
            value = _exact_score(index, row, place, now)
            if value > best or (value == best and slot < leaders[place]):
                leaders[place], changed = slot, True
    return changed
