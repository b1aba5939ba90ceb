"""Empirical Bayes: learn from the cohort how arms differ, then shrink each arm toward the arms like it.

An arm's traits (see `posterior`) are Gaussian around a linear function of its features. The coefficients
and the full covariance are fitted by marginal likelihood, so the data decide how much the effect of acting
varies, and how it goes with an arm's other habits.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from banditcomm.logs.posterior import Beliefs, Family, add_chances, update_beliefs

SAMPLE = 10_000  # arms that fit the population, and arms handled at a time
_KNOTS = 4  # with more states than this, tilts are interpolated between this many
_SMOOTHING = 2.0  # pseudo-counts that draw a cell toward the same state's other actions
_PRIOR_ARMS = 3.0  # the default covariance weighs as much as this many perfectly known arms
_ROUNDS, _TOLERANCE = 60, 0.005


class Design(NamedTuple):
    columns: np.ndarray  # (N, F), a constant first
    groups: np.ndarray  # (F,): the columns of one feature share a prior scale

    def take(self, arms: np.ndarray | slice) -> "Design":
        return Design(self.columns[arms], self.groups)


@dataclass(frozen=True)
class Population:
    base: np.ndarray
    basis: np.ndarray
    default: np.ndarray  # the covariance that we expect before seeing the data
    covariance: np.ndarray
    coefficients: np.ndarray  # (F, traits)
    scales: np.ndarray  # a feature's coefficients have the prior covariance scale * default
    trust: float = np.inf  # pseudo-counts of the tilted model, against an arm's own frequencies

    @property
    def family(self) -> Family:
        return Family(self.base, self.basis, np.linalg.inv(self.covariance))


def sample(arms: np.ndarray) -> np.ndarray:
    """At most SAMPLE of the arms, spread over their order without following any pattern in it."""
    return np.sort(arms[np.argsort(np.arange(len(arms)) * 0.6180339887498949 % 1)[:SAMPLE]])


def _rows(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=-1, keepdims=True)


def _smoothed(totals: np.ndarray) -> np.ndarray:
    return totals + _SMOOTHING * _rows(totals.sum(axis=1, keepdims=True) + 1 / len(totals))


def pooled(counts: np.ndarray) -> np.ndarray:
    """The one model (S, A, S) of all the arms' counts (N, S, A, S)."""
    return _rows(_smoothed(counts.sum(axis=0)))


def _default_covariance(knots: int, actions: int) -> np.ndarray:
    """In log-odds, arms differ in a level and in the effect of acting, which both carry across states."""
    acting = (np.arange(actions) > 0).astype(float)
    level = np.kron(0.3 + 0.3 * np.eye(knots), np.ones((actions, actions)))
    effect = np.kron(0.25 + 0.1 * np.eye(knots), (np.outer(acting, acting) + np.diag(acting)) / 2)
    resting = np.kron(0.2 * np.eye(knots), np.diag(1 - acting))  # part of how an arm rests is lost on acting
    return level + effect + resting


def _first_guess(counts: np.ndarray, design: Design) -> Population:
    _, states, actions, _ = counts.shape
    base, ranks, knots = pooled(counts).reshape(-1, states), np.arange(states), min(states, _KNOTS)
    variance = np.average(base @ ranks**2 - (base @ ranks) ** 2, weights=counts.sum(axis=(0, 3)).ravel() + 1)
    hats = np.array([np.interp(ranks, np.linspace(0, states - 1, knots), hat) for hat in np.eye(knots)]).T
    basis = np.kron(hats, np.eye(actions)) * 0.5 / max(0.5, variance**0.5)
    default = _default_covariance(knots, actions)
    coefficients = np.zeros((len(design.groups), len(default)))
    return Population(base, basis, default, default, coefficients, np.ones(design.groups.max() + 1))


def _start(population: Population, design: Design) -> Beliefs:
    centres = design.columns @ population.coefficients
    return Beliefs(centres, np.tile(population.covariance / 2, (len(centres), 1, 1)))


def _chances(family: Family, beliefs: Beliefs) -> np.ndarray:
    chances = np.zeros((len(beliefs.traits), *family.base.shape))
    add_chances(family, beliefs, chances)
    return chances


def _regress(old: Population, design: Design, scores: np.ndarray, weights: np.ndarray) -> Population:
    """A Newton step on the coefficients, then MacKay's update of each feature's prior scale."""
    x, (features, size) = design.columns, old.coefficients.shape
    shape, scales = np.linalg.inv(old.default), old.scales[design.groups]
    ridge = np.kron(np.diag(1 / scales), shape)
    blocks = np.array([(x * column[:, None]).T @ weights.reshape(len(x), -1) for column in x.T])
    curvature = blocks.reshape(features, features, size, size).swapaxes(1, 2).reshape(ridge.shape)
    doubt = np.linalg.inv(curvature + ridge)
    step = doubt @ ((x.T @ scores).ravel() - ridge @ old.coefficients.ravel())
    coefficients = old.coefficients + step.reshape(features, size) / max(1.0, np.abs(step).max())
    learned = np.bincount(
        design.groups, (1 - (doubt * ridge).sum(axis=1)).reshape(features, size).sum(axis=1)
    )
    squares = np.bincount(design.groups, (coefficients @ shape * coefficients).sum(axis=1))
    return replace(old, coefficients=coefficients, scales=(squares + 0.05) / (learned + 1))


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.maximum(values, 1e-12) ** exponent @ vectors.T


def _rescale(old: Population, scores: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Move the covariance until the scores scatter as much as it predicts.

    This is the minorise-maximise update of variance components, taken twice over. It stays positive
    definite, and needs a tenth of EM's rounds when each arm says little.
    """
    precision = np.linalg.inv(old.covariance)
    scatter = scores.T @ scores + _PRIOR_ARMS * precision @ old.default @ precision
    root = _power(weight + _PRIOR_ARMS * precision, 0.5)
    inverse = np.linalg.inv(root)
    once = inverse @ _power(root @ old.covariance @ scatter @ old.covariance @ root, 0.5) @ inverse
    twice = once @ precision @ once
    return (twice + twice.T) / 2


def _trust(counts: np.ndarray, chances: np.ndarray) -> float:
    """The pseudo-counts with the best leave-one-out likelihood. Finite if tilts miss how arms differ."""
    seen = counts > 0
    total = np.broadcast_to(counts.sum(axis=-1, keepdims=True), counts.shape)[seen]
    own, chance, options = counts[seen], chances[seen], 2.0 ** np.r_[20, 10:0:-1]
    return options[np.argmax([own @ np.log((own - 1 + k * chance) / (total - 1 + k)) for k in options])]


def fit(counts: np.ndarray, design: Design) -> Population:
    """The population behind the counts (N, S, A, S)."""
    population, states = _first_guess(counts, design), counts.shape[1]
    observed = _smoothed(counts.sum(axis=0)).reshape(-1, states)
    cells = counts.reshape(len(counts), -1, states)
    beliefs, seen = _start(population, design), cells.sum(axis=2)
    for round_ in range(_ROUNDS):
        family, centres = population.family, design.columns @ population.coefficients
        before = beliefs.traits.copy()
        update_beliefs(family, cells, centres, beliefs, 1 if round_ else 30)
        scores = (beliefs.traits - centres) @ family.precision
        weights = family.precision - family.precision @ beliefs.covariance @ family.precision
        covariance = _rescale(population, scores, weights.sum(axis=0))
        population = replace(_regress(population, design, scores, weights), covariance=covariance)
        if states > 2:  # tilts cannot reshape a row, so scale the base to the cohort's counts
            expected = np.einsum("nc,ncs->cs", seen, _chances(family, beliefs)) + _SMOOTHING * family.base
            population = replace(population, base=_rows(family.base * observed / expected))
        if round_ > 2 and np.sqrt(np.mean((beliefs.traits - before) ** 2)) < _TOLERANCE:
            break
    if states > 2:
        update_beliefs(population.family, cells, design.columns @ population.coefficients, beliefs, 30)
        population = replace(population, trust=_trust(cells, _chances(population.family, beliefs)))
    return population


def estimate(population: Population, counts: np.ndarray, design: Design) -> np.ndarray:
    """Every arm's posterior mean transitions (N, S, A, S)."""
    family, transitions = population.family, np.empty(counts.shape)
    for first in range(0, len(counts), SAMPLE):
        block = slice(first, first + SAMPLE)
        beliefs, cells = _start(population, design.take(block)), counts[block].reshape(-1, *family.base.shape)
        update_beliefs(family, cells, beliefs.traits.copy(), beliefs, 30)
        chances = _chances(family, beliefs)
        if np.isfinite(population.trust):
            chances = _rows(cells + population.trust * chances)
        transitions[block] = chances.reshape(counts[block].shape)
    return transitions
