"""How many samples Q-learning really needs on a finite MDP: the measurement behind Propositions 2 and 4."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from banditcomm.common.digest import digest
from banditcomm.compiled.jit import body, inline, kernel
from banditcomm.compiled.qlearning import epsilon_greedy, greedy_value, td_update
from banditcomm.compiled.rng import below, stream, uniform
from banditcomm.runner.job import Arrays, Machine
from banditcomm.theory.batches import batch_size, each_seed, span_steps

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


class Referee(NamedTuple):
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
def _draw(cumulative: np.ndarray, draw: float) -> int:
    """The first index whose cumulative probability is above the draw."""
    low, count = 0, len(cumulative)
    while count > 1:
        half = count // 2
        low += half * (cumulative[low + half - 1] <= draw)
        count -= half
    return low


@inline
def _is_wrong(referee: Referee, q: np.ndarray, state: int, action: int) -> int:
    return int(abs(q[state, action] - referee.optimal[state, action]) > referee.accuracy)


@body
def learn_seed(
    i: int, first_seed: int, problem: Problem, referee: Referee, learners: Learners, stop: int
) -> None:
    """Asynchronous Q-learning with the rescaled linear step size, until Q is accurate or sample `stop`."""
    q, visits, states, senders = learners.q[i], learners.visits[i], learners.states[i], len(problem.policies)
    seed = first_seed + i
    picks, actions, moves = stream(seed, _SENDER), stream(seed, _ACTION), stream(seed, _MOVE)
    wrong, t = learners.wrong[i], learners.waited[i]
    if t == 0:
        for sender in range(len(states)):
            states[sender] = _draw(problem.start, uniform(stream(seed, _START), sender))
    while wrong > 0 and t < stop:
        sender = 0
        if senders > 1:
            sender = below(picks, t // problem.batch, senders) if problem.batch else t % senders
        state = states[sender]
        if senders:
            action = _draw(problem.policies[sender, state], uniform(actions, t))
        else:
            action = epsilon_greedy(q[state], problem.epsilon, uniform(actions, t))
        following = _draw(problem.transitions[state, action], uniform(moves, t))
        target = problem.rewards[state, action] + problem.discount * greedy_value(q[following])
        wrong -= _is_wrong(referee, q, state, action)
        td_update(q[state], action, target, 1 / (1 + (1 - problem.discount) * visits[state, action]))
        wrong += _is_wrong(referee, q, state, action)
        visits[state, action] += 1
        states[sender], t = following, t + 1
    learners.wrong[i], learners.waited[i] = wrong, t


@kernel
def learn_seeds(
    count: int, first_seed: int, problem: Problem, referee: Referee, learners: Learners, stop: int
) -> None:
    for i in range(count):
        learn_seed(i, first_seed, problem, referee, learners, stop)


def cumulative(distributions: np.ndarray) -> np.ndarray:
    """Running sums that end at exactly 1, so that rounding never selects an impossible outcome."""
    sums = np.cumsum(distributions, axis=-1)
    return sums / sums[..., -1:]


@dataclass(frozen=True, eq=False)
class SampleJob:
    problem: Problem
    referee: Referee
    limit: int

    def settings(self) -> dict[str, Any]:
        given = {k: digest(v) if isinstance(v, np.ndarray) else v for k, v in self.problem._asdict().items()}
        return given | {
            "senders": len(self.problem.policies),
            "accuracy": self.referee.accuracy,
            "limit": self.limit,
        }

    def shared(self) -> Arrays:
        return {"optimal_q": self.referee.optimal}

    def output_bytes(self) -> int:
        return 9

    def working_bytes(self) -> int:
        return sum(array.nbytes for array in self._learners(1))

    def warm_up(self, machine: Machine) -> None:
        SampleJob(self.problem, self.referee._replace(accuracy=-1.0), 1).run(range(1), machine)

    def run(self, seeds: range, machine: Machine) -> Arrays:
        size, given = (
            batch_size(machine, self.working_bytes(), len(seeds)),
            machine.put((self.problem, self.referee)),
        )
        waited, reached = np.empty(len(seeds), np.int64), np.empty(len(seeds), bool)
        for offset in range(0, len(seeds), size):
            batch, rows = seeds[offset : offset + size], slice(offset, offset + size)
            learners, stop = machine.put(self._learners(len(batch))), 0
            while stop < self.limit and (active := int(np.count_nonzero(machine.get(learners.wrong)))):
                stop = min(
                    self.limit, stop + 1 + span_steps(machine, active) // self.problem.rewards.shape[1]
                )
                each_seed(machine, learn_seed, learn_seeds, len(batch), batch.start, *given, learners, stop)
            waited[rows], reached[rows] = machine.get(learners.waited), machine.get(learners.wrong) == 0
        return {"waited": waited, "reached": reached}

    def _learners(self, count: int) -> Learners:
        table = (count, *self.problem.rewards.shape)
        wrong = np.count_nonzero(np.abs(self.referee.optimal) > self.referee.accuracy)
        states = np.zeros((count, max(1, len(self.problem.policies))), np.int64)
        return Learners(
            np.zeros(table), np.zeros(table), states, np.full(count, wrong), np.zeros(count, np.int64)
        )
