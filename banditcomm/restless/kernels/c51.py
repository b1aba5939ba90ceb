"""One epoch of one arm's C51 learner, with the guard that keeps its interpolation honest."""

import numpy as np

from banditcomm.compiled.jit import body, inline
from banditcomm.compiled.scalars import boolean
from banditcomm.compiled.simd import LANES, load, splat, store, total
from banditcomm.restless.kernels import nodes
from banditcomm.restless.kernels.blocks import assign, clear
from banditcomm.restless.kernels.distribution import predict
from banditcomm.restless.kernels.gradient import (
    FINER,
    GRADIENT,
    VALUES,
    Samples,
    retarget,
    sample_gradient,
    sum_targets,
    summed_gradient,
    tally,
    tiles_of,
    worker,
)
from banditcomm.restless.kernels.network import TARGET, WEIGHTS, adam, running_square
from banditcomm.restless.kernels.state import Hyperparameters, Learned, Networks, Sums, TrainingBatch, q_index

GRADIENT_TOLERANCE = 0.005  # of the running gradient norm
VALUE_TOLERANCE = 0.001  # of the atoms' span
AUDIT_TOLERANCE, AUDIT_PERIOD = 0.01, 10  # of that norm; and in checks
LONGEST_PERIOD = 50  # epochs between checks
SMALL_BUFFER = 4000  # below this capacity, every check of a refined network is an audit
FEW_SAMPLES = 64  # among so few, one that its cell misjudges would matter, and exactness is cheap


@body
def refresh(nets: Networks, sums: Sums, agent: int, level: int, q: np.ndarray) -> None:
    """Run the network at a level's states. Acting uses the Q values, and the next gradient the rest."""
    values, actions = nets.scratch[worker(nets, agent)][VALUES], nets.head.actions
    low, high = tiles_of(nets, level)
    for tile in range(low, high):
        activations, start = sums.activations[tile, agent], tile * actions * LANES
        inputs = load(nets.centres, tile * LANES) if level == nodes.CELLS else load(nodes.NODES, tile * LANES)
        store(activations, 0, inputs * nets.input_scale)
        predict(nets.layers, nets.head, nets.state[agent, WEIGHTS], activations, values)
        for action in range(actions):
            store(q, start + action * LANES, load(values, action * LANES))


@inline
def _gradients_agree(nets: Networks, batch: TrainingBatch, tolerance: float) -> bool:
    scratch, error = nets.scratch[worker(nets, batch.agent)], splat(0.0)
    for i in range(0, nets.state.shape[2], LANES):
        difference = load(scratch[GRADIENT], i) - load(scratch[FINER], i)
        error += difference * difference
    return total(error) <= tolerance**2 * running_square(nets.state[batch.agent], batch.epoch)


@inline
def _values_agree(nets: Networks, agent: int, level: int, q: np.ndarray) -> bool:
    head, worst = nets.head, 0.0
    guess = nets.scratch[worker(nets, agent)][VALUES][: head.actions]
    for node in range((2 * level - 1) * LANES, (4 * level - 1) * LANES):
        nodes.interpolate(q, level, nodes.NODES[node], guess)
        for action in range(head.actions):
            worst = max(worst, abs(guess[action] - q[q_index(node, action, head.actions)]))
    return worst <= VALUE_TOLERANCE * head.spacing * (head.atoms - 1)


@inline
def _is_accurate(nets: Networks, sums: Sums, batch: TrainingBatch, level: int, q: np.ndarray) -> bool:
    """Do twice as many nodes give the same gradient and the same Q?"""
    refresh(nets, sums, batch.agent, 2 * level, q)
    sum_targets(nets, sums, batch, 2 * level)
    summed_gradient(nets, sums, batch, 2 * level, nets.scratch[worker(nets, batch.agent)][FINER])
    return _gradients_agree(nets, batch, GRADIENT_TOLERANCE) and _values_agree(nets, batch.agent, level, q)


@body
def _forget(nets: Networks, sums: Sums, agent: int, level: int) -> None:
    low, high = tiles_of(nets, level)
    for tile in range(low, high):
        clear(sums.visits[tile, agent], 0, sums.visits.shape[2])
        clear(sums.mass[tile, agent], 0, sums.mass.shape[2])


@inline
def begin(nets: Networks, sums: Sums, agent: int, level: int, q: np.ndarray, is_new: bool) -> None:
    """Compute Q from weights that were set outside training. A new network's sums start empty."""
    if level != nodes.DIRECT:
        if is_new:
            _forget(nets, sums, agent, level)
            _forget(nets, sums, agent, 2 * level)
        refresh(nets, sums, agent, level, q)


@inline
def _refine(nets: Networks, sums: Sums, batch: TrainingBatch, level: int) -> int:
    """Move to the level that did the checking, and start the sums of the next; or stop interpolating."""
    if 2 * level == nodes.FINEST:
        return nodes.DIRECT
    _forget(nets, sums, batch.agent, 4 * level)
    tally(nets, sums, batch, 4 * level, Samples(batch.first, batch.stop, 1.0), boolean(False))
    return 2 * level


@body
def _guard(nets: Networks, sums: Sums, batch: TrainingBatch, level: int, q: np.ndarray, audited: int) -> int:
    """Add nodes until the gradient is accurate, leave the best one in its slot, and return the level.

    More nodes cannot show the error of putting next states in cells. That grows with the networks'
    sharpness and falls with the buffer's size, so from the level `audited` up, the gradient is also compared
    with the per-sample one.
    """
    scratch = nets.scratch[worker(nets, batch.agent)]
    while level != nodes.DIRECT and not _is_accurate(nets, sums, batch, level, q):
        assign(scratch[GRADIENT], scratch[FINER])
        level = _refine(nets, sums, batch, level)
    if level == nodes.DIRECT or level >= audited:
        sample_gradient(nets, batch, scratch[FINER])
        level = level if _gradients_agree(nets, batch, AUDIT_TOLERANCE) else nodes.DIRECT
        assign(scratch[GRADIENT], scratch[FINER])
    return level


@inline
def _take_in(nets: Networks, sums: Sums, batch: TrainingBatch, level: int, steps: int, copying: bool) -> None:
    """Add the newest episode to the sums, and remove what it pushed out of the buffer."""
    fresh, evicted = (
        Samples(batch.stop - steps, batch.stop, 1.0),
        Samples(max(0, batch.first - steps), batch.first, -1.0),
    )
    for samples in (fresh, evicted):
        for finer in range(1 if level == nodes.CELLS else 2):
            if samples.stop > samples.first:
                tally(nets, sums, batch, level << finer, samples, finer == 0 and not copying)


def guard_period(rate: float) -> int:
    """Epochs between checks: few enough that no weight moves far in between."""
    return int(min(max(0.025 / rate, 1), LONGEST_PERIOD))


@inline
def _audited(hyper: Hyperparameters, epoch: int) -> int:
    """The lowest level to audit now. Every tenth check, and a high rate, each reach a level lower."""
    due, hasty = epoch % (AUDIT_PERIOD * hyper.guard_period) == 0, hyper.guard_period < LONGEST_PERIOD
    return 2 if hyper.capacity < SMALL_BUFFER else nodes.FINEST >> (int(due) + int(hasty))


@inline
def learn(nets: Networks, sums: Sums, learned: Learned, hyper: Hyperparameters, batch: TrainingBatch) -> None:
    """Eq. 6: one Adam step on the whole buffer."""
    agent, level, q = batch.agent, learned.levels[batch.agent], learned.q[batch.agent]
    gradient = nets.scratch[worker(nets, agent)][GRADIENT]
    copying = batch.epoch % hyper.target_period == 0
    if level != nodes.DIRECT:
        _take_in(nets, sums, batch, level, hyper.steps, copying)
    if copying:
        assign(nets.state[agent, TARGET], nets.state[agent, WEIGHTS])
        if level != nodes.DIRECT:
            retarget(nets, sums, batch, level, q)
            sum_targets(nets, sums, batch, level)
    if level == nodes.DIRECT or (level != nodes.CELLS and batch.stop - batch.first <= FEW_SAMPLES):
        sample_gradient(nets, batch, gradient)
    else:
        summed_gradient(nets, sums, batch, level, gradient)
    if level > nodes.CELLS and batch.epoch and batch.epoch % hyper.guard_period == 0:
        learned.levels[agent] = level = _guard(nets, sums, batch, level, q, _audited(hyper, batch.epoch))
    adam(nets.state[agent], gradient, hyper.rate, batch.epoch + 1)
    if level != nodes.DIRECT:
        refresh(nets, sums, agent, level, q)
