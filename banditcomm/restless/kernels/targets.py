"""The fast gradient's projected targets M: one distribution for each action and cell of next states."""

import numpy as np

from banditcomm.compiled.jit import body, inline
from banditcomm.compiled.simd import LANES, load, store, total
from banditcomm.restless.kernels import blocks, nodes
from banditcomm.restless.kernels.blocks import add, clear
from banditcomm.restless.kernels.distribution import Head, mark_greedy, mix, project, row_length
from banditcomm.restless.kernels.network import first_output
from banditcomm.restless.kernels.state import (
    CHOSEN,
    PROJECTED,
    SHARES,
    VALUES,
    WORK,
    Networks,
    Sums,
    TrainingBatch,
    worker,
)
from banditcomm.restless.kernels.world import cell_of, reward

_POINTS = 8  # at which the greedy action is read, across a cell


@inline
def target_at(head: Head, sums: Sums, batch: TrainingBatch, action: int, cell: int) -> int:
    """Where M[action, cell] starts. Without a price, all actions share one."""
    return ((action if batch.price > 0 else 0) * sums.cells.centres.shape[1] + cell) * row_length(head)


@inline
def _greedy_shares(actions: int, q: np.ndarray, level: int, edges: np.ndarray, scratch: np.ndarray) -> None:
    """For the eight cells between `edges`, put the share in which each action is greedy in scratch[SHARES].

    The greedy action can change inside a cell, and two distributions differ even where their means meet.
    """
    left, right, between, shares = scratch[CHOSEN], scratch[PROJECTED], scratch[VALUES], scratch[SHARES]
    nodes.interpolate_pack(q, level, load(edges, 0), actions, scratch[WORK], left)
    nodes.interpolate_pack(q, level, load(edges, 1), actions, scratch[WORK], right)
    clear(shares, 0, actions * LANES)
    for point in range(_POINTS):
        for i in range(0, actions * LANES, LANES):
            store(between, i, load(left, i) + (point + 0.5) / _POINTS * (load(right, i) - load(left, i)))
        mark_greedy(between, actions)
        for i in range(0, actions * LANES, LANES):
            add(shares, i, load(between, i) * (1.0 / _POINTS))


@inline
def _mix_between_nodes(nets: Networks, sums: Sums, agent: int, level: int, centres: np.ndarray) -> None:
    """As `distribution.mix`, with the distributions at eight `centres` interpolated from the nodes."""
    scratch, size = nets.scratch[worker(nets, agent)], nets.head.atoms * LANES
    weights, chosen = scratch[WORK], scratch[CHOSEN]
    scale = nodes.lagrange_weights(load(centres, 0), level, weights)
    clear(chosen, 0, size)
    for action in range(nets.head.actions):
        share, start = load(scratch[SHARES], action * LANES), first_output(nets.layers) + action * size
        if total(share) > 0:
            for tile in range(level):
                block = blocks.scale(blocks.packs(weights, tile * LANES * LANES), share * scale)
                at_nodes = sums.activations[tile, agent]
                for i in range(0, size, LANES):
                    add(chosen, i, blocks.combine(blocks.numbers(at_nodes, start + i), block))


@body
def retarget(nets: Networks, sums: Sums, batch: TrainingBatch, level: int, q: np.ndarray) -> None:
    """Recompute M. `sums.activations` and `q` must hold the target network's outputs."""
    agent, head, scratch = batch.agent, nets.head, nets.scratch[worker(nets, batch.agent)]
    for first in range(0, sums.cells.counts[level], LANES):
        centres, rewards = sums.cells.centres[level, first:], scratch[VALUES]
        if level == nodes.CELLS:
            for i in range(0, head.actions * LANES, LANES):
                store(scratch[SHARES], i, load(q, first * head.actions + i))
            mark_greedy(scratch[SHARES], head.actions)
            probabilities = sums.activations[first // LANES, agent, first_output(nets.layers) :]
            mix(head, probabilities, scratch[SHARES], scratch[CHOSEN])
        else:
            _greedy_shares(head.actions, q, level, sums.cells.edges[level, first:], scratch)
            _mix_between_nodes(nets, sums, agent, level, centres)
        for lane in range(LANES):
            state = centres[lane]
            rewards[lane] = reward(batch.cells.observed, agent, cell_of(batch.cells, state), state)
        for action in range(head.actions):
            earned = load(rewards, 0) - batch.price * batch.costs[action]
            rows = sums.targets[agent, target_at(head, sums, batch, action, first) :]
            project(head, scratch[CHOSEN], earned, batch.discount, scratch[WORK], rows)
            if batch.price == 0:  # the other actions share these rows
                break
