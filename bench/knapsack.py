"""The knapsack against a table over the budget in NumPy, on Pisinger's classic families of instances."""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import banditcomm
from bench.timing import Row, report

Instance = tuple[np.ndarray, np.ndarray, int]
FAMILIES = (
    "uncorrelated",
    "strongly correlated",
    "inverse correlated",
    "subset-sum",
    "spanner",
    "profit ceiling",
    "multiple-choice correlated",
    "multiple-choice subset-sum",
)


def instance(family: str, arms: int, dearest: int) -> Instance:
    """Values, costs and a budget of about half what the dearest actions cost."""
    rng = np.random.default_rng(arms)
    costs = values = rng.integers(1, dearest + 1, (arms, 4 if family.startswith("multiple") else 1))
    if family == "uncorrelated":
        values = rng.integers(1, dearest + 1, costs.shape)
    elif family == "inverse correlated":
        costs = values + dearest // 10
    elif family.endswith("correlated"):
        values = costs + dearest // 10
    elif family == "profit ceiling":
        values = 3 * -(-costs // 3)
    elif family == "spanner":  # multiples of two strongly correlated items
        small = rng.integers(1, dearest // 5 + 2, 2)[rng.integers(2, size=costs.shape)]
        times = rng.integers(1, 11, costs.shape)
        values, costs = times * (small + dearest // 50), times * small
    free = np.zeros((arms, 1), np.int64)
    return np.c_[free, values], np.c_[free, costs], int(costs.max(axis=1).sum()) // 2 | 1


def by_table(values: np.ndarray, costs: np.ndarray, budget: int) -> np.ndarray:
    """The textbook table, with no checks and no temporary arrays. Action 0 is free and worth nothing."""
    best, offered = np.zeros(budget + 1), np.empty(budget + 1)
    taken = np.zeros((len(values), values.shape[1] - 1, budget + 1), bool)
    for arm, (worth, prices) in enumerate(zip(values[:, 1:].tolist(), costs[:, 1:].tolist(), strict=True)):
        before = best if len(prices) == 1 else best.copy()
        for action, (value, cost) in enumerate(zip(worth, prices, strict=True)):
            if cost <= budget:
                raised = np.add(before[: budget + 1 - cost], value, out=offered[cost:])
                np.greater(raised, best[cost:], out=taken[arm, action, cost:])
                np.maximum(raised, best[cost:], out=best[cost:])
    actions = np.zeros(len(values), np.int64)
    for arm in reversed(range(len(values))):
        for action in range(taken.shape[1]):
            if taken[arm, action, budget]:
                actions[arm] = action + 1
        budget -= int(costs[arm, actions[arm]])
    return actions


def _seconds(solve: Callable[[], np.ndarray]) -> float:
    """The least processor time for one call, over a tenth of a second of batches."""
    least, calls, total = np.inf, 1, 0.0
    while total < 0.1:
        started = time.process_time()
        for _ in range(calls):
            solve()
        elapsed = time.process_time() - started
        least, calls, total = min(least, elapsed / calls), min(2 * calls, 200), total + elapsed
    return least


def _row(name: str, problem: Instance) -> Row:
    values, _, budget = problem
    solvers = partial(banditcomm.knapsack, *problem), partial(by_table, *problem)
    ours, theirs = (values[np.arange(len(values)), solve()].sum() for solve in solvers)
    assert ours == theirs
    job = f"`knapsack`: {name}, {len(values):,} arms, budget {budget:,}"
    return Row(job, _seconds(solvers[0]), "table in NumPy", _seconds(solvers[1]), 1)


def rows(quick: bool) -> Iterator[Row]:
    for arms, dearest in [
        (1, 10),
        (3, 10),
        (20, 100),
        (200, 1000),
        *([] if quick else [(25, 10**5), (1000, 1000)]),
    ]:
        for family in FAMILIES:
            yield _row(family, instance(family, arms, dearest))
    few = [1] + [3 * (2000 + (i * i * 7919 + i * 104729) % 900000) for i in range(40)]
    many = [1000 + (i * i * 37 + i * 911) % 8999 for i in range(300)]
    for sizes, budget in [(many, 818_705), *([] if quick else [(few, 26_437_322)])]:
        yield _row("subset-sum", (np.outer(sizes, [0, 1]), np.outer(sizes, [0, 1]), budget))


if __name__ == "__main__":
    report("The knapsack", rows("--quick" in sys.argv))
