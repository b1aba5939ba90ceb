"""Choosing among plans for a step function by trying them, on draws that no seed's evaluation uses."""

from typing import Any, NamedTuple

import numpy as np

from banditcomm.compiled import rng
from banditcomm.compiled.jit import kernel
from banditcomm.planning.allocation import Problem, Workspace, allocate, sufficient_capacity, workspace
from banditcomm.restless.kernels.state import Budget
from banditcomm.restless.kernels.world import call_step
from banditcomm.restless.models.sampling import Rewards, Sampler, cell_at, reward_at

_STREAM = 199  # a purpose of its own; see `rng.stream`
_ARM_STEPS = 5e5  # for each plan
_WORTHWHILE = 0.005  # the share of the return by which a plan must beat the first


class Task(NamedTuple):
    """What a plan is judged on."""

    budget: Budget
    spendable: float  # the budget per step, in the costs' own units
    steps: int


@kernel
def _episode(step: Any, rewards: Rewards, task: Task, q: np.ndarray, work: Workspace, number: int) -> Any:
    """The rewards of the states that the arms leave, and of those that they reach."""
    (address, parameters), budget, key = step, task.budget, rng.stream(number, _STREAM)
    arms = len(parameters)
    states, values, actions = np.empty(arms), np.empty((arms, q.shape[2])), np.empty(arms, np.int64)
    for arm in range(arms):
        states[arm] = rng.uniform(key, arm)
    left, reached = 0.0, 0.0
    for t in range(task.steps):
        for arm in range(arms):
            for action in range(q.shape[2]):
                values[arm, action] = q[arm, cell_at(rewards, states[arm]), action]
        allocate(Problem(values, budget.costs, budget.dearest, budget.allowance), work, actions)
        for arm in range(arms):
            draw = (2 * t + 1) * arms + 2 * arm
            given = states[arm], actions[arm], rng.uniform(key, draw + 1), rng.normal(key, draw)
            moved = call_step(address, given, parameters[arm])
            left += reward_at(rewards, arm, states[arm])
            states[arm] = np.float32(moved) if 0.0 <= moved <= 1.0 else 0.0  # the run itself reports a fault
            reached += reward_at(rewards, arm, states[arm])
    return left, reached


def best_in_rollouts(sampler: Sampler, on_arrival: bool, task: Task, tables: list[np.ndarray]) -> int:
    """Which of these tables (arms, cells, actions) to act on: the first, unless another is clearly better."""
    step, arms = (sampler.address, sampler.parameters), len(sampler.numbers)
    work = workspace(arms, sufficient_capacity(arms, sampler.actions, task.budget.dearest))
    episodes = range(int(np.clip(_ARM_STEPS / (arms * task.steps), 8, 2000)))
    totals = [[_episode(step, sampler.rewards, task, q, work, number) for number in episodes] for q in tables]
    returns = np.array(totals)[..., int(on_arrival)]
    gains = returns - returns[0]
    margins = 2 * gains.std(axis=1, ddof=1) / np.sqrt(len(episodes))
    is_clear = gains.mean(axis=1) > np.maximum(margins, _WORTHWHILE * abs(returns[0].mean()))
    return int(np.argmax(np.where(is_clear, gains.mean(axis=1), 0)))
