"""The decomposed communication Q function (Eq. 8) and its TD update.

Channel i has a small network from its summary of theta to (V, A), and Q_i(a) = V + (a - 1/2) A. The
joint Q is their sum, so the best pattern opens the channels with A > 0 (Eq. 9).
"""

from typing import NamedTuple

import numpy as np

from banditcomm.compiled.jit import body, inline, kernel
from banditcomm.compiled.scalars import int64
from banditcomm.compiled.simd import LANES, Pack, larger, load, splat, store, where_greater
from banditcomm.restless.kernels.blocks import assign, clear
from banditcomm.restless.kernels.network import TARGET, UNITS, WEIGHTS, adam, backward, forward

_LANE = np.arange(LANES, dtype=np.float32)


class Critic(NamedTuple):
    """Every array has seeds first. Rounds run along the last axis of the replay, padded by a tile."""

    layers: np.ndarray
    state: np.ndarray  # (seeds, arms, 4, parameters)
    summaries: np.ndarray  # (seeds, arms, features, rounds)
    patterns: np.ndarray  # (seeds, arms, rounds): a - 1/2
    rewards: np.ndarray  # (seeds, rounds)
    errors: np.ndarray  # (seeds, 2, rounds): scratch for the TD targets and errors
    units: np.ndarray  # (seeds, arms, tiles, activations): scratch
    scratch: np.ndarray  # (seeds, 2, size)
    advantages: np.ndarray  # (seeds, arms): the output, A at the newest summary


class Update(NamedTuple):
    rounds: int  # finished so far
    steps: int  # of Adam, now
    steps_taken: int
    rate: float
    discount: float
    copying: bool  # whether to copy the target networks first


@inline
def _heads(critic: Critic, seed: int, arm: int, network: int, first: int) -> tuple[Pack, Pack]:
    """V and A at the eight rounds from `first`."""
    units, outputs = critic.units[seed, arm, first // LANES], critic.layers[len(critic.layers) - 1, UNITS]
    for feature in range(critic.summaries.shape[2]):
        store(units, feature * LANES, load(critic.summaries[seed, arm, feature], first))
    forward(critic.layers, critic.state[seed, arm, network], units)
    return load(units, outputs), load(units, outputs + LANES)


@inline
def _td_targets(critic: Critic, seed: int, update: Update, targets: np.ndarray) -> None:
    """r + discount * (sum over channels of the target network's best Q in the next round)."""
    for first in range(0, update.rounds, LANES):
        future = splat(0.0)
        for arm in range(critic.state.shape[1]):
            value, advantage = _heads(critic, seed, arm, int64(TARGET), first + 1)
            future += value + larger(0.5 * advantage, -0.5 * advantage)
        store(targets, first, load(critic.rewards[seed], first) + update.discount * future)


@inline
def _td_errors(critic: Critic, seed: int, rounds: int, targets: np.ndarray, errors: np.ndarray) -> None:
    """The mean squared TD loss's derivative in each round's joint Q."""
    for first in range(0, rounds, LANES):
        joint = splat(0.0)
        for arm in range(critic.state.shape[1]):
            value, advantage = _heads(critic, seed, arm, int64(WEIGHTS), first)
            joint += value + load(critic.patterns[seed, arm], first) * advantage
        error = (joint - load(targets, first)) * (2.0 / rounds)
        store(errors, first, where_greater(splat(rounds - first), load(_LANE, 0), error, 0.0))


@body
def improve(seed: int, critic: Critic, update: Update) -> None:
    """Take Adam steps on the whole replay, then report each channel's advantage in the coming round."""
    targets, errors, scratch = critic.errors[seed, 0], critic.errors[seed, 1], critic.scratch[seed]
    gradient, deltas, outputs = scratch[0], scratch[1], critic.layers[len(critic.layers) - 1, UNITS]
    for arm in range(critic.state.shape[1] * update.copying):
        assign(critic.state[seed, arm, TARGET], critic.state[seed, arm, WEIGHTS])
    _td_targets(critic, seed, update, targets)
    for step in range(update.steps):
        _td_errors(critic, seed, update.rounds, targets, errors)
        for arm in range(critic.state.shape[1]):
            state = critic.state[seed, arm]
            clear(gradient, 0, state.shape[1])
            for first in range(0, update.rounds, LANES):
                store(deltas, outputs, load(errors, first))
                store(deltas, outputs + LANES, load(errors, first) * load(critic.patterns[seed, arm], first))
                backward(
                    critic.layers, state[WEIGHTS], critic.units[seed, arm, first // LANES], deltas, gradient
                )
            adam(state, gradient, update.rate, update.steps_taken + step + 1)
    for arm in range(critic.state.shape[1]):
        store(errors, 0, _heads(critic, seed, arm, int64(WEIGHTS), update.rounds)[1])
        critic.advantages[seed, arm] = errors[0]


@kernel
def improve_all(critic: Critic, update: Update) -> None:
    for seed in range(len(critic.state)):
        improve(seed, critic, update)
