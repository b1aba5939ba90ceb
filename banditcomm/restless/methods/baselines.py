"""The paper's baselines and our controls. Each is an example of the public interface."""

from collections.abc import Collection
from typing import Any

import numpy as np

from banditcomm.restless.methods import channels
from banditcomm.restless.methods.base import Method, Overwrite, PlannerQ
from banditcomm.restless.methods.view import View


class NoComm(Method):
    """Every arm learns alone."""

    reads_samples = False

    @classmethod
    def schedule(cls, epochs: int, rounds: range) -> Collection[int]:
        return ()


class NoNoise(NoComm):
    """Every arm learns alone, from its true rewards."""

    oracle = _noise_free = True


class RandomActions(NoComm):
    """The floor: arms in random order each take a random affordable action."""

    learns = False
    _acts_at_random = True


class Oracle(NoComm):
    """The Lagrangian policy on the true dynamics and rewards."""

    learns, oracle = False, True

    @classmethod
    def schedule(cls, epochs: int, rounds: range) -> Collection[int]:
        return (0,)

    def __call__(self, view: Any) -> PlannerQ:
        return view.true_plan()


class Self(Method):
    """Eq. 4 on the arm's own Q, which explores as a message would but carries nothing."""

    reads_samples = False

    def __call__(self, view: View) -> np.ndarray:
        return np.arange(view.arms)


class Pattern(Method):
    """A baseline whose channels follow a rule. They carry Eq. 4's messages, or overwrite their receivers."""

    reads_samples = False
    redrawn = False  # in every round
    receivers_never_send = False

    def senders(self, view: Any) -> np.ndarray:
        raise NotImplementedError

    def __call__(self, view: View) -> np.ndarray | Overwrite:
        if self.redrawn or view.round == 0:
            self.pattern = self.senders(view)
        return Overwrite(self.pattern, self.receivers_never_send) if view.overwrite else self.pattern


class Fixed(Pattern):
    """Noisy arms hear from the nearest noise-free arm."""

    oracle = receivers_never_send = True

    def senders(self, view: Any) -> np.ndarray:
        return channels.only(view.noisy, view.nearest(~view.noisy))


class Nearest(Pattern):
    """Every arm hears from its nearest."""

    def senders(self, view: View) -> np.ndarray:
        return view.nearest()


class ReleasedNearest(Pattern):
    """Noise-free arms hear from the nearest noisy arm."""

    oracle = receivers_never_send = True

    def senders(self, view: Any) -> np.ndarray:
        return channels.only(~view.noisy, view.nearest(view.noisy))


class Random(Pattern):
    """Every arm hears from a random other."""

    redrawn = True

    def senders(self, view: View) -> np.ndarray:
        return channels.random_others(view.rng, view.arms, view.senders)


class ReleasedRandom(Random):
    """Noise-free arms hear from a random other."""

    oracle = True

    def senders(self, view: Any) -> np.ndarray:
        return channels.only(~view.noisy, super().senders(view))
