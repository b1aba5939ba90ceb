"""The one seed runner."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypedDict, TypeVar, Unpack

import numpy as np

from banditcomm.core import checks
from banditcomm.core.job import Job, Machine
from banditcomm.core.result import Result

R = TypeVar("R", bound=Result)


class RunOptions(TypedDict, total=False):
    """How to run any simulation. None of these changes a seed's numbers on the CPU."""

    seeds: int
    first_seed: int
    threads: int | None
    backend: str
    client: Any
    out: str | Path | None
    progress: bool | None


def run(job: Job, result_type: type[R], **options: Unpack[RunOptions]) -> R:
    first = checks.integer("first_seed", options.get("first_seed", 0), 0, 2**62)
    seeds = range(first, first + checks.integer("seeds", options.get("seeds", 20), 1, 10**9))
    threads = options.get("threads") or os.cpu_count() or 1
    machine = Machine()
    if options.get("backend") == "cuda":
        from banditcomm.core.cuda import Gpu

        machine, threads = Gpu(), 1
    job.warm_up(machine)
    size = len(seeds) if machine.is_gpu else -(-len(seeds) // (4 * threads))
    started = time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        blocks = list(pool.map(lambda k: job.run(seeds[k : k + size], machine), range(0, len(seeds), size)))
    per_seed = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    return result_type(job.settings(), seeds, per_seed, job.shared(), time.perf_counter() - started)
