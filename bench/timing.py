"""What the benchmarks share. Each module has `rows(quick)`, which yields `Row`s, and runs with `report`."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from banditcomm.results.tables import Table


class Row(NamedTuple):
    job: str
    ours: float  # seconds
    baseline: str
    theirs: float  # seconds for the same work
    target: float | None = None  # the least acceptable theirs / ours


def best(work: Callable[[], Any], repeats: int = 3) -> float:
    """The least wall time of several calls. The first call's compilation is thereby left out."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def python(*arguments: Any) -> str:
    """The standard output of a fresh interpreter."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def command(*arguments: Any, repeats: int = 2) -> float:
    """The wall time of a whole `banditcomm` command, start-up included."""
    return best(lambda: python("-m", "banditcomm", *arguments), repeats)


def report(title: str, rows: Iterable[Row]) -> None:
    cells = []
    for row in rows:
        ratio = row.theirs / row.ours
        target = (
            "" if row.target is None else f"{row.target:.3g}x " + ("met" if ratio >= row.target else "MISSED")
        )
        shown = f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.3g}x"
        cells.append([row.job, f"{row.ours:.3g}", row.baseline, f"{row.theirs:.3g}", shown, target])
    header = ["Job", "Ours (s)", "Baseline", "Baseline (s)", "Ratio", "Target"]
    print(Table(title, header, cells).markdown(), end="\n\n", flush=True)
