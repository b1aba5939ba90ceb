"""The gradient of C51's loss (Eq. 3) on the whole buffer: sample by sample, or from running sums.

At a state s and action a, the loss's gradient in the logits is p(s, a) minus the projected target M.
Summed over the buffer, that is mass * p - target_sums at each finite state, exactly. For a continuous state,
each sample is shared among Chebyshev nodes by its Lagrange weights, and its next state is put in a cell.
"""

from typing import NamedTuple

import numpy as np

from banditcomm.compiled.jit import body, inline
from banditcomm.compiled.scalars import float32, int64, uint64
from banditcomm.compiled.simd import LANES, larger, load, prefetch, splat, store, total, transpose
from banditcomm.restless.kernels import nodes
from banditcomm.restless.kernels.blocks import add, add_outer, assign, clear, load_block, store_block
from banditcomm.restless.kernels.distribution import mark_greedy, mix, predict, project
from banditcomm.restless.kernels.network import FIRST_ACTIVATION, TARGET, WEIGHTS, backward
from banditcomm.restless.kernels.state import (
    ACTION,
    NEXT,
    REWARD,
    STATE,
    Networks,
    Sums,
    TrainingBatch,
    after,
)
from banditcomm.restless.kernels.world import cell_of, reward

SLOTS = 9
GRADIENT, FINER, ACTIVATIONS, _DELTAS, _CHOSEN, _PROJECTED, VALUES, _REWARDS, _EDGES = range(SLOTS)

_ACROSS = (np.arange(LANES, dtype=np.float32) + 0.5) / LANES
_ONE_HOT = np.eye(LANES, dtype=np.float32).ravel()


class Samples(NamedTuple):
    """The samples from `first` to before `stop`, to add (sign 1) or remove (sign -1)."""

    first: int
    stop: int
    sign: float


@inline
def worker(nets: Networks, agent: int) -> int:
    """Which scratch space a agent uses. On the CPU they take turns, and share one."""
    return min(agent, len(nets.scratch) - 1)


@inline
def tiles_of(nets: Networks, level: int) -> tuple[int, int]:
    return (0, len(nets.centres) // LANES) if level == nodes.CELLS else (level - 1, 2 * level - 1)


@inline
def _outputs(nets: Networks) -> int:
    return nets.layers[len(nets.layers) - 1, FIRST_ACTIVATION]


@inline
def _target_stride(nets: Networks) -> int:
    return (nets.head.atoms + LANES - 1) // LANES * LANES


@inline
def _target_at(nets: Networks, batch: TrainingBatch, action: int, cell: int) -> int:
    """Where M[action, cell] starts. Without a price, all actions share one."""
    return ((action if batch.price > 0 else 0) * len(nets.centres) + cell) * _target_stride(nets)


@inline
def _tally(
    nets: Networks, sums: Sums, batch: TrainingBatch, level: int, samples: Samples, with_targets: bool
) -> None:
    agent, atoms, cells = uint64(batch.agent), nets.head.atoms, len(nets.centres)
    targets, at = nets.targets[agent], samples.first % len(batch.replay)
    for _ in range(samples.first, samples.stop):
        sample, at = batch.replay[uint64(at), agent], after(batch.replay, at)
        state, action, cell = sample[STATE], int(sample[ACTION]), cell_of(batch.cells, sample[NEXT])
        low, high = (
            (int(state) >> 3, (int(state) >> 3) + 1) if level == nodes.CELLS else tiles_of(nets, level)
        )
        scale = float32(samples.sign) * (
            float32(1) if level == nodes.CELLS else nodes.normaliser(state, level)
        )
        for tile in range(low, high):
            share = (
                load(_ONE_HOT, (int(state) & 7) * LANES) if level == nodes.CELLS else nodes.terms(state, tile)
            )
            share, where = share * scale, (uint64(tile), agent)
            add(sums.visits[where], (action * cells + cell) * LANES, share)
            add(sums.mass[where], action * LANES, share)
            row, target_sums = _target_at(nets, batch, action, cell), sums.target_sums[where]
            for j in range(0, atoms * with_targets, LANES):  # past the last atom, M is 0
                start = (action * atoms + j) * LANES
                store_block(
                    target_sums, start, add_outer(load_block(target_sums, start), targets, row + j, share)
                )


@inline
def _fetch_ahead(nets: Networks, sums: Sums, batch: TrainingBatch, level: int, samples: Samples) -> None:
    """Samples touch scattered rows of W and M. Asking for them all first lets the cache misses overlap."""
    agent, at = uint64(batch.agent), samples.first % len(batch.replay)
    for _ in range(samples.first, samples.stop):
        sample, at = batch.replay[uint64(at), agent], after(batch.replay, at)
        action, cell = int(sample[ACTION]), cell_of(batch.cells, sample[NEXT])
        row, tile = _target_at(nets, batch, action, cell), int(sample[STATE]) >> 3
        for quarter in range(4):
            prefetch(nets.targets[agent], row + quarter * (nets.head.atoms - 1) // 3)
        for k in range(1 if level == nodes.CELLS else 3):
            visits = sums.visits[uint64(tile if level == nodes.CELLS else level - 1 + k), agent]
            prefetch(visits, (action * len(nets.centres) + cell) * LANES)


@body
def tally(
    nets: Networks, sums: Sums, batch: TrainingBatch, level: int, samples: Samples, with_targets: bool
) -> None:
    """Add these samples to one level's sums, or remove them. Unless `with_targets`, `target_sums` is skipped.

    The caller must then recompute it with `sum_targets` before it is read.
    """
    if with_targets:
        _fetch_ahead(nets, sums, batch, level, samples)
    if level == 1:  # the usual levels get their own copies, with the loops over tiles unrolled
        _tally(nets, sums, batch, int64(1), samples, with_targets)
    elif level == 2 and not with_targets:
        _tally(nets, sums, batch, int64(2), samples, with_targets)
    else:
        _tally(nets, sums, batch, level, samples, with_targets)


@inline
def _greedy_shares(nets: Networks, q: np.ndarray, level: int, tile: int, scratch: np.ndarray) -> None:
    """The share of each of a tile's cells in which each action is greedy, put in the VALUES slot.

    The greedy action can change inside a cell, and the two distributions differ even where their means meet.
    """
    actions, across = nets.head.actions, scratch[_REWARDS]
    left, right = scratch[_EDGES][:actions], scratch[_EDGES][actions : 2 * actions]
    nodes.interpolate(q, level, nets.edges[tile * LANES], left)
    for lane in range(LANES):
        nodes.interpolate(q, level, nets.edges[tile * LANES + lane + 1], right)
        for action in range(actions):
            store(across, action * LANES, left[action] + load(_ACROSS, 0) * (right[action] - left[action]))
        mark_greedy(across, actions)
        for action in range(actions):
            scratch[VALUES, action * LANES + lane] = total(load(across, action * LANES)) / LANES
        left, right = right, left


@body
def retarget(nets: Networks, sums: Sums, batch: TrainingBatch, level: int, known_q: np.ndarray) -> None:
    """Recompute M for every next cell, just after the target network has been copied."""
    agent, head, scratch = batch.agent, nets.head, nets.scratch[worker(nets, batch.agent)]
    targets, rewards, projected, q = (
        nets.targets[agent],
        scratch[_REWARDS],
        scratch[_PROJECTED],
        scratch[VALUES],
    )
    for tile in range(len(nets.centres) // LANES):
        if level == nodes.CELLS:  # the current network's outputs at these states are at hand
            activations = sums.activations[tile, agent]
            assign(q, known_q[tile * head.actions * LANES : (tile + 1) * head.actions * LANES])
            mark_greedy(q, head.actions)
        else:
            activations = scratch[ACTIVATIONS]
            store(activations, 0, load(nets.centres, tile * LANES))
            predict(nets.layers, head, nets.state[agent, TARGET], activations, q)
            _greedy_shares(nets, known_q, level, tile, scratch)
        mix(head, activations[_outputs(nets) :], q, scratch[_CHOSEN])
        for action in range(head.actions if batch.price > 0 else 1):
            for lane in range(LANES):
                centre = nets.centres[tile * LANES + lane]
                earned = reward(batch.cells.observed, agent, cell_of(batch.cells, centre), centre)
                rewards[lane] = earned - batch.price * batch.costs[action]
            project(head, scratch[_CHOSEN], rewards, batch.discount, projected)
            start = _target_at(nets, batch, action, tile * LANES)
            for j in range(0, head.atoms, LANES):
                store_block(
                    targets, start + j, transpose(load_block(projected, j * LANES)), _target_stride(nets)
                )


@body
def sum_targets(nets: Networks, sums: Sums, batch: TrainingBatch, level: int) -> None:
    """Recompute one level's target_sums as W times M."""
    atoms, cells, targets = nets.head.atoms, len(nets.centres), nets.targets[batch.agent]
    low, high = tiles_of(nets, level)
    for tile in range(low, high):
        target_sums, visits = sums.target_sums[tile, batch.agent], sums.visits[tile, batch.agent]
        clear(target_sums, 0, len(target_sums))
        for action in range(nets.head.actions):
            for j in range(0, atoms, LANES):
                block, start = (
                    load_block(target_sums, (action * atoms + j) * LANES),
                    _target_at(nets, batch, action, 0) + j,
                )
                for cell in range(batch.cells.observed.shape[1]):
                    share = load(visits, (action * cells + cell) * LANES)
                    block = add_outer(block, targets, start + cell * _target_stride(nets), share)
                store_block(target_sums, (action * atoms + j) * LANES, block)


@body
def summed_gradient(nets: Networks, sums: Sums, batch: TrainingBatch, level: int, out: np.ndarray) -> None:
    agent, scratch, size = batch.agent, nets.scratch[worker(nets, batch.agent)], nets.head.atoms * LANES
    deltas, outputs, mean = scratch[_DELTAS], _outputs(nets), splat(1.0 / (batch.stop - batch.first))
    clear(out, 0, nets.state.shape[2])
    low, high = tiles_of(nets, level)
    for tile in range(low, high):
        activations, target_sums, visited = (
            sums.activations[tile, agent],
            sums.target_sums[tile, agent],
            splat(0.0),
        )
        for action in range(nets.head.actions):
            mass = load(sums.mass[tile, agent], action * LANES)
            visited = larger(visited, mass * mass)
            for i in range(action * size, (action + 1) * size, LANES):
                store(
                    deltas, outputs + i, (mass * load(activations, outputs + i) - load(target_sums, i)) * mean
                )
        if total(visited) > 0:
            backward(nets.layers, nets.state[agent, WEIGHTS], activations, deltas, out)


@body
def sample_gradient(nets: Networks, batch: TrainingBatch, out: np.ndarray) -> None:
    """The same gradient by its definition, with a forward and a backward pass for every sample."""
    agent, head, scratch = batch.agent, nets.head, nets.scratch[worker(nets, batch.agent)]
    activations, deltas, outputs, replay = (
        scratch[ACTIVATIONS],
        scratch[_DELTAS],
        _outputs(nets),
        batch.replay,
    )
    clear(out, 0, nets.state.shape[2])
    for first in range(batch.first, batch.stop, LANES):
        count = min(LANES, batch.stop - first)
        for lane in range(LANES):
            sample = replay[(first + lane % count) % len(replay), agent]
            activations[lane] = sample[NEXT] * nets.input_scale
            scratch[_REWARDS, lane] = sample[REWARD] - batch.price * batch.costs[int(sample[ACTION])]
        predict(nets.layers, head, nets.state[agent, TARGET], activations, scratch[VALUES])
        mark_greedy(scratch[VALUES], head.actions)
        mix(head, activations[outputs:], scratch[VALUES], scratch[_CHOSEN])
        project(head, scratch[_CHOSEN], scratch[_REWARDS], batch.discount, scratch[_PROJECTED])
        for lane in range(count):
            activations[lane] = replay[(first + lane) % len(replay), agent, STATE] * nets.input_scale
        predict(nets.layers, head, nets.state[agent, WEIGHTS], activations, scratch[VALUES])
        clear(deltas, outputs, outputs + head.actions * head.atoms * LANES)
        mean = float32(1.0 / (batch.stop - batch.first))
        for lane in range(count):
            start = outputs + int(replay[(first + lane) % len(replay), agent, ACTION]) * head.atoms * LANES
            for j in range(head.atoms):
                i = uint64(start + j * LANES + lane)
                deltas[i] = (activations[i] - scratch[_PROJECTED, uint64(j * LANES + lane)]) * mean
        backward(nets.layers, nets.state[agent, WEIGHTS], activations, deltas, out)
