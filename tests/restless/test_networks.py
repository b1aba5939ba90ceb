"""A network means the same with either width of vector, and in the layout that 0.1.0 stored."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy.special import softmax

import banditcomm
from banditcomm.compiled import simd
from banditcomm.compiled.jit import kernel
from banditcomm.restless.kernels import distribution, network
from tests.restless import reference


@kernel
def both_passes(layers, head, state, activations, deltas, q, gradient):
    distribution.predict(layers, head, state[network.WEIGHTS], activations, q)
    network.backward(layers, state, activations, deltas, gradient)


def test_both_passes_match_the_reference_at_any_size():
    for seed in range(30):
        generator = np.random.default_rng(seed)
        actions, atoms = generator.integers(1, 4), generator.integers(2, 20)
        layers = network.layer_table(
            [1, *generator.integers(1, 35, generator.integers(1, 4)), actions * atoms]
        )
        state, inputs = simd.zeros(4, network.parameter_count(layers)), generator.random(8)
        network.initialise(layers, state[0], generator)
        activations, deltas = np.full((2, network.activation_count(layers)), np.nan, np.float32)
        delta, start = generator.normal(size=(8, actions * atoms)), network.first_output(layers)
        activations[:8], deltas[start:] = inputs, 0
        deltas[start : start + delta.size] = delta.T.ravel()
        head, q, gradient = (
            distribution.Head(actions, atoms, -1.0, 0.5),
            simd.zeros(8 * actions),
            0 * state[0],
        )
        both_passes(layers, head, state, activations, deltas, q, gradient)
        values = reference.activations(layers, state[0], inputs)
        p = softmax(values[-1].reshape(8, actions, atoms), axis=2)
        np.testing.assert_allclose(activations[start:][: p.size], p.reshape(8, -1).T.ravel(), atol=1e-5)
        np.testing.assert_allclose(q, (p @ (0.5 * np.arange(atoms) - 1)).T.ravel(), atol=1e-4)
        np.testing.assert_allclose(
            gradient, reference.backpropagate(layers, state[0], values, delta), atol=1e-4
        )


def test_they_match_on_a_processor_without_sixteen_lanes():
    test = test_both_passes_match_the_reference_at_any_size.__name__
    program = f"import {__name__} as tests; assert tests.simd.WIDE == 8; tests.{test}()"
    environment = os.environ | {"NUMBA_CPU_NAME": "generic"}
    subprocess.run(
        [sys.executable, "-c", program], env=environment, cwd=Path(__file__).parents[2], check=True
    )


def test_a_policy_stored_by_the_first_release_acts_as_it_did():
    """The file holds 3 arms with 5 hidden units and 11 atoms. The numbers are what 0.1.0 gave for it."""
    policy = banditcomm.load(Path(__file__).with_name("policy_0.1.0.npz")).policy("no_comm")
    states = [[0.0, 0.4, 1.0], [0.9, 0.1, 0.5]]
    values = [
        [[5.67033, 6.09127], [4.00967, 4.07345], [6.99415, 6.57372]],
        [[5.68633, 6.12369], [3.95335, 4.02392], [6.97781, 6.55679]],
    ]
    np.testing.assert_allclose(policy.values(states), values, atol=2e-5)
    assert policy.actions(states).tolist() == [[1, 0, 0], [1, 0, 0]]
