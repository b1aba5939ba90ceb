"""An exact skip-ahead for Thompson sampling, by thinning.

Fix a threshold just below the leader's posterior. At most steps the leader's sample falls above it and every
rival's below, so the leader wins and no sample is needed. A Beta density is log-concave, so its tangent at
the threshold gives an exponential envelope of the tail that crosses. An arm proposes a crossing with at least
that envelope's mass, and rejection leaves the true tail. The wait for the next proposal is geometric.

Here a slot's `scale` is its hazard: it proposes with probability 1 - exp(-scale) at each step. An arm that
straddles the threshold has an infinite hazard and is sampled at every step.
"""

import math
from typing import Any

from banditcomm.compiled.jit import body, inline
from banditcomm.compiled.rng import Key, child, uniform
from banditcomm.gosine.draws import exponential
from banditcomm.gosine.indices import Thompson
from banditcomm.gosine.pulls import next_stop, pull
from banditcomm.gosine.state import Bandit, Record
from banditcomm.gosine.stepping import posterior_sample

HEAVIEST_TAIL = 0.4
PROPOSALS = 256  # before the threshold is chosen again
NOT_CROSSED = -1.0  # in place of a sample that fell on its own side of the threshold


@body
def _envelope(wins: float, losses: float, threshold: float, side: float) -> tuple[float, float]:
    """The mass and decay rate of the envelope of the tail above (`side` 1) or below (-1) the threshold."""
    decay = side * (losses / (1.0 - threshold) - wins / threshold)
    if decay <= 0.0:
        return math.inf, 0.0
    constant = math.lgamma(wins + losses + 2.0) - math.lgamma(wins + 1.0) - math.lgamma(losses + 1.0)
    return math.exp(constant + wins * math.log(threshold) + losses * math.log1p(-threshold)) / decay, decay


@inline
def _set_hazard(held: Record, spare: int, threshold: float, side: float) -> None:
    """The lower envelope grows with failures and shrinks with wins, so the leader's covers `spare` more."""
    mass, _ = _envelope(float(held.wins), float(held.pulls - held.wins + spare), threshold, side)
    held.scale = -math.log1p(-mass) if mass < HEAVIEST_TAIL else math.inf


@body
def _crossing(key: Key, held: Record, threshold: float, side: float) -> float:
    """Accept or reject a proposal: the sample if it crossed the threshold, and otherwise NOT_CROSSED."""
    wins, losses = float(held.wins), float(held.pulls - held.wins)
    mass, decay = _envelope(wins, losses, threshold, side)
    beyond = exponential(key, 0)
    move = side * beyond / decay
    if not 0.0 < threshold + move < 1.0:
        return NOT_CROSSED
    fit = math.exp(
        beyond + wins * math.log1p(move / threshold) + losses * math.log1p(-move / (1.0 - threshold))
    )
    return threshold + move if uniform(key, 1) * -math.expm1(-held.scale) < mass * fit else NOT_CROSSED


@inline
def _uncrossed_sample(key: Key, held: Record, threshold: float, side: float) -> float:
    """A sample, given that it did not cross the threshold."""
    while True:
        key = child(key, 2)
        value = posterior_sample(key, held)
        if side * (value - threshold) <= 0.0:
            return value


@body
def _winner(agent: Record, slots: Any, leader: int, threshold: float, arrival: float) -> int:
    """The slot that one step pulls.

    Proposals are a Poisson process of rate 1 on a line where each slot in turn has a stretch as long as its
    hazard. `arrival` is the position of the first. A slot proposes if one arrives in its stretch.
    """
    key = child(agent.index_key, agent.clock)
    winner, top, lead = leader, NOT_CROSSED, NOT_CROSSED
    for slot in range(agent.arms):
        held, value = slots[slot], NOT_CROSSED
        if held.scale == math.inf:
            value = posterior_sample(child(key, slot), held)
        elif arrival < held.scale:
            value = _crossing(child(key, slot), held, threshold, -1.0 if slot == leader else 1.0)
            arrival = exponential(key, slot + 2)
        else:
            arrival -= held.scale
        if slot == leader:
            lead = value
        elif value > top:
            winner, top = slot, value
    if lead == NOT_CROSSED:
        lead = (
            _uncrossed_sample(child(key, leader), slots[leader], threshold, -1.0) if top > threshold else 1.0
        )
    if max(lead, top) < threshold:  # only now can a rival that did not cross win
        for slot in range(agent.arms):
            if slot != leader and slots[slot].scale < math.inf:
                value = _uncrossed_sample(child(key, slot), slots[slot], threshold, 1.0)
                if value > top:
                    winner, top = slot, value
    return leader if lead >= top else winner


@inline
def _choose_threshold(agent: Record, slots: Any) -> tuple[int, float, int]:
    """The leader, the threshold, and the failures that its hazard covers. Any choice would be exact."""
    leader, floor, spread, total = 0, -math.inf, 0.0, 0
    for slot in range(agent.arms):
        pulls = slots[slot].pulls + 2.0
        mean = (slots[slot].wins + 1.0) / pulls
        deviation = math.sqrt(mean * (1.0 - mean) / pulls)
        total += slots[slot].pulls
        low = mean - deviation * math.sqrt(1.2 * math.log(pulls + 1.0))
        if low > floor:
            leader, floor, spread = slot, low, deviation
    held = slots[leader]
    shift = 0.5 * spread + 0.2 / (100.0 + total - held.pulls)
    threshold = max(floor - shift, 0.5 * floor, 1e-9)
    return leader, threshold, int(held.pulls * (shift / max(floor, shift))) + 2


@inline
def _total_hazard(agent: Record, slots: Any) -> tuple[float, bool]:
    """The sum of the finite hazards, and whether all are finite."""
    total, finite = 0.0, True
    for slot in range(agent.arms):
        if slots[slot].scale < math.inf:
            total += slots[slot].scale
        else:
            finite = False
    return total, finite


@body
def thin_ahead(
    index: Thompson, bandit: Bandit, agent: Record, slots: Any, curve: Any, work_limit: int
) -> None:
    """Reach the next stop with the law of `sample_each_step`."""
    stop = next_stop(agent)
    while agent.clock < min(stop, bandit.horizon) and agent.work < work_limit:
        leader, threshold, spare = _choose_threshold(agent, slots)
        for slot in range(agent.arms):
            _set_hazard(
                slots[slot], spare if slot == leader else 0, threshold, -1.0 if slot == leader else 1.0
            )
        hazard, finite = _total_hazard(agent, slots)
        for _ in range(PROPOSALS):
            agent.work += agent.arms
            key = child(agent.index_key, agent.clock)
            arrival = exponential(key, 0)
            if finite and arrival >= hazard:
                quiet = int(min(arrival / (hazard + 1e-300), stop - agent.clock))
                spare -= pull(bandit, agent, slots, curve, leader, max(quiet, 1), spare, 0.0)
                arrival = -math.log1p(uniform(key, 1) * math.expm1(-hazard))  # given a proposal at this step
                if spare < 0 or agent.clock >= min(stop, bandit.horizon):
                    break
            winner = _winner(agent, slots, leader, threshold, arrival)
            failures = pull(bandit, agent, slots, curve, winner, 1, bandit.batch, 0.0)
            if winner == leader:
                spare -= failures
            else:
                _set_hazard(slots[winner], 0, threshold, 1.0)
                hazard, finite = _total_hazard(agent, slots)
            if spare < 0 or agent.clock >= min(stop, bandit.horizon):
                break
