"""The runner's own costs: saving, resuming, Dask, memory, files, sweeps, intervals and plots.

`python -m bench.runner` prints them, and `--minute` only compares Dask and threads on a run of a minute.
"""

import io
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

import banditcomm
from banditcomm.results import style
from bench.timing import Row, best, command, python, report

SAVING, DASK = 0.953, 0.834  # the least ratios: saving adds under 5%, and Dask under 20%
CURVES: dict[str, Any] = {"episodes": 100, "checkpoints": 100}  # a chain with 1.6 kB of curves per seed
RUNS: dict[str, Callable[..., Any]] = {
    "rmab": partial(banditcomm.rmab, epochs=100, methods="no_comm"),
    "gossip": partial(banditcomm.gossip, agents=25),
    "chain": banditcomm.chain,
}
PEAK = """
import io, resource, sys, time, banditcomm
started = time.perf_counter()
result = banditcomm.chain(seeds={seeds}, out={out!r}, **{settings})
repr(result)
result.plot_error().figure.savefig(io.BytesIO())
if sys.platform == "linux":  # there, getrusage would include the parent's peak
    peak = 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
else:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(time.perf_counter() - started, peak)
"""


def seeds_for(run: Callable[..., Any], seconds: float) -> int:
    """About how many seeds take `seconds` on two threads."""
    seeds = 4
    while (took := run(seeds=seeds, threads=2).seconds) < 0.15:
        seeds *= 3
    return 2 * max(2, round(seeds * seconds / took / 2))


def saved(run: Callable[..., Any], folder: str) -> Any:
    return run(out=tempfile.mkdtemp(dir=folder))


def saving(seconds: float, folder: str) -> Iterator[Row]:
    target = SAVING if seconds >= 1 else None  # the first few files take some 20 ms, however short the run
    for name, simulation in RUNS.items():
        seeds = seeds_for(simulation, seconds)
        run = partial(simulation, seeds=seeds, threads=2)
        turns = [(best(partial(saved, run, folder), 1), best(run, 1)) for _ in range(2)]
        ours, theirs = np.min(turns, axis=0)
        yield Row(f"{name}, {seeds:,} seeds, with `out`", ours, "without", theirs, target)
    run = partial(RUNS["gossip"], seeds=seeds_for(RUNS["gossip"], seconds), threads=2, out=f"{folder}/again")
    first = best(run, 1)
    yield Row("gossip, repeating a finished call", best(run), "the first call", first)


def dask(seconds: float) -> Iterator[Row]:
    """Whole commands, so that Dask's time includes starting and closing its cluster."""
    seeds = seeds_for(RUNS["gossip"], seconds)
    run = partial(command, "gossip", "--agents", 25, "--seeds", seeds, "--threads", 2, repeats=1)
    job = f"`gossip --backend dask`, {seeds:,} seeds, two workers"
    yield Row(job, run("--backend", "dask"), "two threads", run(), DASK if seconds >= 60 else None)


def memory(seeds: int, folder: str) -> Row:
    def measure(out: str | None) -> tuple[float, str]:
        seconds, peak = map(float, python("-c", PEAK.format(seeds=seeds, out=out, settings=CURVES)).split())
        return seconds, f"peak {peak / 1e6:,.0f} MB"

    (ours, our_peak), (theirs, their_peak) = measure(tempfile.mkdtemp(dir=folder)), measure(None)
    job = f"run, summarise and plot {seeds:,} chain seeds with `out` ({our_peak})"
    return Row(job, ours, f"in memory ({their_peak})", theirs)


def storing(seeds: int, folder: str) -> Iterator[Row]:
    result = banditcomm.chain(seeds=seeds, **CURVES)
    ours, theirs = Path(folder, "ours.npz"), Path(folder, "theirs.npz")
    size = f"{seeds:,} seeds ({sum(array.nbytes for array in result.per_seed.values()) / 1e6:,.0f} MB)"
    arrays: dict[str, Any] = dict(result.per_seed)
    plain = best(partial(np.savez, theirs, **arrays), 2)
    yield Row(f"save {size}, synced", best(partial(result.save, ours), 2), "numpy.savez, not synced", plain)
    load = best(lambda: dict(banditcomm.load(ours).per_seed), 2)
    yield Row(f"load {size}", load, "numpy.load", best(lambda: dict(np.load(theirs)), 2))


def summaries(seeds: int) -> Iterator[Row]:
    result = banditcomm.chain(seeds=seeds, episodes=100, checkpoints=30)
    names = "error_observed", "error_true"

    def interval(name: str) -> Any:
        return stats.ttest_1samp(result[name], 0).confidence_interval()

    def ours() -> None:
        figure, (ax,) = style.panels()
        result.plot_error(ax)
        figure.savefig(io.BytesIO())

    def by_hand() -> None:
        figure, (ax,) = style.panels()
        for name in names:
            ax.loglog(result["checkpoints"], result[name].mean(axis=0))
            ax.fill_between(result["checkpoints"], *interval(name))
        figure.savefig(io.BytesIO())

    curve, scipy = best(partial(result.curve, names[0]), 2), best(partial(interval, names[0]), 1)
    yield Row(f"intervals at 30 checkpoints, {seeds:,} seeds", curve, "SciPy's plain t interval", scipy)
    yield Row(f"plot two curves, {seeds:,} seeds", best(ours, 2), "SciPy and Matplotlib", best(by_hand, 1))


def sweeping(combinations: int) -> Row:
    epsilons = np.linspace(0.1, 0.9, combinations)

    def loop() -> None:
        for epsilon in epsilons:
            list(map(banditcomm.estimate, banditcomm.chain(epsilon=epsilon).metrics().values()))

    ours = best(lambda: banditcomm.sweep(banditcomm.chain, {"epsilon": epsilons}), 2)
    return Row(f"sweep {combinations} chains", ours, "a loop of calls", best(loop, 2))


def rows(quick: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from saving(0.2 if quick else 2, folder)
        yield from dask(1 if quick else 5)
        for scale in (1,) if quick else (1, 10):
            yield memory(10**4 if quick else 10**5 * scale, folder)
            yield from storing(10**4 * scale, folder)
            yield from summaries(200 * scale)
            yield sweeping(10 * scale)


if __name__ == "__main__":
    report("Runner", dask(60) if "--minute" in sys.argv else rows("--quick" in sys.argv))
