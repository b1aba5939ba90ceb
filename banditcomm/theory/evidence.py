"""What a check of one claim produces, and the runs that checks share."""

from dataclasses import dataclass
from typing import Any

from banditcomm.results.stats import Estimate, ratio
from banditcomm.runner.options import RunOptions, check_options
from banditcomm.theory.api import chain, exact_chain, samples_needed
from banditcomm.theory.exact import GoalTime
from banditcomm.theory.results import ChainResult, SampleResult, WaitResult

CONFIDENCE = 0.999  # so that twenty rows rarely hold a chance disagreement
ROUNDING = 1e-11  # two exact numbers this close, relative to their size, count as equal
FEWEST_SEEDS = 30  # for an interval worth judging by


@dataclass(frozen=True)
class Evidence:
    """The numbers behind one claim, from which its verdict follows.

    Attributes:
        statement: The claim.
        quantity: What `exact` and `simulated` are values of.
        exact: The solver's value, if there is one.
        simulated: The simulation's value with its 99.9% interval, if there is one.
        as_stated: Whether the numbers satisfy the claim. None if they cannot tell.
        finding: What the numbers show, with any weaker form that was tested.
        weakened: Whether they satisfy that weaker form.
        comparable: False if `exact` is only a bound's prediction of `simulated`.
        applies: False if the claim's assumptions are not met.
    """

    statement: str
    quantity: str
    exact: float | None
    simulated: Estimate | None
    as_stated: bool | None
    finding: str
    weakened: bool = False
    comparable: bool = True
    applies: bool = True

    @property
    def consistent(self) -> bool:
        """False if the simulation's interval excludes the exact value."""
        _, low, high = self.simulated or (None, None, None)
        if self.exact is None or low is None or high is None or not self.comparable:
            return True
        slack = ROUNDING * abs(self.exact)
        return low - slack <= self.exact <= high + slack

    @property
    def verdict(self) -> str:
        """One of: holds, holds if weakened, fails, does not apply, inconclusive."""
        if not self.applies:
            return "does not apply"
        if self.as_stated is None or not self.consistent:
            return "inconclusive"
        return "holds" if self.as_stated else "holds if weakened" if self.weakened else "fails"


def ratio_of_waits(top: WaitResult, bottom: WaitResult) -> Estimate | None:
    """The ratio of two mean waits over the same seeds. None if a run was censored."""
    if top.censored or bottom.censored:
        return None
    found = ratio(top["waited"], bottom["waited"], CONFIDENCE)
    return found if len(top.seeds) >= FEWEST_SEEDS else Estimate(found.value, None, None)


def at_most(found: Estimate | None, limit: float) -> bool | None:
    """Whether an interval lies below `limit` or above it. None if it does neither."""
    if found is None or found.low is None or found.high is None or found.low <= limit < found.high:
        return None
    return found.high <= limit


class Lab:
    """Runs cases at common settings. With `out`, each case is saved in a subfolder named after it."""

    def __init__(self, epsilon: float, discount: float, options: RunOptions, default_seeds: int) -> None:
        request = check_options({"seeds": default_seeds, **options})
        self.epsilon, self.discount, self.options, self.out = epsilon, discount, options, request.out
        self.first_seed, self.seeds, self.seconds = request.seeds.start, len(request.seeds), 0.0

    def _options(self, name: str, most_seeds: int | None) -> dict[str, Any]:
        seeds = min(self.seeds, most_seeds or self.seeds)
        return {**self.options, "seeds": seeds, "out": self.out and self.out / name}

    def exact(self, learner: str, n: int) -> GoalTime:
        return exact_chain(n=n, learner=learner, epsilon=self.epsilon, discount=self.discount)

    def chain(
        self, learner: str, n: int, episodes: int, most_seeds: int | None = None, **settings: Any
    ) -> ChainResult:
        name = "-".join([learner, f"n{n}", f"episodes{episodes}", *settings])
        settings = (
            {"epsilon": self.epsilon, "discount": self.discount} | settings | self._options(name, most_seeds)
        )
        result = chain(n=n, learner=learner, episodes=episodes, **settings)
        self.seconds += result.seconds
        return result

    def samples(
        self, name: str, most_seeds: int | None, mdp: tuple[Any, Any], policies: Any = None, **settings: Any
    ) -> SampleResult:
        result = samples_needed(mdp[0], mdp[1], policies, **settings, **self._options(name, most_seeds))
        self.seconds += result.seconds
        return result
