"""Train a team under one method: call it between rounds, act on its replies, and evaluate on the way."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from banditcomm.common.checks import InputError
from banditcomm.restless.influence import Influence
from banditcomm.restless.kernels.state import OVERWRITTEN, PLANS, SAMPLES
from banditcomm.restless.methods import channels, replies
from banditcomm.restless.methods.base import Borrow, Method, Mix, Overwrite, PlannerQ
from banditcomm.restless.methods.registry import Choice
from banditcomm.restless.methods.view import InfluenceView
from banditcomm.restless.team import Team
from banditcomm.restless.views import make_view
from banditcomm.runner.job import Arrays

_OUTPUTS = {
    "returns",
    "first_episode",
    "spent",
    "price",
    "senders",
    "channels",
    "extra_steps",
    "policy",
    "planner_q",
    "nodes",
    "q_error",
}


class Training:
    """`earlier` holds the evaluations so far, and `leaders` the instances that this method follows."""

    def __init__(
        self, choice: Choice, team: Team, earlier: Sequence[np.ndarray] = (), leaders: Sequence[Method] = ()
    ) -> None:
        self.choice, self.traits, self.team, self.settings = choice, choice.traits, team, team.settings
        self.starts = choice.schedule(self.settings.epochs, self.settings.rounds)
        self.scores, self.influence, self.round = list(earlier), Influence(team), 0
        self.patterns: list[np.ndarray] = []  # (seeds, arms, d) for each round so far
        self.methods: list[Method] = []
        self.views = [make_view(team, row, self.traits) for row in range(team.shape[0]) if self.starts]
        for row in range(team.shape[0]):
            with self._blame(row):
                self.methods.append(choice.make(*leaders[row : row + 1]))

    @contextmanager
    def _blame(self, row: int) -> Iterator[None]:
        """Say where a user's method failed, or gave a reply that cannot be used."""
        try:
            yield
        except Exception as error:
            if self.choice.built_in or isinstance(error, MemoryError):
                raise
            cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            where = f"seed {self.team.scenario.seeds[row]}, round {self.round} (epoch {self.team.epoch})"
            raise InputError("methods", f"{self.choice.label} failed at {where}: {cause}") from error

    def run(self, until: int) -> None:
        for epoch in self.stops(until):
            self.team.train(epoch)

    def stops(self, until: int) -> Iterator[int]:
        """Yield each epoch at which there is a round or an evaluation. The caller trains the team to it."""
        team, settings = self.team, self.settings
        first, checkpoints = team.epoch, set(settings.checkpoints)
        ends = dict(zip(self.starts, [*self.starts[1:], settings.epochs], strict=False))
        reviews = set(ends.values())
        for epoch in sorted(each for each in {*checkpoints, *ends} if first <= each <= until):
            yield epoch
            if epoch in reviews:
                self._end_round()
            if epoch > first and epoch in checkpoints:
                is_careful = epoch in (settings.comm_start, settings.epochs)
                episodes = settings.final_episodes if is_careful else settings.eval_episodes
                self.scores.append(team.evaluate(episodes, self.traits._acts_at_random))
            if epoch in ends:
                self._start_round(ends[epoch])

    def _start_round(self, end: int) -> None:
        team, mixed, message = self.team, None, None
        pattern = np.full((*team.shape, self.settings.senders), -1, np.int32)
        for row, (method, view) in enumerate(zip(self.methods, self.views, strict=True)):
            with self._blame(row):
                reply = method(view)
                if isinstance(reply, PlannerQ):
                    self._supply(row, reply)
                elif isinstance(reply, Mix):
                    mixed = self._mix(row, reply, mixed)
                elif isinstance(reply, Overwrite | Borrow):
                    message, pattern[row] = reply, replies.senders(reply.senders, view)
                else:
                    pattern[row] = replies.senders(reply, view)
        if mixed is not None:
            team.set_parameters(mixed)
        if self.traits._forks:
            self.influence.fork(end)
        if isinstance(message, Borrow):
            self.influence.try_borrowing(pattern)
        elif not self.patterns or not np.array_equal(pattern, self.patterns[-1]):
            self._connect(pattern, message)
        self.patterns.append(pattern)

    def _connect(self, pattern: np.ndarray, overwrite: Overwrite | None) -> None:
        if overwrite is None:
            return self.team.connect(pattern, SAMPLES)
        # A network that is overwritten in every epoch is its source's network, so the planner reads that one.
        sources = np.array([channels.originals(senders) for senders in pattern])
        for_good = overwrite.for_good or self.settings.shared_optimizer  # a step would move the others too
        self.team.connect(sources, OVERWRITTEN if for_good else PLANS, lasting=True)

    def _mix(self, row: int, reply: Mix, parameters: np.ndarray | None) -> np.ndarray:
        """All the agents' parameters, with one more seed's mixed."""
        observations = self.team.observations
        if parameters is None:
            parameters = self.team.learner.parameters(self.team.learned)
        agents = observations.agents(row)
        parameters[agents] = replies.mixed(reply, parameters[agents], self.team.learner.mixes_counts)
        return parameters

    def _supply(self, row: int, reply: Any) -> None:
        checked = replies.planner_q(reply, self.views[row])
        self.team.supply(row, checked.q, checked.price)

    def _end_round(self) -> None:
        if self.traits._forks:
            self.influence.join()
        for row, (method, view) in enumerate(zip(self.methods, self.views, strict=True)):
            if isinstance(view, InfluenceView):
                view.influence = self.influence.values[row]
            with self._blame(row):
                if (reply := method.review(view)) is not None:
                    self._supply(row, reply)
            view.round += 1
        self.round += 1

    def outputs(self) -> Arrays:
        team, settings = self.team, self.settings
        returns, spent, first_episode = np.stack(self.scores, axis=2)
        outputs = {"returns": returns, "spent": spent.max(axis=1), "price": team.prices()}
        outputs |= {
            name: each.reshape(team.shape) for name, each in team.learner.outputs(team.learned).items()
        }
        outputs["first_episode"] = first_episode
        if self.starts and self.starts == list(settings.rounds) and self.traits.learns:
            outputs["senders"] = np.stack(self.patterns, axis=1)
            outputs["channels"] = channels.census(outputs["senders"], team.scenario.noisy)
        if self.traits._sees_influence:
            outputs["extra_steps"] = np.full(team.shape[0], self.influence.steps)
        if settings.keep_policies and not self.traits._acts_at_random:
            outputs["policy"] = team.policy()
            if self.traits.learns and not self.choice.built_in:
                outputs["planner_q"] = team.supplied_q()
        own = []
        for row, method in enumerate(self.methods):
            with self._blame(row):
                own.append(replies.outputs(method.outputs(), _OUTPUTS))
        return outputs | {name: np.stack([each[name] for each in own]) for name in own[0]}
