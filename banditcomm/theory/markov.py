"""Finite Markov decision processes: checking them, and the long-run behaviour of a policy on them."""

import math
import reprlib
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from banditcomm.common import checks
from banditcomm.common.checks import InputError

MAX_STATES = 2000
MAX_ENTRIES = 4 * 10**7
MIXED = 0.25 + 1e-12  # Eq. 11's threshold, with room for rounding when a distance is exactly 1/4
MAX_DOUBLINGS = 50


def checked_transitions(transitions: Any) -> np.ndarray:
    transitions = checks.transitions("transitions", transitions, 3, MAX_STATES)
    if transitions.size > MAX_ENTRIES:
        raise InputError("transitions", f"has {transitions.size:,} entries; the limit is {MAX_ENTRIES:,}")
    return transitions


def checked_rewards(rewards: Any, transitions: np.ndarray) -> np.ndarray:
    """Rewards by state or by pair, as an array indexed [state, action]."""
    rewards, pairs = checks.array("rewards", rewards, 1, 2), transitions.shape[:2]
    if rewards.shape != pairs[: rewards.ndim]:
        raise InputError("rewards", f"must have shape {pairs[:1]} or {pairs}, got {rewards.shape}")
    if np.abs(rewards).max() > 1e100:
        raise InputError(
            "rewards", f"entry {checks.position(np.abs(rewards) > 1e100)} is beyond 1e100 in size"
        )
    return rewards.reshape(len(rewards), -1) + np.zeros(pairs)


def checked_policies(name: str, policies: Any, transitions: np.ndarray, *ndims: int) -> np.ndarray:
    """One policy or several, as an array indexed [sender, state, action]."""
    policies, pairs = checks.array(name, policies, *ndims), transitions.shape[:2]
    if policies.shape[-2:] != pairs:
        raise InputError(name, f"must end in (states, actions) = {pairs}, got shape {policies.shape}")
    return checks.distributions(name, policies).reshape(-1, *pairs)


def checked_start(start: Any, states: int) -> np.ndarray:
    """A start state or a distribution over states, as a distribution."""
    if isinstance(start, Real):
        return (np.arange(states) == checks.integer("start", start, 0, states - 1)).astype(float)
    start = checks.array("start", start, 1)
    if len(start) != states:
        raise InputError("start", f"must be a state or {states} probabilities, got {len(start)}")
    return checks.distributions("start", start[None])[0]


def optimal_q(transitions: np.ndarray, rewards: np.ndarray, discount: float) -> np.ndarray:
    """Q* by policy iteration, for rewards [state, action] paid in the current state."""
    states, policy = np.arange(len(transitions)), rewards.argmax(axis=1)
    while True:
        system = np.eye(len(states)) - discount * transitions[states, policy]
        q = rewards + discount * (transitions @ np.linalg.solve(system, rewards[states, policy]))
        better = q.max(axis=1) > q[states, policy] + 1e-13 * np.abs(q).max() / (1 - discount)
        if not better.any():
            return q
        for _ in range(50):  # cheap beside a solve, and they carry a distant reward 50 states on
            q = rewards + discount * (transitions @ q.max(axis=1))
        policy = q.argmax(axis=1)


def closed_classes(moves: np.ndarray) -> list[list[int]]:
    """The sets of states that recur together. Each has a stationary distribution of its own."""
    count, labels = csgraph.connected_components(sparse.csr_array(moves > 0), connection="strong")
    leaks = ((moves > 0) & (labels[:, None] != labels)).any(axis=1)
    return sorted(np.flatnonzero(labels == k).tolist() for k in np.setdiff1d(range(count), labels[leaks]))


def _recurrent(name: str, moves: np.ndarray) -> np.ndarray:
    closed = closed_classes(moves)
    if len(closed) > 1:
        examples = " and ".join(map(reprlib.repr, closed[:2]))
        problem = f"the states fall into {len(closed)} closed classes, among them {examples}"
        raise InputError(name, f"has no unique stationary distribution: {problem}")
    return np.array(closed[0])


def _stationary(moves: np.ndarray) -> np.ndarray:
    """The stationary distribution of an irreducible chain.

    The elimination of Grassmann, Taksar and Heyman never subtracts, so tiny probabilities keep their
    digits. Each state's row and column are brought up to date only when its turn comes.
    """
    moves = moves.copy()
    for k in range(len(moves) - 1, 0, -1):
        moves[k, :k] += moves[k, k + 1 :] @ moves[k + 1 :, :k]
        moves[:k, k] += moves[:k, k + 1 :] @ moves[k + 1 :, k]
        moves[:k, k] /= max(moves[k, :k].sum(), 1e-300)
    weights = np.ones(len(moves))
    for k in range(1, len(moves)):
        weights[k] = weights[:k] @ moves[:k, k]
        weights[: k + 1] /= weights[: k + 1].sum()
    return weights


class Behaviour:
    """A checked policy on a checked MDP. `name` is the argument to blame if it has no stationary law."""

    def __init__(self, transitions: np.ndarray, policy: np.ndarray, name: str = "policy") -> None:
        self.transitions, self.policy = transitions, policy
        self.moves = np.einsum("sa,sat->st", policy, transitions)
        self.recurrent = _recurrent(name, self.moves)
        self.states = np.zeros(len(policy))
        self.states[self.recurrent] = _stationary(self.moves[np.ix_(self.recurrent, self.recurrent)])
        self.pairs = self.states[:, None] * policy

    def _period(self) -> int:
        edges = sparse.csr_array(self.moves[np.ix_(self.recurrent, self.recurrent)] > 0)
        depth = csgraph.shortest_path(edges, unweighted=True, indices=0).astype(int)
        source, target = edges.nonzero()
        return int(np.gcd.reduce(depth[source] + 1 - depth[target]))

    def _distances(self, reached: np.ndarray) -> np.ndarray:
        """Eq. 11's distance and total variation, from the worst start. A row is one start's state law."""
        gaps = np.abs(reached - self.states)
        return np.array([(gaps * self.policy.max(axis=1)).max(), gaps.sum(axis=1).max() / 2])

    def mixing_times(self) -> tuple[float, float]:
        """The first t >= 1 within 1/4 of the stationary law, under Eq. 11 and under total variation.

        Neither distance ever grows, so t is found by doubling and then halving the stride.
        """
        period = self._period()
        floors = [(period - 1) * self.pairs.max(), 1 - 1 / period]  # where the distances settle
        first = self.transitions.reshape(-1, len(self.moves))
        powers = [self.moves]

        def mixing_time(kind: int) -> float:
            def mixed(reached: np.ndarray) -> bool:
                return self._distances(reached)[kind] <= MIXED

            if floors[kind] > MIXED:
                return math.inf
            if mixed(first):
                return 1
            while not mixed(first @ powers[-1]):
                if len(powers) > MAX_DOUBLINGS:
                    return math.inf
                square = powers[-1] @ powers[-1]
                powers.append(square / square.sum(axis=1, keepdims=True))
            time, reached = 1, first
            for doubling in reversed(range(len(powers) - 1)):
                if not mixed(further := reached @ powers[doubling]):
                    time, reached = time + 2**doubling, further
            return time + 1

        return mixing_time(0), mixing_time(1)
