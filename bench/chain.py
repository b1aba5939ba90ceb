"""The theory tools beside plain Python and NumPy. One thread each, unless a row says otherwise."""

import random
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from banditcomm import chain
from banditcomm.papers.theory.propositions import ring, specialists
from banditcomm.theory import exact
from banditcomm.theory.api import exact_chain, samples_needed
from banditcomm.theory.coverage import concentratability, coverage
from banditcomm.theory.markov import optimal_q
from bench.timing import Row, best, command, python, report

EPSILON, DISCOUNT, GOAL_REWARD, EPISODES = 0.3, 0.9, 2.0, 100


def python_misses(learner: str, n: int, seeds: int, to_the_end: bool = False) -> float:
    """The share of seeds that miss the goal, with lists and `random`: the quick kind of plain Python."""
    draw = random.Random(0).random

    def act(row: list[float]) -> int:
        if row[0] == row[1] or draw() < EPSILON:
            return int(draw() < 0.5)
        return int(row[1] > row[0])

    def learn(state: int, action: int, following: int) -> None:
        q[state][action] += rate * (rewards[state] + DISCOUNT * max(q[following]) - q[state][action])

    misses, rate, local = 0, 1.0, learner == "local"
    for _ in range(seeds):
        rewards = [draw() if state % 2 and learner != "noise_free" else 0.0 for state in range(n)]
        rewards.append(GOAL_REWARD)
        q, missed = [[0.0, 0.0] for _ in rewards], True
        guide = [[0.0, 1.0 - state % 2] for state in range(n + 1)] if learner == "l6_greedy" else q
        for _ in range(EPISODES):
            state = 0
            while state < n and state % 2 == 0:
                fork, action = state, act(guide[state])
                state += 2 - action
                if not local:
                    learn(fork, action, state)
            missed = missed and state < n
            if not (missed or to_the_end):
                break
            learn(state, act(guide[state]), state)
            if local:
                learn(fork, action, state)
        misses += missed
    return misses / seeds


def numpy_misses(learner: str, n: int, seeds: int) -> float:
    """The same for `local` and `per_step`, vectorised over the seeds that are still walking."""
    generator, local = np.random.default_rng(0), learner == "local"
    rewards = np.zeros((seeds, n + 1))
    rewards[:, 1::2], rewards[:, n] = generator.random((seeds, n // 2)), GOAL_REWARD
    paid, q = rewards.ravel(), np.zeros(2 * rewards.size)

    def act(cells: np.ndarray) -> np.ndarray:
        enter = 0.5 + (1 - EPSILON) / 2 * np.sign(q[2 * cells + 1] - q[2 * cells])
        return generator.random(len(cells)) < enter

    def learn(cells: np.ndarray, actions: Any, following: np.ndarray) -> None:
        q[2 * cells + actions] = paid[cells] + DISCOUNT * np.maximum(q[2 * following], q[2 * following + 1])

    starts = np.arange(seeds) * (n + 1)
    for _ in range(EPISODES):
        forks, entered = starts, []
        for _ in range(n // 2):
            actions = act(forks)
            if not local:
                learn(forks, actions, forks + 2 - actions)
            entered.append(forks[actions] + 1)
            forks = forks[~actions] + 2
        traps = np.concatenate(entered)
        learn(traps, act(traps), traps)
        if local:
            learn(traps - 1, 1, traps)
        starts = np.setdiff1d(starts, forks - n, assume_unique=True)
    return len(starts) / seeds


def _per_seed(baseline: Callable[[int], float], seeds: int, miss: float) -> float:
    """A baseline's time for one seed, once it has shown that it does the same job."""
    shares = []
    seconds = best(lambda: shares.append(baseline(seeds)), 2)
    assert abs(shares[0] - miss) < 2.5 / seeds**0.5, f"the baseline misses {shares[0]:.3f}, not {miss:.3f}"
    return seconds / seeds


def _chain_rows(quick: bool) -> Iterator[Row]:
    seeds, python_seeds = (10**5, 1000) if quick else (10**6, 4000)
    for learner, n in [("local", 8), ("per_step", 8), ("noise_free", 8), ("l6_greedy", 8), ("local", 80)]:
        run = partial(chain, learner=learner, n=n, threads=1)
        miss, job = run(seeds=10**5).miss_probability().value, f"chain, {learner}, n = {n}, {seeds:,} seeds"
        ours = best(partial(run, seeds=seeds), 2)
        plain = _per_seed(partial(python_misses, learner, n), python_seeds, miss)
        yield Row(job, ours, "plain Python, scaled", plain * seeds, 100)
        if learner in ("per_step", "noise_free"):  # these are the nearest to their target
            together = best(partial(run, seeds=seeds, threads=None), 2)
            yield Row(f"{job}, all cores", together, "plain Python, scaled", plain * seeds, 100)
        if learner in ("local", "per_step"):
            vectorised = _per_seed(partial(numpy_misses, learner, n), 20_000, miss)
            yield Row(job, ours, "NumPy over seeds, scaled", vectorised * seeds, 2)
    miss = exact_chain().miss_probability(EPISODES)
    plain = _per_seed(partial(python_misses, "local", 8, to_the_end=True), python_seeds, miss) * 10**5
    ours = best(partial(chain, checkpoints=10, seeds=10**5, threads=1), 2)
    yield Row(
        "chain, local, Q error at 10 checkpoints, 100,000 seeds", ours, "plain Python, no errors", plain
    )
    local = best(partial(chain, seeds=10**5, threads=1), 2)
    for learner in ("replay", "l5_greedy", "l6_softmax", "l5_story"):
        sender = {"sender_episodes": 100} if learner == "l5_story" else {}
        ours = best(partial(chain, learner=learner, **sender, seeds=10**5, threads=1), 2)
        yield Row(f"chain, {learner}, 100,000 seeds", ours, "our local learner", local)


def visited_set_miss(n: int, episodes: int) -> float:
    """The local learner's M(K) by the textbook method: a power of the matrix over sets of visited traps."""
    sets = np.arange(2 ** (n // 2))
    moves, reach = np.zeros((len(sets), len(sets))), np.ones(len(sets))
    for fork in range(n // 2):
        advance = np.where(sets >> fork & 1, EPSILON / 2, 0.5)
        moves[sets, sets | 1 << fork] += reach * (1 - advance)
        reach *= advance
    return float(np.linalg.matrix_power(moves, episodes)[0].sum())


def _exact_rows(quick: bool) -> Iterator[Row]:
    def solve(learner: str, n: int) -> float:
        exact.solve.cache_clear()
        return exact_chain(learner=learner, n=n).miss_probability(10**6)

    textbook = best(partial(visited_set_miss, 20, 10**6), 1)
    for n in (20, 200):
        ours = best(partial(solve, "local", n))
        yield Row(f"exact M(1e6), local, n = {n}", ours, "matrix power at n = 20", textbook)
    for n in (8, 16) if quick else (8, 16, 18):
        simulate = partial(chain, learner="replay", n=n, episodes=10**6, seeds=1000, threads=1)
        ours = best(partial(solve, "replay", n), 2)
        yield Row(
            f"exact M(1e6), replay, n = {n}", ours, "our simulation of 10,000 seeds", 10 * best(simulate, 1)
        )


def numpy_coverage(transitions: np.ndarray, policy: np.ndarray) -> int:
    """An eigenvector of the state-action chain, then one matrix product for each step of mixing."""
    moves = (transitions[..., None] * policy).reshape(policy.size, policy.size)
    values, vectors = np.linalg.eig(moves.T)
    stationary = vectors[:, values.real.argmax()].real
    power, time = moves, 1
    while np.abs(power - stationary / stationary.sum()).sum(axis=1).max() > 0.5:
        power, time = power @ moves, time + 1
    return time


def numpy_reach(transitions: np.ndarray) -> np.ndarray:
    """The dynamic programme behind concentratability, run until it stops changing."""
    reach = most = np.eye(len(transitions))
    while np.ptp(reach, axis=0).max() > 1e-9:
        reach = (transitions @ reach).max(axis=1)
        most = np.maximum(most, reach)
    return most


def python_samples(transitions: np.ndarray, rewards: np.ndarray, policy: np.ndarray, count: int) -> int:
    """`count` samples of Q-learning, with the same running count of inaccurate values."""
    moves, chances, paid = transitions.cumsum(2).tolist(), policy.cumsum(1).tolist(), rewards.tolist()
    optimal = optimal_q(transitions, rewards[:, None] + 0 * policy, DISCOUNT).tolist()
    (q, visits), choose = np.zeros((2, *policy.shape)).tolist(), random.Random(0).choices
    state, wrong, states, actions = 0, policy.size, range(len(policy)), range(policy.shape[1])
    for _ in range(count):
        (action,) = choose(actions, cum_weights=chances[state])
        (following,) = choose(states, cum_weights=moves[state][action])
        before, step = q[state][action], 1 / (1 + (1 - DISCOUNT) * visits[state][action])
        q[state][action] = after = before + step * (paid[state] + DISCOUNT * max(q[following]) - before)
        wrong += (abs(after - optimal[state][action]) > 0.1) - (abs(before - optimal[state][action]) > 0.1)
        visits[state][action] += 1
        state = following
    return wrong


def _mdp_rows(quick: bool) -> Iterator[Row]:
    generator = np.random.default_rng(0)
    for states in (10, 100) if quick else (20, 200):
        transitions = 0.98 * np.eye(states)[:, None] + 0.02 * generator.dirichlet([0.3] * states, (states, 2))
        mdp, start = (transitions, generator.dirichlet([2, 2], states)), np.full(states, 1 / states)
        ours, theirs = best(partial(coverage, *mdp)), best(partial(numpy_coverage, *mdp), 2)
        yield Row(f"coverage, {states} states", ours, "NumPy eigenvector and powers", theirs)
        ours, theirs = (
            best(partial(concentratability, *mdp, start=start)),
            best(partial(numpy_reach, transitions), 1),
        )
        yield Row(f"concentratability, {states} states", ours, "NumPy to convergence", theirs)
    for actions in (2, 20):
        given = *ring(actions), specialists(4, actions, 0.04)[0]
        run = partial(samples_needed, *given, limit=10**5, seeds=100, threads=1)
        plain = best(partial(python_samples, *given, 50_000), 2) / 50_000 * int(run()["waited"].sum())
        yield Row(
            f"samples_needed, {actions} actions, 100 seeds", best(run, 2), "plain Python, scaled", plain
        )


def _command_rows(quick: bool) -> Iterator[Row]:
    start_up = best(partial(python, "-c", "import numba"), 2)
    lines = ["chain", "chain --seeds 1e6", "chain --exact-only --n 200", "verify"]
    for line in lines[:1] if quick else lines:
        yield Row(f"banditcomm {line}", command(*line.split()), "importing Numba", start_up)


def rows(quick: bool) -> Iterator[Row]:
    yield from _chain_rows(quick)
    yield from _exact_rows(quick)
    yield from _mdp_rows(quick)
    yield from _command_rows(quick)


if __name__ == "__main__":
    report("Chains and propositions", rows("--quick" in sys.argv))
