"""A tanh network with Adam. It works on a *tile* of eight inputs at a time, one per lane.

Parameters are one flat vector. Activations are one flat vector too, with a pack for each neuron.
"""

import math
from collections.abc import Sequence

import numpy as np

from banditcomm.compiled.jit import body, inline
from banditcomm.compiled.simd import (
    GROUP,
    LANES,
    WIDE,
    WIDEST,
    add_packs,
    deinterleave,
    interleave,
    load,
    load_wide,
    padded,
    prefetch,
    root,
    store,
    stretch,
    tanh,
    transpose,
)
from banditcomm.restless.kernels import blocks
from banditcomm.restless.kernels.blocks import add_wide, clear

WEIGHTS, TARGET, MOMENT_1, MOMENT_2 = range(4)  # the rows of one network's state
INPUTS, OUTPUTS, STRIDE, MATRIX, BIAS, FIRST_ACTIVATION = range(6)  # the columns of a layer table


def layer_table(sizes: Sequence[int]) -> np.ndarray:
    """One row per layer, saying where its matrix, bias and inputs start. A last row holds the totals.

    A matrix is stored as (inputs, outputs), with the outputs padded to whole vectors on any processor.
    After the first layer, the inputs are padded to whole blocks.
    """
    rows: list[list[int]] = []
    parameter = activation = 0
    for inputs, outputs in zip(sizes, [*sizes[1:], 0], strict=True):
        stride = padded(outputs, WIDEST)
        bias = parameter + (padded(inputs) if rows else inputs) * stride
        rows.append([inputs, outputs, stride, parameter, bias, activation])
        parameter = bias + stride
        activation += padded(inputs, WIDEST) * LANES if activation else padded(inputs * LANES, WIDEST)
    return np.array(rows, np.int64)


def parameter_count(layers: np.ndarray) -> int:
    return int(layers[-1, MATRIX])


def activation_count(layers: np.ndarray) -> int:
    return int(layers[-1, FIRST_ACTIVATION] + layers[-2, STRIDE] * LANES)


def unpack(layers: np.ndarray, theta: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Views of each layer's matrix (..., inputs, outputs) and bias (..., outputs)."""
    return [
        (
            theta[..., matrix : matrix + n * stride].reshape(*theta.shape[:-1], n, stride)[..., :m],
            theta[..., bias : bias + m],
        )
        for n, m, stride, matrix, bias, _ in layers[:-1]
    ]


def repack(layers: np.ndarray, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same networks in the layout of `layer_table`. A stored table may pad its matrices otherwise."""
    table = layer_table(layers[:, INPUTS].tolist())
    moved = np.zeros((*theta.shape[:-1], parameter_count(table)), np.float32)
    for (matrix, bias), source in zip(unpack(table, moved), unpack(layers, theta), strict=True):
        matrix[...], bias[...] = source
    return table, moved


def initialise(layers: np.ndarray, theta: np.ndarray, generator: np.random.Generator) -> None:
    """Draw weights and biases from U(-1, 1) / sqrt(fan-in). Padding stays 0, and gets no gradient."""
    for matrix, bias in unpack(layers, theta):
        for part in matrix, bias:
            part[...] = generator.uniform(-1, 1, part.shape) / math.sqrt(matrix.shape[-2])


@inline
def first_output(layers: np.ndarray) -> int:
    """Where the last layer starts among the activations."""
    return layers[len(layers) - 1, FIRST_ACTIVATION]


@body
def forward(layers: np.ndarray, theta: np.ndarray, activations: np.ndarray) -> None:
    """Fill `activations` from the inputs at its start. The last layer is linear."""
    for k in range(len(layers) - 1):
        inputs, outputs, stride = layers[k, INPUTS], layers[k, OUTPUTS], layers[k, STRIDE]
        matrix, bias = layers[k, MATRIX], layers[k, BIAS]
        x, y = layers[k, FIRST_ACTIVATION], layers[k + 1, FIRST_ACTIVATION]
        for j in range(0, outputs, WIDE):
            block = blocks.groups(theta, bias + j)
            for i in range(inputs):
                weights = blocks.groups(theta, matrix + i * stride + j)
                block = blocks.add_outer(block, weights, stretch(load(activations, x + i * LANES)))
            blocks.store_interleaved(activations, y + j * LANES, block)
        if k < len(layers) - 2:
            for j in range(y, y + outputs * LANES, WIDE):
                store(activations, j, tanh(load_wide(activations, j)))


@body
def backward(
    layers: np.ndarray, state: np.ndarray, activations: np.ndarray, deltas: np.ndarray, out: np.ndarray
) -> None:
    """Add one tile's gradient to `out`.

    `deltas` is laid out like `activations`. It comes with the loss's derivatives in the last layer, and
    zeros in that layer's padding. Adam's moments are fetched on the way, since it comes next.
    """
    for k in range(len(layers) - 2, -1, -1):
        inputs, outputs, stride = layers[k, INPUTS], layers[k, OUTPUTS], layers[k, STRIDE]
        matrix, bias = layers[k, MATRIX], layers[k, BIAS]
        x, y = layers[k, FIRST_ACTIVATION], layers[k + 1, FIRST_ACTIVATION]
        for j in range(0, outputs, WIDE):
            by_lane = transpose(blocks.interleaved_packs(deltas, y + j * LANES))
            add_wide(out, bias + j, blocks.sum_block(by_lane))
            for i in range(inputs):
                prefetch(state[MOMENT_1], matrix + i * stride + j)
                lanes = blocks.wide_numbers(activations, x + i * LANES)
                add_wide(out, matrix + i * stride + j, blocks.combine(lanes, by_lane))
        if k > 0:
            for i in range(0, inputs, LANES):
                block = blocks.zeros()
                for j in range(0, outputs, GROUP):
                    prefetch(state[MOMENT_2], matrix + i * stride + j * LANES)
                    weights = blocks.groups(state[WEIGHTS], matrix + i * stride + j, stride)
                    block = blocks.add_outer(block, weights, interleave(load_wide(deltas, y + j * LANES)))
                for row in range(LANES):
                    activation = load(activations, x + (i + row) * LANES)
                    slope = 1.0 - activation * activation
                    store(deltas, x + (i + row) * LANES, add_packs(deinterleave(block[row])) * slope)
            clear(deltas, x + (inputs + LANES - 1) // LANES * LANES * LANES, y)


@body
def adam(states: np.ndarray, network: int, gradient: np.ndarray, rate: float, step: int) -> None:
    """Step number `step`, from 1, of Adam (Kingma and Ba 2015) for one of several networks.

    They take turns, so the next one's weights are fetched on the way.
    """
    state, following = states[network], states[min(network + 1, len(states) - 1), WEIGHTS]
    theta, first, second = state[WEIGHTS], state[MOMENT_1], state[MOMENT_2]
    correction = math.sqrt(1.0 - 0.999 ** float(step))
    size, floor = rate * correction / (1.0 - 0.9 ** float(step)), 1e-8 * correction
    for i in range(0, len(theta), WIDE):
        prefetch(following, i)
        g = load_wide(gradient, i)
        m, v = 0.9 * load_wide(first, i) + 0.1 * g, 0.999 * load_wide(second, i) + 0.001 * (g * g)
        store(first, i, m)
        store(second, i, v)
        store(theta, i, load_wide(theta, i) - size * m / (root(v) + floor))
