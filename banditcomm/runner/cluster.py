"""Blocks as Dask tasks. Dask places them, and runs them again if a worker dies.

Finished blocks come back to the caller, who stores them, so workers need no shared disk.
"""

import logging
import pickle
import reprlib
import signal
import sys
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from importlib.machinery import ModuleSpec
from typing import Any

import numba

from banditcomm.common import checks
from banditcomm.common.checks import InputError
from banditcomm.compiled.sources import fingerprint
from banditcomm.runner.backends import Threads
from banditcomm.runner.blocks import Block, build, run_block
from banditcomm.runner.job import Job, Machine
from banditcomm.runner.options import RunOptions, check_options

RETRIES = 2  # of a task that raises. Dask's `allowed-failures` counts those whose worker dies
CONNECT_SECONDS = 10
LOOPBACK = "127.0.0.1"
# Dask's profiler and clock serve only its dashboard, and cost each worker several percent of a core.
_NO_MONITORING = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "500ms"}


def _distributed() -> Any:
    return checks.extra("distributed", "backend", "dask")


@contextmanager
def _script_hidden() -> Iterator[None]:
    """Keep new processes from running the user's script again, so that it needs no `__main__` guard.

    multiprocessing skips a main module whose spec is named so. Dask sends the script's functions by value.
    """
    main = sys.modules["__main__"]
    spec, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec


@contextmanager
def local_client(workers: int) -> Iterator[Any]:
    """A client of a new cluster of single-threaded processes, on loopback only and with no dashboard."""
    distributed = _distributed()
    with (
        _script_hidden(),
        checks.extra("dask.config", "backend", "dask").set(_NO_MONITORING),
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=0,  # the runner has checked the memory, and tasks have nothing to spill
            host=LOOPBACK,
            dashboard_address=None,
            # Even without a dashboard, the scheduler serves its health page, by default on every interface.
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        client.run(_ignore_interrupts, on_error="ignore")
        yield client


@contextmanager
def one_cluster(options: RunOptions) -> Iterator[RunOptions]:
    """The options, with a single local Dask cluster for all the runs if each would otherwise start one."""
    request = check_options(options)
    if request.backend == "dask" and request.client is None:
        with local_client(request.threads or numba.config.NUMBA_NUM_THREADS) as client:
            yield {**options, "client": client}
    else:
        yield options


@contextmanager
def connected(client: Any, workers: int) -> Iterator[Any]:
    """The user's client, which stays open, or a new one: to the given address or to a local cluster."""
    _check_client(client)
    if client is None:
        with local_client(workers) as client:
            yield client
    elif isinstance(client, str):
        try:
            joined = _distributed().Client(client, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError("client", f"cannot reach a Dask scheduler at {client}: {error}") from None
        with joined:
            yield joined
    else:
        yield client


def _check_client(client: Any) -> None:
    distributed = _distributed()
    if isinstance(client, distributed.Client):
        if client.status != "running" or client.asynchronous:
            raise InputError("client", "must be a running, synchronous Client; this one is not")
    elif client is not None:
        host, _, port = client.rpartition(":") if isinstance(client, str) else ("", "", "")
        if not (host.rpartition("/")[2] and port.isdecimal() and 0 < int(port) < 2**16):
            wanted = "a Dask Client, or a scheduler's address such as tcp://127.0.0.1:8786"
            raise InputError("client", f"must be {wanted}; got {reprlib.repr(client)}")


class Dask(Threads):
    """Runs blocks on a Dask cluster, which may grow and shrink meanwhile."""

    worker_bytes = 250 * 10**6

    def fit(self, free: int) -> None:
        _check_client(self.request.client)
        if self.request.client is None:
            super().fit(free)

    @contextmanager
    def start(self) -> Iterator[None]:
        if self.request.client is None:
            self.warm_up()  # compile once, here, and the workers load the cache
        self._run = uuid.uuid4().hex
        self._task = partial(_task, _pickled(self.job), fingerprint(type(self.job).__module__), self._run)
        with connected(self.request.client, self.workers) as self._client:
            self._warm_up_workers()
            self._pool = self._client.get_executor(retries=RETRIES, pure=False)
            try:
                yield
            finally:
                self.stop()
                with suppress(Exception):  # a closed client's error, whose type varies with Dask's version
                    self._pool.shutdown(wait=False)

    def _warm_up_workers(self) -> None:
        with _lost_cluster(self._client):
            replies = self._client.run(partial(self._task, range(0), 1), on_error="return").values()
        stayed = [reply for reply in replies if not isinstance(reply, OSError | CancelledError)]
        for reply in stayed:
            if isinstance(reply, ImportError):
                needed = "this release of banditcomm, and any module of yours that the run uses"
                raise InputError("client", f"the workers need {needed} ({reply})")
            if isinstance(reply, BaseException):
                raise reply
        if not stayed:
            print("Waiting for Dask workers.", file=sys.stderr, flush=True)

    def concurrency(self) -> int:
        with _lost_cluster(self._client):
            return max(1, sum(self._client.nthreads().values()))

    def submit(self, seeds: range, per_call: int) -> Future[Block]:
        with _lost_cluster(self._client):
            return self._pool.submit(partial(self._task, seeds, per_call), key=f"seeds-{uuid.uuid4().hex}")

    def collect(self, future: Future[Block]) -> Block:
        with _lost_cluster(self._client):
            return future.result()

    def stop(self) -> None:
        with suppress(Exception):  # the cluster may be what failed
            self._client.run(_stop, self._run, on_error="ignore")


def _pickled(job: Job) -> bytes:
    """The job, with the code of any function, lambda or class that the user's script or notebook defines."""
    cloudpickle = checks.extra("cloudpickle", "backend", "dask")
    try:
        return cloudpickle.dumps(job)
    except (pickle.PicklingError, TypeError) as error:
        advice = "Create that object inside your function, or use the backend threads"
        raise InputError("backend", f"dask cannot send your code to its workers: {error}. {advice}") from None


@contextmanager
def _lost_cluster(client: Any) -> Iterator[None]:
    distributed = _distributed()
    try:
        yield
    except distributed.KilledWorker:
        problem = "every Dask worker that took one block died, perhaps for lack of memory"
        raise InputError("backend", problem) from None
    except Exception as error:  # a closed client's error has no type of its own in older releases of Dask
        if client.status == "running" and not isinstance(error, OSError | CancelledError):
            raise
        raise InputError("backend", "lost the connection to the Dask scheduler") from None


# What follows runs on the workers.


@lru_cache(maxsize=256)
def _machine(run: str) -> Machine:
    return Machine()


@lru_cache(maxsize=2)
def _unpickled(job: bytes) -> Job:
    return pickle.loads(job)


def _task(pickled: bytes, code: str, run: str, seeds: range, per_call: int) -> Block:
    job = _unpickled(pickled)
    if fingerprint(type(job).__module__) != code:
        raise InputError("client", "a worker's banditcomm has other kernels than this one; install the same")
    if not seeds:
        job.warm_up(_machine(run))
        return Block(seeds, {}, 0.0, build())
    return run_block(job, _machine(run), seeds, per_call)


def _stop(run: str) -> None:
    _machine(run).stop.set()


def _ignore_interrupts() -> None:
    """A terminal sends Ctrl-C to the workers too, but they have finished seeds to hand back first."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
