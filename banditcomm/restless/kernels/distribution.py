"""C51's categorical return distribution (Bellemare, Dabney and Munos 2017), for a tile of states."""

import math
from typing import NamedTuple

import numpy as np

from banditcomm.compiled.jit import body, inline, kernel
from banditcomm.compiled.simd import (
    GROUP,
    LANES,
    WIDE,
    WIDEST,
    Pack,
    add_packs,
    exp,
    first_pack,
    floor,
    larger,
    last_pack,
    load,
    load_wide,
    smaller,
    splat,
    store,
    transpose,
    where_greater,
    widen,
)
from banditcomm.restless.kernels.blocks import add, clear, packs
from banditcomm.restless.kernels.network import WEIGHTS, first_output, forward

_PACK_NUMBERS = np.repeat(np.arange(3, dtype=np.float32), LANES)


class Head(NamedTuple):
    """The output layer: for each action, `atoms` returns that rise from `lowest` by `spacing`."""

    actions: int
    atoms: int
    lowest: float
    spacing: float


@inline
def _softmax(x: np.ndarray, start: int, atoms: int) -> Pack:
    """Turn a pack of logits per atom into probabilities. Returns the mean of the atom's number."""
    # Wide vectors run from `low` to `high`. An atom left over, at either end, is done as one pack.
    low = start + start % WIDE
    high, has_spare = low + atoms // GROUP * WIDE, atoms % GROUP > 0
    spare = start if low > start else start + (atoms - 1) * LANES
    peaks = widen(load(x, spare))
    for i in range(low, high, WIDE):
        peaks = larger(peaks, load_wide(x, i))
    peak = larger(first_pack(peaks), last_pack(peaks))
    masses = moments = widen(splat(0.0))
    numbers = load_wide(_PACK_NUMBERS, low - start)
    for i in range(low, high, WIDE):
        weights = exp(load_wide(x, i) - widen(peak))
        store(x, i, weights)
        masses, moments, numbers = masses + weights, moments + weights * numbers, numbers + GROUP
    mass, moment = add_packs(masses), add_packs(moments)
    if has_spare:
        weight = exp(load(x, spare) - peak)
        mass, moment = mass + weight, moment + weight * ((spare - start) // LANES)
        store(x, spare, weight / mass)
    scale = 1.0 / mass
    for i in range(low, high, WIDE):
        store(x, i, load_wide(x, i) * widen(scale))
    return moment * scale


@body
def predict(
    layers: np.ndarray, head: Head, theta: np.ndarray, activations: np.ndarray, q: np.ndarray
) -> None:
    """Run the network, turn its logits into probabilities in place, and put a pack per action in `q`."""
    forward(layers, theta, activations)
    for action in range(head.actions):
        mean = _softmax(activations, first_output(layers) + action * head.atoms * LANES, head.atoms)
        store(q, action * LANES, head.lowest + head.spacing * mean)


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
def row_length(head: Head) -> int:
    """The room that `project` needs for a distribution, with what its last pack may overhang."""
    return (head.atoms + LANES + 2 + WIDEST - 1) // WIDEST * WIDEST


@inline
def _contract(atoms: int, source: np.ndarray, fraction: Pack, discount: float, out: np.ndarray) -> int:
    """Move atom j to fraction + discount * j, and share it between the two atoms around that point.

    A fraction is below 1, so the lanes together touch three atoms. Returns how many atoms `out` then has.
    """
    low = middle = high = splat(0.0)
    done = 0
    for j in range(atoms):
        if discount * j >= done + 1:
            store(out, done * LANES, low)
            low, middle, high, done = middle, high, splat(0.0), done + 1
        mass, past_middle = load(source, j * LANES), fraction + (discount * j - (done + 1))
        down, up = mass * smaller(past_middle, 0.0), mass * larger(past_middle, 0.0)
        low, middle, high = low - down, middle + (mass + down - up), high + up
    store(out, done * LANES, low)
    store(out, (done + 1) * LANES, middle)
    store(out, (done + 2) * LANES, high)
    clear(out, (done + 3) * LANES, (done + 3 + LANES) * LANES)
    return done + 3


@body
def project(
    head: Head, source: np.ndarray, rewards: Pack, discount: float, work: np.ndarray, out: np.ndarray
) -> None:
    """C51's projection: the distribution of reward + discount * source, on the atoms.

    `source` has a pack per atom, and `out` gets a row per lane. The atoms span every return, so nothing
    needs clipping but a reward that rounding has put outside its range. A reward moves the distribution by
    a fraction of an atom, which all lanes do together, and by whole atoms, which is a place in the row.
    """
    shifts = (rewards - (1.0 - discount) * head.lowest) / head.spacing
    shifts = smaller(larger(shifts, 0.0), (1.0 - discount) * (head.atoms - 1))
    wholes, length = floor(shifts), row_length(head)
    store(work, 0, wholes)
    count = _contract(head.atoms, source, shifts - wholes, discount, work[LANES:])
    clear(out, 0, LANES * length)
    for j in range(0, count, LANES):
        rows = transpose(packs(work, (j + 1) * LANES))
        for lane in range(LANES):
            store(out, lane * length + int(work[lane]) + j, rows[lane])


@kernel
def q_at(
    layers: np.ndarray,
    head: Head,
    states: np.ndarray,
    inputs: np.ndarray,
    activations: np.ndarray,
    q: np.ndarray,
) -> None:
    """Fill q (agents, tiles, actions * lanes) with each network's Q at its row of `inputs`, exactly."""
    for agent in range(len(states)):
        for tile in range(q.shape[1]):
            store(activations, 0, load(inputs[agent], tile * LANES))
            predict(layers, head, states[agent, WEIGHTS], activations, q[agent, tile])
