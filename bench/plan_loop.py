"""A programme run by `plan`: each week it plans from its log, makes the calls, and appends what followed.

People join and leave. Everyone starts with a spell of random calls, and every policy meets the same people
and the same random numbers. A week's gain is the reward of those present, less what they earn with no calls.
"""

import argparse
from typing import Any

import numpy as np
import pandas as pd

import banditcomm
from banditcomm.logs.example import next_states
from banditcomm.results.tables import Table
from bench import cohorts

GAIN, ABSENT, PAST_LIMIT, COVERED = range(4)  # columns of `run`
_TURNOVER, _CALLED, _RANDOM_WEEKS, _MAX_AGE = 0.02, 0.1, 12, 3
PLANS: dict[str, dict[str, Any]] = {
    "plan": {},
    "plan, a tenth random": {"explore": 0.1},
    "plan with the feature": {"features": ["feature"]},
    "plan, no limit": {"max_age": None},
}
POLICIES = ["round-robin", "lapsed first", *PLANS]


def run(policy: str, seed: int, people: int = 2000, weeks: int = 30, kind: str = "additive") -> np.ndarray:
    """For each week under the policy: the gain, the calls to people who had left, those past the limit,
    and whether the summary's interval held the list's true gain.

    The two simple policies are told who has left, which `plan` has to infer.
    """
    rng, total, budget = np.random.default_rng(seed), _RANDOM_WEEKS + weeks, round(_CALLED * people)
    joins = np.r_[np.zeros(people, int), np.repeat(np.arange(1, total), round(_TURNOVER * people))]
    leaves, everyone = joins + rng.geometric(_TURNOVER, len(joins)), np.arange(len(joins))
    cohort = cohorts.COHORTS[kind](rng, len(joins))
    states = uncalled = rng.integers(cohort.transitions.shape[1], size=len(joins))
    last_call, log, results = np.full(len(joins), -1), list[pd.DataFrame](), []
    for week in range(total):
        present, luck = everyone[(joins <= week) & (week < leaves)], rng.random(len(joins))
        rows = {"id": present, "time": week, "state": states[present], "feature": cohort.feature[present]}
        log.append(pd.DataFrame(rows))
        covered = np.nan
        if week < _RANDOM_WEEKS or policy not in PLANS:
            priority = (
                {"round-robin": last_call, "lapsed first": states}[policy] if week >= _RANDOM_WEEKS else 0
            )
            called = present[np.argsort((priority + luck)[present])[:budget]]
        else:
            plan = banditcomm.plan(pd.concat(log), budget, **PLANS[policy])
            called = plan.columns["id"][plan.columns["action"] == 1].astype(int)
            truth = cohorts.gains(cohort.transitions, states)[np.intersect1d(called, present)].sum()
            _, low, high = np.array(plan.summary.gain["plan"], float)
            covered = low <= truth <= high
        actions = np.isin(everyone, np.intersect1d(called, present)).astype(int)
        log[-1]["action"], last_call[called] = actions[present], week
        shared = int(rng.integers(2**63))
        baseline = actions if week < _RANDOM_WEEKS else 0 * actions
        states, uncalled = (
            next_states(cohort.transitions, now, done, np.random.default_rng(shared))
            for now, done in ((states, actions), (uncalled, baseline))
        )
        absence = week - (leaves[called] - 1)
        results.append(
            [(states - uncalled)[present].sum(), (absence > 0).sum(), (absence > _MAX_AGE).sum(), covered]
        )
    return np.array(results[_RANDOM_WEEKS:], float)


def table(kind: str, seeds: range, policies: list[str]) -> Table:
    runs = {policy: np.array([run(policy, seed, kind=kind) for seed in seeds]) for policy in policies}
    rows = []
    for policy, weeks in runs.items():
        gains, rival = weeks[..., GAIN], runs["round-robin"][..., GAIN]
        thirds = (f"{gains[:, t : t + 10].sum() / rival[:, t : t + 10].sum():.2f}" for t in (0, 10, 20))
        ratio = banditcomm.estimate(gains.sum(axis=1) / rival.sum(axis=1))
        absent, past = weeks[..., ABSENT].mean(), weeks[..., PAST_LIMIT].sum()
        covered = f"{weeks[..., COVERED].mean():.0%}" if policy in PLANS else ""
        rows.append(
            [policy, f"{gains.mean():.1f}", f"{ratio:.2f}", *thirds, f"{absent:.1f}", f"{past:,.0f}", covered]
        )
    header = ["Policy", "Gain a week", "Times round-robin's", "Weeks 1-10", "11-20", "21-30"]
    return Table(
        f"{kind}, {len(seeds)} seeds",
        [*header, "Calls a week to leavers", "Calls past the limit", "Interval holds"],
        rows,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--cohorts", nargs="+", choices=cohorts.COHORTS, default=["additive"])
    parser.add_argument("--policies", nargs="+", choices=POLICIES[1:], default=POLICIES[1:])
    arguments = parser.parse_args()
    for name in arguments.cohorts:
        seeds = range(2000, 2000 + arguments.seeds)
        print(table(name, seeds, [POLICIES[0], *arguments.policies]).markdown(), end="\n\n", flush=True)
