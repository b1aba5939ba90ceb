"""The workers in this process: threads, or one thread that drives a GPU. runner.cluster adds Dask."""

import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

import numba

from banditcomm.common import limits
from banditcomm.compiled.jit import announce_compilation
from banditcomm.runner.blocks import Block, run_block
from banditcomm.runner.job import Job, Machine
from banditcomm.runner.options import Request

BLOCK_BYTES = 2**23  # of one block's outputs
BLOCK_COPIES = 3  # per worker: a running block's parts, the parts joined, and a block not yet stored


class Threads:
    """Runs blocks on `workers` threads. Making one checks that the run fits, and `start` does the rest."""

    device = "cpu"
    worker_bytes = 0  # the memory of an idle worker

    def __init__(self, job: Job, request: Request) -> None:
        self.job, self.request, self.machine = job, request, Machine()
        self.workers = min(request.threads or numba.config.NUMBA_NUM_THREADS, len(request.seeds))
        budget = BLOCK_BYTES * 8 // min(max(self.workers, 8), 64)
        self.largest_block = max(1, min(budget // max(1, job.output_bytes()), len(request.seeds)))
        self.grain = min(getattr(job, "grain", 1), -(-len(request.seeds) // self.workers))
        self.fit(self._spare_memory())

    def _spare_memory(self) -> int:
        """What is free once the result has its share."""
        count, free = len(self.request.seeds), limits.free_memory()
        needed, advice = count * limits.SUMMARY_BYTES, "Ask for fewer seeds"
        if self.request.out is None:
            advice += ", or give an `out` folder to keep them on disk" if needed < free else ""
            needed += count * self.job.output_bytes()
        limits.require("seeds", f"{count:,} seeds", needed, free, advice)
        return free - needed

    def fit(self, free: int) -> None:
        """Use no more workers than fit in `free` bytes, or refuse."""
        each = self.worker_bytes + self.job.working_bytes()
        each += BLOCK_COPIES * self.largest_block * self.job.output_bytes()
        limits.require("settings", "one running seed", each, free, "Make the problem smaller")
        fitting = free // max(1, each)
        if self.request.threads is None:
            self.workers = min(self.workers, fitting)
        what = f"{self.workers:,} workers"
        limits.require("threads", what, self.workers * each, free, f"At most {fitting:,} fit")

    def warm_up(self) -> None:
        with announce_compilation():
            self.job.warm_up(self.machine)

    @contextmanager
    def start(self) -> Iterator[None]:
        """Compile, and have the workers ready."""
        self.warm_up()
        self._pool = ThreadPoolExecutor(self.workers, "banditcomm")
        try:
            yield
        finally:
            self.stop()
            self._pool.shutdown(wait=False, cancel_futures=True)

    def concurrency(self) -> int:
        """How many blocks can run at once just now."""
        return self.workers

    def submit(self, seeds: range, per_call: int) -> Future[Block]:
        return self._pool.submit(run_block, self.job, self.machine, seeds, per_call)

    def collect(self, future: Future[Block]) -> Block:
        return future.result()

    def stop(self) -> None:
        """Have every submitted block return soon, with the seeds that it has finished."""
        self.machine.stop.set()


class Cuda(Threads):
    """Runs large blocks on the GPU, one at a time."""

    device = "cuda"
    _announced = False

    def fit(self, free: int) -> None:
        from banditcomm.runner.cuda import Gpu

        self.machine = gpu = Gpu()
        output = max(1, self.job.output_bytes())
        each = self.job.working_bytes() + output
        room = gpu.free_bytes // 2  # the previous block's arrays may not have been freed yet
        limits.require("settings", "one running seed", each, room, "Make the problem smaller", "GPU memory")
        fit_on_host = free // (2 * each + BLOCK_COPIES * output)  # arrays are built there, then moved
        self.workers, self.largest_block = 1, max(1, min(room // each, fit_on_host, 2**27 // output, 2**20))
        self.grain = min(self.largest_block, 2**14)  # a smaller block would leave most of the GPU idle

    def warm_up(self) -> None:
        if not Cuda._announced:  # `announce_compilation` is not told when numba-cuda compiles
            Cuda._announced = True
            print("Compiling CUDA kernels, once for this process.", file=sys.stderr, flush=True)
        self.job.warm_up(self.machine)
        self.machine.poll()
