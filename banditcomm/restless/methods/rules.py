"""What a method is, and the baselines whose channels follow a rule."""

from collections.abc import Collection

import numpy as np

from banditcomm.compiled import rng
from banditcomm.restless.kernels.epochs import PATTERNS
from banditcomm.restless.kernels.state import OVERWRITTEN, PLANS, SAMPLES
from banditcomm.restless.methods import channels
from banditcomm.restless.models import truth
from banditcomm.restless.team import Team
from banditcomm.runner.job import Arrays


class Method:
    """Steers a team between epochs. This one leaves it alone, which is `no_comm`."""

    stops: Collection[int] = ()  # epochs at which to call the two hooks, besides the last

    def __init__(self, team: Team) -> None:
        self.team, self.settings = team, team.settings

    def review(self) -> None:
        """Learn from the epochs just trained. This comes before any evaluation at the same epoch."""

    def prepare(self) -> None:
        """Set up the epochs to come."""

    def outputs(self) -> Arrays:
        return {}


class Messaging(Method):
    """A method that chooses a channel pattern every round, and records it."""

    def __init__(self, team: Team) -> None:
        super().__init__(team)
        self.stops = self.settings.rounds
        self.features = [arms.features for arms in team.scenario.arms]
        self.generators = [rng.generator(seed, PATTERNS) for seed in team.scenario.seeds]
        self.patterns = np.full(
            (team.shape[0], len(self.stops), team.shape[1], self.settings.senders), -1, np.int32
        )
        self.round = 0

    def record(self, senders: np.ndarray) -> None:
        self.patterns[:, self.round] = senders
        self.round += 1

    def nearest(self, eligible: np.ndarray | None = None) -> np.ndarray:
        masks = [None] * len(self.features) if eligible is None else eligible
        pairs = zip(self.features, masks, strict=True)
        return np.array([channels.nearest(features, self.settings.senders, mask) for features, mask in pairs])

    def outputs(self) -> Arrays:
        return {"senders": self.patterns} if self.round else {}


class Rule(Messaging):
    """A baseline. Its senders' messages are Eq. 4, or else overwrite the receivers' networks."""

    redrawn = False

    def senders(self) -> np.ndarray:
        raise NotImplementedError

    @property
    def receivers(self) -> np.ndarray:
        """Everyone; but the released code's baselines are oracles that pick the noise-free arms."""
        return ~self.team.scenario.noisy | (self.settings.preset == "paper")

    def prepare(self) -> None:
        if self.round and not self.redrawn:
            return self.record(self.patterns[:, 0])
        self.record(senders := self.senders())
        self.connect(senders)

    def connect(self, senders: np.ndarray) -> None:
        if not self.settings.overwrite:
            return self.team.connect(senders, SAMPLES)
        # A network that is overwritten every epoch is its source's network, so the planner reads that one.
        # Where no receiver can ever be a source, its own training would be discarded, and is skipped.
        sources = np.array([channels.originals(pattern) for pattern in senders])
        self.team.connect(sources, OVERWRITTEN if self.separate else PLANS, lasting=True)

    @property
    def separate(self) -> bool:
        """Whether senders and receivers are always different arms."""
        return False


class Fixed(Rule):
    """An oracle: noisy arms hear from the nearest noise-free arm."""

    separate = True

    def senders(self) -> np.ndarray:
        noisy = self.team.scenario.noisy
        return channels.only(noisy, self.nearest(~noisy))


class Nearest(Rule):
    @property
    def separate(self) -> bool:
        return self.settings.preset == "released"

    def senders(self) -> np.ndarray:
        return channels.only(
            self.receivers, self.nearest(self.team.scenario.noisy if self.separate else None)
        )


class Random(Rule):
    redrawn = True

    def senders(self) -> np.ndarray:
        arms, count = self.settings.arms, self.settings.senders
        drawn = np.array([channels.random_others(generator, arms, count) for generator in self.generators])
        return channels.only(self.receivers, drawn)


class Self(Rule):
    """The control: Eq. 4 on the arm's own Q, which explores as a message would but carries nothing."""

    def senders(self) -> np.ndarray:
        return np.broadcast_to(np.arange(self.settings.arms)[:, None], self.patterns[:, 0].shape)

    def connect(self, senders: np.ndarray) -> None:
        self.team.connect(senders, SAMPLES)


class Oracle(Method):
    def __init__(self, team: Team) -> None:
        super().__init__(team)
        model = team.scenario.model
        team.adopt(np.array([truth.oracle_plan(model, self.settings, arms).q for arms in team.scenario.arms]))
