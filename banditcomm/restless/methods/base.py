"""What a restless method is, and what it may return. Built-in methods and users' own are alike in this."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from banditcomm.restless.methods.view import View


@dataclass(frozen=True)
class Mix:
    """Replace each arm's network weights, or its table, by `weights @ parameters`.

    `weights` is (arms, arms), dense or SciPy sparse. Each arm keeps its own samples, optimiser state and
    target network.
    """

    weights: Any


@dataclass(frozen=True)
class PlannerQ:
    """Values for the knapsack to use in place of the learned Q, until the next `PlannerQ`.

    `q` is (arms, states, actions), at `view.states`. It is used as it is; `price` is only reported.
    """

    q: Any
    price: float = 0.0


@dataclass(frozen=True)
class Overwrite:
    """The released baselines' message: each receiver's network is replaced by its sender's in every epoch.

    `for_good` promises that no receiver will ever be a sender, so that its own training can be skipped.
    """

    senders: np.ndarray
    for_good: bool = False


@dataclass(frozen=True)
class Borrow:
    """The released `comm`'s message: the planner uses the senders' Q, unless a trial finds that it harms."""

    senders: np.ndarray


class Method:
    """The base of a restless method that needs more than one function. An instance serves one seed.

    Attributes:
        learns: Whether each arm runs its Q-learner. If not, arms act on the last `PlannerQ`.
        oracle: Whether the method gets an `OracleView`, which holds the truth. Results say so.
        reads_samples: Whether it may ask the view for observed rewards or counts, which cost memory.
    """

    learns = True
    oracle = False
    reads_samples = True

    # These serve the paper's controls and Eq. 7, and are not part of the public interface.
    _noise_free = False  # the arms are paid their true rewards
    _acts_at_random = False  # even when evaluated
    _sees_influence = False  # it gets an `InfluenceView`, and its extra simulator steps are reported
    _forks = False  # Eq. 7: each round is also trained without its messages
    _follows: str | None = None  # the built-in method whose finished instance the constructor takes

    @classmethod
    def schedule(cls, epochs: int, rounds: range) -> Collection[int]:
        """The epochs at which a round starts. By default, the run's communication `rounds`."""
        return rounds

    def __call__(self, view: View) -> Any:
        """Start a round. Return each arm's sender (-1 for none), a `Mix` or a `PlannerQ`."""
        return np.full(view.arms, -1)

    def review(self, view: View) -> PlannerQ | None:
        """End a round. This comes before the evaluation at the same epoch, and after the last round too."""
        return None

    def outputs(self) -> dict[str, Any]:
        """Arrays to keep as `result["METHOD.NAME"]`, with the same names and shapes for every seed."""
        return {}
