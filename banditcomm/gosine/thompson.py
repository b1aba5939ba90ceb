"""Thompson sampling, with an exact skip-ahead by thinning.

Draw a line just below the leader's posterior. At most steps every posterior sample falls on its own side
of the line, the leader wins, and no sample is needed. A Beta density is log-concave, so its tangent at the
line bounds the tail that crosses. Each arm raises an *alarm* with at least that envelope's mass; an alarm
proposes a sample from the envelope, and rejection leaves the true tail. The wait for an alarm is geometric.

Here a slot's `scale` is its hazard: it raises an alarm with probability 1 - exp(-scale). An arm that
straddles the line has an infinite hazard and is sampled at every step.
"""

import math
from typing import Any

from banditcomm.compiled.jit import body, inline
from banditcomm.compiled.rng import Key, child, uniform
from banditcomm.gosine.draws import beta, exponential
from banditcomm.gosine.indices import Thompson
from banditcomm.gosine.pulls import next_stop, pull, steps_within
from banditcomm.gosine.state import Play, Record

HEAVIEST_TAIL = 0.4
ALARMS = 256  # before the line is drawn again
CALM = -1.0  # in place of a sample that fell on its own side of the line


@inline
def _sample(key: Key, held: Record) -> float:
    return beta(key, 1.0 + held.wins, 1.0 + held.pulls - held.wins)


@body
def sample_each_step(index: Thompson, play: Play, agent: Record, row: Any, log: Any, fuel: int) -> None:
    for _ in range(steps_within(play, agent, fuel)):
        key = child(agent.noise, agent.clock)
        leader, top = 0, -1.0
        for slot in range(agent.arms):
            value = _sample(child(key, slot), row[slot])
            if value > top:
                leader, top = slot, value
        pull(play, agent, row, log, leader, 1, play.batch)


@body
def _envelope(wins: float, losses: float, line: float, side: float) -> tuple[float, float]:
    """The mass and decay rate of the envelope of the tail above (`side` 1) or below (-1) the line."""
    decay = side * (losses / (1.0 - line) - wins / line)
    if decay <= 0.0:
        return math.inf, 0.0
    constant = math.lgamma(wins + losses + 2.0) - math.lgamma(wins + 1.0) - math.lgamma(losses + 1.0)
    return math.exp(constant + wins * math.log(line) + losses * math.log1p(-line)) / decay, decay


@inline
def _set_hazard(held: Record, spare: int, line: float, side: float) -> None:
    """The lower envelope grows with failures and shrinks with wins, so the leader's covers `spare` more."""
    mass, _ = _envelope(float(held.wins), float(held.pulls - held.wins + spare), line, side)
    held.scale = -math.log1p(-mass) if mass < HEAVIEST_TAIL else math.inf


@body
def _crossing(key: Key, held: Record, line: float, side: float) -> float:
    """After an alarm: the sample if it crossed the line, and otherwise CALM."""
    wins, losses = float(held.wins), float(held.pulls - held.wins)
    mass, decay = _envelope(wins, losses, line, side)
    beyond = exponential(key, 0)
    move = side * beyond / decay
    if not 0.0 < line + move < 1.0:
        return CALM
    fit = math.exp(beyond + wins * math.log1p(move / line) + losses * math.log1p(-move / (1.0 - line)))
    return line + move if uniform(key, 1) * -math.expm1(-held.scale) < mass * fit else CALM


@inline
def _calm_sample(key: Key, held: Record, line: float, side: float) -> float:
    """A sample, given that it did not cross the line."""
    while True:
        key = child(key, 2)
        value = _sample(key, held)
        if side * (value - line) <= 0.0:
            return value


@body
def _winner(agent: Record, row: Any, leader: int, line: float, alarm: float) -> int:
    """The choice at one step. Slots lay their hazards end to end, and the first alarm falls at `alarm`."""
    key = child(agent.noise, agent.clock)
    winner, top, lead = leader, CALM, CALM
    for slot in range(agent.arms):
        held, value = row[slot], CALM
        if held.scale == math.inf:
            value = _sample(child(key, slot), held)
        elif alarm < held.scale:
            value = _crossing(child(key, slot), held, line, -1.0 if slot == leader else 1.0)
            alarm = exponential(key, slot + 2)
        else:
            alarm -= held.scale
        if slot == leader:
            lead = value
        elif value > top:
            winner, top = slot, value
    if lead == CALM:
        lead = _calm_sample(child(key, leader), row[leader], line, -1.0) if top > line else 1.0
    if max(lead, top) < line:  # only now can a calm rival win
        for slot in range(agent.arms):
            if slot != leader and row[slot].scale < math.inf:
                value = _calm_sample(child(key, slot), row[slot], line, 1.0)
                if value > top:
                    winner, top = slot, value
    return leader if lead >= top else winner


@inline
def _draw_line(agent: Record, row: Any) -> tuple[int, float, int]:
    """The leader, the line, and the failures that its hazard covers. Any choice would be exact."""
    leader, floor, spread, total = 0, -math.inf, 0.0, 0
    for slot in range(agent.arms):
        pulls = row[slot].pulls + 2.0
        mean = (row[slot].wins + 1.0) / pulls
        deviation = math.sqrt(mean * (1.0 - mean) / pulls)
        total += row[slot].pulls
        low = mean - deviation * math.sqrt(1.2 * math.log(pulls + 1.0))
        if low > floor:
            leader, floor, spread = slot, low, deviation
    held = row[leader]
    shift = 0.5 * spread + 0.2 / (100.0 + total - held.pulls)
    line = max(floor - shift, 0.5 * floor, 1e-9)
    return leader, line, int(held.pulls * (shift / max(floor, shift))) + 2


@inline
def _total_hazard(agent: Record, row: Any) -> tuple[float, bool]:
    """The sum of the finite hazards, and whether all are finite."""
    total, finite = 0.0, True
    for slot in range(agent.arms):
        if row[slot].scale < math.inf:
            total += row[slot].scale
        else:
            finite = False
    return total, finite


@body
def thin_ahead(index: Thompson, play: Play, agent: Record, row: Any, log: Any, fuel: int) -> None:
    """Reach the next stop with the law of `sample_each_step`."""
    stop = next_stop(agent)
    while agent.clock < min(stop, play.horizon) and agent.work < fuel:
        leader, line, spare = _draw_line(agent, row)
        for slot in range(agent.arms):
            _set_hazard(row[slot], spare if slot == leader else 0, line, -1.0 if slot == leader else 1.0)
        hazard, finite = _total_hazard(agent, row)
        for _ in range(ALARMS):
            agent.work += agent.arms
            key = child(agent.noise, agent.clock)
            alarm = exponential(key, 0)
            if finite and alarm >= hazard:
                calm = int(min(alarm / (hazard + 1e-300), stop - agent.clock))
                spare -= pull(play, agent, row, log, leader, max(calm, 1), spare)
                alarm = -math.log1p(uniform(key, 1) * math.expm1(-hazard))  # given that there is one
                if spare < 0 or agent.clock >= min(stop, play.horizon):
                    break
            winner = _winner(agent, row, leader, line, alarm)
            failures = pull(play, agent, row, log, winner, 1, play.batch)
            if winner == leader:
                spare -= failures
            else:
                _set_hazard(row[winner], 0, line, 1.0)
                hazard, finite = _total_hazard(agent, row)
            if spare < 0 or agent.clock >= min(stop, play.horizon):
                break
