"""Slow, literal versions of the learners and solvers."""

import itertools
import math
from collections import defaultdict
from fractions import Fraction

import numpy as np

from banditcomm.compiled import rng
from banditcomm.theory import episodes
from banditcomm.theory.chains import chain_transitions


def draws(seed, purpose):
    """A seed's stream of uniform numbers."""
    with np.errstate(over="ignore"):
        key = rng.stream(seed, purpose)
    for counter in itertools.count():
        with np.errstate(over="ignore"):
            draw = float(rng.uniform(key, counter))
        yield draw


def value_iteration(transitions, rewards, discount):
    q = np.zeros(transitions.shape[:2])
    for _ in range(math.ceil(math.log(1e-16) / math.log(max(discount, 0.01)))):
        q = rewards.reshape(len(q), -1) + discount * transitions @ q.max(axis=1)
    return q


def action_chances(row, epsilon, softmax=False):
    if softmax:
        return np.exp(row - row.max()) / np.exp(row - row.max()).sum()
    return epsilon / len(row) + (1 - epsilon) * (row == row.max()) / (row == row.max()).sum()


def pick(chances, draw):
    return int(np.searchsorted(np.cumsum(chances)[:-1], draw, side="right"))


def learn_chain(seed, n, learner, epsilon, count, discount, goal_reward, rate, sender_episodes):
    """One seed of `chain`. Returns the first episode at the goal or None, the rewards, and every Q."""
    transitions, random = chain_transitions(n), draws(seed, episodes._ACTIONS)
    true = np.eye(n + 1)[n] * goal_reward
    noise = 1 - np.fromiter(draws(seed, episodes._NOISE), float, n + 1)
    rewards = true + (learner != "noise_free") * noise * (np.arange(n + 1) % 2)
    senders = np.arange(n + 1) % 2.0 if learner.startswith("l6") else true

    def update(q, paid, step, rate):
        state, action, following = step
        q[state, action] += rate * (paid[state] + discount * q[following].max() - q[state, action])

    def episode(q, guide, paid, per_step):
        steps, state = [], 0
        while not steps or steps[-1][0] != steps[-1][2]:
            action = pick(action_chances(guide[state], epsilon, learner.endswith("softmax")), next(random))
            steps.append((state, action, state := int(transitions[state, action].argmax())))
            if per_step:
                update(q, paid, steps[-1], rate)
        return steps

    q = guide = np.zeros((n + 1, 2))
    if learner.endswith("story"):
        guide = np.zeros((n + 1, 2))
        for _ in range(sender_episodes):
            episode(guide, guide, senders, True)
    elif learner[:2] in ("l5", "l6"):
        guide = value_iteration(transitions, senders, discount)
    first, seen, history = None, set(), []
    for number in range(1, count + 1):
        steps = episode(q, guide, rewards, learner not in ("local", "replay"))
        if learner == "local":
            update(q, rewards, steps[-1], rate)
            update(q, rewards, steps[-2], rate)
        if learner == "replay":
            seen, before = seen | set(steps), None
            while before is None or (q != before).any():
                before = q.copy()
                for step in seen:
                    update(q, rewards, step, 1)
            for state in [*range(1, n, 2), n]:  # two tried actions converge to one value, up to rounding
                q[state, q[state] > 0] = q[state].max()
        if first is None and steps[-1][0] == n:
            first = number
        history.append(q.copy())
    return first, rewards, history


def visited_set_law(forks, advance, count):
    """E[T] and M(0..count) from the chain of visited sets. `advance(visited, fork)` is a Fraction."""

    def outcomes(visited):
        reach = Fraction(1)
        for fork in range(forks):
            yield visited | {fork}, reach * (1 - advance(visited, fork))
            reach *= advance(visited, fork)

    means = {}
    for size in range(forks, -1, -1):
        for visited in map(frozenset, itertools.combinations(range(forks), size)):
            stay = sum(chance for after, chance in outcomes(visited) if after == visited)
            onward = sum(chance * means[after] for after, chance in outcomes(visited) if after != visited)
            means[visited] = (1 + onward) / (1 - stay)
    mass, misses = {frozenset(): Fraction(1)}, [Fraction(1)]
    for _ in range(count):
        mass, before = defaultdict(Fraction), mass
        for visited, weight in before.items():
            for after, chance in outcomes(visited):
                mass[after] += weight * chance
        misses.append(sum(mass.values()))
    return means[frozenset()], misses


def local_law(forks, epsilon, count):
    return visited_set_law(
        forks, lambda visited, fork: epsilon / 2 if fork in visited else Fraction(1, 2), count
    )


def ranking_chance(ranking, discount):
    """Integrate piecewise polynomials, from the worst trap up."""
    edges = [0.0, *sorted(discount**trap for trap in ranking)]
    pieces = [np.polynomial.Polynomial([1.0])] * len(ranking)
    for trap in reversed(ranking):
        total = 0.0
        for k, (low, high) in enumerate(itertools.pairwise(edges)):
            density = pieces[k] * float(high <= discount**trap) / discount**trap
            pieces[k] = density.integ(lbnd=low, k=total)
            total = pieces[k](high)
    return total


def replay_law(forks, epsilon, discount, count):
    mean, misses = 0.0, np.zeros(count + 1)
    for ranking in itertools.permutations(range(forks)):

        def advance(visited, fork, ranking=ranking):
            best = next((trap for trap in ranking if trap in visited and trap >= fork), None)
            return Fraction(1, 2) if best is None else epsilon / 2 if best == fork else 1 - epsilon / 2

        given, chance = visited_set_law(forks, advance, count), ranking_chance(ranking, discount)
        mean, misses = mean + chance * given[0], misses + chance * np.array(given[1], float)
    return mean, misses


def read_by(learner, **settings):
    """Those of the settings that the learner reads. `chain` refuses the others."""
    reads = {"sender_episodes": learner.endswith("story"), "learning_rate": learner != "replay"}
    return {name: value for name, value in settings.items() if reads[name]}
