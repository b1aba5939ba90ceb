"""One epoch of one agent's C51 learner, as the paper states it. `sums` gets the same gradient faster."""

import numpy as np

from banditcomm.compiled.jit import body, inline
from banditcomm.compiled.scalars import float32, uint64
from banditcomm.compiled.simd import LANES, load
from banditcomm.restless.kernels import guard
from banditcomm.restless.kernels.blocks import assign, clear
from banditcomm.restless.kernels.distribution import mark_greedy, mix, predict, project, row_length
from banditcomm.restless.kernels.network import TARGET, WEIGHTS, adam, backward, first_output
from banditcomm.restless.kernels.state import (
    ACTION,
    ACTIVATIONS,
    CHOSEN,
    DELTAS,
    GRADIENT,
    NEXT,
    PROJECTED,
    REWARD,
    SHARES,
    STATE,
    VALUES,
    WORK,
    Hyperparameters,
    Learned,
    Networks,
    Sums,
    TrainingBatch,
    worker,
)
from banditcomm.restless.kernels.sums import summed_gradient


@inline
def learn(
    nets: Networks, sums: Sums | None, learned: Learned, hyper: Hyperparameters, batch: TrainingBatch
) -> None:
    """Eq. 6: one Adam step on the whole buffer. Without `sums`, the gradient is taken sample by sample."""
    state, gradient = nets.state[batch.agent], nets.scratch[worker(nets, batch.agent)][GRADIENT]
    if batch.copies_target:
        assign(state[TARGET], state[WEIGHTS])
    if sums is None:
        sample_gradient(nets, batch, gradient)
    else:
        summed_gradient(nets, sums, learned, batch, gradient)
    adam(nets.state, batch.agent, gradient, hyper.rate, batch.epoch + 1 + nets.others_steps[batch.agent])
    if sums is not None:
        guard.follow(nets, sums, learned, batch.agent, (batch.epoch + 1) % hyper.guard_period == 0)


@inline
def _place(batch: TrainingBatch, index: int) -> tuple[int, int]:
    """Where a sample is in the replay ring. Past the buffer's end, its last sample fills the tile."""
    return min(index, batch.stop - 1) % len(batch.replay), batch.agent


@inline
def _project_targets(nets: Networks, batch: TrainingBatch, first: int, scratch: np.ndarray) -> None:
    """For eight samples: reward - price * cost + discount * (the target network's greedy return)."""
    head, activations, rewards = nets.head, scratch[ACTIVATIONS], scratch[VALUES]
    for lane in range(LANES):
        sample = batch.replay[_place(batch, first + lane)]
        activations[lane] = sample[NEXT] * nets.input_scale
        rewards[lane] = sample[REWARD] - batch.price * batch.costs[int(sample[ACTION])]
    predict(nets.layers, head, nets.state[batch.agent, TARGET], activations, scratch[SHARES])
    mark_greedy(scratch[SHARES], head.actions)
    mix(head, activations[first_output(nets.layers) :], scratch[SHARES], scratch[CHOSEN])
    project(head, scratch[CHOSEN], load(rewards, 0), batch.discount, scratch[WORK], scratch[PROJECTED])


@body
def sample_gradient(nets: Networks, batch: TrainingBatch, out: np.ndarray) -> None:
    """The gradient of Eq. 3's loss, which is the mean cross-entropy from the projected targets.

    For one sample, its gradient in the logits of the action taken is the probabilities minus the target.
    """
    head, state, scratch = nets.head, nets.state[batch.agent], nets.scratch[worker(nets, batch.agent)]
    activations, deltas, targets = scratch[ACTIVATIONS], scratch[DELTAS], scratch[PROJECTED]
    outputs, mean = first_output(nets.layers), float32(1.0 / (batch.stop - batch.first))
    clear(out, 0, state.shape[1])
    for first in range(batch.first, batch.stop, LANES):
        _project_targets(nets, batch, first, scratch)
        for lane in range(LANES):
            activations[lane] = batch.replay[_place(batch, first + lane)][STATE] * nets.input_scale
        predict(nets.layers, head, state[WEIGHTS], activations, scratch[VALUES])
        clear(deltas, outputs, outputs + head.actions * head.atoms * LANES)
        for lane in range(min(LANES, batch.stop - first)):
            action = int(batch.replay[_place(batch, first + lane)][ACTION])
            start = outputs + action * head.atoms * LANES + lane
            for atom in range(head.atoms):
                i = uint64(start + atom * LANES)
                deltas[i] = (activations[i] - targets[uint64(lane * row_length(head) + atom)]) * mean
        backward(nets.layers, state, activations, deltas, out)
