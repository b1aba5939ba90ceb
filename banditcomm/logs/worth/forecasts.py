"""The model's forecast of each past step, made without that step or the same id's later ones.

A list picked on noisy estimates flatters itself, since it collects the ids whose errors were lucky. These
forecasts have errors of the same kind, so comparing them with what followed measures the flattery.
"""

from typing import NamedTuple

import numpy as np

from banditcomm.logs.learning import shrinkage
from banditcomm.logs.learning.features import design
from banditcomm.logs.learning.model import Model
from banditcomm.logs.learning.steps import Steps
from banditcomm.logs.timeline.history import Timeline

REWARD, VALUE = 0, 1  # what is forecast: the next period's reward, or the discounted sum of all later ones
_STRETCHES = 6  # an id's history is cut into this many, and each is forecast from those before it
_FOLDS = 5  # of ids; a fold's features are weighed as the other folds suggest
_ENOUGH_ACTIONS = 20_000  # where actions are rare, the sample of ids grows toward this many, up to threefold


class Forecasts(NamedTuple):
    """One entry for each step of a sample of the ids, where the log has overlap."""

    steps: Steps
    expected: np.ndarray  # (2, steps, A): REWARD and VALUE under each action
    observed: np.ndarray  # (2, steps)
    controls: np.ndarray  # (steps, 2): see `controls`
    knots: np.ndarray  # (2,): the forecast effects that a fifth of the steps exceed
    share: float  # of the ids that were sampled


def resting_values(transitions: np.ndarray, rewards: np.ndarray, discount: float) -> np.ndarray:
    """What being in each state next period, and resting from then on, is worth now (..., N, S).

    It is measured from the worst state's worth.
    """
    rest = transitions[..., 0, :]
    # Subtracting the worst state's equation from the others' leaves a system with one unknown less.
    system = np.eye(rest.shape[-1] - 1) - discount * (rest[..., 1:, 1:] - rest[..., :1, 1:])
    paid, values = rewards[:, 1:, :1] - rewards[:, :1, :1], np.zeros(rest.shape[:-1])
    solved = paid / system if system.shape[-1] == 1 else np.linalg.solve(system, paid)
    values[..., 1:] = discount * solved[..., 0]
    return values


def payoffs(transitions: np.ndarray, rewards: np.ndarray, discount: float) -> np.ndarray:
    """REWARD and VALUE of each next state (2, N, S), beside the worst state's."""
    return np.array([rewards[..., 0] - rewards[:, :1, 0], resting_values(transitions, rewards, discount)])


def controls(model: Model, codes: list[np.ndarray], past_rewards: np.ndarray) -> np.ndarray:
    """What may have steered the actions in ways that a forecast misses.

    These are the id's mean reward so far, and how far its features' call rates are above the usual one.
    """
    rates = np.zeros(len(past_rewards))
    for feature, each in zip(model.features, codes, strict=True):
        calls = feature.calls
        usual = calls.acted @ calls.overlap / max((calls.acted + calls.rested) @ calls.overlap, 1)
        rates += np.where(calls.overlap, calls.rates - usual, 0)[feature.group][each]
    return np.column_stack([past_rewards, rates])


def _sample(model: Model) -> tuple[np.ndarray, float]:
    arms = np.flatnonzero(model.counts.any(axis=(1, 2, 3)))
    size = np.clip(
        len(arms) * _ENOUGH_ACTIONS // model.calls.acted.sum(), shrinkage.SAMPLE, 3 * shrinkage.SAMPLE
    )
    return shrinkage.sample(arms, size), min(size / len(arms), 1.0)


def forecast(timeline: Timeline, model: Model, discount: float) -> Forecasts:
    arms, share = _sample(model)
    steps, rewards = model.steps.of(arms), model.rewards[arms]
    places = np.searchsorted(model.steps.visit, steps.visit)
    codes = [feature.of_steps[places] for feature in model.features]
    sizes = np.bincount(steps.arm)
    firsts = np.cumsum(sizes) - sizes
    ranks = np.arange(len(steps.arm)) - firsts[steps.arm]
    stretch = ranks * _STRETCHES // sizes[steps.arm]

    folds, populations = np.zeros(len(arms), np.int64), [model.population]
    if model.features:
        folds = np.random.default_rng(0).permutation(len(arms)) % _FOLDS
        populations = shrinkage.without_each_fold(
            model.population, model.counts[arms], model.design.take(arms), folds
        )
    counts, transitions = np.zeros(steps.shape), np.empty(steps.shape)
    expected, observed = np.empty((2, len(stretch), steps.shape[2])), np.empty((2, len(stretch)))
    for k in np.unique(stretch):
        now = np.flatnonzero(stretch == k)
        opening = firsts + np.minimum(
            -(-k * sizes // _STRETCHES), sizes - 1
        )  # features are as they stood then
        regressors = design(model.features, [each[opening] for each in codes], len(arms))
        for fold, population in enumerate(populations):
            members = np.flatnonzero(folds == fold)
            transitions[members] = shrinkage.estimate(population, counts[members], regressors.take(members))
        paid, taken = payoffs(transitions, rewards, discount), steps.take(now)
        expected[:, now] = np.einsum("nsat,knt->knsa", transitions, paid)[:, taken.arm, taken.state]
        observed[:, now] = paid[:, taken.arm, taken.outcome]
        counts += taken.counts()
    if timeline.rows.rewards is not None:
        real = timeline.rows.rewards[timeline.visits[steps.visit + 1]] - rewards[steps.arm, 0, 0]
        observed[REWARD] = np.where(np.isnan(real), observed[REWARD], real)

    overlap = model.calls.overlap[steps.state]
    for feature, each in zip(model.features, codes, strict=True):
        overlap &= feature.overlaps(each)
    paid = model.states.amounts[steps.state] - model.states.amounts[0]
    totals, kept = np.cumsum(paid), np.flatnonzero(overlap)
    past_rewards = (totals - (totals - paid)[firsts][steps.arm]) / (ranks + 1)
    effects = expected[..., 1:].max(axis=-1) - expected[..., 0]
    return Forecasts(
        steps.take(kept),
        expected[:, kept],
        observed[:, kept],
        controls(model, codes, past_rewards)[kept],
        np.quantile(effects, 0.8, axis=1),
        share,
    )
