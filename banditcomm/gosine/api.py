"""`gossip`: check the settings, and hand the job to the runner."""

import reprlib
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from banditcomm.common import checks
from banditcomm.common.checks import InputError
from banditcomm.common.digest import digest
from banditcomm.gosine.budgets import Budget, phases
from banditcomm.gosine.graphs import network
from banditcomm.gosine.indices import KlUcb, Relay, Thompson, Ucb
from banditcomm.gosine.job import GossipJob, OwnFunction, strategy
from banditcomm.gosine.own import Function, check_function
from banditcomm.gosine.results import GossipResult
from banditcomm.gosine.state import NEVER, Play, Talk
from banditcomm.runner import run as runner
from banditcomm.runner.options import RunOptions

GOSSIPING = ("gosine", "async", "relay")
POOLED = ("full", "full_batched")
ALGORITHMS = (*GOSSIPING, "no_comm", *POOLED)
INDICES = ("ucb", "klucb", "thompson")
DEFAULT_ARMS, DEFAULT_SEEDS = 40, 100
MOST_ARMS, MOST_CHECKPOINTS = 10**6, 10**5
LONGEST, MOST_POOLED_PULLS = 10**12, 10**13


def gossip(
    *,
    agents: int | None = None,
    arms: int | None = None,
    means: Sequence[float] | np.ndarray | None = None,
    horizon: int = 64_000,
    algorithm: str = "gosine",
    index: str | Function | None = None,
    alpha: float | None = None,
    fast_elimination: bool = False,
    graph: Any = "complete",
    degree: int = 4,
    graph_seed: int = 0,
    budget: Budget = "t^(1/3)",
    delta: float = 0.5,
    shuffle: bool = False,
    checkpoints: int | Sequence[int] | np.ndarray = 40,
    per_agent: bool = False,
    skip: bool | None = None,
    **options: Unpack[RunOptions],
) -> GossipResult:
    """Simulate agents that share one Bernoulli bandit and gossip about its best arm.

    Args:
        agents: How many. The default is the size of your graph, or else 15.
        arms: How many, with means 0.95, 0.85 and then evenly from 0.80 to 0.05. The default is 40.
        means: Your own means, in [0, 1], in the order in which they are dealt to the agents.
        horizon: Steps per agent, up to 1e12.
        algorithm: `gosine`, `async` (asynchronous GosInE) or `relay`; or a baseline: `no_comm`, `full`
            (one learner makes every pull in turn) or `full_batched` (all pull one arm a step). A baseline
            ignores the graph's edges, the budget and `fast_elimination`.
        index: `ucb` (the default), `klucb`, `thompson`, or your own `@njit` function of the three floats
            (mean, pulls, t). The held arm with the highest value is pulled, after any that has no pulls.
        alpha: Exploration: 4 by default in UCB's sqrt(alpha ln t / n), 1 in KL-UCB's
            ln(1 + t^alpha ln^2 t), and 3 in the relay's ln(1 + alpha t / n). Other indices ignore it.
        fast_elimination: After a phase, keep only the sticky arms, the own advice and the advice received.
        graph: `complete`, `ring`, `star`, `path`, `grid`, `regular` or `barbell`; a NetworkX graph; an
            adjacency or gossip matrix, dense or sparse; a dict of neighbours; or the path of a file.
        degree: Of the `regular` graph.
        graph_seed: Picks the `regular` graph, which is the same for every seed.
        budget: Messages allowed by step t: "t^(1/3)" or another root, the number beta in t^(1/beta),
            "ln^2 t", "ln t", or a list of the steps at which phases end.
        delta: An `async` agent stretches each phase by a random share of up to this.
        shuffle: Deal the arms in a new random order for each seed.
        checkpoints: The steps at which to record, or how many to space in logarithm. The horizon is added.
        per_agent: Whether to keep every agent's curves.
        skip: Whether to skip ahead, which is exact; by default yes, but for your own index. True promises
            that yours never falls as the mean or t rises, nor rises with the pulls.
        **options: How to run: `seeds` (100 by default), `first_seed`, `threads`, `backend`, `client`,
            `out` and `progress`.
    """
    means, horizon = _means(means, arms), checks.integer("horizon", horizon, 1, LONGEST)
    algorithm = checks.choice("algorithm", algorithm, ALGORITHMS)
    steps, delta = _checkpoints(checkpoints, horizon), checks.number("delta", delta, 0, 100)
    fast_elimination = checks.flag("fast_elimination", fast_elimination)
    skip = not callable(index) if skip is None else checks.flag("skip", skip)
    net, spending = network(graph, agents, degree, graph_seed), phases(budget, horizon)
    talks, pooled = algorithm in GOSSIPING and net.agents > 1, algorithm in POOLED
    if pooled and net.agents * horizon > MOST_POOLED_PULLS:
        raise InputError("horizon", f"times agents must be at most {MOST_POOLED_PULLS:,} for {algorithm}")
    talk = Talk(
        1 if pooled else net.agents,
        -(-len(means) // net.agents) if talks else len(means),
        spending.ends if talks else np.array([NEVER]),
        *net.sampler(),
        asynchronous=algorithm == "async",
        delta=delta,
        fast_elimination=fast_elimination and talks,
        relay=algorithm == "relay",
        shuffle=checks.flag("shuffle", shuffle),
    )
    pace, batch = (net.agents if algorithm == name else 1 for name in POOLED)
    if callable(index):
        check_function(index, horizon * pace, batch, skip)
    rule, name, alpha = _index(index, alpha, algorithm, talk.sticky)
    width = min(talk.sticky + 2, len(means))
    skip_below, shortlist = strategy(rule, width, pooled)
    marks = np.append(steps * pace, NEVER)
    play = Play(
        means, float(means.max()), marks, horizon * pace, batch, skip_below if skip else 0.0, shortlist
    )
    described = {
        "algorithm": algorithm,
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
        "delta": delta if talk.asynchronous else None,
        "horizon": horizon,
        "checkpoints": digest(steps),
        "per_agent": checks.flag("per_agent", per_agent),
        "skip": skip,
    }
    options.setdefault("seeds", DEFAULT_SEEDS)
    return runner.run(GossipJob(described, rule, play, talk, width, steps), GossipResult, **options)


def _means(means: Any, arms: Any) -> np.ndarray:
    arms = arms if arms is None else checks.integer("arms", arms, 2, MOST_ARMS)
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
    alpha = alpha if alpha is None else checks.number("alpha", alpha, 0, 100, "(]")
    if algorithm == "relay":
        if index is not None and (not isinstance(index, str) or index != "klucb"):
            raise InputError("index", "the relay has its own form of klucb, and takes no other index")
        return Relay(alpha or 3.0, sticky), "klucb", alpha or 3.0
    if callable(index):
        return OwnFunction(index, digest(index)), f"own index {digest(index)}", None
    name = checks.choice("index", "ucb" if index is None else index, INDICES)
    if name == "thompson":
        return Thompson(), name, None
    rule = Ucb(alpha or 4.0) if name == "ucb" else KlUcb(alpha or 1.0)
    return rule, name, rule.alpha
