"""What a block of seeds' arms have seen and learned. Methods read it through their views."""

import numpy as np

from banditcomm.common.checks import InputError
from banditcomm.compiled import simd
from banditcomm.restless.kernels.counts import Counts, count_samples
from banditcomm.restless.kernels.state import Learned
from banditcomm.restless.kernels.world import Cells
from banditcomm.restless.learners import Tables


class Observations:
    """Nothing here leads to the true rewards, the true dynamics or the noisy set."""

    def __init__(self, learner: Tables, learned: Learned, steps: int, keeps_counts: bool) -> None:
        self.learner, self.learned, self.steps, self.keeps_counts = learner, learned, steps, keeps_counts
        self.epoch, self.counted = 0, 0  # epochs trained, and epochs whose samples are in `_counts`
        self._counts: Counts | None = None
        self._weights: np.ndarray | None = None

    def copy_from(self, other: "Observations") -> None:
        self.epoch, self.counted, self._weights = other.epoch, other.counted, None
        self._counts = other._counts and Counts(*map(np.copy, other._counts))

    def agents(self, row: int) -> slice:
        return slice(row * self.learner.arms, (row + 1) * self.learner.arms)

    def advance(self, epoch: int) -> None:
        """Note that the learners have changed, and now stand at `epoch`."""
        self.epoch, self._weights = epoch, None

    def weights(self) -> np.ndarray:
        """The learners' parameters on the host. They leave a GPU once for all the seeds."""
        if self._weights is None:
            self._weights = self.learner.weights(self.learned)
        return self._weights

    def q(self, row: int, states: np.ndarray) -> np.ndarray:
        inputs = np.broadcast_to(states, (self.learner.arms, len(states)))
        return self.learner.q_function.at(self.weights()[self.agents(row)], inputs)

    def price(self, row: int) -> float:
        return float(self.learner.machine.get(self.learned.prices)[row])

    def counts(self, row: int) -> Counts:
        if not self.keeps_counts:
            raise InputError("reads_samples", "must be True for a method that reads rewards or counts")
        return Counts(*(table[self.agents(row)] for table in self._count()))

    def make_room(self, until: int) -> int:
        """Count any samples that training would overwrite. Returns how far toward `until` it may then go."""
        if not self.keeps_counts:
            return until
        room = len(self.learned.replay) // self.steps
        if until - self.counted > room:
            self._count()
        return min(until, self.counted + room)

    def _count(self) -> Counts:
        grid = self.learner.grid
        if self._counts is None:
            shape = self.learner.agents, len(grid.centres)
            transitions = np.zeros((*shape, self.learner.actions, shape[1]), np.int64)
            self._counts = Counts(
                transitions, np.zeros(shape, np.int64), np.zeros(shape), np.zeros(shape, np.int64)
            )
        if self.counted < self.epoch:
            cells = Cells(grid.of_slice, grid.slices, simd.empty(0, 0, 0))
            first, stop = self.counted * self.steps, self.epoch * self.steps
            count_samples(
                self.learner.machine.get(self.learned.replay), cells, first, stop, self.steps, self._counts
            )
            self.counted = self.epoch
        return self._counts
