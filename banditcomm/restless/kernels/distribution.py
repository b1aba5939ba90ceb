"""C51's categorical return distribution (Bellemare, Dabney and Munos 2017), for a tile of states."""

import math
from typing import NamedTuple

import numpy as np

from banditcomm.compiled.jit import body, inline, kernel
from banditcomm.compiled.simd import LANES, Pack, exp, larger, load, smaller, splat, store, where_greater
from banditcomm.restless.kernels.blocks import add, clear
from banditcomm.restless.kernels.network import UNITS, WEIGHTS, forward


class Head(NamedTuple):
    """The output layer: for each action, `atoms` returns that rise from `lowest` by `spacing`."""

    actions: int
    atoms: int
    lowest: float
    spacing: float


@body
def predict(layers: np.ndarray, head: Head, theta: np.ndarray, units: np.ndarray, q: np.ndarray) -> None:
    """Run the network, turn its logits into probabilities in place, and put a pack per action in `q`."""
    forward(layers, theta, units)
    for action in range(head.actions):
        start = layers[len(layers) - 1, UNITS] + action * head.atoms * LANES
        stop = start + head.atoms * LANES
        peak, mass, below = load(units, start), splat(0.0), splat(0.0)
        for i in range(start, stop, LANES):
            peak = larger(peak, load(units, i))
        for i in range(start, stop, LANES):
            weight = exp(load(units, i) - peak)
            store(units, i, weight)
            mass, below = mass + weight, below + mass
        scale = 1.0 / mass
        for i in range(start, stop, LANES):
            store(units, i, load(units, i) * scale)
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


class Probes(NamedTuple):
    inputs: np.ndarray  # (units, tiles * lanes)
    q: np.ndarray  # (units, tiles, actions * lanes): the output
    scratch: np.ndarray  # (units, activations)


@body
def q_at(unit: int, layers: np.ndarray, head: Head, state: np.ndarray, probes: Probes) -> None:
    """One network's Q at any inputs, without interpolation."""
    inputs, units = probes.inputs[unit], probes.scratch[unit]
    for tile in range(len(inputs) // LANES):
        store(units, 0, load(inputs, tile * LANES))
        predict(layers, head, state[unit, WEIGHTS], units, probes.q[unit, tile])


@kernel
def q_at_all(layers: np.ndarray, head: Head, state: np.ndarray, probes: Probes) -> None:
    for unit in range(len(state)):
        q_at(unit, layers, head, state, probes)
