"""The one seed runner: check, resume, hand out blocks, and store them as they finish."""

import json
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, Unpack

from banditcomm import __version__
from banditcomm.common.checks import InputError
from banditcomm.results.result import Result
from banditcomm.runner.backends import Cuda, Threads
from banditcomm.runner.blocks import Block, Schedule, build
from banditcomm.runner.cluster import Dask
from banditcomm.runner.job import Job
from banditcomm.runner.lock import locked
from banditcomm.runner.options import RunOptions as RunOptions
from banditcomm.runner.options import check_options
from banditcomm.runner.recheck import refuse_other_kernels
from banditcomm.runner.store import Folder, Memory, OtherRun
from banditcomm.runner.subfolders import Subfolder

R = TypeVar("R", bound=Result)

BACKENDS: dict[str, type[Threads]] = {"threads": Threads, "dask": Dask, "cuda": Cuda}
TICK_SECONDS = 0.5  # between redraws of the progress bar, and between counts of a cluster's workers
GRACE_SECONDS = 2.0  # for stopped blocks to hand back their finished seeds


def run(job: Job, result_type: type[R], **options: Unpack[RunOptions]) -> R:
    """Run a job's seeds as `options` say (see `RunOptions`), and wrap them in `result_type`."""
    backend = choose_backend(job, options)
    settings = json.loads(json.dumps(job.settings(), default=lambda array: array.tolist()))
    about = {"kind": result_type.kind, "device": backend.device, "settings": settings}
    about |= {"version": __version__, "build": build()}
    if not isinstance(out := options.get("out"), Subfolder):
        return _run(backend, backend.request.out, about, result_type)
    *earlier, own = out.sweep.candidates(about)
    for path in earlier:
        with suppress(OtherRun):
            out.tried.append((settings, path))
            return _run(choose_backend(job, options), path, about, result_type)
    out.tried.append((settings, own))
    return _run(backend, own, about, result_type)


def choose_backend(job: Job, options: Mapping[str, Any]) -> Threads:
    """Check the options, and that the job fits on their backend. Nothing starts yet."""
    request = check_options(options)
    return BACKENDS[request.backend](job, request)


def _run(backend: Threads, out: Path | None, about: dict[str, Any], result_type: type[R]) -> R:
    request, shared = backend.request, backend.job.shared()
    store: Memory | Folder = Memory(request.seeds)
    with ExitStack() as stack:
        if out is not None:
            stack.enter_context(locked(out))
            store = Folder(out, request.seeds, about, shared)
            store.require_room(backend.job.output_bytes())
        stack.enter_context(backend.start())
        if isinstance(store, Folder):
            refuse_other_kernels(store, backend)
            store.begin()
        schedule = Schedule(store.missing(), backend.grain, backend.largest_block)
        with _progress(request.progress, len(request.seeds), schedule.remaining) as advance:
            started = time.perf_counter()
            _compute(schedule, backend, store, advance)
            seconds = time.perf_counter() - started
        return result_type(about["settings"], request.seeds, store.per_seed(), shared, seconds)


def _compute(
    schedule: Schedule, backend: Threads, store: Memory | Folder, advance: Callable[[int], Any]
) -> None:
    running: set[Future[Block]] = set()
    started = looked = time.perf_counter()
    concurrency = backend.concurrency()
    try:
        while schedule.remaining or running:
            if (now := time.perf_counter()) > looked + TICK_SECONDS:
                concurrency, looked = backend.concurrency(), now
                advance(0)
            while schedule.remaining and len(running) < 2 * concurrency:  # a block queued for each
                running.add(backend.submit(*schedule.take(concurrency, now - started)))
            for future in wait(running, TICK_SECONDS, FIRST_COMPLETED).done:
                store.add(block := backend.collect(future))
                running.remove(future)
                schedule.observe(block)
                advance(len(block.seeds))
    except BaseException as error:
        backend.stop()
        if isinstance(store, Folder):
            _store_finished(running, store)
            saved = len(store.seeds) - sum(map(len, store.missing()))
            error.add_note(
                f"{saved:,} of {len(store.seeds):,} seeds are saved in {store.path}. Run again to continue."
            )
        if isinstance(error, MemoryError):
            raise InputError("seeds", f"the run does not fit in memory. {error}") from None
        raise


def _store_finished(running: set[Future[Block]], folder: Folder) -> None:
    for future in wait(running, GRACE_SECONDS).done:
        with suppress(Exception):  # the caller reports the first failure
            if future.result().seeds:
                folder.add(future.result())


@contextmanager
def _progress(shown: bool, total: int, remaining: int) -> Iterator[Callable[[int], Any]]:
    if not shown:
        yield lambda seeds: None
        return
    from tqdm import tqdm

    columns, rows = shutil.get_terminal_size()  # tqdm's own query hides the bar if a terminal reports 0 by 0
    style = {
        "unit": " seeds",
        "unit_scale": total >= 10**4,
        "ncols": columns - 1,
        "nrows": rows,
        "leave": False,
    }
    with tqdm(total=total, initial=total - remaining, miniters=0, smoothing=0, **style) as bar:
        yield bar.update
