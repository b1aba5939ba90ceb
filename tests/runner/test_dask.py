"""Real clusters of processes, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from banditcomm import InputError, sweep
from banditcomm.runner import cluster
from banditcomm.runner.run import run
from tests.cuda_tools import assert_same
from tests.runner.processes import PATIENCE, ROOT, background, contents, logged, saved, until
from tests.runner.toys import SlowJob, ToyResult, assert_expected, expected, slow, walk

distributed = pytest.importorskip("distributed", reason="needs the `dask` extra")


def test_dask_gives_the_numbers_of_threads(client):
    assert_same(walk(seeds=3000, client=client), walk(seeds=3000, threads=1))
    assert client.status == "running"


def test_an_address_joins_a_scheduler_and_either_backend_resumes_the_other(client, tmp_path):
    slow(seeds=30, out=tmp_path)
    slow(seeds=60, out=tmp_path, client=client.scheduler.address, backend="dask")
    assert_expected(slow(seeds=90, out=tmp_path), range(90))


def test_a_sweep_shares_the_client(client):
    tables = [sweep(walk, {"drift": [0, 1]}, per_seed=True, **how) for how in ({"client": client}, {})]
    assert list(tables[0]["value"]) == list(tables[1]["value"])


def test_a_local_cluster_listens_on_loopback_only(client):
    processes = [os.getpid(), *client.run(os.getpid).values()]
    sockets = [each for pid in processes for each in psutil.Process(pid).net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


def test_a_task_that_keeps_failing_raises_its_own_error(client):
    with pytest.raises(ArithmeticError, match="seed 7 failed"):
        slow(failing=7, client=client)


def test_workers_with_other_kernels_are_refused(client, monkeypatch):
    monkeypatch.setattr(cluster, "fingerprint", lambda module: "edited here only")
    with pytest.raises(InputError, match="client: a worker's banditcomm has other kernels"):
        slow(client=client)


def test_killing_a_worker_loses_nothing(client, tmp_path):
    victim = next(iter(client.run(os.getpid).values()))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(slow, seeds=300, pause=0.01, out=tmp_path, client=client)
        until(lambda: len(saved(tmp_path)) >= 10)
        before = contents(tmp_path)
        os.kill(victim, signal.SIGKILL)
        assert_expected(running.result(PATIENCE), range(300))
    assert before.items() <= contents(tmp_path).items()
    client.wait_for_workers(2, PATIENCE)
    assert victim not in client.run(os.getpid).values()


def test_a_worker_that_leaves_during_the_warm_up_does_not_end_the_run(client):
    victim = next(iter(client.run(os.getpid).values()))

    class Leaving(SlowJob):
        def warm_up(self, machine):
            if os.getpid() == victim:
                os._exit(1)

    assert_expected(run(Leaving(), ToyResult, client=client), range(20))
    client.wait_for_workers(2, PATIENCE)
    assert victim not in client.run(os.getpid).values()


def test_lambdas_and_local_classes_travel_in_a_sweep_and_a_lock_is_named(client):
    class Calling(SlowJob):
        def run(self, seeds, machine):
            return expected(seeds, offset=self.offset())

    def mine(rule, **options):
        return run(Calling(offset=rule), ToyResult, **options)

    table = sweep(mine, {"rule": {"one": lambda: 1, "two": lambda: 2}}, seeds=1, client=client)
    assert list(table["value"]) == [1, 4, 2, 5]
    with pytest.raises(InputError, match="backend: dask cannot send your code to its workers: .*lock"):
        mine(threading.Lock().locked, client=client)


def test_ctrl_c_on_a_cluster_of_its_own_saves_seeds_and_ends_the_workers(tmp_path):
    out, log = tmp_path / "run", tmp_path / "log"
    keywords = {"seeds": 10**5, "pause": 0.01, "threads": 1, "out": str(out), "log": str(log)}
    with background(f"from tests.runner.toys import slow; slow(backend='dask', **{keywords})") as process:
        until(lambda: len(saved(out)) >= 10)
        os.killpg(process.pid, signal.SIGINT)
        message = process.communicate(timeout=PATIENCE)[1]  # returns once the workers close the pipe too
    assert f"{len(saved(out))} of 100,000 seeds are saved" in message
    assert saved(out) <= set(logged(log))
    assert_expected(slow(seeds=200, out=out), range(200))


SCRIPT = """
from banditcomm.runner.run import run
from tests.runner.toys import SlowJob, ToyResult

class Mine(SlowJob):
    pass

print(run(Mine(), ToyResult, seeds=3, backend="dask", threads=1)["seed"], __spec__)
"""


def test_a_script_needs_no_main_guard_and_its_own_classes_travel(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True, timeout=PATIENCE)
    assert (done.stdout, done.stderr) == (b"[0 1 2] None\n", b"")


def test_a_lost_scheduler_gives_one_error_and_a_closed_client_another(tmp_path):
    with ThreadPoolExecutor() as pool, cluster.local_client(1) as client:
        running = pool.submit(slow, seeds=10**5, pause=0.01, out=tmp_path, client=client)
        until(lambda: saved(tmp_path))
        client.shutdown()
        with pytest.raises(InputError, match="backend: lost the connection") as caught:
            running.result(PATIENCE)
    assert "seeds are saved" in caught.value.__notes__[0]
    with pytest.raises(InputError, match="client: must be a running"):
        slow(client=client)


def test_an_address_without_a_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:  # bound and never listening, so the port is nobody else's
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="client: cannot reach a Dask scheduler"):
            slow(client=f"tcp://127.0.0.1:{ours.getsockname()[1]}")
