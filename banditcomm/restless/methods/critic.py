"""The communication Q function's replay and training schedule, around `kernels.comm_q`."""

import numpy as np

from banditcomm.compiled import rng, simd
from banditcomm.compiled.simd import LANES
from banditcomm.restless.kernels import comm_q, network
from banditcomm.restless.kernels.epochs import CRITIC
from banditcomm.restless.learners import run_each
from banditcomm.restless.settings import Settings
from banditcomm.runner.job import Machine

HIDDEN = 8
STEPS = 20  # of Adam, after each round
TARGET_PERIOD = 5  # rounds
MEMORY = 256  # rounds kept for replay


class CommunicationQ:
    """With no features and no discount, this is a regression on the pattern alone."""

    def __init__(
        self, seeds: range, settings: Settings, machine: Machine, features: int, discount: float
    ) -> None:
        self.machine, self.rate, self.discount = machine, settings.comm_rate, discount
        layers = network.layer_table([features, HIDDEN, 2] if features else [1, 2])
        shape, room = (len(seeds), settings.arms), simd.padded(min(len(settings.rounds), MEMORY) + 1) + LANES
        state = simd.zeros(*shape, 4, network.parameter_count(layers))
        for seed, block in zip(seeds, state, strict=True):
            network.initialise(layers, block[:, network.WEIGHTS], rng.generator(seed, CRITIC))
        state[..., layers[-2, network.MATRIX] :] = 0  # no channel starts with an opinion
        size = max(network.activation_count(layers), state.shape[-1])
        self.summaries, self.patterns = simd.zeros(*shape, max(features, 1), room), simd.zeros(*shape, room)
        self.rewards, self.stored, self.rounds = simd.zeros(len(seeds), room), 0, 0
        units = simd.zeros(*shape, room // LANES, network.activation_count(layers))
        scratch = simd.zeros(len(seeds), 2, room), units, simd.zeros(len(seeds), 2, size)
        replay = self.summaries, self.patterns, self.rewards
        self.critic = machine.put(comm_q.Critic(layers, state, *replay, *scratch, simd.zeros(*shape)))

    def observe(self, summary: np.ndarray) -> None:
        """Note the state (seeds, arms, features) in which the next pattern will be chosen."""
        self.summaries[..., self.stored] = summary

    def remember(self, pattern: np.ndarray, reward: np.ndarray) -> None:
        self.patterns[..., self.stored], self.rewards[:, self.stored] = pattern - 0.5, reward
        self.stored, self.rounds = self.stored + 1, self.rounds + 1
        if self.stored > MEMORY:
            self.stored -= 1
            for array in self.summaries, self.patterns, self.rewards:
                array[..., :-1] = array[..., 1:]

    def advantages(self) -> np.ndarray:
        """Train on the replay, then give Q_i(open) - Q_i(closed) for each channel (seeds, arms)."""
        if not self.stored:
            return np.zeros(self.patterns.shape[:2])
        rewards = self.rewards[:, : self.stored]
        scale = np.sqrt(np.square(rewards).mean(axis=1, keepdims=True)) + np.float32(1e-12)
        replay = {"summaries": self.summaries, "patterns": self.patterns, "rewards": self.rewards / scale}
        critic = self.critic._replace(**{name: self.machine.put(array) for name, array in replay.items()})
        copying = self.rounds % TARGET_PERIOD == 0
        update = comm_q.Update(
            self.stored, STEPS, STEPS * (self.rounds - 1), self.rate, self.discount, copying
        )
        run_each(self.machine, comm_q.improve, comm_q.improve_all, len(rewards), critic, update)
        return self.machine.get(critic.advantages)
