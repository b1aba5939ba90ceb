"""Learned communication: the Communication MDP of Definition 1, and the released code's version of it."""

import numpy as np

from banditcomm.restless.kernels.state import PLANS, SAMPLES
from banditcomm.restless.methods import channels
from banditcomm.restless.methods.critic import CommunicationQ
from banditcomm.restless.methods.rules import Messaging
from banditcomm.restless.team import Team
from banditcomm.runner.job import Arrays

FEATURES = 6
EXPLORATION_DECAY, LEAST_EXPLORATION = 0.95, 0.1  # per round, from 1
RELEASED_EXPLORATION = 0.3


def summarise(
    q: np.ndarray, senders: np.ndarray, reward_range: tuple[float, float], discount: float
) -> np.ndarray:
    """Each channel's fixed-size view of theta, from Q at probe states (seeds, arms, actions, probes).

    It holds the mean value and the mean gain from acting, of the receiver and of its senders; how far
    those gains disagree; and the mean value of all arms.
    """
    low, high = reward_range
    value = (q.max(axis=2).mean(axis=2) * (1 - discount) - low) / (high - low) - 0.5
    gain = np.tanh((q[:, :, 1:].max(axis=2) - q[:, :, 0]) / (high - low))
    theirs = np.arange(len(q))[:, None, None], senders
    own = value, gain.mean(axis=2), np.broadcast_to(value.mean(axis=1, keepdims=True), value.shape)
    heard = value[theirs], gain[theirs].mean(axis=3), np.abs(gain[theirs] - gain[:, :, None]).mean(axis=3)
    return np.stack([*own, *(part.mean(axis=2) for part in heard)], axis=2)


class Learned(Messaging):
    """Chooses receivers by Eq. 9. Given `counts` (seeds, rounds), it picks that many at random instead."""

    critic: CommunicationQ

    def __init__(self, team: Team, counts: np.ndarray | None = None) -> None:
        super().__init__(team)
        self.counts, self.extra_steps = counts, 0

    def choose(self, exploration: float) -> np.ndarray:
        draws = np.array([generator.random((2, self.settings.arms)) for generator in self.generators])
        if self.counts is not None:
            return draws[:, 0].argsort(axis=1) < self.counts[:, self.round, None]
        return np.where(draws[:, 0] < exploration, draws[:, 1] < 0.5, self.critic.advantages() > 0)

    def count_simulated(self, epochs: int) -> None:
        """Note the arm-steps spent on one communication reward, which join no buffer."""
        self.extra_steps += (
            (epochs + 2 * self.settings.comm_episodes) * self.settings.steps * self.settings.arms
        )

    def outputs(self) -> Arrays:
        return super().outputs() | {"extra_steps": np.full(self.team.shape[0], self.extra_steps)}


class PaperComm(Learned):
    """Eqs. 4 to 9 as written."""

    def __init__(self, team: Team, counts: np.ndarray | None = None) -> None:
        super().__init__(team, counts)
        self.neighbours = self.nearest()
        if counts is None and self.stops:
            self.critic = CommunicationQ(
                team.scenario.seeds, self.settings, team.machine, FEATURES, self.settings.discount
            )
            self.silent = team.twin()

    def prepare(self) -> None:
        team, settings = self.team, self.settings
        if self.counts is None:
            reward_range = team.scenario.model.reward_range
            self.critic.observe(summarise(team.probe(), self.neighbours, reward_range, settings.discount))
            self.silent.copy_from(team)
            self.silent.train(min(team.epoch + settings.comm_period, settings.epochs))
            self.count_simulated(self.silent.epoch - team.epoch)
        self.receivers = self.choose(max(EXPLORATION_DECAY**self.round, LEAST_EXPLORATION))
        self.record(senders := channels.only(self.receivers, self.neighbours))
        team.connect(senders, SAMPLES)

    def review(self) -> None:
        """Eq. 7: the planner's return after training with the messages, less that after training without."""
        if self.round and self.counts is None:
            spoken, silent = (
                team.observed_return(self.settings.discount) for team in (self.team, self.silent)
            )
            self.critic.remember(self.receivers, spoken - silent)


class ReleasedComm(Learned):
    """The planner borrows senders' Q, in rounds where one trial says that this does no harm."""

    def __init__(self, team: Team, counts: np.ndarray | None = None) -> None:
        super().__init__(team, counts)
        self.critic = CommunicationQ(team.scenario.seeds, self.settings, team.machine, 0, 0.0)

    def prepare(self) -> None:
        team = self.team
        receivers = self.choose(1.0 if 2 * team.epoch < self.settings.epochs else RELEASED_EXPLORATION)
        self.record(senders := channels.only(receivers, self.nearest(~receivers)))
        team.connect(senders, PLANS)
        influence = team.observed_return(1.0, connected=True) - team.observed_return(1.0)
        self.count_simulated(0)
        self.critic.remember(receivers, influence)
        team.connect(channels.only(influence[:, None] >= 0, senders), PLANS)
