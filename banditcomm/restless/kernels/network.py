"""A tanh network with Adam. It works on a *tile* of eight inputs at a time, one per lane.

Parameters are one flat vector. Activations are one flat vector too, with a pack for each neuron.
"""

import math
from collections.abc import Sequence

import numpy as np

from banditcomm.compiled.jit import body, inline
from banditcomm.compiled.simd import LANES, load, padded, root, splat, store, tanh, total, transpose
from banditcomm.restless.kernels import blocks
from banditcomm.restless.kernels.blocks import add, clear

WEIGHTS, TARGET, MOMENT_1, MOMENT_2 = range(4)  # the rows of one network's state
INPUTS, OUTPUTS, STRIDE, MATRIX, BIAS, FIRST_ACTIVATION = range(6)  # the columns of a layer table


def layer_table(sizes: Sequence[int]) -> np.ndarray:
    """One row per layer, saying where its matrix, bias and inputs start. A last row holds the totals.

    A matrix is stored as (inputs, outputs), with the outputs padded to whole packs.
    """
    rows, parameter, activation = [], 0, 0
    for inputs, outputs in zip(sizes, [*sizes[1:], 0], strict=True):
        bias = parameter + inputs * padded(outputs)
        rows.append([inputs, outputs, padded(outputs), parameter, bias, activation])
        parameter = bias + padded(outputs)
        activation += (padded(inputs) if activation else inputs) * LANES
    return np.array(rows, np.int64)


def parameter_count(layers: np.ndarray) -> int:
    return int(layers[-1, MATRIX])


def activation_count(layers: np.ndarray) -> int:
    return int(layers[-1, FIRST_ACTIVATION] + layers[-2, STRIDE] * LANES)


def unpack(layers: np.ndarray, theta: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Views of each layer's matrix (..., inputs, outputs) and bias (..., outputs)."""
    return [
        (theta[..., matrix:bias].reshape(*theta.shape[:-1], n, stride)[..., :m], theta[..., bias : bias + m])
        for n, m, stride, matrix, bias, _ in layers[:-1]
    ]


def initialise(layers: np.ndarray, theta: np.ndarray, generator: np.random.Generator) -> None:
    """Draw weights and biases from U(-1, 1) / sqrt(fan-in). Padding stays 0, and gets no gradient."""
    for matrix, bias in unpack(layers, theta):
        for part in matrix, bias:
            part[...] = generator.uniform(-1, 1, part.shape) / math.sqrt(matrix.shape[-2])


@body
def forward(layers: np.ndarray, theta: np.ndarray, activations: np.ndarray) -> None:
    """Fill `activations` from the inputs at its start. The last layer is linear."""
    for k in range(len(layers) - 1):
        inputs, stride, x, y = (
            layers[k, INPUTS],
            layers[k, STRIDE],
            layers[k, FIRST_ACTIVATION],
            layers[k + 1, FIRST_ACTIVATION],
        )
        matrix, bias = layers[k, MATRIX], layers[k, BIAS]
        for j in range(0, stride, LANES):
            block = blocks.repeat_each(theta, bias + j)
            for i in range(inputs):
                block = blocks.add_outer(
                    block, theta, matrix + i * stride + j, load(activations, x + i * LANES)
                )
            blocks.store_block(activations, y + j * LANES, block)
        for j in range(y, y + stride * LANES * (k < len(layers) - 2), LANES):
            store(activations, j, tanh(load(activations, j)))


@body
def backward(
    layers: np.ndarray, theta: np.ndarray, activations: np.ndarray, deltas: np.ndarray, out: np.ndarray
) -> None:
    """Add one tile's gradient to `out`. `deltas` is like `activations`, with the last layer's given."""
    for k in range(len(layers) - 2, -1, -1):
        inputs, stride, x, y = (
            layers[k, INPUTS],
            layers[k, STRIDE],
            layers[k, FIRST_ACTIVATION],
            layers[k + 1, FIRST_ACTIVATION],
        )
        matrix, bias = layers[k, MATRIX], layers[k, BIAS]
        clear(deltas, x, y)
        for j in range(0, stride, LANES):
            by_output = blocks.load_block(deltas, y + j * LANES)
            for i in range(inputs if k else 0):
                add(deltas, x + i * LANES, blocks.combine(by_output, theta, matrix + i * stride + j))
            by_lane = transpose(by_output)
            add(out, bias + j, blocks.sum_block(by_lane))
            for i in range(inputs):
                add(out, matrix + i * stride + j, blocks.combine(by_lane, activations, x + i * LANES))
        for i in range(x, y, LANES):
            store(deltas, i, load(deltas, i) * (1.0 - load(activations, i) * load(activations, i)))


@body
def adam(state: np.ndarray, gradient: np.ndarray, rate: float, step: int) -> None:
    """Step number `step`, from 1, of Adam (Kingma and Ba 2015)."""
    theta, first, second = state[WEIGHTS], state[MOMENT_1], state[MOMENT_2]
    correction = math.sqrt(1.0 - 0.999 ** float(step))
    size, floor = splat(rate * correction / (1.0 - 0.9 ** float(step))), splat(1e-8 * correction)
    for i in range(0, len(theta), LANES):
        g = load(gradient, i)
        m, v = 0.9 * load(first, i) + 0.1 * g, 0.999 * load(second, i) + 0.001 * (g * g)
        store(first, i, m)
        store(second, i, v)
        store(theta, i, load(theta, i) - size * m / (root(v) + floor))


@inline
def running_square(state: np.ndarray, steps: int) -> float:
    """Adam's running mean of the squared gradient norm after `steps` steps. Its root scales every step."""
    squares = splat(0.0)
    for i in range(0, state.shape[1], LANES):
        squares += load(state[MOMENT_2], i)
    return total(squares) / (1.0 - 0.999 ** float(steps))
