"""How many samples Q-learning really needs on a finite MDP: the measurement behind Propositions 2 and 4."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from banditcomm.common.digest import digest
from banditcomm.compiled.jit import body, inline, kernel
from banditcomm.compiled.qlearning import epsilon_greedy, greedy_value, td_update
from banditcomm.compiled.rng import below, stream, uniform
from banditcomm.compiled.sampling import categorical
from banditcomm.runner.job import Arrays, Machine
from banditcomm.theory import markov
from banditcomm.theory.batches import batch_size, span_steps
from banditcomm.theory.settings import SampleSettings

_START, _SENDER, _ACTION, _MOVE = 511, 512, 513, 514  # random streams


class Problem(NamedTuple):
    """The MDP and how it is sampled. Distributions are cumulative along their last axis."""

    transitions: np.ndarray
    rewards: np.ndarray
    start: np.ndarray
    policies: np.ndarray  # [sender, state, action]; with no senders, the learner is epsilon-greedy
    batch: int  # samples between redraws of the sender, or 0 for all senders to take turns
    epsilon: float
    discount: float


class StoppingRule(NamedTuple):
    """Decides when a run has finished. The learner never reads it."""

    optimal: np.ndarray
    accuracy: float


class Learners(NamedTuple):
    """The state of a batch of seeds, one per row."""

    q: np.ndarray
    visits: np.ndarray
    states: np.ndarray  # each sender's policy drives its own trajectory
    wrong: np.ndarray  # how many entries of Q are off by more than the accuracy
    waited: np.ndarray


@inline
def _is_wrong(stopping: StoppingRule, q: np.ndarray, state: int, action: int) -> int:
    return int(abs(q[state, action] - stopping.optimal[state, action]) > stopping.accuracy)


@body
def learn_seed(
    i: int, first_seed: int, problem: Problem, stopping: StoppingRule, learners: Learners, stop: int
) -> None:
    """Asynchronous Q-learning with the rescaled linear step size, until Q is accurate or sample `stop`."""
    q, visits, states, senders = learners.q[i], learners.visits[i], learners.states[i], len(problem.policies)
    seed = first_seed + i
    picks, actions, moves = stream(seed, _SENDER), stream(seed, _ACTION), stream(seed, _MOVE)
    wrong, t = learners.wrong[i], learners.waited[i]
    if t == 0:
        for sender in range(len(states)):
            states[sender] = categorical(problem.start, uniform(stream(seed, _START), sender))
    while wrong > 0 and t < stop:
        sender = 0
        if senders > 1:
            sender = below(picks, t // problem.batch, senders) if problem.batch else t % senders
        state = states[sender]
        if senders:
            action = categorical(problem.policies[sender, state], uniform(actions, t))
        else:
            action = epsilon_greedy(q[state], problem.epsilon, uniform(actions, t))
        following = categorical(problem.transitions[state, action], uniform(moves, t))
        target = problem.rewards[state, action] + problem.discount * greedy_value(q[following])
        wrong -= _is_wrong(stopping, q, state, action)
        td_update(q[state], action, target, 1 / (1 + (1 - problem.discount) * visits[state, action]))
        wrong += _is_wrong(stopping, q, state, action)
        visits[state, action] += 1
        states[sender], t = following, t + 1
    learners.wrong[i], learners.waited[i] = wrong, t


@kernel
def learn_seeds(
    count: int, first_seed: int, problem: Problem, stopping: StoppingRule, learners: Learners, stop: int
) -> None:
    for i in range(count):
        learn_seed(i, first_seed, problem, stopping, learners, stop)


def cumulative(distributions: np.ndarray) -> np.ndarray:
    """Running sums that end at exactly 1, so that rounding never selects an impossible outcome."""
    sums = np.cumsum(distributions, axis=-1)
    return sums / sums[..., -1:]


@dataclass(frozen=True, eq=False)
class SampleJob:
    problem: Problem
    stopping: StoppingRule
    limit: int

    def settings(self) -> dict[str, Any]:
        given = {k: digest(v) if isinstance(v, np.ndarray) else v for k, v in self.problem._asdict().items()}
        return given | {
            "senders": len(self.problem.policies),
            "accuracy": self.stopping.accuracy,
            "limit": self.limit,
        }

    def idle(self) -> dict[str, str]:
        senders, reasons = len(self.problem.policies), {}
        if senders:
            reasons["epsilon"] = "the senders' policies choose every action"
        if senders < 2:
            reasons["redraw"] = "there are not two senders to draw from"
        return reasons

    def shared(self) -> Arrays:
        return {"optimal_q": self.stopping.optimal}

    def output_bytes(self) -> int:
        return 9  # an int64 wait and a bool

    def working_bytes(self) -> int:
        return sum(array.nbytes for array in self._learners(1))

    def warm_up(self, machine: Machine) -> None:
        never_met = self.stopping._replace(accuracy=-1.0)
        SampleJob(self.problem, never_met, 1).run(range(1), machine)

    def run(self, seeds: range, machine: Machine) -> Arrays:
        size = batch_size(machine, self.working_bytes(), len(seeds))
        given = machine.put((self.problem, self.stopping))
        waited, reached = np.empty(len(seeds), np.int64), np.empty(len(seeds), bool)
        for offset in range(0, len(seeds), size):
            batch, rows = seeds[offset : offset + size], slice(offset, offset + size)
            learners, stop = machine.put(self._learners(len(batch))), 0
            while stop < self.limit and (active := int(np.count_nonzero(machine.get(learners.wrong)))):
                stop = min(
                    self.limit, stop + 1 + span_steps(machine, active) // self.problem.rewards.shape[1]
                )
                machine.for_each(learn_seed, learn_seeds, len(batch), batch.start, *given, learners, stop)
            waited[rows], reached[rows] = machine.get(learners.waited), machine.get(learners.wrong) == 0
        return {"waited": waited, "reached": reached}

    def _learners(self, count: int) -> Learners:
        table = (count, *self.problem.rewards.shape)
        wrong = np.count_nonzero(np.abs(self.stopping.optimal) > self.stopping.accuracy)
        states = np.zeros((count, max(1, len(self.problem.policies))), np.int64)
        return Learners(
            np.zeros(table), np.zeros(table), states, np.full(count, wrong), np.zeros(count, np.int64)
        )


def sample_job(settings: SampleSettings) -> SampleJob:
    """Check the MDP and the senders, and solve for the Q* at which a run stops."""
    transitions = markov.checked_transitions(settings.transitions)
    rewards = markov.checked_rewards(settings.rewards, transitions)
    senders = np.zeros((0, *rewards.shape))
    if settings.policies is not None:
        senders = markov.checked_policies("policies", settings.policies, transitions, 2, 3)
    problem = Problem(
        transitions=cumulative(transitions),
        rewards=rewards,
        start=cumulative(markov.checked_start(settings.start, len(rewards))),
        policies=cumulative(senders),
        batch=settings.redraw or 0,
        epsilon=settings.epsilon,
        discount=settings.discount,
    )
    stopping = StoppingRule(markov.optimal_q(transitions, rewards, settings.discount), settings.accuracy)
    return SampleJob(problem, stopping, settings.limit)
