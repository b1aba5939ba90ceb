"""Check the CUDA kernels on a real GPU: `python -m bench.cuda`.

For each family, the GPU must agree with the CPU in distribution, and a large run must be at least five
times as fast as all the host's cores. The exit status is 1 if either fails. `--quick` runs a sixteenth of
the seeds and does not judge the speed.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import banditcomm
from banditcomm.results.tables import Table
from bench.timing import Row, report

TARGET = 5.0
FALSE_ALARM = 1e-3  # the chance that a correct case fails its comparison
CPU_SHARE = 8  # the CPU runs this many times fewer seeds. Its time is linear in them, and is scaled up


class Case(NamedTuple):
    name: str
    simulation: Callable[..., Any]
    seeds: int


RESTLESS: dict[str, Any] = {"methods": "comm,no_comm", "epochs": 300}
CASES = [
    Case("chain", partial(banditcomm.chain, episodes=10_000), 2**24),
    Case("gossip", partial(banditcomm.gossip, agents=25), 2**16),
    Case("rmab, C51", partial(banditcomm.rmab, **RESTLESS), 2**12),
    Case("rmab, tabular", partial(banditcomm.rmab, learner="tabular", **RESTLESS), 2**14),
]


def least_p_value(first: Any, second: Any) -> float:
    """Over the metrics of two independent samples, by Kolmogorov-Smirnov and Welch, after Bonferroni."""
    found = []
    for a, b in zip(first.metrics().values(), second.metrics().values(), strict=True):
        if not (np.isfinite(a).all() and np.isfinite(b).all()):
            return 0.0
        found.append(stats.ks_2samp(a, b, method="asymp").pvalue)
        if a.std() > 0 or b.std() > 0:
            found.append(stats.ttest_ind(a, b, equal_var=False).pvalue)
    return float(min(1.0, len(found) * min(found)))


def measure(case: Case, quick: bool) -> tuple[Row, float]:
    seeds = case.seeds // (16 if quick else 1)
    gpu = case.simulation(seeds=seeds, backend="cuda")
    cpu = case.simulation(seeds=max(2, seeds // CPU_SHARE), first_seed=seeds)
    scaled = cpu.seconds * seeds / len(cpu.seeds)
    row = Row(f"{case.name}, {seeds:,} seeds", gpu.seconds, "all cores", scaled, None if quick else TARGET)
    return row, least_p_value(gpu, cpu)


def rows(quick: bool) -> Iterator[Row]:
    for case in CASES:
        yield measure(case, quick)[0]


def main(quick: bool) -> int:
    try:
        found = [measure(case, quick) for case in CASES]
    except banditcomm.InputError as error:
        print(error, file=sys.stderr)
        return 2
    report("CUDA speed", [row for row, _ in found])
    cells = [[row.job, f"{p:.3g}", "agrees" if p >= FALSE_ALARM else "DIFFERS"] for row, p in found]
    print(Table("CUDA against the CPU, on other seeds", ["Job", "p", "Verdict"], cells).markdown())
    return int(any(p < FALSE_ALARM or row.theirs < (row.target or 0) * row.ours for row, p in found))


if __name__ == "__main__":
    sys.exit(main("--quick" in sys.argv))
