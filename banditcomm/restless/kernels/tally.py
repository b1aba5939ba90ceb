"""Keeping the fast gradient's sums up to date as samples enter and leave the buffer. See `sums`."""

from typing import NamedTuple

import numpy as np

from banditcomm.compiled.jit import body, inline
from banditcomm.compiled.scalars import float32, int64, uint64
from banditcomm.compiled.simd import (
    LANES,
    WIDE,
    WIDEST,
    load,
    prefetch,
    store,
    stretch,
)
from banditcomm.restless.kernels import blocks, nodes
from banditcomm.restless.kernels.blocks import add
from banditcomm.restless.kernels.distribution import Head, row_length
from banditcomm.restless.kernels.state import (
    ACTION,
    NEXT,
    SHARES,
    STATE,
    Networks,
    Sums,
    TrainingBatch,
    after,
    worker,
)
from banditcomm.restless.kernels.targets import target_at

_SAMPLES_AT_ONCE = 32
LIST_ENTRIES = 1 + _SAMPLES_AT_ONCE * nodes.FINEST
_ONE_HOT = np.eye(LANES, dtype=np.float32).ravel()


class Samples(NamedTuple):
    """The samples from `first` to before `stop`, to add (sign 1) or remove (sign -1)."""

    first: int
    stop: int
    sign: float


class Pending(NamedTuple):
    """A linked list for each tile and action. An entry stands for a pack of shares times a row of M."""

    latest: np.ndarray  # each list's last entry. Entries count from 1, and 0 is none
    earlier: np.ndarray  # for each entry, the one before it in its list
    rows: np.ndarray
    shares: np.ndarray


@inline
def tile_count(sums: Sums, level: int) -> int:
    return len(sums.visits) if level == nodes.CELLS else level


@inline
def target_sums_at(head: Head, action: int) -> int:
    """Where an action's target sums start. Its atoms are padded to whole blocks."""
    return action * ((head.atoms + WIDEST - 1) // WIDEST * WIDEST) * LANES


@inline
def _next_cell(sums: Sums, batch: TrainingBatch, level: int, sample: np.ndarray) -> int:
    return int64(sums.cells.of_slice[uint64(level), uint64(int64(sample[NEXT] * batch.cells.slices))])


@inline
def _tiles_at(state: float, level: int) -> tuple[int, int]:
    """The tiles, from the first to before the second, among whose states a sample is shared."""
    if level == nodes.CELLS:
        return int(state) >> 3, (int(state) >> 3) + 1
    return nodes.tiles_around(state, level)


@inline
def _count(
    head: Head, sums: Sums, batch: TrainingBatch, level: int, samples: Samples, pending: Pending
) -> None:
    """Add the samples to W and to the mass, and list what they add to `target_sums`."""
    agent, slot, entry = uint64(batch.agent), samples.first % len(batch.replay), 0
    for _ in range(samples.first, samples.stop):
        sample, slot = batch.replay[uint64(slot), agent], after(batch.replay, slot)
        state, action, cell = sample[STATE], int(sample[ACTION]), _next_cell(sums, batch, level, sample)
        row = target_at(head, sums, batch, action, cell)
        for quarter in range(4):  # asking for the scattered rows of M now lets their cache misses overlap
            prefetch(sums.targets[agent], row + quarter * (head.atoms - 1) // 3)
        (low, high), scale = _tiles_at(state, level), float32(samples.sign)
        if level != nodes.CELLS:
            scale *= nodes.normaliser(state, level)
        for tile in range(low, high):
            if level == nodes.CELLS:
                share = load(_ONE_HOT, (int(state) & 7) * LANES) * scale
            else:
                share = nodes.terms(state, level, tile) * scale
            add(sums.visits[uint64(tile), agent], (cell * head.actions + action) * LANES, share)
            add(sums.mass[uint64(tile), agent], action * LANES, share)
            key, entry = uint64(tile * head.actions + action), entry + 1
            store(pending.shares, entry * LANES, share)
            pending.rows[uint64(entry)], pending.earlier[uint64(entry)] = row, pending.latest[key]
            pending.latest[key] = entry


@inline
def _add_pending(head: Head, sums: Sums, agent: int, level: int, pending: Pending) -> None:
    """Add each list to its target sums. They stay in registers meanwhile, which is what the lists are for."""
    for tile in range(tile_count(sums, level)):
        target_sums = sums.target_sums[tile, agent]
        for action in range(head.actions):
            latest = pending.latest[tile * head.actions + action]
            if latest == 0:
                continue
            for atom in range(0, head.atoms, WIDE):
                at, entry = target_sums_at(head, action) + atom * LANES, latest
                block = blocks.wides(target_sums, at)
                while entry > 0:
                    targets = blocks.groups(sums.targets[agent], pending.rows[uint64(entry)] + atom)
                    block = blocks.add_outer(block, targets, stretch(load(pending.shares, entry * LANES)))
                    entry = pending.earlier[uint64(entry)]
                blocks.store_wides(target_sums, at, block)


@body
def tally(
    nets: Networks, sums: Sums, batch: TrainingBatch, level: int, samples: Samples, with_targets: bool
) -> None:
    """Add these samples to the sums, or remove them. `target_sums` is left out unless `with_targets`."""
    lists = sums.lists[worker(nets, batch.agent)]
    pending = Pending(lists[0], lists[1], lists[2], nets.scratch[worker(nets, batch.agent)][SHARES])
    for first in range(samples.first, samples.stop, _SAMPLES_AT_ONCE):
        some = Samples(first, min(first + _SAMPLES_AT_ONCE, samples.stop), samples.sign)
        for key in range(tile_count(sums, level) * nets.head.actions):
            pending.latest[key] = 0
        if level == 1:  # the usual level gets its own copy, without the loops over tiles
            _count(nets.head, sums, batch, int64(1), some, pending)
        else:
            _count(nets.head, sums, batch, level, some, pending)
        if with_targets:
            _add_pending(nets.head, sums, batch.agent, level, pending)


@body
def sum_targets(head: Head, sums: Sums, batch: TrainingBatch, level: int) -> None:
    """Recompute target_sums as W times M."""
    targets = sums.targets[batch.agent]
    for tile in range(tile_count(sums, level)):
        target_sums, visits = sums.target_sums[tile, batch.agent], sums.visits[tile, batch.agent]
        for action in range(head.actions):
            for atom in range(0, head.atoms, WIDE):
                block, row = blocks.zeros(), target_at(head, sums, batch, action, 0) + atom
                for cell in range(sums.cells.counts[level]):
                    share = stretch(load(visits, (cell * head.actions + action) * LANES))
                    in_cell = blocks.groups(targets, row + cell * row_length(head))
                    block = blocks.add_outer(block, in_cell, share)
                blocks.store_wides(target_sums, target_sums_at(head, action) + atom * LANES, block)
