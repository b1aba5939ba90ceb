"""The bound and `oracle` for step functions, against answers that are known exactly."""

import itertools

import numpy as np
import pytest
from numba import njit

from banditcomm import Armman, ContinuousModel, maternal_health, rmab
from banditcomm.restless.models import refinement, truth
from banditcomm.restless.models.sampling import LATTICES, lattice
from tests.restless.reference import scenario


@njit
def step(state, action, parameters, uniform, normal):
    up, down, noise, hazard = parameters[0], parameters[1], parameters[2], parameters[3]
    if uniform < hazard and normal > 0:
        return 0.0
    return min(max(state + (up if action else -down) + noise * normal, 0.0), 1.0)


@pytest.fixture(autouse=True)
def less_work(monkeypatch):
    """The stated error must hold however little work is done."""
    monkeypatch.setattr(refinement, "_CALLS", 2e6)
    monkeypatch.setattr(refinement, "WORK", 6e7)


def bound(model, steps, **settings):
    drawn = scenario(model, eval_steps=steps, **settings)
    return truth.upper_bound(model, drawn.settings, drawn.arms[0])


def run(model, **settings):
    return rmab(model, methods="oracle", upper_bound=True, epochs=1, threads=1, **settings)


def mean_after(rise):
    """The mean of min(s + rise, 1) for a uniform s."""
    return 1 - np.maximum(1 - rise, 0) ** 2 / 2


def test_a_step_of_less_than_half_a_cell_counts():
    model = ContinuousModel(step, np.tile([0.008, 0, 0, 0], (10, 1)), budget=10)
    result, exact = run(model, seeds=2, final_episodes=1000), 10 * mean_after(0.008 * np.arange(1, 11)).sum()
    assert result["upper_bound"] == pytest.approx(exact, abs=result["upper_bound_error"][0])
    assert result.returns("oracle").mean() == pytest.approx(exact, abs=0.7)  # 3.5 standard errors
    assert "more than 54.3, with an estimated numerical error of" in " ".join(str(result).split())


@pytest.mark.parametrize(("up", "steps"), [(0.00037, 1000), (0.0041, 100), (0.13, 10)])
@pytest.mark.parametrize("paid", ["arrival", "current"])
def test_a_drift_towards_a_jump_in_the_reward(up, steps, paid):
    model = ContinuousModel(step, [[up, 0, 0, 0]], reward=lambda state: state > 0.7, paid=paid, budget=1)
    exact = np.minimum(0.3 + up * (np.arange(steps) + (paid == "arrival")), 1).sum()
    value, error = bound(model, steps)
    assert abs(value - exact) <= error < 0.02 * exact


@pytest.mark.parametrize("hazard", [0.0007, 0.013, 0.3])
def test_a_rare_reset_that_needs_both_draws(hazard):
    value, error = bound(ContinuousModel(step, [[0, 0, 0, hazard]], budget=1), 300)
    exact = (0.5 * (1 - hazard / 2) ** np.arange(1, 301)).sum()
    assert abs(value - exact) <= error < 0.05 * exact


def test_tiny_noise_does_not_hide_a_slow_drift():
    """Far from the ends the density stays uniform, so the drift alone carries mass over the threshold."""
    model = ContinuousModel(step, [[0, 0.001, 0.002, 0]], reward=lambda state: state > 0.5, budget=0)
    value, error = bound(model, 200)
    exact = (0.5 - 0.001 * np.arange(1, 201)).sum()
    assert abs(value - exact) <= error + 1e-4 * exact < 0.01 * exact


def test_a_scarce_budget_and_many_equal_arms():
    """The relaxation calls the lowest fifth, which never reaches 1, so each call is worth the steps left."""
    value, error = bound(ContinuousModel(step, np.tile([0.003, 0, 0, 0], (500, 1)), budget=100), 50)
    assert value == pytest.approx(
        500 * 50 * 0.5 + 100 * 0.003 * np.arange(51).sum(), abs=error + 1e-4 * value
    )


def test_oracle_nears_the_best_joint_policy_for_slow_arms():
    """Two arms that move by multiples of 0.005 are a finite problem, which backward induction solves."""
    moves, steps = np.array([[2, 1], [1, 1]]), 300
    states = np.arange(401) / 2  # in units of 0.005. Arms start at the halves, and the ends lead to the rest
    reached = [
        [np.searchsorted(states, (states + d).clip(0, 200)) for d in (-down, up)] for up, down in moves
    ]
    pay, values = np.add.outer(*[1.0 * (states > 121.25)] * 2), 0.0
    for _ in range(steps):
        choices = (pair for pair in itertools.product((0, 1), repeat=2) if sum(pair) < 2)
        values = np.max([(pay + values)[np.ix_(reached[0][a], reached[1][b])] for a, b in choices], axis=0)
    best = values[1::2, 1::2].mean()
    model = ContinuousModel(
        step, np.c_[moves / 200, np.zeros((2, 2))], reward=lambda s: s > 0.60625, budget=1
    )
    result = run(model, seeds=1, eval_steps=steps, final_episodes=1000)
    assert 0.92 * best < result.returns("oracle")[0] < 1.02 * best
    assert result["upper_bound"][0] + result["upper_bound_error"][0] > 0.998 * best


def test_a_narrow_built_in_walk_is_treated_as_a_step_function():
    counts = np.tile([[[1e6, 0], [1e6, 8e3]], [[0, 1e6], [0, 1e6]]], (3, 1, 1, 1))  # drift and spread 0.002
    result = run(Armman(counts), seeds=1, budget=3, eval_steps=50)
    assert result["upper_bound"] == pytest.approx(3 * mean_after(0.002 * np.arange(1, 51)).sum(), rel=0.003)


def test_seeds_share_a_users_bound_unless_their_rewards_differ(monkeypatch):
    calls, solve = [], truth.least_bound
    monkeypatch.setattr(truth, "least_bound", lambda *given: calls.append(given[2]) or solve(*given))
    result = run(maternal_health(7), seeds=3, eval_steps=13)
    assert calls.count(13) == 1
    assert not result["upper_bound_error"].any() and "numerical error" not in str(result)
    assert len(set(run(maternal_health(7), seeds=3, eval_steps=13, reward_spread=0.5)["upper_bound"])) == 3


@pytest.mark.parametrize("size", [size for size in LATTICES if size > 300])
def test_the_draws_are_independent_and_have_the_right_moments(size):
    uniform, normal, weights = lattice(size)
    moments = [normal, normal**2, uniform, uniform**2, uniform * normal, uniform * normal**2]
    assert np.array(moments) @ weights == pytest.approx([0, 1, 1 / 2, 1 / 3, 0, 1 / 2], abs=2e-4)
