"""Small jobs that exercise the runner without any family's kernels."""

import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from banditcomm.core import rng
from banditcomm.core.jit import body, kernel
from banditcomm.core.result import Result
from banditcomm.core.runner import run
from banditcomm.core.tables import Table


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
