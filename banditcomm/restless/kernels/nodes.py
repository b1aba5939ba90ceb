"""Interpolation on Chebyshev nodes in [0, 1], in barycentric form.

A *level* of 1, 2, 4 or 8 is a set of that many tiles of nodes. It occupies tiles level - 1 to 2 * level - 2.
"""

import numpy as np

from banditcomm.compiled.jit import inline
from banditcomm.compiled.scalars import float32
from banditcomm.compiled.simd import LANES, Pack, load, splat, total

CELLS = 0  # not a level: Q is a table over cells
DIRECT = -1  # not a level: nothing is interpolated, and the network runs on every state and sample
FINEST = 8  # serves only to check the level below it
TILES = 2 * FINEST - 1

_ANGLES = [(np.arange(level * LANES) + 0.5) * np.pi / (level * LANES) for level in (1, 2, 4, FINEST)]
NODES = np.concatenate([(1 - np.cos(angles)) / 2 for angles in _ANGLES]).astype(np.float32)
_WEIGHTS = np.concatenate([np.sin(a) * (-1) ** np.arange(len(a)) for a in _ANGLES]).astype(np.float32)


@inline
def terms(state: float, tile: int) -> Pack:
    """One tile's Lagrange weights at `state`, times the sum of all its level's terms."""
    return load(_WEIGHTS, tile * LANES) / ((state - load(NODES, tile * LANES)) + 1e-20)


@inline
def normaliser(state: float, level: int) -> float:
    summed = splat(0.0)
    for tile in range(level - 1, 2 * level - 1):
        summed += terms(state, tile)
    return float32(1.0) / total(summed)


@inline
def interpolate(values: np.ndarray, level: int, state: float, out: np.ndarray) -> None:
    """Each action's Q at `state`, from `values` laid out as (tile, action, lane)."""
    scale = normaliser(state, level)
    for action in range(len(out)):
        summed = splat(0.0)
        for tile in range(level - 1, 2 * level - 1):
            summed += terms(state, tile) * load(values, (tile * len(out) + action) * LANES)
        out[action] = total(summed) * scale
