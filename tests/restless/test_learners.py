"""The C51 and tabular learners against slow references."""

import numpy as np
import pytest

from banditcomm.compiled import rng, simd
from banditcomm.compiled.jit import kernel
from banditcomm.restless.kernels import distribution, epochs, network
from tests.restless import reference
from tests.restless.reference import Loss, step, team


@kernel
def project(head, source, rewards, discount, work, out):
    distribution.project(head, source, simd.load(rewards, 0), discount, work, out)


def projected(atoms, probabilities, rewards, discount):
    head = distribution.Head(1, len(atoms), float(atoms[0]), float(atoms[1] - atoms[0]))
    size = 8 * distribution.row_length(head)
    work, out = np.full((2, 2 * size), np.nan, np.float32)
    project(head, np.float32(probabilities).T.ravel(), np.float32(rewards), discount, work, out)
    assert np.isnan(out[size:]).all()
    return out[:size].reshape(8, -1)[:, : len(atoms)]


def test_projection_loses_no_mass_on_an_atom_or_at_an_edge():
    got = projected([0, 1, 2], [[0.2, 0.3, 0.5]] * 8, [1, 1.01, 0, -0.01, 0, 0, 0, 0], 0.5)
    np.testing.assert_allclose(got[:4], [[0, 0.35, 0.65]] * 2 + [[0.35, 0.65, 0]] * 2, atol=1e-6)


@pytest.mark.parametrize("seed", range(40))
def test_projection_matches_the_textbook(seed):
    generator = np.random.default_rng(seed)
    atoms = np.linspace(-5, 10, generator.choice([2, 3, 6, 16, 51, 54, 200]))
    p, discount = generator.dirichlet(np.ones(len(atoms)), 8), float(generator.choice([0, 0.5, 0.9, 0.99]))
    rewards = (1 - discount) * np.r_[-5, 10, generator.uniform(-5, 10, 6).round(generator.choice([0, 6]))]
    want = reference.project(atoms, p, rewards[:, None] + discount * atoms)
    np.testing.assert_allclose(projected(atoms, p, rewards, discount), want, atol=1e-5)


@pytest.mark.parametrize(
    "sizes",
    [{}, {"hidden": 5, "layers": 1, "atoms": 2}, {"hidden": 19, "layers": 3, "atoms": 16, "env": "sis"}],
)
def test_the_per_sample_gradient_agrees_with_finite_differences(sizes):
    arms = team(arms=2, gradient="per_sample", price=0.2, steps=7, learning_rate=0.01, **sizes)
    arms.train(14)
    weights, used = step(arms)
    loss, real = Loss(arms, 1), np.flatnonzero(weights[1])
    for direction in np.random.default_rng(0).normal(size=(6, len(real))):
        nudge = np.zeros(weights.shape[1])
        nudge[real] = 1e-6 * direction
        slope = (loss.value(weights[1] + nudge) - loss.value(weights[1] - nudge)) / 2e-6
        assert used[1, real] @ direction == pytest.approx(slope, abs=1e-4 * np.linalg.norm(used[1]))
    assert np.abs(np.delete(used[1], real)).max(initial=0) == 0  # padding stays out of the network


def test_adam_and_the_target_network_follow_their_definitions():
    arms = team(arms=1, learning_rate=0.01, target_period=3)
    state, first, second = arms.learner.nets.state[0], 0.0, 0.0
    for t in range(1, 9):
        target = state[network.TARGET].copy()
        (before,), (gradient,) = step(arms)
        first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
        change = 0.01 * first / (1 - 0.9**t) / (np.sqrt(second / (1 - 0.999**t)) + 1e-8)
        np.testing.assert_allclose(state[network.WEIGHTS], before - change, atol=1e-5)
        np.testing.assert_array_equal(state[network.TARGET], before if t % 3 == 1 else target)


def test_tabular_learning_matches_a_plain_loop():
    arms = team("sis", seed=3, arms=2, learner="tabular", price=0.1, buffer=50, replays=15, learning_rate=0.3)
    q = np.zeros((51, 3))
    for epoch in range(30):
        arms.train(epoch + 1)
        replay, stop = arms.learned.replay, 20 * (epoch + 1)
        buffer = replay[np.arange(max(0, stop - 50), stop) % len(replay), 1]
        with np.errstate(over="ignore"):
            key = rng.child(rng.stream(3, epochs.REPLAY), 2 * epoch + 1)
            old = [buffer[rng.below(key, k, len(buffer))] for k in range(20, 35)]
        for state, action, reward, reached in [*buffer[::-1][:20], *old]:
            at = int(state), int(action)
            q[at] += 0.3 * (reward - 0.1 * action + 0.9 * q[int(reached)].max() - q[at])
    np.testing.assert_allclose(arms.policy()[0, 1].reshape(-1, 3)[:51], q, atol=1e-4)
