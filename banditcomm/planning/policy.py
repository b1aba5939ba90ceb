"""The Lagrangian policy: price the future, then spend today's budget exactly."""

import numpy as np
from numpy.typing import ArrayLike

from banditcomm.common import checks
from banditcomm.common.checks import InputError
from banditcomm.planning.arms import check_arms, check_discount
from banditcomm.planning.knapsack import knapsack
from banditcomm.planning.lagrangian import best_price


def action_values(
    transitions: np.ndarray,
    rewards: np.ndarray,
    costs: np.ndarray,
    budget: float,
    states: np.ndarray,
    discount: float,
) -> np.ndarray:
    """What each action (N, A) is worth in the arms' current states, with later costs at the best price."""
    start, here = np.zeros(rewards.shape[:2]), (np.arange(len(states)), states)
    start[here] = 1
    budget = min(budget, len(states) * costs.max())
    return best_price(transitions, rewards, costs, budget, start, discount).q[here]


def lagrangian_policy(
    transitions: ArrayLike,
    rewards: ArrayLike,
    costs: ArrayLike,
    budget: float,
    states: ArrayLike,
    discount: float,
) -> np.ndarray:
    """The action that each arm takes now, for any number of actions and with no need of indexability.

    Args:
        transitions: Probabilities (N, S, A, S), as [arm, state, action, next state].
        rewards: (N, S), or (N, S, A) by action, paid in the current state.
        costs: The cost of each action (A,).
        budget: The most that one period's actions may cost.
        states: Each arm's current state (N,), from 0 to S - 1.
        discount: The weight of the next period, from 0 to 0.999999.

    Returns:
        Actions (N,) whose total cost is within the budget.
    """
    discount, budget = check_discount(discount), checks.number("budget", budget, 0)
    transitions, rewards = check_arms(transitions, rewards)
    arms, count, actions = rewards.shape
    costs, states = checks.array("costs", costs, 1), checks.array("states", states, 1)
    if len(costs) != actions or costs.min() < 0 or costs.max() > 1e100:
        raise InputError("costs", f"must be {actions} numbers from 0 to 1e100, one for each action")
    if len(states) != arms:
        raise InputError("states", f"must hold one state for each of the {arms:,} arms, got {len(states):,}")
    if (unknown := ~np.isin(states, np.arange(count))).any():
        at = checks.position(unknown)
        raise InputError("states", f"entry {at} is {states[at[0]]:g}; states run from 0 to {count - 1}")
    if arms * costs.min() > budget * (1 + 1e-12):
        raise InputError(
            "budget", f"is below {arms * costs.min():g}, the cost of every arm's cheapest action"
        )
    return knapsack(
        action_values(transitions, rewards, costs, budget, states.astype(int), discount), costs, budget
    )
