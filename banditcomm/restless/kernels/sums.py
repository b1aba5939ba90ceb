"""The fast gradient: Eq. 3's gradient on the whole buffer, from running sums.

For one sample, the gradient in the logits is p(s, a) minus the projected target M(a, s'). So the buffer
matters only through the visits W[s, a, s']: at each state, the gradient is mass * p - target_sums, where
mass is W summed over s', and target_sums is W times M. For finite states this is exact. A continuous state
is shared among Chebyshev nodes by its Lagrange weights, and its next state is put in a cell.
"""

from typing import NamedTuple

import numpy as np

from banditcomm.compiled.jit import body, inline
from banditcomm.compiled.scalars import float32, int64, uint64
from banditcomm.compiled.simd import (
    LANES,
    WIDE,
    WIDEST,
    deinterleave,
    larger,
    load,
    load_wide,
    prefetch,
    splat,
    store,
    stretch,
    total,
    widen,
)
from banditcomm.restless.kernels import blocks, nodes
from banditcomm.restless.kernels.blocks import add, clear
from banditcomm.restless.kernels.distribution import Head, predict, row_length
from banditcomm.restless.kernels.network import TARGET, WEIGHTS, backward, first_output
from banditcomm.restless.kernels.state import (
    ACTION,
    DELTAS,
    NEXT,
    SHARES,
    STATE,
    Learned,
    Networks,
    Sums,
    TrainingBatch,
    after,
    worker,
)
from banditcomm.restless.kernels.targets import retarget, target_at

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
def _tiles(sums: Sums, level: int) -> int:
    return len(sums.visits) if level == nodes.CELLS else level


@inline
def _sums_of(head: Head, action: int) -> int:
    """Where an action's target sums start. Its atoms are padded to whole blocks."""
    return action * ((head.atoms + WIDEST - 1) // WIDEST * WIDEST) * LANES


@inline
def _next_cell(sums: Sums, batch: TrainingBatch, level: int, sample: np.ndarray) -> int:
    return int64(sums.cells.of_slice[uint64(level), uint64(int64(sample[NEXT] * batch.cells.slices))])


@inline
def fetch_next(sums: Sums, agent: int) -> None:
    """Start fetching the next agent's first tile. With hundreds of arms, it has left the cache."""
    following = min(agent + 1, len(sums.levels) - 1)
    for array in sums.activations[0, following], sums.target_sums[0, following]:
        for i in range(0, len(array), WIDEST):
            prefetch(array, i)


@body
def refresh(nets: Networks, sums: Sums, agent: int, level: int, network: int, q: np.ndarray) -> None:
    """Run a network at a level's states. Acting uses the Q values, and the next gradient the rest."""
    for tile in range(_tiles(sums, level)):
        activations = sums.activations[tile, agent]
        if level == nodes.CELLS:
            store(activations, 0, load(sums.cells.centres[level], tile * LANES) * nets.input_scale)
        else:
            store(activations, 0, load(nodes.NODES, nodes.start(level, tile)))
        values = q[tile * nets.head.actions * LANES :]
        predict(nets.layers, nets.head, nets.state[agent, network], activations, values)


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
    for tile in range(_tiles(sums, level)):
        target_sums = sums.target_sums[tile, agent]
        for action in range(head.actions):
            latest = pending.latest[tile * head.actions + action]
            if latest == 0:
                continue
            for atom in range(0, head.atoms, WIDE):
                at, entry = _sums_of(head, action) + atom * LANES, latest
                block = blocks.wides(target_sums, at)
                while entry > 0:
                    targets = blocks.groups(sums.targets[agent], pending.rows[uint64(entry)] + atom)
                    block = blocks.add_outer(block, targets, stretch(load(pending.shares, entry * LANES)))
                    entry = pending.earlier[uint64(entry)]
                blocks.store_wides(target_sums, at, block)


@body
def _tally(
    nets: Networks, sums: Sums, batch: TrainingBatch, level: int, samples: Samples, with_targets: bool
) -> None:
    """Add these samples to the sums, or remove them. `target_sums` is left out unless `with_targets`."""
    lists = sums.lists[worker(nets, batch.agent)]
    pending = Pending(lists[0], lists[1], lists[2], nets.scratch[worker(nets, batch.agent)][SHARES])
    for first in range(samples.first, samples.stop, _SAMPLES_AT_ONCE):
        some = Samples(first, min(first + _SAMPLES_AT_ONCE, samples.stop), samples.sign)
        for key in range(_tiles(sums, level) * nets.head.actions):
            pending.latest[key] = 0
        if level == 1:  # the usual level gets its own copy, without the loops over tiles
            _count(nets.head, sums, batch, int64(1), some, pending)
        else:
            _count(nets.head, sums, batch, level, some, pending)
        if with_targets:
            _add_pending(nets.head, sums, batch.agent, level, pending)


@body
def _sum_targets(head: Head, sums: Sums, batch: TrainingBatch, level: int) -> None:
    """Recompute target_sums as W times M."""
    targets = sums.targets[batch.agent]
    for tile in range(_tiles(sums, level)):
        target_sums, visits = sums.target_sums[tile, batch.agent], sums.visits[tile, batch.agent]
        for action in range(head.actions):
            for atom in range(0, head.atoms, WIDE):
                block, row = blocks.zeros(), target_at(head, sums, batch, action, 0) + atom
                for cell in range(sums.cells.counts[level]):
                    share = stretch(load(visits, (cell * head.actions + action) * LANES))
                    block = blocks.add_outer(
                        block, blocks.groups(targets, row + cell * row_length(head)), share
                    )
                blocks.store_wides(target_sums, _sums_of(head, action) + atom * LANES, block)


@inline
def _update(nets: Networks, sums: Sums, batch: TrainingBatch, level: int, q: np.ndarray) -> None:
    """Take in the newest episode and drop what it pushed out. At a new level, start from the whole buffer."""
    agent, is_new = batch.agent, sums.levels[batch.agent] != level
    added = Samples(batch.stop - batch.steps, batch.stop, 1.0)
    dropped = Samples(max(0, batch.first - batch.steps), batch.first, -1.0)
    if is_new:
        added, dropped = Samples(batch.first, batch.stop, 1.0), Samples(0, 0, -1.0)
        for tile in range(_tiles(sums, level)):
            clear(sums.visits[tile, agent], 0, sums.visits.shape[2])
            clear(sums.mass[tile, agent], 0, sums.mass.shape[2])
        refresh(nets, sums, agent, level, int64(TARGET), q)
    keeps_targets = not (is_new or batch.copies_target)
    for samples in (added, dropped):
        _tally(nets, sums, batch, level, samples, keeps_targets)
    if not keeps_targets:  # just after a copy, the outputs at hand are the target network's too
        retarget(nets, sums, batch, level, q)
        _sum_targets(nets.head, sums, batch, level)
    if is_new:
        refresh(nets, sums, agent, level, int64(WEIGHTS), q)
        sums.levels[agent] = level


@body
def summed_gradient(
    nets: Networks, sums: Sums, learned: Learned, batch: TrainingBatch, out: np.ndarray
) -> None:
    """Bring the sums up to date, and put the gradient in `out`."""
    agent, head, level = batch.agent, nets.head, learned.levels[batch.agent]
    _update(nets, sums, batch, level, learned.q[agent])
    deltas, outputs, size = (
        nets.scratch[worker(nets, agent)][DELTAS],
        first_output(nets.layers),
        head.atoms * LANES,
    )
    mean = float32(1.0 / (batch.stop - batch.first))
    clear(out, 0, nets.state.shape[2])
    for tile in range(_tiles(sums, level)):
        activations, target_sums = sums.activations[tile, agent], sums.target_sums[tile, agent]
        visited = splat(0.0)
        for action in range(head.actions):
            mass, start = load(sums.mass[tile, agent], action * LANES), outputs + action * size
            visited = larger(visited, mass * mass)
            for i in range(0, size, WIDE):  # may run a pack too far, which the next store overwrites
                delta = widen(mass) * load_wide(activations, start + i) - deinterleave(
                    load_wide(target_sums, _sums_of(head, action) + i)
                )
                store(deltas, start + i, delta * mean)
        store(deltas, outputs + head.actions * size, splat(0.0))
        if total(visited) > 0:
            backward(nets.layers, nets.state[agent], activations, deltas, out)
