"""The decomposed communication Q function (Eq. 8) and its TD update.

Channel i has a small network from its summary of theta to (V, A), and Q_i(a) = V + (a - 1/2) A. The
joint Q is their sum, so the best pattern opens the channels with A > 0 (Eq. 9).
"""

from typing import NamedTuple

import numpy as np

from banditcomm.compiled.jit import inline, kernel
from banditcomm.compiled.scalars import int64
from banditcomm.compiled.simd import LANES, Pack, larger, load, splat, store, where_greater
from banditcomm.restless.kernels.blocks import assign, clear
from banditcomm.restless.kernels.network import TARGET, WEIGHTS, adam, backward, first_output, forward

_LANE = np.arange(LANES, dtype=np.float32)


class Critic(NamedTuple):
    """Rounds run along the last axis of the replay, padded by a tile."""

    layers: np.ndarray
    state: np.ndarray  # (arms, 4, parameters)
    summaries: np.ndarray  # (arms, features, rounds)
    patterns: np.ndarray  # (arms, rounds): a - 1/2
    rewards: np.ndarray  # (rounds,)
    errors: np.ndarray  # (2, rounds): scratch for the TD targets and errors
    activations: np.ndarray  # (arms, tiles, activations): scratch
    scratch: np.ndarray  # (2, size)
    advantages: np.ndarray  # (arms,): the output, A at the newest summary


class Update(NamedTuple):
    rounds: int  # finished so far
    steps: int  # of Adam, now
    steps_taken: int
    rate: float
    discount: float
    copying: bool  # whether to copy the target networks first


@inline
def _heads(critic: Critic, arm: int, network: int, first: int) -> tuple[Pack, Pack]:
    """V and A at the eight rounds from `first`."""
    activations, outputs = critic.activations[arm, first // LANES], first_output(critic.layers)
    for feature in range(critic.summaries.shape[1]):
        store(activations, feature * LANES, load(critic.summaries[arm, feature], first))
    forward(critic.layers, critic.state[arm, network], activations)
    return load(activations, outputs), load(activations, outputs + LANES)


@inline
def _td_targets(critic: Critic, update: Update, targets: np.ndarray) -> None:
    """r + discount * (sum over channels of the target network's best Q in the next round)."""
    for first in range(0, update.rounds, LANES):
        future = splat(0.0)
        for arm in range(len(critic.state)):
            value, advantage = _heads(critic, arm, int64(TARGET), first + 1)
            future += value + larger(0.5 * advantage, -0.5 * advantage)
        store(targets, first, load(critic.rewards, first) + update.discount * future)


@inline
def _td_errors(critic: Critic, rounds: int, targets: np.ndarray, errors: np.ndarray) -> None:
    """The mean squared TD loss's derivative in each round's joint Q."""
    for first in range(0, rounds, LANES):
        joint = splat(0.0)
        for arm in range(len(critic.state)):
            value, advantage = _heads(critic, arm, int64(WEIGHTS), first)
            joint += value + load(critic.patterns[arm], first) * advantage
        error = (joint - load(targets, first)) * (2.0 / rounds)
        store(errors, first, where_greater(splat(rounds - first), load(_LANE, 0), error, 0.0))


@kernel
def improve(critic: Critic, update: Update) -> None:
    """Take Adam steps on the whole replay, then report each channel's advantage in the coming round."""
    targets, errors, scratch = critic.errors[0], critic.errors[1], critic.scratch
    gradient, deltas, outputs = scratch[0], scratch[1], first_output(critic.layers)
    if update.copying:
        for arm in range(len(critic.state)):
            assign(critic.state[arm, TARGET], critic.state[arm, WEIGHTS])
    _td_targets(critic, update, targets)
    for step in range(update.steps):
        _td_errors(critic, update.rounds, targets, errors)
        for arm in range(len(critic.state)):
            state = critic.state[arm]
            clear(gradient, 0, state.shape[1])
            for first in range(0, update.rounds, LANES):
                store(deltas, outputs, load(errors, first))
                store(deltas, outputs + LANES, load(errors, first) * load(critic.patterns[arm], first))
                backward(critic.layers, state, critic.activations[arm, first // LANES], deltas, gradient)
            adam(critic.state, arm, gradient, update.rate, update.steps_taken + step + 1)
    for arm in range(len(critic.state)):
        store(errors, 0, _heads(critic, arm, int64(WEIGHTS), update.rounds)[1])
        critic.advantages[arm] = errors[0]
