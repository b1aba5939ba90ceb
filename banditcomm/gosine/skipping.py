"""Exact skip-ahead: prove that the leader stays chosen for many steps, and take them in one jump.

With s wins in n pulls, the leader's score at (s / (n + f), n + m, now) is a floor under its score for the
next m pulls, or until failure f + 1. Its rivals' scores at the last of those steps are their ceilings.

UCB has a sharper proof, in `boundary`.

An agent with many arms scores only a *shortlist*: those that could come near the top in the next few steps.
"""

import math
from typing import Any, NamedTuple

from banditcomm.compiled.jit import body, inline
from banditcomm.gosine.boundary import Boundary, level_bound, reach, slope_of, walk
from banditcomm.gosine.dispatch import by_class
from banditcomm.gosine.indices import (
    UNTRIED,
    KlUcb,
    Ucb,
    kl_falls_short,
    level,
    note_nan,
    scale,
    score,
    summarise,
)
from banditcomm.gosine.pulls import FEW_FAILURES, failure_chance, next_stop, pull
from banditcomm.gosine.state import Bandit, Record

SHORTEST_JUMP = 3
ROUNDING = 1e-14  # the floor must clear the ceilings by this much


class Known(NamedTuple):
    average: float
    scale: float
    score: float


NOTHING_KNOWN = Known(-1.0, -1.0, -1.0)


@by_class
def _score_above(index: Any, held: Record, now: float, bar: float, known: Known) -> tuple[float, Known]:
    """The slot's score, or -inf if that is surely below `bar`; and the last score worked out in this scan."""
    return score(index, held.average, held.scale, now), known


@_score_above.register(KlUcb)
def _kl_score_above(index: KlUcb, held: Record, now: float, bar: float, known: Known) -> tuple[float, Known]:
    """KL-UCB's score is dear, and among many arms the best often share one tally."""
    if held.average == known.average and held.scale == known.scale:
        return known.score, known
    if kl_falls_short(held.average, now * held.scale, bar):
        return -math.inf, known
    value = score(index, held.average, held.scale, now)
    return value, Known(held.average, held.scale, value)


@inline
def _two_best(index: Any, slots: Any, count: int, outside: float, now: float) -> tuple[int, float, float]:
    """The leader of the shortlist, its score, and the best of the other scores."""
    leader, top, rival, known = 0, -math.inf, outside, NOTHING_KNOWN
    for place in range(count):
        slot = slots[place].listed
        value, known = _score_above(index, slots[slot], now, min(rival, top), known)
        rival = max(rival, min(value, top))
        leader = slot if value > top else leader
        top = max(top, value)
    return int(leader), top, rival


@inline
def _ceiling(index: Any, slots: Any, count: int, outside: float, leader: int, later: float) -> float:
    ceiling, known = outside, NOTHING_KNOWN
    for place in range(count):
        slot = slots[place].listed
        if slot != leader:
            value, known = _score_above(index, slots[slot], later, ceiling, known)
            ceiling = max(ceiling, value)
    return ceiling


@inline
def _guess_jump(held: Record, top: float, rival: float) -> float:
    """A guess at how many pulls the leader can take before it loses its lead. A poor guess costs only time.

    Times the leader's pulls, a failure lowers its score by about its mean, and any pull by half its bonus.
    """
    margin, failure = min(top - rival, 0.5) * held.pulls, failure_chance(held)
    expected = held.average * failure if margin > held.average else 0.0  # or else stop at the first failure
    pulls = min(margin / (expected + 0.5 * abs(top - held.average) + 0.01), 2.0 * held.pulls)
    if margin > FEW_FAILURES:  # leave room for bad luck, as a block that overshoots costs more
        pulls *= 1.0 - 1.0 / math.sqrt(margin)
    return pulls


@inline
def _spare_failures(
    index: Any, slots: Any, leader: int, pulls: int, now: float, top: float, rival: float
) -> int:
    """How many failures the leader provably survives within `pulls` more pulls; negative if none."""
    held = slots[leader]
    slack = (top - rival) * held.pulls - 0.5 * abs(top - held.average) * pulls
    if slack <= 0.0:
        return -1
    spare = int(min(slack / (held.average + 1e-9), pulls))
    shrunk = scale(index, held.pulls + pulls, leader)
    while score(index, held.wins / (held.pulls + spare), shrunk, now) <= rival + ROUNDING:
        if spare == 0:
            return -1
        spare = spare * 3 // 4
    return spare


@inline
def _work_for_a_shortlist(agent: Record) -> int:
    """After this many scores the list is made afresh, which is also the chance to pause."""
    return 16 * agent.arms + 1024


@by_class
def _play_shortlist(
    index: Any, bandit: Bandit, agent: Record, slots: Any, curve: Any, count: int, outside: float, until: int
) -> int:
    """Play the shortlist while it beats `outside`, the ceiling of the other arms. Returns the scores used."""
    work, proved = 0, 0  # through step `proved`, `rival` is a ceiling on all but the leader
    leader, top, rival, now = 0, 0.0, 0.0, 0.0
    while agent.clock < min(until, bandit.horizon) and work < _work_for_a_shortlist(agent):
        if agent.clock < proved:
            top = score(index, slots[leader].average, slots[leader].scale, now)
        if agent.clock >= proved or not rival + ROUNDING < top < math.inf:
            now, proved = level(index, agent.clock + 1), 0
            leader, top, rival = _two_best(index, slots, count, outside, now)
            agent.top = top
            if top <= outside:
                break
            if top == math.inf:
                note_nan(agent, slots[leader].pulls, slots[leader].wins, agent.clock + 1)
        wanted = _guess_jump(slots[leader], top, rival) if top < UNTRIED else 0.0
        steps = min(int(wanted if bandit.batch == 1 else wanted / bandit.batch), until - agent.clock)
        spare, later = -1, now
        while spare < 0 and steps >= SHORTEST_JUMP:
            proved = min(agent.clock + steps + 1, until)  # one step more, to serve the next choice too
            later = level(index, proved)
            rival = _ceiling(index, slots, count, outside, leader, later)
            spare = _spare_failures(index, slots, leader, steps * bandit.batch, now, top, rival)
            steps = steps // 3 if spare < 0 else steps
        if spare < 0:
            steps, spare = 1, bandit.batch
        pull(bandit, agent, slots, curve, leader, steps, spare, 0.0)
        summarise(index, slots, leader)
        now = later if agent.clock + 1 >= proved else now
        work += count + 1
    return work


@_play_shortlist.register(Ucb)
def _walk_shortlist(
    index: Ucb, bandit: Bandit, agent: Record, slots: Any, curve: Any, count: int, outside: float, until: int
) -> int:
    """One boundary at a time."""
    work = 0
    while agent.clock < min(until, bandit.horizon) and work < _work_for_a_shortlist(agent):
        now = level(index, agent.clock + 1)
        leader, top, rival = _two_best(index, slots, count, outside, now)
        agent.top, held, rival = top, slots[leader], max(rival, 0.0)
        if top <= outside:
            break
        boundary = Boundary(0.0, 1.0, 1)  # one step needs no proof
        if rival + ROUNDING < top < UNTRIED:
            steps = min(reach(held, top - rival, bandit.batch), until - agent.clock)
            later = level_bound(index, agent.clock + 1, now, steps)
            ceiling = max(_ceiling(index, slots, count, outside, leader, later), rival)
            slope = slope_of(held, now, rival + ROUNDING, ceiling + ROUNDING, steps * bandit.batch)
            boundary = Boundary((top - rival - ROUNDING) * held.pulls, slope, steps)
        work += count + walk(bandit, agent, slots, curve, leader, boundary)
        summarise(index, slots, leader)
    return work


@inline
def _shortlist(index: Any, agent: Record, slots: Any, floor: float, until: int) -> tuple[int, float]:
    """List the slots that may reach `floor` by step `until`. Returns their number and the others' ceiling."""
    count, outside, later, known = 0, -math.inf, level(index, until), NOTHING_KNOWN
    for slot in range(agent.arms):
        value, known = _score_above(index, slots[slot], later, outside, known)
        if value >= floor:
            slots[count].listed = slot
            count += 1
        else:
            outside = max(outside, value)
    return count, outside


@inline
def _resize_shortlist(agent: Record, count: int, work: int, expired: bool, exhausted: bool) -> None:
    """Aim at about sqrt(arms) entries, and relax whichever limit, time or depth, ended a list too soon."""
    crowded = count > 1.0 + 0.7 * math.sqrt(float(agent.arms))
    relax = 1.5 if work < 2 * agent.arms + 8 or not crowded else 0.7
    other = 0.7 if crowded else 1.0 if expired or exhausted else 1.5
    agent.span = min(max(agent.span * (relax if expired else other), 1.0), agent.clock + 1.0)
    agent.depth = min(max(agent.depth * (relax if exhausted else other), 1e-15), 1e6)


@body
def skip_ahead(index: Any, bandit: Bandit, agent: Record, slots: Any, curve: Any, work_limit: int) -> None:
    """Reach the next stop as `step_alone` would. The work limit only pauses the same trajectory."""
    stop = next_stop(agent)
    while agent.clock < min(stop, bandit.horizon) and agent.work < work_limit:
        floor, until = -math.inf, stop
        if bandit.shortlist:
            floor, until = agent.top - agent.depth, min(stop, agent.clock + int(agent.span))
        count, outside = _shortlist(index, agent, slots, floor, until)
        work = _play_shortlist(index, bandit, agent, slots, curve, count, outside, until)
        _resize_shortlist(agent, count, work, until <= agent.clock < stop, agent.top <= outside)
        agent.work += work + agent.arms
