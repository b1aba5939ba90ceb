"""Matrix products' inner steps, on blocks of eight packs that stay in registers.

Each step reads eight neighbouring numbers, so a loop over steps needs one pointer and no spills.
"""

import numpy as np

from banditcomm.compiled.jit import inline
from banditcomm.compiled.simd import LANES, Block, Pack, load, repeat, splat, store


@inline
def add(array: np.ndarray, at: int, pack: Pack) -> None:
    store(array, at, load(array, at) + pack)


@inline
def clear(array: np.ndarray, start: int, stop: int) -> None:
    for i in range(start, stop, LANES):
        store(array, i, splat(0.0))


@inline
def assign(target: np.ndarray, source: np.ndarray) -> None:
    for i in range(0, len(source), LANES):
        store(target, i, load(source, i))


@inline
def load_block(x: np.ndarray, at: int) -> Block:
    low = load(x, at), load(x, at + 8), load(x, at + 16), load(x, at + 24)
    return low + (load(x, at + 32), load(x, at + 40), load(x, at + 48), load(x, at + 56))


@inline
def store_block(x: np.ndarray, at: int, block: Block, stride: int = LANES) -> None:
    for row in range(LANES):
        store(x, at + row * stride, block[row])


@inline
def repeat_each(x: np.ndarray, at: int) -> Block:
    low = repeat(x, at), repeat(x, at + 1), repeat(x, at + 2), repeat(x, at + 3)
    return low + (repeat(x, at + 4), repeat(x, at + 5), repeat(x, at + 6), repeat(x, at + 7))


@inline
def add_outer(b: Block, x: np.ndarray, at: int, pack: Pack) -> Block:
    """b[r] + x[at + r] * pack, for each row r."""
    w = repeat_each(x, at)
    low = b[0] + w[0] * pack, b[1] + w[1] * pack, b[2] + w[2] * pack, b[3] + w[3] * pack
    return low + (b[4] + w[4] * pack, b[5] + w[5] * pack, b[6] + w[6] * pack, b[7] + w[7] * pack)


@inline
def combine(b: Block, x: np.ndarray, at: int) -> Pack:
    """The sum over rows r of x[at + r] * b[r]."""
    w = repeat_each(x, at)
    low = w[0] * b[0] + w[1] * b[1] + w[2] * b[2] + w[3] * b[3]
    return low + (w[4] * b[4] + w[5] * b[5] + w[6] * b[6] + w[7] * b[7])


@inline
def sum_block(b: Block) -> Pack:
    return ((b[0] + b[1]) + (b[2] + b[3])) + ((b[4] + b[5]) + (b[6] + b[7]))
