"""Run every requested method on a block of seeds."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from banditcomm.common.checks import InputError
from banditcomm.planning.allocation import sufficient_capacity
from banditcomm.restless.kernels.world import CUSTOM
from banditcomm.restless.learners import LEARNERS
from banditcomm.restless.methods import channels, consensus
from banditcomm.restless.methods import rules as methods
from banditcomm.restless.methods.comm import PaperComm, ReleasedComm
from banditcomm.restless.models import truth
from banditcomm.restless.models.base import Model
from banditcomm.restless.policy import describe_policies
from banditcomm.restless.scenario import Scenario, draw_scenario, whole_budget
from banditcomm.restless.settings import Settings
from banditcomm.restless.team import Team, ring_length
from banditcomm.runner.job import Arrays, Machine

_RULES: dict[str, Callable[[Team], methods.Method]] = {
    "fixed": methods.Fixed,
    "nearest": methods.Nearest,
    "random": methods.Random,
    "self": methods.Self,
    "no_comm": methods.Method,
}
_BRANCHES = ("comm", "shuffled", *_RULES)  # these share their epochs before communication starts


def _follow(method: methods.Method, until: int) -> list[np.ndarray]:
    """Train under a method. Returns the evaluation at each checkpoint on the way."""
    team, settings, scores = method.team, method.settings, []
    checkpoints, start = set(settings.checkpoints), team.epoch
    for epoch in sorted(e for e in {*checkpoints, *method.stops} if start <= e <= until):
        team.train(epoch)
        if epoch > start and (epoch in method.stops or epoch == settings.epochs):
            method.review()
        if epoch > start and epoch in checkpoints:
            careful = epoch in (settings.comm_start, settings.epochs)
            scores.append(team.evaluate(settings.final_episodes if careful else settings.eval_episodes))
        if epoch in method.stops and epoch < settings.epochs:
            method.prepare()
    return scores


def _finish(method: methods.Method, earlier: list[np.ndarray]) -> Arrays:
    team, settings = method.team, method.settings
    returns, spent = np.stack([*earlier, *_follow(method, settings.epochs)], axis=2)
    outputs = {"returns": returns, "spent": spent.max(axis=1), **method.outputs()}
    outputs["price"] = team.machine.get(team.knowledge.prices).copy()
    if "senders" in outputs:
        outputs["channels"] = channels.census(outputs["senders"], team.scenario.noisy)
    return outputs | ({"policy": team.policy()} if settings.keep_policies else {})


def _branches(scenario: Scenario, machine: Machine) -> Iterator[tuple[str, Arrays]]:
    settings = scenario.settings
    wanted = {*settings.methods, *["comm"] * ("shuffled" in settings.methods)}
    names = [name for name in _BRANCHES if name in wanted]
    if not names:
        return
    trunk, counts = Team(scenario, machine), None
    earlier = _follow(methods.Method(trunk), min(settings.comm_start, settings.epochs))
    branch = Team(scenario, machine) if len(names) > 1 else trunk
    for name in names:
        team = trunk if name == names[-1] else branch
        if team is not trunk:
            team.copy_from(trunk)
        learned = PaperComm if settings.preset == "paper" else ReleasedComm
        method = _RULES[name](team) if name in _RULES else learned(team, counts)
        yield name, _finish(method, earlier)
        if isinstance(method, learned):
            counts = (method.patterns[..., 0] >= 0).sum(axis=2)


def _methods(scenario: Scenario, machine: Machine) -> Iterator[tuple[str, Arrays]]:
    wanted = scenario.settings.methods
    yield from _branches(scenario, machine)
    if "no_noise" in wanted:
        noiseless = scenario._replace(observed=scenario.true)
        yield "no_noise", _finish(methods.Method(Team(noiseless, machine)), [])
    if "consensus" in wanted:
        yield "consensus", _finish(consensus.Consensus(consensus.gatherers(scenario, machine)), [])
    if "oracle" in wanted:
        yield "oracle", _finish(methods.Oracle(consensus.gatherers(scenario, machine)), [])


@dataclass
class RmabJob:
    model: Model
    options: Settings

    def settings(self) -> dict[str, Any]:
        return self.model.describe() | asdict(self.options) | {"methods": list(self.options.methods)}

    def shared(self) -> Arrays:
        shared = {"epochs": np.array(self.options.checkpoints), "rounds": np.array(self.options.rounds, int)}
        return shared | (describe_policies(self.model, self.options) if self.options.keep_policies else {})

    def output_bytes(self) -> int:
        settings = self.options
        patterns = 4 * len(settings.rounds) * (settings.arms * settings.senders + 6)
        policy = LEARNERS[settings.learner].policy_bytes(self.model, settings) * settings.arms
        messaging = len({*settings.methods} & {*_BRANCHES} - {"no_comm"})
        each = 8 * (len(settings.checkpoints) + 3) + policy * settings.keep_policies
        return len(settings.methods) * each + messaging * patterns + 2 * settings.arms

    def working_bytes(self) -> int:
        settings, model, wanted = self.options, self.model, {*self.options.methods}
        cells, actions = len(model.grid.centres), len(model.costs)
        teams = 1 + (len(wanted & {*_BRANCHES}) > 1) + bool(wanted & {"comm", "shuffled"})
        team = LEARNERS[settings.learner].bytes_per_arm(model, settings) + 16 * ring_length(settings)
        modelled = model.grid.finite + 2 * (settings.upper_bound or bool(wanted & {"consensus", "oracle"}))
        knapsack = 64 * sufficient_capacity(settings.arms, actions, whole_budget(model, settings).dearest)
        return settings.arms * (teams * team + 24 * modelled * actions * cells**2) + teams * knapsack

    def warm_up(self, machine: Machine) -> None:
        if machine.is_gpu and self.model.kind == CUSTOM:
            raise InputError("backend", "cuda cannot call your step function; use threads or dask")
        rounds = min(len(self.options.rounds), 2)
        ones = "comm_start", "comm_period", "comm_episodes", "senders", "eval_episodes", "final_episodes"
        tiny: dict[str, Any] = dict.fromkeys(ones, 1) | {"steps": 1, "eval_steps": 2, "noisy_arms": 0}
        arms = min(self.options.arms, 2) if self.model.resizable else self.options.arms
        RmabJob(self.model, replace(self.options, arms=arms, epochs=1 + rounds, **tiny)).run(
            range(1), machine
        )

    def run(self, seeds: range, machine: Machine) -> Arrays:
        if len(seeds) > 1 and not machine.is_gpu:  # one seed at a time stays in the processor's cache
            parts = [self.run(range(seed, seed + 1), machine) for seed in seeds]
            return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        scenario = draw_scenario(self.model, self.options, seeds)
        outputs = {"noisy": scenario.noisy}
        for method, arrays in _methods(scenario, machine):
            if method in self.options.methods:
                outputs |= {f"{method}.{name}": array for name, array in arrays.items()}
        if self.options.upper_bound:
            bounds = [truth.upper_bound(self.model, self.options, arms) for arms in scenario.arms]
            outputs["upper_bound"] = np.array(bounds)
        return outputs
