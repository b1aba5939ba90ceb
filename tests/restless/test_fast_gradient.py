"""The fast gradient and its guard, against the float64 reference and against `per_sample`."""

import numpy as np
import pytest
from numba import njit

import banditcomm
from banditcomm import ContinuousModel
from banditcomm.restless.kernels import network, nodes
from tests.restless import reference
from tests.restless.reference import gradient_errors, team


@njit
def drift(state, action, parameters, uniform, normal):
    return min(max(state + parameters[0] * (2 * action - 1) + 0.1 * normal, 0.0), 1.0)


def jump(state):
    return float(state > 0.503)


def q_errors(arms):
    """For each arm, how far the Q that it acts on is from its network's, as a share of the atoms' span."""
    nets, states, errors = arms.learner.nets, np.linspace(0, 1, 41), []
    atoms, got = nets.head.lowest + nets.head.spacing * np.arange(51), np.empty((41, 2), np.float32)
    for arm, level in enumerate(arms.learned.levels):
        logits = reference.activations(nets.layers, nets.state[arm, 0], states)[-1].reshape(-1, 2, 51)
        for state, row in zip(states, got, strict=True):
            nodes.interpolate(arms.learned.q[arm], level, np.float32(state), row)
        errors.append(np.abs(got - reference.softmax(logits, axis=2) @ atoms).max() / np.ptp(atoms))
    return np.array(errors)


@pytest.mark.parametrize("sizes", [{}, {"hidden": 9, "atoms": 11, "buffer": 90, "steps": 45}])
def test_it_is_exact_for_finite_states(sizes):
    """Up to float32 rounding, including after samples have left the buffer."""
    arms = team("sis", arms=3, **sizes)
    for epoch in 0, 9, 10, 255:
        assert gradient_errors(arms, epoch).max() < 2e-4
    assert arms.learned.prices[0] > 0


@pytest.mark.parametrize("env", ["synthetic", "armman"])
@pytest.mark.parametrize("rate", [5e-4, 5e-3])
def test_it_is_within_three_percent_for_continuous_states(env, rate):
    arms = team(env, seed=7, arms=5, learning_rate=rate, buffer=4000)
    for epoch in 0, 3, 12, 149, 598:
        assert gradient_errors(arms, epoch).max() < 0.03
    assert rate < 1e-3 or (arms.learned.levels > 1).all()
    assert q_errors(arms).max() < 2e-4


def test_without_its_guard_it_would_be_wrong():
    arms = team(seed=7, arms=5, learning_rate=5e-3, buffer=4000)
    arms.hyper = arms.hyper._replace(guard_period=10**6)
    assert gradient_errors(arms, 598).max() > 0.3


@pytest.mark.parametrize("level", range(2, nodes.FINEST + 1))
def test_a_new_level_starts_from_the_buffer_and_the_target_network(level):
    arms = team(arms=3, learning_rate=3e-3, price=0.1, buffer=500, steps=45, target_period=25)
    arms.train(45)
    arms.learned.levels[:] = level
    arms.set_parameters(arms.learner.parameters(arms.learned))
    assert max(gradient_errors(arms, epoch).max() for epoch in (45, 46, 50, 57)) < 0.005


def test_finer_cells_lower_the_error():
    def error(level):
        arms = team(arms=6, noisy_arms=0, buffer=20, price=0.0, atoms=201)
        arms.learned.levels[:] = level
        return gradient_errors(arms, 5).mean()

    assert error(3) < 0.75 * error(2)


def test_sharp_networks_stop_at_the_finest_level_and_stay_sound():
    """On Chebyshev nodes alone, such a run's error grows to many times the gradient."""
    arms = team(seed=3, arms=6, learning_rate=1e-2, buffer=1000, epochs=5000)
    assert gradient_errors(arms, 4999).max() < 0.15
    assert arms.learned.levels.min() >= 1 and arms.learned.levels.max() == nodes.FINEST


@pytest.mark.parametrize("reward", [jump, lambda s: np.sin(6 * s)])
def test_cells_follow_a_users_reward(reward):
    model = ContinuousModel(drift, [0.02, 0.05], reward=reward, budget=1)
    arms = team(model, learner="c51", learning_rate=5e-4, buffer=2000)
    assert max(gradient_errors(arms, epoch).max() for epoch in (5, 50, 300)) < 0.02


def test_the_guard_checks_weights_that_are_set_from_outside():
    arms = team(arms=2, learning_rate=2e-3)
    arms.train(101)
    parameters = arms.learner.parameters(arms.learned)
    network.unpack(arms.learner.nets.layers, parameters)[0][0][1] *= 15
    before = arms.learned.levels.copy()
    arms.set_parameters(parameters)
    assert arms.learned.levels[0] == before[0] and arms.learned.levels[1] > before[1]
    assert q_errors(arms).max() < 2e-4
    assert gradient_errors(arms, 101).max() < 0.03


def test_a_result_records_refinement_and_says_when_it_was_not_enough():
    def sharpen(view):
        return banditcomm.Mix(np.diag([1, 1, 1 if view.round else 8]))

    methods = {"plain": "no_comm", "sharp": sharpen}
    result = banditcomm.rmab(methods=methods, arms=3, epochs=60, comm_start=50, seeds=1)
    assert result["plain.nodes"].tolist() == [[8, 8, 8]] and result["sharp.nodes"].tolist() == [[8, 8, 32]]
    assert result["plain.q_error"].max() <= 5e-5 < 1e-3 < result["sharp.q_error"][0, 2]
    assert "sharp: in 1 of 3 arms" in result.table().note and "plain:" not in result.table().note
    assert "no_comm.nodes" not in banditcomm.rmab("sis", methods="no_comm", arms=2, epochs=2, seeds=1)


@pytest.mark.parametrize(
    "settings",
    [
        {"env": "synthetic", "learning_rate": 2e-3},
        {"env": "armman", "hidden": 40},
        {"env": ContinuousModel(drift, [0.02, 0.05, 0.1, 0.2], reward=jump), "learning_rate": 1e-3},
    ],
)
def test_returns_are_within_a_thousandth_of_per_samples(settings):
    """One flipped decision can move a seed by several percent either way, so a quick test takes the median.

    bench/gradient.py compares the means, on many seeds.
    """
    settings = settings | {"arms": 4, "budget": 2, "learner": "c51", "buffer": 200, "epochs": 200, "seeds": 9}
    fast, slow = (
        banditcomm.rmab(methods="no_comm", gradient=kind, **settings).returns("no_comm")
        for kind in ("fast", "per_sample")
    )
    assert np.median(np.abs(fast / slow - 1)) < 1e-3
