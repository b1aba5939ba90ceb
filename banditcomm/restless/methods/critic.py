"""The communication Q function's replay and training schedule, around `kernels.comm_q`."""

import numpy as np

from banditcomm.compiled import rng, simd
from banditcomm.compiled.simd import LANES
from banditcomm.restless.kernels import comm_q, network
from banditcomm.restless.kernels.epochs import CRITIC
from banditcomm.restless.methods.view import InfluenceView

HIDDEN = 8
STEPS = 20  # of Adam, after each round
TARGET_PERIOD = 5  # rounds
MEMORY = 256  # rounds kept for replay


class CommunicationQ:
    """With no features and no discount, this is a regression on the pattern alone."""

    def __init__(self, view: InfluenceView, features: int, discount: float) -> None:
        self.rate, self.discount, self.stored, self.rounds = view.comm_rate, discount, 0, 0
        layers = network.layer_table([features, HIDDEN, 2] if features else [1, 2])
        arms, room = view.arms, simd.padded(min(view.rounds, MEMORY) + 1) + LANES
        state = simd.zeros(arms, 4, network.parameter_count(layers))
        network.initialise(layers, state[:, network.WEIGHTS], rng.generator(view.seed, CRITIC))
        state[..., layers[-2, network.MATRIX] :] = 0  # no channel starts with an opinion
        self.critic = comm_q.Critic(
            layers,
            state,
            summaries=simd.zeros(arms, max(features, 1), room),
            patterns=simd.zeros(arms, room),
            rewards=simd.zeros(room),
            errors=simd.zeros(2, room),
            activations=simd.zeros(arms, room // LANES, network.activation_count(layers)),
            scratch=simd.zeros(2, max(network.activation_count(layers), state.shape[-1])),
            advantages=simd.zeros(arms),
        )

    def observe(self, summary: np.ndarray) -> None:
        """Note the state (arms, features) in which the next pattern will be chosen."""
        self.critic.summaries[..., self.stored] = summary

    def remember(self, pattern: np.ndarray, reward: float) -> None:
        critic = self.critic
        critic.patterns[:, self.stored], critic.rewards[self.stored] = pattern - 0.5, reward
        self.stored, self.rounds = self.stored + 1, self.rounds + 1
        if self.stored > MEMORY:
            self.stored -= 1
            for array in critic.summaries, critic.patterns, critic.rewards:
                array[..., :-1] = array[..., 1:]

    def advantages(self) -> np.ndarray:
        """Train on the replay, then give Q_i(open) - Q_i(closed) for each channel."""
        if self.stored:
            rewards = self.critic.rewards
            scale = np.sqrt(np.square(rewards[: self.stored]).mean()) + np.float32(1e-12)
            copying = self.rounds % TARGET_PERIOD == 0
            update = comm_q.Update(
                self.stored, STEPS, STEPS * (self.rounds - 1), self.rate, self.discount, copying
            )
            comm_q.improve(self.critic._replace(rewards=rewards / scale), update)
        return self.critic.advantages
