"""Small jobs that exercise the runner without any family's kernels."""

import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from banditcomm.compiled import rng
from banditcomm.compiled.jit import body, kernel
from banditcomm.results.result import Result
from banditcomm.results.tables import Table
from banditcomm.runner.run import run


class Steps(NamedTuple):
    scales: np.ndarray
    drift: float


class Walk(NamedTuple):
    steps: Steps
    first: int
    shape: tuple


@body
def walk_one(i, walk, path, words):
    key, position = rng.stream(walk.first + i, 0), 0.0
    for t in range(walk.shape[0]):
        position += walk.steps.drift + walk.steps.scales[t] * rng.normal(key, t)
        path[i, t] = position
    words[i] = rng.bits(key, 0)


@kernel
def walk_all(walk, path, words):
    for i in range(len(words)):
        walk_one(i, walk, path, words)


class ToyResult(Result):
    kind = "toy"

    def metrics(self):
        return {"first": self.column("path", 0), "final": self.column("path", -1)}

    def table(self):
        return Table("Toy", ["final"], [[str(self.column("path", -1).mean())]])


@dataclass
class WalkJob:
    """A Gaussian random walk in a compiled body, for the CPU and CUDA."""

    length: int = 5
    drift: float = 0.0

    def settings(self):
        return {"length": self.length, "drift": self.drift}

    def shared(self):
        return {"times": np.arange(self.length)}

    def output_bytes(self):
        return 8 * self.length + 8

    def working_bytes(self):
        return 0

    def warm_up(self, machine):
        self.run(range(1), machine)

    def run(self, seeds, machine):
        walk = machine.put(Walk(Steps(np.ones(self.length), self.drift), seeds.start, (self.length, 1.0)))
        path, words = machine.put((np.empty((len(seeds), self.length)), np.empty(len(seeds), np.uint64)))
        if machine.is_gpu:
            machine.launch(walk_one, len(seeds), walk, path, words)
            machine.poll()
            path, source = machine.put(np.zeros(path.shape)), path
            machine.copy(source, path)
        else:
            walk_all(walk, path, words)
        return {"path": machine.get(path), "word": machine.get(words)}


def walk(length=5, drift=0.0, **options):
    return run(WalkJob(length, drift), ToyResult, **options)


@dataclass
class SlowJob:
    """Plain Python that sleeps for each seed, so tests can interrupt it without using the processor.

    Only `length` and `label` are settings. `offset` stands for an edit to a kernel.
    """

    length: int = 4
    label: object = None
    pause: float = 0.0
    offset: float = 0.0
    log: str | None = None  # a file that gets a line for each seed computed
    failing: int | None = None
    working: int = 0

    def settings(self):
        return {"length": self.length, "label": self.label}

    def shared(self):
        return {"times": np.arange(self.length), "title": np.array("a toy")}

    def output_bytes(self):
        return 20 * self.length + 8

    def working_bytes(self):
        return self.working

    def warm_up(self, machine):
        pass

    def run(self, seeds, machine):
        if self.failing in seeds:
            raise ArithmeticError(f"seed {self.failing} failed")
        for _ in range(round(len(seeds) * self.pause / 0.005)):
            machine.poll()
            time.sleep(0.005)
        if self.log:
            with open(self.log, "a") as log:
                log.write("".join(f"{seed}\n" for seed in seeds))
        return expected(seeds, self.length, self.offset)


def expected(seeds, length=4, offset=0.0):
    seed = np.arange(seeds.start, seeds.stop)
    path = 1000.0 * (seed % 10**9)[:, None] + np.arange(length) + offset
    return {"seed": seed, "path": path, "cube": (path[..., None] + [0, 7, 9]).astype(np.float32)}


def slow(**keywords):
    fields = {name: keywords.pop(name) for name in SlowJob.__annotations__ if name in keywords}
    return run(SlowJob(**fields), ToyResult, **keywords)


def assert_expected(result, seeds, length=4):
    assert result.seeds == seeds
    assert list(result.per_seed) == ["seed", "path", "cube"]
    for name, values in expected(seeds, length).items():
        np.testing.assert_array_equal(result[name], values, strict=True)
    np.testing.assert_array_equal(result["times"], np.arange(length))
