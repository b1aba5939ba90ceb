"""Matrix products' inner steps, on blocks of eight vectors that stay in registers.

A block of wide vectors holds its packs interleaved, since the processor can repeat a group of neighbouring
numbers across the lanes as it loads them.
"""

from collections.abc import Callable

import numpy as np

from banditcomm.compiled.jit import inline
from banditcomm.compiled.simd import (
    GROUP,
    LANES,
    WIDE,
    Block,
    Pack,
    Vector,
    Wide,
    deinterleave,
    interleave,
    load,
    load_wide,
    repeat,
    repeat_group,
    repeat_wide,
    splat,
    store,
    widen,
)


@inline
def add(array: np.ndarray, at: int, pack: Pack) -> None:
    store(array, at, load(array, at) + pack)


@inline
def add_wide(array: np.ndarray, at: int, wide: Wide) -> None:
    store(array, at, load_wide(array, at) + wide)


@inline
def clear(array: np.ndarray, start: int, stop: int) -> None:
    """Set these items to 0. Their number is rounded up to whole wide vectors."""
    for i in range(start, stop, WIDE):
        store(array, i, widen(splat(0.0)))


@inline
def assign(target: np.ndarray, source: np.ndarray) -> None:
    for i in range(0, len(source), WIDE):
        store(target, i, load_wide(source, i))


def _block_reader(read: Callable[[np.ndarray, int], Vector], usual_step: int) -> Callable[..., Block]:
    """The function that calls `read` at eight evenly spaced places."""

    @inline
    def read_block(x: np.ndarray, at: int, step: int = usual_step) -> Block:
        low = read(x, at), read(x, at + step), read(x, at + 2 * step), read(x, at + 3 * step)
        at += 4 * step
        return low + (read(x, at), read(x, at + step), read(x, at + 2 * step), read(x, at + 3 * step))

    return read_block


@inline
def _load_interleaved(x: np.ndarray, at: int) -> Wide:
    return interleave(load_wide(x, at))


packs = _block_reader(load, LANES)
interleaved_packs = _block_reader(_load_interleaved, WIDE)
wides = _block_reader(load_wide, WIDE)
numbers = _block_reader(repeat, 1)
wide_numbers = _block_reader(repeat_wide, 1)
groups = _block_reader(repeat_group, GROUP)


@inline
def store_wides(x: np.ndarray, at: int, block: Block) -> None:
    for row in range(LANES):
        store(x, at + row * WIDE, block[row])


@inline
def store_interleaved(x: np.ndarray, at: int, block: Block) -> None:
    """Put back what `interleaved_packs` read."""
    for row in range(LANES):
        store(x, at + row * WIDE, deinterleave(block[row]))


@inline
def zeros() -> Block:
    zero = widen(splat(0.0))
    return zero, zero, zero, zero, zero, zero, zero, zero


@inline
def scale(b: Block, v: Vector) -> Block:
    return b[0] * v, b[1] * v, b[2] * v, b[3] * v, b[4] * v, b[5] * v, b[6] * v, b[7] * v


@inline
def add_outer(b: Block, w: Block, v: Vector) -> Block:
    """b[r] + w[r] * v, for each row r."""
    low = b[0] + w[0] * v, b[1] + w[1] * v, b[2] + w[2] * v, b[3] + w[3] * v
    return low + (b[4] + w[4] * v, b[5] + w[5] * v, b[6] + w[6] * v, b[7] + w[7] * v)


@inline
def combine(w: Block, b: Block) -> Vector:
    """The sum over rows r of w[r] * b[r]."""
    low = w[0] * b[0] + w[1] * b[1] + w[2] * b[2] + w[3] * b[3]
    return low + (w[4] * b[4] + w[5] * b[5] + w[6] * b[6] + w[7] * b[7])


@inline
def sum_block(b: Block) -> Vector:
    return ((b[0] + b[1]) + (b[2] + b[3])) + ((b[4] + b[5]) + (b[6] + b[7]))
