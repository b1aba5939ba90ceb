"""What knowing the true model is worth: the `oracle` planner, and a bound on any policy."""

import numpy as np

from banditcomm.planning import lagrangian
from banditcomm.restless.defaults import Resolved
from banditcomm.restless.models.base import Arms, Model, at_centres
from banditcomm.restless.scenario import whole_budget


def expected_rewards(transitions: np.ndarray, rewards: np.ndarray, on_arrival: bool) -> np.ndarray:
    """A step's expected reward (arms, states, actions), from each state's own (arms, states)."""
    if on_arrival:
        return np.einsum("nsat,nt->nsa", transitions, rewards)
    return np.broadcast_to(rewards[..., None], transitions.shape[:3])


def spendable(model: Model, settings: Resolved) -> float:
    """The budget, less any remainder that buys nothing."""
    budget = whole_budget(model, settings)
    return min(budget.allowance, budget.dearest * settings.arms) * budget.cost_unit


def _problem(
    model: Model, settings: Resolved, arms: Arms
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, np.ndarray]:
    transitions = model.transitions(arms)
    rewards = expected_rewards(transitions, at_centres(arms.rewards, model.grid), model.on_arrival)
    return transitions, rewards, model.costs, spendable(model, settings), arms.start


def upper_bound(model: Model, settings: Resolved, arms: Arms) -> float:
    return lagrangian.upper_bound(*_problem(model, settings, arms), settings.eval_steps)


def oracle_plan(model: Model, settings: Resolved, arms: Arms) -> lagrangian.Relaxation:
    """The Lagrangian policy on the true dynamics and rewards."""
    return lagrangian.best_price(*_problem(model, settings, arms), settings.discount, settings.fixed_price)
