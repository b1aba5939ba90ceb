"""How often 95% intervals hold the truth: the table in docs/statistics.md. About two CPU-minutes.

A large run's seeds are the population, and small samples are drawn from it. The seeds start at 100,000,
away from those on which the intervals were calibrated.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from banditcomm import Estimate, chain, gossip, rmab, samples_needed
from banditcomm.papers.theory.propositions import ring
from banditcomm.results.stats import STATISTICS, bounded_mean, estimates, ratio
from banditcomm.results.tables import Table
from banditcomm.theory.results import WaitResult

COUNTS, SAMPLES = (2, 3, 5, 10, 20), 10_000
OPTIONS: dict[str, Any] = {"first_seed": 100_000, "threads": 1, "progress": False}

Share = Callable[[int], float]  # from a number of seeds to the coverage, which is NaN without intervals


def _draws(population: int, seeds: int) -> np.ndarray:
    return np.random.default_rng(1).integers(population, size=(SAMPLES, seeds))


def _covered(found: Sequence[Estimate], truth: float) -> float:
    held = [low <= truth <= high for _, low, high in found if low is not None and high is not None]
    return float(np.mean(held)) if held else np.nan


def of_statistic(values: np.ndarray, statistic: str = "mean") -> Share:
    truth = STATISTICS[statistic](values)
    return lambda seeds: _covered(estimates(values[_draws(len(values), seeds).T], statistic), truth)


def of_ratio(top: np.ndarray, bottom: np.ndarray) -> Share:
    truth = top.mean() / bottom.mean()
    return lambda seeds: _covered([ratio(top[i], bottom[i]) for i in _draws(len(top), seeds)], truth)


def of_bounded(values: np.ndarray, most: float) -> Share:
    truth = values.mean()
    return lambda seeds: _covered(
        [bounded_mean(values[i], 0, most) for i in _draws(len(values), seeds)], truth
    )


def of_mean_wait(run: WaitResult) -> Share:
    def mean(sample: np.ndarray) -> Estimate:
        arrays = {name: values[sample] for name, values in run.per_seed.items()}
        return replace(run, seeds=range(len(sample)), per_seed=arrays).restricted_mean()

    return lambda seeds: _covered(list(map(mean, _draws(len(run.seeds), seeds))), run["waited"].mean())


def of_worst_checkpoint(curves: np.ndarray, statistic: str = "mean") -> Share:
    return lambda seeds: np.fmin.reduce([of_statistic(column, statistic)(seeds) for column in curves.T])


def cases() -> Iterator[tuple[str, Share]]:
    normal, other = np.random.default_rng(2).normal(size=(2, 10**5))
    yield "Normal: mean", of_statistic(normal)
    yield "Normal: IQM", of_statistic(normal, "iqm")
    yield "Normal: ratio of N(5, 1) to N(5, 1)", of_ratio(5 + normal, 5 + other)
    run = rmab(seeds=300, **OPTIONS)
    comm, start = run.returns("comm"), run.returns("no_comm", run.settings["comm_start"])
    yield "`rmab`: mean return of `comm`", of_statistic(comm)
    yield "`rmab`: its paired gain", of_statistic(comm - run.returns("no_comm"))
    yield "`rmab`: its score", of_ratio(comm - start, run.returns("no_noise") - start)
    yield "`rmab`: its IQM band, at the worst epoch", of_worst_checkpoint(run["comm.returns"], "iqm")
    gosine = gossip(seeds=4000, **OPTIONS)
    yield "`gossip`: mean regret", of_statistic(gosine.regret)
    yield "`gossip`: its band, at the worst step", of_worst_checkpoint(gosine["regret"])
    relay = gossip(algorithm="relay", seeds=4000, **OPTIONS)
    yield "The relay: mean regret", of_statistic(relay.regret)
    yield "The relay: regret over GosInE's", of_ratio(relay.regret, gosine.regret)
    yield "`gossip(alpha=0.1)`: mean regret", of_statistic(gossip(alpha=0.1, seeds=4000, **OPTIONS).regret)
    waits = chain(**OPTIONS)
    yield "`chain`: chance of a miss", of_bounded(~waits["reached"], 1)
    yield "`chain`: restricted mean", of_mean_wait(waits)
    yield (
        "`chain`: `replay`'s uncensored mean",
        of_mean_wait(chain(learner="replay", episodes=1e9, **OPTIONS)),
    )
    yield "`samples_needed`: mean, on 4 states", of_mean_wait(samples_needed(*ring(2), seeds=4000, **OPTIONS))


if __name__ == "__main__":
    rows = [[name, *(f"{100 * share(n):.1f}".replace("nan", "-") for n in COUNTS)] for name, share in cases()]
    print(Table("Coverage in percent, by number of seeds", ["Interval", *map(str, COUNTS)], rows))
