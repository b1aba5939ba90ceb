"""The kinds of reward error, and what `consensus` and `pooled` make of them."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

import banditcomm
from banditcomm import FiniteModel, InputError
from banditcomm.restless.defaults import model_of, resolve
from banditcomm.restless.methods.rewards import evidence
from banditcomm.restless.methods.rewards.pooling import pool
from banditcomm.restless.methods.rewards.repair import repair
from banditcomm.restless.methods.rewards.tables import Tables, distinct
from banditcomm.restless.models.base import at_centres
from banditcomm.restless.scenario import draw_scenario
from banditcomm.restless.settings import NOISE_KINDS, RmabSettings


def drawn(env="sis", seed=0, **settings):
    """The true and the observed rewards, and the noisy arms."""
    model = model_of(given := RmabSettings(env, **settings))
    one = draw_scenario(model, resolve(model, given), range(seed, seed + 1))
    return at_centres(one.true, model.grid), at_centres(one.observed, model.grid), one.noisy[0]


def tables(rewards):
    return Tables(rewards, np.ones(rewards.shape, bool), np.linspace(0, 1, rewards.shape[1]))


def flat(rewards, arms):
    states = np.shape(rewards)[-1]
    return FiniteModel(np.full((arms, states, 2, states), 1 / states), rewards, budget=1)


def test_smooth_errors_are_sines_of_the_stated_size_and_frequency():
    rewards = np.r_[0, np.full(49, 0.5), 1]
    true, observed, _ = drawn(flat(rewards, 200), noisy_arms=200, noise_kind="smooth", noise_scale=0.5)
    errors = (observed - true)[:, 1:-1]
    cosines = (errors[:, 1:-1] * (errors[:, 2:] + errors[:, :-2])).sum(1) / (
        2 * (errors[:, 1:-1] ** 2).sum(1)
    )
    frequencies = 50 * np.arccos(cosines) / (2 * np.pi)
    assert (frequencies.min(), frequencies.max()) == pytest.approx((0.5, 1.2), abs=0.02)
    np.testing.assert_allclose(np.abs(errors).max(axis=1), 0.3, atol=0.005)


def test_understated_errors_are_a_share_of_the_true_reward():
    true, observed, noisy = drawn(arms=300, noise_kind="understated")
    shares = 1 - observed[noisy, -1]
    np.testing.assert_allclose(observed[noisy], true[noisy] * (1 - shares[:, None]), atol=1e-6)
    assert (shares.min(), shares.max()) == pytest.approx((0.2, 1), abs=0.02)


def test_grouped_errors_are_shared_by_threes():
    _, observed, noisy = drawn(arms=10, noise_kind="grouped")
    firsts = np.unique(observed[noisy], axis=0, return_index=True, return_counts=True)[1:]
    assert sorted(zip(*firsts, strict=True)) == [(0, 3), (3, 3), (6, 2)]


def test_noisy_states_confines_the_error_to_one_run():
    true, observed, noisy = drawn(arms=300, noisy_states=0.2, noise_scale=0, noise_bias=-1e-3)
    wrong = (np.abs(observed - true) > 1e-5)[noisy, 1:]
    whole = wrong[wrong.sum(axis=1) == 10]
    assert len(whole) > 0.9 * len(
        wrong
    )  # the others include a state at an end, which clipping or the top spares
    assert all(np.ptp(np.flatnonzero(row)) == 9 for row in whole)
    assert len({row.argmax() for row in whole}) > 35


@pytest.mark.parametrize("env", ["synthetic", "sis"])
def test_a_domain_takes_a_users_table_or_function(env):
    top, line = (50 if env == "sis" else 1), np.linspace(0, 1, 51)
    for observed in [line, 2 * line, line], lambda state, arm: state / top * (1 + arm % 2):
        true, seen, noisy = drawn(env, arms=3, observed=observed)
        assert noisy.tolist() == [False, True, False]
        np.testing.assert_allclose(seen, true * [[1], [2], [1]], atol=0.011)
    assert drawn(env, arms=3, observed=np.sqrt)[2].all()
    result = banditcomm.rmab(env, arms=3, observed=1 - line, methods="solo,oracle", epochs=30, seeds=2)
    assert (result.returns("solo") < result.returns("oracle") - 1).all()


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"observed": np.zeros(50)}, "observed"),
        ({"observed": lambda: 0}, "observed"),
        ({"observed": lambda state: np.nan}, "observed"),
        ({"observed": np.zeros(51), "noisy_arms": 3}, "noisy_arms"),
        ({"observed": np.zeros(51), "noise_kind": "smooth"}, "noise_kind"),
        ({"noise_kind": "smooth", "noise": "uniform"}, "noise"),
        ({"methods": "pooled", "groups": [0, 1]}, "groups"),
        ({"methods": "pooled", "groups": {"a": range(21), "b": [3]}}, "groups"),
        ({"groups": [0] * 21}, "groups"),
    ],
)
def test_bad_errors_and_groups_are_refused(settings, name):
    with pytest.raises(InputError, match=f"^{name}: "):
        banditcomm.rmab(**settings)


def test_the_accounts_densities_are_those_of_their_gaussians():
    rng = np.random.default_rng(0)
    seen = rng.random((2, 14)) < 0.8
    rewards, common, x = seen * rng.random((2, 14)), rng.random(14), np.linspace(0, 1, 14)
    accounts = evidence.Accounts(Tables(rewards, seen, x), common[None], np.zeros((2, 14)))
    for k, cells in enumerate(map(np.flatnonzero, seen)):
        y, g, curves = rewards[k, cells] - 0.5, common[cells] - 0.5, accounts.curves[cells]
        white = 1 + evidence.SPREADS[6] ** 2 * np.eye(len(y))
        want = multivariate_normal.logpdf(y, 0.6 * g, white + 0.4**2 * np.outer(g, g))
        assert accounts.noisy(0.6, 0.4)[0][k, 0, 6] == pytest.approx(want)
        want = multivariate_normal.logpdf(y, 0 * g, white + np.outer(g, g) + curves @ curves.T)
        assert accounts.bent()[k, 0, 9 + 6] == pytest.approx(want)
        terms = np.diff(np.c_[g, curves], axis=0)
        walk = evidence.STEPS[7] ** 2 * np.diag(np.diff(cells)) + terms @ terms.T
        want = multivariate_normal.logpdf(np.diff(y), cov=walk) + multivariate_normal.logpdf(0)
        assert accounts.wandering()[k, 0, 9 + 7] == pytest.approx(want)


def test_tables_merge_on_their_overlap_and_gaps_are_interpolated():
    line = np.linspace(0, 1, 11)
    seen = np.array([line < 0.75, (line > 0.25) | (line == 0), line >= 0])
    partial = Tables(seen * [line, line, line**2], seen, line)
    merged, rows = distinct(partial, 1e-5)
    assert rows[0] == rows[1] != rows[2]
    np.testing.assert_allclose(merged.rewards[rows[0]], line)
    np.testing.assert_allclose(partial.filled()[1], line)


@pytest.mark.parametrize(
    "changes",
    [{}, {"reward_spread": 0.4}, {"noise": "uniform"}, {"noise_bias": 0.2}, {"noise_kind": "grouped"}],
)
def test_consensus_finds_the_noisy_arms_and_repairs_their_rewards(changes):
    true, observed, noisy = drawn("synthetic", arms=200, **changes)
    verdict = repair(tables(observed), 0.006)
    np.testing.assert_array_equal(verdict.noisy, noisy)
    assert not verdict.undecided.any()
    assert np.abs(verdict.rewards - true).mean() < 0.15 * np.abs(observed - true).mean()


def test_faint_errors_on_every_arm_shrink():
    true, observed, _ = drawn(noisy_arms=32, noise_scale=0.05)
    assert np.abs(repair(tables(observed), 1e-5).rewards - true).mean() < 0.4 * np.abs(observed - true).mean()


TRUE_REWARDS = {
    "unrelated": lambda rng, shape: rng.random(shape),
    "weighted": lambda rng, shape: rng.random((shape[0], 1)) * rng.random(shape[1]),
    "powers": lambda rng, shape: np.linspace(0, 1, shape[1]) ** rng.uniform(0.3, 3, (shape[0], 1)),
    "thresholds": lambda rng, shape: 1.0 * (np.linspace(0, 1, shape[1]) > rng.random((shape[0], 1))),
    "rising": lambda rng, shape: np.sort(rng.random(shape)),
    "one state": lambda rng, shape: np.eye(shape[1])[rng.integers(shape[1], size=shape[0])],
}


@pytest.mark.parametrize("kind", TRUE_REWARDS)
def test_consensus_leaves_clean_rewards_alone(kind):
    rng, flagged = np.random.default_rng(77), []
    for shape in [(arms, states) for arms in (2, 7, 33, 120) for states in (2, 5, 11, 24, 51)]:
        rewards = TRUE_REWARDS[kind](rng, shape)
        verdict = repair(tables(rewards), 1e-5)
        np.testing.assert_array_equal(verdict.rewards[~verdict.noisy], rewards[~verdict.noisy])
        assert shape[1] > 5 or verdict.undecided.all()
        flagged += [*verdict.noisy]
    assert np.mean(flagged) <= 0.01


def test_a_few_arms_that_agree_on_a_rough_reward_keep_it():
    rewards = np.tile(np.linspace(0, 1, 21), (15, 1))
    rewards[:3] = np.arange(21) % 2
    np.testing.assert_array_equal(repair(tables(rewards), 1e-5).rewards, rewards)


def test_consensus_does_no_harm_to_six_clean_two_state_arms():
    p = np.array([[0.1, 0.8], [0.3, 0.9]])
    six = np.tile(np.stack([1 - p, p], axis=-1), (6, 1, 1, 1))
    model = FiniteModel(six, np.linspace(0.1, 1, 6)[:, None] * [0, 1], budget=2)
    result = banditcomm.rmab(model, methods="solo,consensus,oracle", seeds=3)
    np.testing.assert_array_equal(result.returns("consensus"), result.returns("solo"))
    assert result.returns("consensus").mean() > 0.99 * result.returns("oracle").mean()
    assert not result["consensus.judged_noisy"].any()
    assert "could not tell for 100.0%" in repr(result)


@pytest.mark.parametrize("kind", NOISE_KINDS)
@pytest.mark.parametrize("states", [4, 30])
def test_pooling_recovers_the_common_reward(kind, states):
    rewards = np.r_[0, np.random.default_rng(states).random(states - 2), 1]
    true, observed, _ = drawn(flat(rewards, 40), noisy_arms=32, noise_kind=kind)
    np.testing.assert_allclose(pool(tables(observed), 1e-5), true[0], atol=0.2 / states)


def test_pooling_averages_when_every_table_is_wrong():
    true, observed, _ = drawn(noisy_arms=32, noise_scale=0.1)
    assert np.abs(pool(tables(observed), 1e-5) - true[0]).mean() < 0.3 * np.abs(observed - true).mean()


def test_pooled_keeps_named_groups_apart_and_states_its_assumption():
    """The action is the next state. In each group, one arm of five sees its rewards reversed."""
    true = np.repeat([[0.2, 0.9], [0.9, 0.2]], 5, axis=0)
    observed = np.where(np.arange(10)[:, None] % 5 == 0, true[:, ::-1], true)
    model = FiniteModel(np.tile(np.eye(2), (10, 2, 1, 1)), true, observed=observed, budget=10)
    groups = {"north": range(5), "south": range(5, 10)}
    result = banditcomm.rmab(model, methods="solo,pooled", groups=groups, epochs=20, seeds=1)
    assert (result.returns("solo")[0], result.returns("pooled")[0]) == pytest.approx((76, 90))
    assert "pooled assumes that the arms in each of 2 groups share one true reward" in repr(result)
    assert "2 groups" in result.as_json()["methods"]["pooled"]["assumption"]


def test_solo_shares_nothing():
    """At a fixed price and with a budget that never binds, an arm's plan ignores the others' rewards."""
    line = np.linspace(0, 1, 51)
    settings = {"methods": "solo", "arms": 3, "budget": 3, "price": 0.05, "epochs": 60, "seeds": 1}
    one, other = (
        banditcomm.rmab(observed=[line**2, rest, rest], keep_policies=True, **settings)["solo.policy"][0]
        for rest in (line, 1 - line)
    )
    np.testing.assert_array_equal(one[0], other[0])
    assert not np.allclose(one[1], other[1])
