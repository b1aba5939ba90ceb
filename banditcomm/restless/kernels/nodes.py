"""Interpolation between nodes in [0, 1]. A *level*, from 1 to FINEST, has that many tiles of eight nodes.

Below the finest level, one polynomial runs through Chebyshev nodes, which is very accurate for a smooth
network. But some of its weights are negative, and a sharp network learns to lower the interpolated loss
without end at those nodes. So the finest level joins even nodes by straight lines. No weight is negative
there, and the loss is that of a buffer whose states were moved to a neighbouring node at random.
"""

import numpy as np

from banditcomm.compiled.jit import inline
from banditcomm.compiled.scalars import float32
from banditcomm.compiled.simd import LANES, Pack, larger, load, repeat, splat, store, total
from banditcomm.restless.kernels import blocks

CELLS = 0  # not a level: Q is a table over cells
DIRECT = -1  # not a level: nothing is interpolated, and the network runs on every state and sample
FINEST = 4
_NUDGE = 1e-20  # keeps a state that is exactly a node from dividing by zero


def _chebyshev(count: int) -> list[np.ndarray]:
    """The nodes, their barycentric weights, and probes where the error peaks: at 0, at 1 and between nodes.

    That would be one probe more than the tiles hold, so the one closest to 0 is left out.
    """
    angles = (np.arange(count) + 0.5) * np.pi / count
    between = np.delete(np.arange(count + 1), 1) * np.pi / count
    return [(1 - np.cos(angles)) / 2, np.sin(angles) * (-1) ** np.arange(count), (1 - np.cos(between)) / 2]


def _even(count: int) -> list[np.ndarray]:
    """The nodes, the slope of the tent-shaped weight around each, and probes halfway between them."""
    nodes, slope = np.linspace(0, 1, count), count - 1
    return [nodes, np.full(count, slope), np.minimum(nodes + 0.5 / slope, 1)]


_LEVELS = [*(_chebyshev(level * LANES) for level in range(1, FINEST)), _even(FINEST * LANES)]
NODES, _WEIGHTS, PROBES = (np.concatenate(parts, dtype=np.float32) for parts in zip(*_LEVELS, strict=True))


@inline
def _term(offsets: Pack, weights: Pack, level: int) -> Pack:
    """A node's part in a state at this offset from it, before the parts are scaled to sum to 1."""
    if level == FINEST:
        return larger(1.0 - weights * larger(offsets, 0.0 - offsets), 0.0)
    return weights / (offsets + _NUDGE)


@inline
def start(level: int, tile: int) -> int:
    """Where one of a level's tiles starts in NODES and PROBES."""
    return ((level * (level - 1) >> 1) + tile) * LANES


@inline
def tiles_around(state: float, level: int) -> tuple[int, int]:
    """The tiles, from the first to before the second, whose nodes have a part in this state."""
    if level < FINEST:
        return 0, level
    below = min(int(state * (FINEST * LANES - 1)), FINEST * LANES - 2)
    return below >> 3, ((below + 1) >> 3) + 1


@inline
def terms(state: float, level: int, tile: int) -> Pack:
    """One tile's Lagrange weights at `state`, before they are multiplied by the `normaliser`."""
    return _term(state - load(NODES, start(level, tile)), load(_WEIGHTS, start(level, tile)), level)


@inline
def normaliser(state: float, level: int) -> float:
    summed = splat(0.0)
    for tile in range(level):
        summed += terms(state, level, tile)
    return float32(1.0) / total(summed)


@inline
def interpolate(values: np.ndarray, level: int, state: float, out: np.ndarray) -> None:
    """Each action's Q at `state`, from `values` laid out as (tile, action, lane)."""
    scale = normaliser(state, level)
    for action in range(len(out)):
        summed = splat(0.0)
        for tile in range(level):
            summed += terms(state, level, tile) * load(values, (tile * len(out) + action) * LANES)
        out[action] = total(summed) * scale


@inline
def lagrange_weights(states: Pack, level: int, out: np.ndarray) -> Pack:
    """For eight states at once, put each node's terms in `out` as a pack. Returns their normalisers."""
    summed = splat(0.0)
    for node in range(level * LANES):
        at = start(level, 0) + node
        term = _term(states - repeat(NODES, at), repeat(_WEIGHTS, at), level)
        store(out, node * LANES, term)
        summed += term
    return 1.0 / summed


@inline
def interpolate_pack(
    values: np.ndarray, level: int, states: Pack, actions: int, work: np.ndarray, out: np.ndarray
) -> None:
    """As `interpolate`, for eight states at once. `out` gets a pack per action."""
    scale = lagrange_weights(states, level, work)
    for action in range(actions):
        summed = splat(0.0)
        for tile in range(level):
            at_nodes = blocks.numbers(values, (tile * actions + action) * LANES)
            summed += blocks.combine(at_nodes, blocks.packs(work, tile * LANES * LANES))
        store(out, action * LANES, summed * scale)
