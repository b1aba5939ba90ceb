"""C51's categorical return distribution (Bellemare, Dabney and Munos 2017), for a tile of states."""

import math
from typing import NamedTuple

import numpy as np

from banditcomm.compiled.jit import body, inline, kernel
from banditcomm.compiled.simd import LANES, Pack, exp, larger, load, smaller, splat, store, where_greater
from banditcomm.restless.kernels.blocks import add, clear
from banditcomm.restless.kernels.network import FIRST_ACTIVATION, STRIDE, WEIGHTS, forward


class Head(NamedTuple):
    """The output layer: for each action, `atoms` returns that rise from `lowest` by `spacing`."""

    actions: int
    atoms: int
    lowest: float
    spacing: float


@body
def predict(
    layers: np.ndarray, head: Head, theta: np.ndarray, activations: np.ndarray, q: np.ndarray
) -> None:
    """Run the network, turn its logits into probabilities in place, and put a pack per action in `q`."""
    forward(layers, theta, activations)
    for action in range(head.actions):
        start = layers[len(layers) - 1, FIRST_ACTIVATION] + action * head.atoms * LANES
        stop = start + head.atoms * LANES
        peak, mass, below = load(activations, start), splat(0.0), splat(0.0)
        for i in range(start, stop, LANES):
            peak = larger(peak, load(activations, i))
        for i in range(start, stop, LANES):
            weight = exp(load(activations, i) - peak)
            store(activations, i, weight)
            mass, below = mass + weight, below + mass
        scale = 1.0 / mass
        for i in range(start, stop, LANES):
            store(activations, i, load(activations, i) * scale)
        store(
            q, action * LANES, head.lowest + head.spacing * ((head.atoms - 1.0) - below * scale)
        )  # mean from the CDF


@inline
def mark_greedy(q: np.ndarray, actions: int) -> None:
    """Replace a pack of Q per action by 1 in the lanes where that action is the first best, else 0."""
    best, unclaimed = splat(-math.inf), splat(1.0)
    for i in range(0, actions * LANES, LANES):
        best = larger(best, load(q, i))
    for i in range(0, actions * LANES, LANES):
        claimed = where_greater(best, load(q, i), 0.0, unclaimed)
        store(q, i, claimed)
        unclaimed -= claimed


@inline
def mix(head: Head, probabilities: np.ndarray, shares: np.ndarray, out: np.ndarray) -> None:
    """The actions' distributions, weighted by a pack of shares per action."""
    size = head.atoms * LANES
    clear(out, 0, size)
    for action in range(head.actions):
        share = load(shares, action * LANES)
        for i in range(0, size, LANES):
            add(out, i, share * load(probabilities, action * size + i))


@inline
def _shift(head: Head, reward: Pack, discount: float) -> Pack:
    """Where the lowest atom lands, counted in atoms."""
    return (reward - (1.0 - discount) * head.lowest) / head.spacing


@body
def project(head: Head, source: np.ndarray, rewards: np.ndarray, discount: float, out: np.ndarray) -> None:
    """The distribution of reward + discount * source, with each return shared by its two nearest atoms."""
    least = most = rewards[0]
    for lane in range(1, LANES):
        least, most = min(least, rewards[lane]), max(most, rewards[lane])
    shift, lowest_shift = _shift(head, load(rewards, 0), discount), _shift(head, least, discount)
    window = min(int((most - least) / head.spacing + 1e-3) + 3, head.atoms)  # atoms that any lane can touch
    clear(out, 0, head.atoms * LANES)
    for j in range(head.atoms):
        position = smaller(larger(shift + discount * j, 0.0), head.atoms - 1.0)
        first = min(max(int(lowest_shift + discount * j), 0), head.atoms - window)
        mass, offset = load(source, j * LANES), position - first
        for i in range(first * LANES, (first + window) * LANES, LANES):
            add(out, i, mass * larger(smaller(1.0 + offset, 1.0 - offset), 0.0))
            offset -= 1.0


@kernel
def q_at(layers: np.ndarray, head: Head, states: np.ndarray, inputs: np.ndarray, q: np.ndarray) -> None:
    """Fill q (agents, tiles, actions * lanes) with each network's Q at its row of `inputs`, exactly."""
    activations = np.empty(layers[-1, FIRST_ACTIVATION] + layers[-2, STRIDE] * LANES, np.float32)
    for agent in range(len(states)):
        for tile in range(q.shape[1]):
            store(activations, 0, load(inputs[agent], tile * LANES))
            predict(layers, head, states[agent, WEIGHTS], activations, q[agent, tile])
