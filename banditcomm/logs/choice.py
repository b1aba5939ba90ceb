"""From the model to today's actions."""

from typing import NamedTuple

import numpy as np

from banditcomm.logs.model import Model
from banditcomm.planning.knapsack import knapsack
from banditcomm.planning.policy import action_values
from banditcomm.planning.whittle import indices_or_nan


class Choice(NamedTuple):
    actions: np.ndarray
    scores: np.ndarray
    blocked: np.ndarray  # why each arm must rest, or ""
    budget: float
    policy: str
    unindexable: int


def choose(model: Model, blocked: np.ndarray, budget: float, discount: float) -> Choice:
    """Spend the budget by Whittle index if every arm has one, and otherwise at the best price."""
    states, costs, allowed = model.now, model.actions.amounts, blocked == ""
    arms, unindexable = np.arange(len(states)), 0
    if len(costs) == 2:
        gains = np.zeros((len(states), 2))
        gains[:, 1] = indices_or_nan(model.transitions, model.rewards, discount)[arms, states]
        unindexable = int(np.isnan(gains[:, 1]).sum())
    if lagrangian := len(costs) > 2 or unindexable > 0:
        values = action_values(model.transitions, model.rewards, costs, budget, states, discount)
        gains = values - values[:, :1]
    # Rounding must neither pass for a gain nor decide a tie, so keep ten digits of the rewards' scale.
    digits = 10 - int(np.ceil(np.log10(max(np.abs(model.rewards).max(), 1e-200))))
    gains = gains.round(digits) + 0.0
    actions = np.zeros(len(states), np.int64)
    if allowed.any():
        actions[allowed] = knapsack(gains[allowed], costs, budget)
    scores = np.where(actions > 0, gains[arms, actions], gains[:, 1:].max(axis=1))
    return Choice(actions, scores, blocked, budget, "lagrangian" if lagrangian else "whittle", unindexable)
