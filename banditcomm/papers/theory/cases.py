"""The chains and MDPs that the theory's checks and figures run."""

from dataclasses import dataclass
from typing import Any

from banditcomm.papers.lab import Lab
from banditcomm.theory.api import chain, exact_chain, samples_needed
from banditcomm.theory.exact import GoalTime
from banditcomm.theory.results import ChainResult, SampleResult
from banditcomm.theory.settings import ExactSettings


@dataclass(frozen=True)
class Cases:
    """A run has `seeds` seeds, or `most_seeds` if that is fewer. `epsilon` and `discount` are the chains'."""

    lab: Lab
    seeds: int
    epsilon: float = ExactSettings.epsilon
    discount: float = ExactSettings.discount

    def exact(self, learner: str, n: int) -> GoalTime:
        return exact_chain(n=n, learner=learner, epsilon=self.epsilon, discount=self.discount)

    def chain(
        self, learner: str, n: int, episodes: int, most_seeds: int | None = None, **changes: Any
    ) -> ChainResult:
        name = "-".join([learner, f"n{n}", f"episodes{episodes}", *changes])
        settings = {"epsilon": self.epsilon, "discount": self.discount} | changes
        return self.lab.run(
            chain, name, self._seeds(most_seeds), n=n, learner=learner, episodes=episodes, **settings
        )

    def samples(
        self, name: str, most_seeds: int | None, mdp: tuple[Any, Any], policies: Any = None, **settings: Any
    ) -> SampleResult:
        settings |= {"transitions": mdp[0], "rewards": mdp[1], "policies": policies}
        return self.lab.run(samples_needed, name, self._seeds(most_seeds), **settings)

    def _seeds(self, most: int | None) -> int:
        return self.seeds if most is None else min(self.seeds, most)
