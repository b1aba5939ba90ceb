"""Independent stages at the same time. NumPy, DuckDB and our kernels release the GIL on large arrays."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

LARGE = 100_000  # rows, below which threads cost more than they save


def together(rows: float, *stages: Callable[[], Any]) -> list[Any]:
    """Run stages that work on about this many rows. If several fail, the first one's error is raised."""
    if rows < LARGE or len(stages) < 2:
        return [stage() for stage in stages]
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 4))
    try:
        others = [pool.submit(stage) for stage in stages[1:]]
        return [stages[0](), *(future.result() for future in others)]  # Ctrl-C reaches this thread at once
    finally:
        pool.shutdown(cancel_futures=True)
