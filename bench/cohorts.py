"""Simulated cohorts with known transitions, and what a plan is worth under them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

import banditcomm
from banditcomm.logs.example import simulate
from banditcomm.planning.whittle import indices_or_nan

DISCOUNT = 0.9


class Cohort(NamedTuple):
    transitions: np.ndarray  # (N, S, 2, S), states ranked by reward
    feature: np.ndarray  # (N,)


def _binary(engaged: np.ndarray, feature: np.ndarray) -> Cohort:
    return Cohort(np.stack([1 - engaged, engaged], axis=-1), feature)


def additive(rng: np.random.Generator, arms: int) -> Cohort:
    """Resting chances are a sorted pair of Beta(2, 2) draws, and acting adds one Normal(0.1, 0.15) draw."""
    rest, effect = np.sort(rng.beta(2, 2, (arms, 2))), rng.normal(0.1, 0.15, (arms, 1))
    engaged = np.clip(np.stack([rest, rest + effect], axis=-1), 0.01, 0.99)
    return _binary(engaged, effect[:, 0] + rng.normal(0, 0.15, arms))


def unrelated(rng: np.random.Generator, arms: int) -> Cohort:
    """Four uniform chances, ordered so that acting and being engaged both help. The feature is noise."""
    return _binary(np.sort(np.sort(rng.random((arms, 2, 2)), axis=1), axis=2), rng.normal(size=arms))


def alike(rng: np.random.Generator, arms: int) -> Cohort:
    """All arms are the same, so the pooled model is the true one. The feature is noise."""
    return _binary(np.tile([[0.2, 0.45], [0.8, 0.9]], (arms, 1, 1)), rng.normal(size=arms))


def maternal(rng: np.random.Generator, arms: int) -> Cohort:
    """The three types of Killian, Xu, Biswas and Tambe (UAI 2022). The feature is noise."""
    types = [
        [[[0.6, 0.4, 0]] * 2, [[lift, 1 - lift, 0], [0, 1 - lift, lift]], [[0, 1 - stay, stay]] * 2]
        for lift, stay in [(0.8, 0.1), (0.4, 0.9), (0.1, 0.1)]
    ]
    return Cohort(np.array(types)[rng.choice(3, arms, p=[0.2, 0.2, 0.6])], rng.normal(size=arms))


def ladder(rng: np.random.Generator, arms: int, rungs: int = 6) -> Cohort:
    """A walk on six states. Arms differ in stickiness, drift and the effect of acting."""
    rank, effect = np.arange(rungs), rng.normal(0.4, 0.5, arms)
    step = (rank - rank[:, None])[:, None, :]
    drift = rng.normal(-0.2, 0.3, (arms, 1, 1, 1)) + effect[:, None, None, None] * np.arange(2)[:, None]
    weights = np.exp(drift * step - rng.uniform(0.7, 2.2, (arms, 1, 1, 1)) * np.abs(step))
    return Cohort(weights / weights.sum(axis=-1, keepdims=True), effect + rng.normal(0, 0.5, arms))


def logistic(rng: np.random.Generator, arms: int) -> Cohort:
    """Normal levels and effects in log-odds. The feature shifts both."""
    feature = rng.normal(size=arms)
    level = np.array([-1.2, 0.9]) + rng.normal(-0.5 * feature, 0.8)[:, None]
    effect = rng.normal(0.6 + 0.4 * feature, 0.4)
    return _binary(1 / (1 + np.exp(-level[:, :, None] - effect[:, None, None] * np.arange(2))), feature)


def few_respond(rng: np.random.Generator, arms: int) -> Cohort:
    """A call adds 0.5 to a lapsed arm's chance in one arm of six, and no more. The feature is noise."""
    engaged = np.repeat(rng.uniform([0.05, 0.6], [0.35, 0.9], (arms, 2))[..., None], 2, axis=2)
    engaged[:, 0, 1] += 0.5 * (rng.random(arms) < 1 / 6)
    return _binary(engaged, rng.normal(size=arms))


def sticky(rng: np.random.Generator, arms: int) -> Cohort:
    """States last for months, so a call's effect does too. The feature is noise."""
    rest = np.column_stack([rng.beta(2, 25, arms), rng.beta(25, 2, arms)])
    closed = rng.uniform(0, 0.3, (arms, 1))  # the share of the way to certain engagement
    return _binary(np.stack([rest, rest + closed * (1 - rest)], axis=-1), rng.normal(size=arms))


def divided(rng: np.random.Generator, arms: int) -> Cohort:
    """A call adds 0.25 to the chances of two arms in five, and takes 0.1 from the others'."""
    rest, helped = rng.uniform([0.15, 0.5], [0.4, 0.7], (arms, 2)), rng.random(arms) < 0.4
    effect = np.where(helped, 0.25, -0.1)[:, None]
    return _binary(np.stack([rest, rest + effect], axis=-1), helped - 0.4 + rng.normal(0, 0.7, arms))


def long_tailed(rng: np.random.Generator, arms: int) -> Cohort:
    """A call's effect in log-odds is log-normal, so a few arms respond strongly. The feature is noise."""
    level, effect = rng.normal([-1.5, 0.8], 0.6, (arms, 2)), rng.lognormal(-0.8, 1, (arms, 1, 1))
    return _binary(1 / (1 + np.exp(-level[..., None] - effect * np.arange(2))), rng.normal(size=arms))


def dropout(rng: np.random.Generator, arms: int) -> Cohort:
    """Three states, the worst hard to leave. A call prevents a share of the falls. The feature is noise."""
    rest = np.stack([rng.dirichlet(row, arms) for row in ([27, 2, 1], [3, 5, 2], [1, 3, 8])], axis=1)
    prevented = np.tril(rest, -1) * rng.uniform(0, 0.9, (arms, 1, 1))
    acting = rest - prevented + prevented.sum(axis=-1, keepdims=True) * np.eye(3)
    return Cohort(np.stack([rest, acting], axis=2), rng.normal(size=arms))


def without_effect(cohort: Cohort) -> Cohort:
    """The same arms, with calls that do nothing."""
    return cohort._replace(transitions=cohort.transitions[:, :, [0, 0]])


COHORTS: dict[str, Callable[[np.random.Generator, int], Cohort]] = {
    make.__name__: make for make in (additive, unrelated, alike, maternal, ladder)
}


def rewards_of(transitions: np.ndarray) -> np.ndarray:
    """A state's rank is its reward."""
    return np.zeros(transitions.shape[:3]) + np.arange(transitions.shape[1])[:, None]


def indices(transitions: np.ndarray) -> np.ndarray:
    return np.nan_to_num(indices_or_nan(transitions, rewards_of(transitions), DISCOUNT))


def count(states: np.ndarray, actions: np.ndarray, size: int) -> np.ndarray:
    """Counts (N, S, 2, S) from histories (N, weeks)."""
    counts = np.zeros((len(states), size, 2, size))
    np.add.at(counts, (np.arange(len(states))[:, None], states[:, :-1], actions[:, :-1], states[:, 1:]), 1)
    return counts


def gains(transitions: np.ndarray, states: np.ndarray) -> np.ndarray:
    """The true discounted reward that calling each arm now adds to never calling it."""
    arms, size = transitions.shape[:2]
    values = np.linalg.solve(np.eye(size) - DISCOUNT * transitions[:, :, 0], rewards_of(transitions)[..., :1])
    rest, act = np.moveaxis(transitions[np.arange(arms), states], 1, 0)
    return DISCOUNT * ((act - rest) * values[..., 0]).sum(axis=1)


def frame(cohort: Cohort, states: np.ndarray, actions: np.ndarray) -> pd.DataFrame:
    """The log of histories (N, weeks), week after week."""
    time, arm = np.indices(states.T.shape).reshape(2, -1)
    columns = {"id": arm, "time": time, "state": states.T.ravel(), "action": actions.T.ravel()}
    return pd.DataFrame(columns | {"feature": cohort.feature.round(3)[arm]})


def trial(
    make: Callable[[np.random.Generator, int], Cohort], arms: int, weeks: int, seed: int
) -> dict[str, float]:
    """Log random calls to 10% of the arms, then find the worth of each plan for the next 10%."""
    rng = np.random.default_rng(seed)
    cohort = make(rng, arms)
    states, actions = simulate(cohort.transitions, weeks, 0.1, rng)
    now, budget, counts = states[:, -1], arms // 10, count(states, actions, cohort.transitions.shape[1])
    pooled = counts.sum(axis=0) + 1e-3
    pooled /= pooled.sum(axis=-1, keepdims=True)

    def by_index(weights: np.ndarray) -> np.ndarray:
        scores = indices(weights / weights.sum(axis=-1, keepdims=True))[np.arange(arms), now]
        return np.argsort(-scores, kind="stable")[:budget]

    def planned(*features: str) -> np.ndarray:
        columns = banditcomm.plan(frame(cohort, states, actions), budget, features=features).columns
        return columns["id"][columns["action"] == 1].astype(int)

    calls = {
        "true": by_index(cohort.transitions),
        "plan": planned(),
        "plan with the feature": planned("feature"),
        "per arm": by_index(counts + 0.01 * pooled),  # the pooled row only where an arm has no data
        "each row shrunk alone": by_index(counts + 5 * pooled),
        "pooled": by_index(np.broadcast_to(pooled, counts.shape)),
        "random": rng.permutation(arms)[:budget],
    }
    return {name: float(gains(cohort.transitions, now)[called].sum()) for name, called in calls.items()}
