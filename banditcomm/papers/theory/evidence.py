"""What a check of one claim produces, and the intervals that checks share."""

from dataclasses import dataclass

from scipy.stats import binomtest

from banditcomm.results.stats import Estimate, ratio
from banditcomm.theory.results import WaitResult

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


def proportion(count: int, total: int) -> Estimate:
    """A share with Clopper and Pearson's interval, which is valid however rare the event."""
    return Estimate(count / total, *map(float, binomtest(count, total).proportion_ci(CONFIDENCE)))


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
