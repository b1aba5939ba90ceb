"""How often `plan`'s 95% intervals hold the truth, and how often it claims a gain where calls do nothing.

The method's constants were chosen with `--design`. The default run uses other cohorts and other seeds.
"""

import argparse
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import banditcomm
from banditcomm.logs.example import next_states
from banditcomm.results.tables import Table
from bench import cohorts
from bench.cohorts import Cohort

# Each id's chance of a call, from the cohort and the states so far (N, weeks).
Policy = Callable[[Cohort, np.ndarray], np.ndarray]
POLICIES: dict[str, Policy] = {
    "random": lambda cohort, states: np.full(len(states), 0.1),
    "lapsed": lambda cohort, states: np.where(states[:, -1] == 0, 0.2, 0.03),
    "by feature": lambda cohort, states: np.where(cohort.feature > 0, 0.2, 0.04),
    "by history": lambda cohort, states: np.where(states.mean(axis=1) < states.mean(), 0.2, 0.04),
}


class Case(NamedTuple):
    make: Callable[[np.random.Generator, int], Cohort]
    policy: str = "random"
    features: tuple[str, ...] = ()  # "feature", and "region", which is noise with 12 values
    effect: bool = True

    def __str__(self) -> str:
        parts = [self.make.__name__, *([] if self.effect else ["no effect"])]
        parts += [] if self.policy == "random" else [f"calls {self.policy}"]
        return ", ".join(parts + [f"with {name}" for name in self.features])


DESIGN = [
    Case(cohorts.additive),
    Case(cohorts.additive, "by feature", ("feature",)),
    Case(cohorts.unrelated),
    Case(cohorts.unrelated, "by history"),
    Case(cohorts.ladder),
    Case(cohorts.additive, effect=False),
    Case(cohorts.additive, features=("feature", "region"), effect=False),
    Case(cohorts.unrelated, "by history", effect=False),
    Case(cohorts.alike),
    Case(cohorts.maternal),
    Case(cohorts.few_respond, "lapsed"),
    Case(cohorts.sticky),
    Case(cohorts.logistic, "by history"),
    Case(cohorts.logistic, "by feature", ("feature", "region")),
    Case(cohorts.alike, effect=False),
    Case(cohorts.maternal, effect=False),
    Case(cohorts.sticky, "lapsed", effect=False),
    Case(cohorts.logistic, "by history", effect=False),
    Case(cohorts.logistic, "by feature", ("feature", "region"), effect=False),
]
_UNSEEN = [
    Case(cohorts.divided),
    Case(cohorts.divided, "by feature", ("feature", "region")),
    Case(cohorts.long_tailed, "lapsed"),
    Case(cohorts.dropout, "by history"),
]
REPORT = [*_UNSEEN, *(case._replace(effect=False) for case in _UNSEEN)]


def history(
    cohort: Cohort, policy: Policy, weeks: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """States and actions (N, weeks). The last week's actions are 0."""
    arms, size = cohort.transitions.shape[:2]
    states, actions = np.zeros((2, arms, weeks), np.int64)
    states[:, 0] = rng.integers(size, size=arms)
    for t in range(weeks - 1):
        actions[:, t] = rng.random(arms) < policy(cohort, states[:, : t + 1])
        states[:, t + 1] = next_states(cohort.transitions, states[:, t], actions[:, t], rng)
    return states, actions


def trial(case: Case, arms: int, weeks: int, seed: int) -> np.ndarray:
    """The truth, the estimate and its two ends, for the effect, the list's gain and random calls' gain."""
    rng = np.random.default_rng(seed)
    cohort = case.make(rng, arms) if case.effect else cohorts.without_effect(case.make(rng, arms))
    states, actions = history(cohort, POLICIES[case.policy], weeks, rng)
    log = cohorts.frame(cohort, states, actions)
    log["region"] = rng.choice([*"abcdefghijkl"], arms)[log["id"]]
    plan = banditcomm.plan(log, arms // 10, features=case.features)
    called = plan.columns["id"][plan.columns["action"] == 1].astype(int)
    effects = np.diff(cohort.transitions @ np.arange(cohort.transitions.shape[1]))[..., 0]
    gains = cohorts.gains(cohort.transitions, states[:, -1])
    truths = (
        np.take_along_axis(effects, states[:, :-1], axis=1).mean(),
        gains[called].sum(),
        gains.mean() * len(called),
    )
    estimates = plan.summary.effect, plan.summary.gain["plan"], plan.summary.gain["random"]
    return np.column_stack([truths, np.array(estimates, float)])


def covered(trials: np.ndarray) -> np.ndarray:
    """The share of the trials whose interval holds the truth, for each of a trial's rows."""
    truth, _, low, high = np.moveaxis(trials, -1, 0)
    return ((low - 1e-9 <= truth) & (truth <= high + 1e-9)).mean(axis=0)


def table(cases: list[Case], arms: int, weeks: int, seeds: range) -> Table:
    rows = []
    for case in cases:
        trials = np.array([trial(case, arms, weeks, seed) for seed in seeds])
        truth, value, low, high = trials[:, 1].T
        shares = [f"{share:.0%}" for share in (*covered(trials), np.mean(low > 0))]
        rows.append([str(case), *shares, *(f"{x.mean():.1f}" for x in (truth, value, (high - low) / 2))])
    header = ["Cohort", "Effect", "List", "Random", "Claims", "True gain", "Estimate", "Half-width"]
    return Table(f"{arms:,} ids, {weeks} weeks, {len(seeds)} seeds", header, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--design", action="store_true", help="the cohorts and seeds that we designed on")
    parser.add_argument("--size", nargs=3, type=int, action="append", metavar=("IDS", "WEEKS", "SEEDS"))
    arguments = parser.parse_args()
    cases, first = (DESIGN, 0) if arguments.design else (REPORT, 5000)
    for arms, weeks, count in arguments.size or [(50, 12, 100), (300, 25, 100), (3000, 40, 40)]:
        print(table(cases, arms, weeks, range(first, first + count)).markdown(), end="\n\n", flush=True)
