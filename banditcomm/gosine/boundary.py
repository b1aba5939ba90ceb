"""The boundary that a UCB leader's wins must stay above, which lets one proof cover many jumps.

After k more pulls, a leader with n pulls needs more than (n + k) rival - level sqrt(n + k) wins. That is
convex in k, so the straight line between its two ends lies above it. The leader's wins are a random walk,
and it stays chosen at least until they cross that line.
"""

import math
from typing import Any, NamedTuple

from banditcomm.compiled.jit import inline
from banditcomm.gosine.indices import Ucb
from banditcomm.gosine.pulls import FEW_FAILURES, failure_chance, pull
from banditcomm.gosine.state import Bandit, Record

SHORTEST_BLOCK = 20  # spare failures that repay a binomial draw
GAPS_AT_ONCE = 32.0  # failures to draw one by one, before looking again whether a block would pay


class Boundary(NamedTuple):
    slack: float  # the leader's wins above it, at the start
    slope: float  # wins for each pull
    steps: int


@inline
def reach(held: Record, margin: float, batch: int) -> int:
    """The steps over which a straight line gives up little of the leader's `margin` of score."""
    pulls = min(10.0 * math.sqrt(held.pulls * (1.0 + margin * held.pulls)), 0.25 * held.pulls)
    return 1 + int(pulls if batch == 1 else pulls / batch)


@inline
def level_bound(index: Ucb, step: int, now: float, steps: int) -> float:
    """The level's tangent at `step`, taken `steps` later. The level is concave, so it stays below."""
    return now + steps * index.alpha / (2.0 * step * now)


@inline
def slope_of(held: Record, now: float, rival: float, ceiling: float, pulls: int) -> float:
    """The line's slope over `pulls` pulls, in which the best other score goes from `rival` to `ceiling`."""
    roots = math.sqrt(float(held.pulls)) + math.sqrt(float(held.pulls + pulls))
    return max(ceiling + (ceiling - rival) * (held.pulls / pulls) - now / roots, 1e-9)


@inline
def walk(bandit: Bandit, agent: Record, slots: Any, curve: Any, leader: int, boundary: Boundary) -> int:
    """Pull the leader until its wins cross the boundary, or the boundary ends. Returns the jumps taken."""
    slack, stop, jumps = boundary.slack, agent.clock + boundary.steps, 0
    failures_per_win = 1.0 / min(boundary.slope, 1.0)
    drain = (boundary.slope - 1.0) * bandit.batch  # if positive, the slack that a step loses even by winning
    steps_per_failure = 1.0 / (failure_chance(slots[leader]) * bandit.batch + 1e-13)
    while slack >= 0.0 and agent.clock < min(stop, bandit.horizon):
        start, most, spare = agent.clock, float(stop - agent.clock), slack * failures_per_win
        if drain > 0.0:
            most = min(most, 1.0 + 0.5 * slack / drain)
            spare -= drain * (int(most) - 1)
        if spare < SHORTEST_BLOCK:
            spare, expected = min(spare, float(FEW_FAILURES)), GAPS_AT_ONCE
        else:  # leave room for bad luck, as a block that overshoots costs more
            expected = spare - 1.3 * math.sqrt(spare)
        steps = int(min(1.0 + expected * steps_per_failure, most))
        failures = pull(bandit, agent, slots, curve, leader, steps, spare, failures_per_win - 1.0)
        slack += (1.0 - boundary.slope) * ((agent.clock - start) * bandit.batch) - failures
        jumps += 1
    return jumps
