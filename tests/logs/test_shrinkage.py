"""The estimator against exact posteriors and known populations, and the plans that it leads to."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from banditcomm import plan
from banditcomm.logs.example import simulate
from banditcomm.logs.learning import shrinkage
from banditcomm.logs.learning.shrinkage import Design, estimate, fit
from bench import cohorts

constant = Design.constant


def history(make, arms, weeks, share=0.1):
    rng = np.random.default_rng(5)
    cohort = make(rng, arms)
    return cohort, *simulate(cohort.transitions, weeks, share, rng)


@pytest.mark.parametrize("make", [cohorts.additive, cohorts.ladder])
def test_posterior_means_match_importance_sampling(make):
    cohort, states, actions = history(make, 200, 15, 0.2)
    counts = cohorts.count(states, actions, size := cohort.transitions.shape[1])
    population = fit(counts, constant(200))
    traits = np.random.default_rng(0).multivariate_normal(
        population.centres(constant(1))[0], population.covariance, 50_000
    )
    tilts = (traits @ population.basis.T)[..., None] * np.arange(size)
    chances = softmax(np.log(population.base) + tilts, axis=-1).reshape(len(traits), -1)
    want = softmax(counts[:30].reshape(30, -1) @ np.log(chances).T, axis=1) @ chances
    errors = estimate(population, counts[:30], constant(30)).reshape(30, -1) - want
    assert np.abs(errors).mean() < 0.003 and np.abs(errors).max() < 0.03  # the posteriors' own spread is 0.1


def test_the_population_is_recovered():
    rng = np.random.default_rng(0)
    feature, level, effect = rng.normal(size=(3, 6000))
    odds = np.array([-1, 1])[:, None] + level[:, None, None]
    odds = odds + (0.5 + 0.4 * feature + 0.7 * effect)[:, None, None] * np.arange(2)
    counts = cohorts.count(*simulate(np.stack([expit(-odds), expit(odds)], axis=-1), 60, 0.3, rng), 2)
    population = fit(
        counts, Design(np.array([np.c_[np.ones(6000), feature, rng.normal(size=6000)]] * 2), np.arange(3))
    )
    acting = np.array([0, 1, 0, 1]) @ np.diag(1 / np.diag(population.basis))
    scale = population.basis[0, 0]
    np.testing.assert_allclose(
        population.coefficients[1:] @ population.loadings.T, [0.4 * acting, 0 * acting], atol=0.06
    )
    want = 1 / scale**2 + 0.49 * np.outer(acting, acting)
    np.testing.assert_allclose(population.covariance, want, atol=0.15)


@pytest.mark.parametrize("make", [cohorts.unrelated, cohorts.maternal, cohorts.ladder])
def test_long_logs_speak_for_themselves(make):
    transitions = make(rng := np.random.default_rng(0), 40).transitions
    counts = rng.multinomial(5000, transitions).astype(float)
    assert np.abs(estimate(fit(counts, constant(40)), counts, constant(40)) - transitions).max() < 0.035


def test_ids_that_never_move_stay_finite_and_put():
    counts = np.zeros((400, 2, 2, 2))
    counts[:150, 0, :, 0] = counts[150:300, 1, :, 1] = [180, 20]
    counts[300:] = [[[45, 45], [5, 5]]]
    transitions = estimate(fit(counts, constant(400)), counts, constant(400))
    assert transitions[:150, 0, 0, 0].min() > 0.98 and transitions[150:300, 1, 0, 1].min() > 0.98
    np.testing.assert_allclose(transitions[300:, :, 0], 0.5, atol=0.05)


@pytest.mark.parametrize("make", [cohorts.additive, cohorts.ladder])
def test_plans_from_thin_logs_beat_the_alternatives(make):
    trials = [cohorts.trial(make, 1000, 40, seed) for seed in range(500, 506)]
    for better, worse in [
        *(("plan", other) for other in ("per arm", "each row shrunk alone", "pooled", "random")),
        ("plan with the feature", "plan"),
    ]:
        gains = np.array([trial[better] - trial[worse] for trial in trials])
        assert gains.mean() > 2 * gains.std(ddof=1) / len(gains) ** 0.5, (better, worse)


def test_the_held_out_test_never_sees_its_periods():
    cohort, states, actions = history(cohorts.additive, 300, 26)
    honest = plan(cohorts.frame(cohort, states, actions), 30).summary.held_out
    assert (
        honest.transitions == 300 * 5
        and 0 < honest.gain_low < honest.pooled - honest.model < honest.gain_high
    )
    earlier = cohorts.count(states[:, :21], actions[:, :21], 2).sum(axis=0)
    later = cohorts.count(states[:, 20:], actions[:, 20:], 2).sum(axis=0)
    loss = -(later * np.log(earlier / earlier.sum(axis=-1, keepdims=True))).sum() / later.sum()
    assert honest.pooled == pytest.approx(loss, abs=1e-3)
    states[:, 21:] = states[::-1, 21:].copy()  # habits that change at the split cannot be foreseen
    assert plan(cohorts.frame(cohort, states, actions), 30).summary.held_out.gain_high < 0
    assert plan(cohorts.frame(cohort, states[:, :2], actions[:, :2]), 30).summary.held_out is None


def test_a_sample_fits_the_population_of_a_large_cohort(monkeypatch):
    log = cohorts.frame(*history(cohorts.additive, 3000, 30))
    whole = plan(log, 300, features="feature")
    monkeypatch.setattr(shrinkage, "SAMPLE", 1300)
    part = plan(log, 300, features="feature")
    first, second = (result.transitions[np.argsort(result.columns["id"])] for result in (whole, part))
    assert 0 < np.abs(first - second).mean() < 0.02


def test_draws_have_the_posteriors_mean():
    _, states, actions = history(cohorts.additive, 100, 15)
    counts = cohorts.count(states, actions, 2)
    population = fit(counts, constant(100))
    posterior = shrinkage.infer(population, counts, constant(100))
    drawn = shrinkage.draw_transitions(population, counts, posterior, 500, np.random.default_rng(0))
    np.testing.assert_allclose(drawn.mean(axis=0), estimate(population, counts, constant(100)), atol=0.01)
    tilts = np.log(drawn[..., 1] / drawn[..., 0]).reshape(1000, 100, 4)
    want = np.einsum("cp,npq,cq->nc", population.basis, posterior.covariance, population.basis)
    np.testing.assert_allclose(tilts.var(axis=0).mean(axis=0), want.mean(axis=0), rtol=0.03)


def test_the_held_out_test_never_sees_its_periods_features():
    log = cohorts.frame(*history(cohorts.additive, 300, 26))
    honest = plan(log, 30, features="feature").summary.held_out
    late = log["time"] >= 20
    log.loc[late, "feature"] = log[late].groupby("id")["state"].transform("mean")
    assert plan(log, 30, features="feature").summary.held_out == honest
