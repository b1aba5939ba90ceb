"""The quantities in Propositions 2 and 4, for any finite MDP and behaviour policy."""

import itertools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from banditcomm.common import checks
from banditcomm.common.checks import InputError
from banditcomm.results.tables import Table
from banditcomm.theory.markov import Behaviour, checked_policies, checked_start, checked_transitions

CHECK_PERIOD = 16  # the most steps of the dynamic programme between checks for convergence
MAX_SWEEPS = 10**6
MAX_WORK = 5e11  # multiplications


class Bounds(NamedTuple):
    """Proposition 2's condition and the two sample bounds, without constants or logarithms."""

    condition: Any  # Eq. 12
    alone: Any  # Eq. 22
    communicating: Any  # Eq. 23


def sample_bounds(pairs: Any, mu_min: Any, mixing_time: Any, discount: Any, accuracy: Any) -> Bounds:
    """Eqs. 12, 22 and 23, for numbers or arrays. `pairs` is |S||A|."""
    gap = 1 - discount
    condition = (mu_min > 2 * gap**2 / pairs) & (mixing_time <= 1 / (accuracy**2 * gap**4))
    with np.errstate(divide="ignore", over="ignore"):
        communicating = np.divide(1 / (accuracy**2 * gap**5) + mixing_time / gap, mu_min)
    return Bounds(condition, pairs / (accuracy**2 * gap**7), communicating)


@dataclass(frozen=True, repr=False, eq=False)
class Coverage:
    """How well a behaviour policy covers an MDP. Times and bounds are `inf` where none is finite.

    Attributes:
        stationary: The long-run share of each pair, indexed [state, action].
        mu_min: The smallest share (Eq. 10).
        mixing_time: The mixing time as Eq. 11 defines it, by the largest gap in any one probability.
        mixing_time_tv: The mixing time in total variation, which is the one that Eq. 23 needs.
        bounds: `condition` (Eq. 12), `alone` (Eq. 22) and `communicating` (Eq. 23), from `mixing_time`.
        bounds_tv: The same from `mixing_time_tv`.
    """

    stationary: np.ndarray
    mu_min: float
    mixing_time: float
    mixing_time_tv: float
    bounds: Bounds
    bounds_tv: Bounds

    def table(self) -> Table:
        columns = [
            [f"{time:,}", "met" if bounds.condition else "not met", *(f"{bound:.4g}" for bound in bounds[1:])]
            for time, bounds in [(self.mixing_time, self.bounds), (self.mixing_time_tv, self.bounds_tv)]
        ]
        names = ["Mixing time", "Condition (Eq. 12)", "Bound alone (Eq. 22)", "Bound communicating (Eq. 23)"]
        rows = list(zip(names, *columns, strict=True))
        return Table(
            f"Proposition 2, with mu_min = {self.mu_min:.4g}", ["", "Eq. 11", "Total variation"], rows
        )

    def __repr__(self) -> str:
        return repr(self.table())

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()


def coverage(transitions: Any, policy: Any, *, discount: float = 0.9, accuracy: float = 0.1) -> Coverage:
    """The stationary distribution, mixing times, and Proposition 2's condition and bounds.

    Args:
        transitions: The receiver's MDP, as probabilities indexed [state, action, next state].
        policy: The behaviour, as probabilities indexed [state, action].
        discount: The discount, which Eq. 22 requires to be above 1/2.
        accuracy: The largest Q error that counts as learnt.

    Raises:
        InputError: If the stationary distribution is not unique. The message names the closed classes.
    """
    transitions = checked_transitions(transitions)
    policy = checked_policies("policy", policy, transitions, 2)[0]
    discount = checks.number("discount", discount, 0.5, 1, "()")
    accuracy = checks.number("accuracy", accuracy, 1e-12, 1e12)
    behaviour = Behaviour(transitions, policy)
    mu_min, times = float(behaviour.pairs.min()), behaviour.mixing_times()
    found = [sample_bounds(policy.size, mu_min, time, discount, accuracy) for time in times]
    plain, strict = (Bounds(bool(met), alone, float(communicating)) for met, alone, communicating in found)
    return Coverage(behaviour.pairs, mu_min, *times, plain, strict)


def _reachable(transitions: np.ndarray, start: np.ndarray) -> np.ndarray:
    edges = sparse.csr_array(transitions.any(axis=1))
    distances = csgraph.dijkstra(edges, unweighted=True, indices=np.flatnonzero(start), min_only=True)
    return np.flatnonzero(np.isfinite(distances))


def _largest_ratio(transitions: np.ndarray, start: np.ndarray, least: np.ndarray) -> float:
    """The largest P(state s at time t) / least[s], over all states, times and policies.

    `reach[x, s]` is the best chance of being in s exactly t steps after x. A column's maximum never grows
    with t, so s is dropped once that cannot beat the best ratio so far, or once its column repeats.
    """
    states, actions, _ = transitions.shape
    moves: Any = transitions.reshape(-1, states)
    work = moves.size
    if np.count_nonzero(moves) < moves.size / 30:  # a sparse entry costs about as much as 30 dense ones
        moves, work = sparse.csr_array(moves), 30 * (np.count_nonzero(moves) + states * actions)
    reach, saved, best = np.eye(states), np.eye(states), float((start / least).max())
    sweeps = spent = 0
    for check in itertools.count(1):
        seen = np.empty((min(check, CHECK_PERIOD), len(least)))
        for row in seen:
            reach = (moves @ reach).reshape(states, actions, -1).max(axis=1)
            row[:] = start @ reach
        best = max(best, float((seen / least).max()))
        sweeps, spent = sweeps + len(seen), spent + work * seen.size
        repeats = (np.abs(reach - saved) <= 1e-13 * reach).all(axis=0)
        unsettled = (reach.max(axis=0) > best * (1 + 1e-9) * least) & ~repeats
        reach, saved, least = reach[:, unsettled], saved[:, unsettled], least[unsettled]
        if not len(least) or sweeps > MAX_SWEEPS or spent > MAX_WORK:
            break
        if check.bit_count() == 1:  # Brent's method: saving at powers of two finds a cycle of any length
            saved = reach
    if len(least):
        span = f"[{best:.6g}, {(reach.max(axis=0) / least).max():.6g}]"
        problem = f"mix too slowly: after {sweeps:,} steps, the coefficient is in {span}"
        raise InputError("transitions", problem)
    return best


def concentratability(transitions: Any, policies: Any, *, start: Any = 0) -> float:
    """Assumption 3's coefficient: the most that any policy, at any time, outweighs the data at one pair.

    It is `inf` if some policy can reach a state-action pair that the data never shows in the long run.

    Args:
        transitions: The receiver's MDP, as probabilities indexed [state, action, next state].
        policies: One sender's behaviour, indexed [state, action], or several, indexed [sender, state,
            action]. Several senders pool equal buffers, so their stationary distributions are averaged.
        start: The state in which policies start, or a distribution over states.
    """
    transitions = checked_transitions(transitions)
    policies = checked_policies("policies", policies, transitions, 2, 3)
    start = checked_start(start, len(transitions))
    data = np.mean([Behaviour(transitions, policy, "policies").pairs for policy in policies], axis=0)
    states = _reachable(transitions, start)
    least = data[states].min(axis=1)
    if least.min() < 1e-300:
        return math.inf
    return _largest_ratio(transitions[states][:, :, states], start[states], least)
