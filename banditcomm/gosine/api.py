"""`gossip`: from checked settings to a job."""

import reprlib
from typing import Any

import numpy as np

from banditcomm.common import checks
from banditcomm.common.checks import InputError
from banditcomm.common.digest import digest
from banditcomm.compiled.frozen import freeze
from banditcomm.gosine.algorithms import ALGORITHMS, INDICES, Algorithm
from banditcomm.gosine.budgets import phases
from banditcomm.gosine.graphs import network
from banditcomm.gosine.indices import KlUcb, Relay, Thompson, Ucb
from banditcomm.gosine.job import GossipJob, OwnFunction, strategy
from banditcomm.gosine.own import check_function
from banditcomm.gosine.results import GossipResult
from banditcomm.gosine.settings import DEFAULT_ARMS, MOST_ARMS, GossipSettings
from banditcomm.gosine.state import NEVER, Play, Talk
from banditcomm.runner.simulation import simulation

MOST_CHECKPOINTS, MOST_POOLED_PULLS = 10**5, 10**13


@simulation(GossipSettings, GossipResult, seeds=100)
def gossip(given: GossipSettings) -> GossipJob:
    """Simulate agents that share one Bernoulli bandit and gossip about its best arm."""
    means, horizon, index = _means(given.means, given.arms), given.horizon, given.index
    algorithm = ALGORITHMS[checks.choice("algorithm", given.algorithm, ALGORITHMS)]
    steps = _checkpoints(given.checkpoints, horizon)
    skip = not callable(index) if given.skip is None else given.skip
    net = network(given.graph, given.agents, given.degree, given.graph_seed)
    spending = phases(given.budget, horizon)
    talks, pooled = algorithm.protocol is not None and net.agents > 1, algorithm.pooling is not None
    if pooled and net.agents * horizon > MOST_POOLED_PULLS:
        limit = f"at most {MOST_POOLED_PULLS:,} for {given.algorithm}"
        raise InputError("horizon", f"times agents must be {limit}")
    talk = Talk(
        1 if pooled else net.agents,
        -(-len(means) // net.agents) if talks else len(means),
        spending.ends if talks else np.array([NEVER]),
        *net.sampler(),
        asynchronous=algorithm.asynchronous,
        delta=given.delta,
        fast_elimination=given.fast_elimination and talks,
        relay=algorithm.protocol == "Relay",
        shuffle=given.shuffle,
    )
    pace, batch = (net.agents if algorithm.pooling == name else 1 for name in ("sequential", "batched"))
    if callable(index):
        check_function(index, horizon * pace, batch, skip)
    rule, name, alpha = _index(index, given.alpha, given.algorithm, talk.sticky)
    width = min(talk.sticky + 2, len(means))
    skip_below, shortlist = strategy(rule, width, pooled)
    marks = np.append(steps * pace, NEVER)
    play = Play(
        means, float(means.max()), marks, horizon * pace, batch, skip_below if skip else 0.0, shortlist
    )
    described = {
        "algorithm": given.algorithm,
        "index": name,
        "alpha": alpha,
        "fast_elimination": talk.fast_elimination,
        "agents": net.agents,
        "arms": len(means),
        "means": digest(means),
        "shuffle": talk.shuffle,
        "graph": net.name if talks else None,
        "budget": spending.name if talks else None,
        "allowed_messages": spending.messages if talks else None,
        "delta": given.delta if talk.asynchronous else None,
        "horizon": horizon,
        "checkpoints": digest(steps),
        "per_agent": given.per_agent,
        "skip": skip,
    }
    idle = _idle(given, algorithm, net.agents, alpha) | net.idle()
    return GossipJob(described, idle, rule, play, talk, width, steps)


def _idle(given: GossipSettings, algorithm: Algorithm, agents: int, alpha: float | None) -> dict[str, str]:
    """The settings that cannot act on this run, each with the reason."""
    reasons = {}
    if algorithm.protocol is None or agents == 1:
        reason = "one agent has nobody to ask" if agents == 1 else f"{given.algorithm} does not gossip"
        reasons = dict.fromkeys(["budget", "fast_elimination", "delta"], reason)
        if given.agents is not None or given.names_a_family:  # otherwise the graph gives the number of agents
            reasons["graph"] = reason
    if not algorithm.asynchronous:
        reasons["delta"] = "only the algorithm async stretches its phases"
    if alpha is None:
        reasons["alpha"] = "only the indices ucb and klucb have one"
    return reasons


def _means(means: Any, arms: Any) -> np.ndarray:
    if means is None:
        return np.append([0.95, 0.85], np.linspace(0.80, 0.05, (arms or DEFAULT_ARMS) - 2))
    means = checks.array("means", means, 1).copy()
    if not 2 <= len(means) <= MOST_ARMS:
        raise InputError("means", f"must have from 2 to {MOST_ARMS:,} entries, got {len(means):,}")
    if arms not in (None, len(means)):
        raise InputError("arms", f"is {arms:,}, but there are {len(means):,} means; give one or the other")
    if (outside := (means < 0) | (means > 1)).any():
        at = checks.position(outside)[0]
        raise InputError("means", f"entry {at} is {means[at]:g}; a Bernoulli mean lies in [0, 1]")
    return means


def _checkpoints(checkpoints: Any, horizon: int) -> np.ndarray:
    if np.isscalar(checkpoints):
        count = checks.integer("checkpoints", checkpoints, 1, MOST_CHECKPOINTS)
        steps = np.geomspace(horizon, min(10, horizon), count).round()
    else:
        steps = checks.array("checkpoints", checkpoints, 1)
        if len(steps) > MOST_CHECKPOINTS or (steps % 1).any() or steps.min() < 1 or steps.max() > horizon:
            rule = f"at most {MOST_CHECKPOINTS:,} whole steps from 1 to the horizon, {horizon:,}"
            raise InputError("checkpoints", f"must be a count, or {rule}; got {reprlib.repr(checkpoints)}")
    return np.unique(np.append(steps, horizon)).astype(np.int64)


def _index(index: Any, alpha: Any, algorithm: str, sticky: int) -> tuple[Any, str, float | None]:
    """The index for the kernels, its name, and its alpha if it has one."""
    if algorithm == "relay":
        if index is not None and (not isinstance(index, str) or index != "klucb"):
            raise InputError("index", "the relay has its own form of klucb, and takes no other index")
        return Relay(alpha or 3.0, sticky), "klucb", alpha or 3.0
    if callable(index):
        frozen = freeze("index", index)
        return OwnFunction(*frozen), f"own index {frozen.digest}", None
    name = checks.choice("index", "ucb" if index is None else index, INDICES)
    if name == "thompson":
        return Thompson(), name, None
    rule = Ucb(alpha or 4.0) if name == "ucb" else KlUcb(alpha or 1.0)
    return rule, name, rule.alpha
