"""The arms of a block of seeds, learning together under one planner."""

from typing import Any

import numpy as np

from banditcomm.common.checks import InputError
from banditcomm.compiled import simd
from banditcomm.planning.allocation import sufficient_capacity, workspace
from banditcomm.restless.kernels import c51, epochs, nodes
from banditcomm.restless.kernels.episodes import Desk, Stage
from banditcomm.restless.kernels.epochs import Trial
from banditcomm.restless.kernels.state import OWN, Channels, Knowledge, Rules
from banditcomm.restless.kernels.world import Cells
from banditcomm.restless.learners import LEARNERS, run_each, to_tiles
from banditcomm.restless.scenario import Scenario, whole_budget
from banditcomm.restless.settings import Settings
from banditcomm.runner.job import Machine

_UNIT_EPOCHS_PER_CALL = 5000  # keeps a call well under a second, and Ctrl-C prompt


def ring_length(settings: Settings) -> int:
    """A twin may write a round of samples ahead without destroying any that its original still needs."""
    return min(settings.buffer + settings.comm_period * settings.steps, settings.epochs * settings.steps)


def _rules(settings: Settings, learns: bool) -> Rules:
    tuned = learns and settings.price is None
    return Rules(
        arms=settings.arms,
        steps=settings.steps,
        capacity=settings.buffer,
        discount=settings.discount,
        rate=settings.learning_rate * learns,
        replays=settings.replays,
        epsilon=settings.epsilon,
        epsilon_decay=settings.epsilon_decay,
        target_period=settings.target_period,
        guard_period=c51.guard_period(settings.learning_rate),
        price_step=settings.price_step * settings.price_cap * tuned,
        price_cap=settings.price_cap,
    )


class Team:
    """With `learns` off, the arms only collect samples, and act on whatever Q table they are given."""

    def __init__(self, scenario: Scenario, machine: Machine, learns: bool = True, replay: Any = None) -> None:
        model, settings, seeds = scenario.model, scenario.settings, len(scenario.seeds)
        self.scenario, self.settings, self.machine, self.epoch = scenario, settings, machine, 0
        self.learner = LEARNERS[settings.learner if learns else "tabular"](
            model, settings, scenario.seeds, machine
        )
        self.rules, self.shape = _rules(settings, learns), (seeds, settings.arms)
        budget, units, actions = whole_budget(model, settings), seeds * settings.arms, len(model.costs)
        knowledge = Knowledge(
            simd.zeros(units, self.learner.q_size),
            np.full(units, self.learner.level),
            np.full(seeds, (settings.price or 0.0) * learns),
            simd.empty(ring_length(settings), units, 4) if replay is None else replay,
        )
        knapsack = workspace(
            settings.arms, sufficient_capacity(settings.arms, actions, budget.dearest), seeds
        )
        picks = np.zeros(self.shape, np.int64), np.zeros(self.shape, np.int64)
        desk = Desk(simd.zeros(*self.shape), simd.zeros(*self.shape, actions), *picks, knapsack)
        cells = Cells(model.grid.of_slice, model.grid.slices, scenario.observed)
        silence = Channels(np.full(units, OWN), np.zeros((units, 1), np.int64))
        self.stage: Stage = machine.put(Stage(scenario.world, cells, budget, knowledge, silence, desk))
        self._alone = self._judged = self.stage
        self._seeds, self._scores, self._true = machine.put(
            (np.array(scenario.seeds), np.zeros((seeds, 2)), scenario.true)
        )
        self._sources = np.arange(units)

    @property
    def knowledge(self) -> Knowledge:
        return self.stage.knowledge

    def twin(self) -> "Team":
        """A team that shares this one's replay ring, and so may run at most one round ahead of it."""
        return Team(self.scenario, self.machine, replay=self.knowledge.replay)

    def copy_from(self, other: "Team") -> None:
        """Become what `other` is, with no channels open."""
        for source, target in zip(other.knowledge[:3], self.knowledge[:3], strict=True):
            self.machine.copy(source, target)
        if self.knowledge.replay is not other.knowledge.replay:
            used = other.epoch * self.settings.steps
            self.machine.copy(other.knowledge.replay[:used], self.knowledge.replay[:used])
        self.learner.copy_from(other.learner, other.knowledge)
        self.epoch, self.stage, self._judged = other.epoch, self._alone, self._alone
        self._sources = np.arange(len(self._sources))

    def connect(self, senders: np.ndarray, mode: int, lasting: bool = False) -> None:
        """Open channels. `senders` is (seeds, arms, d), with -1 for an arm that receives nothing.

        If `lasting`, the sender's Q stands in for the receiver's in evaluations and kept policies too.
        """
        units = (senders + self.settings.arms * np.arange(len(senders))[:, None, None]).reshape(
            -1, senders.shape[2]
        )
        modes = np.where(senders[..., 0].ravel() >= 0, mode, OWN)
        self.stage = self._alone._replace(channels=self.machine.put(Channels(modes, units)))
        self._judged = self.stage if lasting else self._alone
        borrowed = lasting & (modes != OWN)
        self._sources = np.where(borrowed, units[:, 0], np.arange(len(units)))

    def train(self, until: int) -> None:
        while self.epoch < until:
            self.machine.poll()
            slow = self.machine.get(self.knowledge.levels).min() == nodes.DIRECT
            stop = min(
                until, self.epoch + (1 if slow else max(1, _UNIT_EPOCHS_PER_CALL // self.settings.arms))
            )
            self.learner.train(self._seeds, self.stage, self.rules, range(self.epoch, stop))
            self.epoch = stop

    def _score(self, stage: Stage, trial: Trial, lines: np.ndarray) -> np.ndarray:
        arguments = self._seeds, stage, self.learner.nets, trial, lines, self._scores
        run_each(self.machine, epochs.score, epochs.score_all, self.shape[0], *arguments)
        if stage.world.step_address and stage.world.faults[0]:
            raise InputError("step", "raised, or gave a state outside [0, 1], during the run")
        return self.machine.get(self._scores).T.copy()

    def evaluate(self, episodes: int) -> np.ndarray:
        """Per seed: the mean undiscounted true return, and the most spent in any step."""
        steps, on_arrival = self.settings.eval_steps, self.scenario.model.on_arrival
        trial = Trial(epochs.EVALUATION, self.epoch, episodes, steps, 1.0, on_arrival)
        return self._score(self._judged, trial, self._true)

    def observed_return(self, discount: float, connected: bool = False) -> np.ndarray:
        """G_T of Eq. 7: the planner's return as the arms see it, on their own Q unless `connected`."""
        trial = Trial(
            epochs.INFLUENCE, self.epoch, self.settings.comm_episodes, self.settings.steps, discount, True
        )
        return self._score(self.stage if connected else self._alone, trial, self.stage.cells.observed)[0]

    def probe(self) -> np.ndarray:
        """Q at eight evenly spaced states, as (seeds, arms, actions, 8)."""
        q = self.learner.probe(self.knowledge)
        return q.reshape(*self.shape, *q.shape[1:])

    def adopt(self, q: np.ndarray) -> None:
        """Act on these tables (seeds, arms, cells, actions) from now on."""
        self.machine.copy(self.machine.put(to_tiles(np.concatenate(q))), self.knowledge.q)

    def policy(self) -> np.ndarray:
        """Each arm's table or weights, as (seeds, arms, size)."""
        return self.learner.parameters(self.knowledge)[self._sources].reshape(*self.shape, -1)
