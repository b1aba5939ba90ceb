"""`comm`'s reward: what a round's messages add to the observed return. It takes extra simulator steps."""

import numpy as np

from banditcomm.restless.kernels.state import PLANS
from banditcomm.restless.methods import channels
from banditcomm.restless.team import Team


class Influence:
    """`values` holds each seed's latest measurement, and `steps` counts arm-steps that joined no buffer."""

    def __init__(self, team: Team) -> None:
        self.team, self.settings = team, team.settings
        self.values, self.steps = np.zeros(team.shape[0]), 0
        self._silent: Team | None = None

    def _count(self, epochs: int) -> None:
        episodes = epochs + 2 * self.settings.comm_episodes
        self.steps += episodes * self.settings.steps * self.settings.arms

    def fork(self, until: int) -> None:
        """Train a copy of the team through the coming round with no messages."""
        self._silent = self._silent or self.team.twin()
        self._silent.copy_from(self.team)
        self._silent.train(until)
        self._count(until - self.team.epoch)

    def join(self) -> None:
        """Eq. 7: the planner's return after training with the messages, less that after training without."""
        assert self._silent is not None
        discount = self.settings.discount
        self.values = self.team.observed_return(discount) - self._silent.observed_return(discount)

    def try_borrowing(self, senders: np.ndarray) -> None:
        """The released code's rule: plan on the senders' Q in the seeds where a trial finds no harm in it."""
        team = self.team
        team.connect(senders, PLANS)
        self.values = team.observed_return(1.0, connected=True) - team.observed_return(1.0)
        self._count(0)
        team.connect(channels.only(self.values[:, None] >= 0, senders), PLANS)
