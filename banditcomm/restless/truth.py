"""What knowing the true model is worth: the `oracle` planner, and a bound on any policy."""

import numpy as np

from banditcomm.planning import lagrangian
from banditcomm.restless.methods import Method
from banditcomm.restless.model import Arms, Model, at_centres
from banditcomm.restless.scenario import Scenario, whole_budget
from banditcomm.restless.settings import Settings
from banditcomm.restless.team import Team


def expected_rewards(transitions: np.ndarray, rewards: np.ndarray, on_arrival: bool) -> np.ndarray:
    """A step's expected reward (arms, states, actions), from each state's own (arms, states)."""
    if on_arrival:
        return np.einsum("nsat,nt->nsa", transitions, rewards)
    return np.broadcast_to(rewards[..., None], transitions.shape[:3])


def spendable(model: Model, settings: Settings) -> float:
    """The budget, less any remainder that buys nothing."""
    budget = whole_budget(model, settings)
    return min(budget.allowance, budget.dearest * settings.arms) * budget.unit


def _problem(scenario: Scenario, arms: Arms) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, np.ndarray]:
    model = scenario.model
    transitions = model.transitions(arms)
    rewards = expected_rewards(transitions, at_centres(arms.rewards, model.grid), model.on_arrival)
    return transitions, rewards, model.costs, spendable(model, scenario.settings), arms.start


def upper_bounds(scenario: Scenario) -> np.ndarray:
    horizon = scenario.settings.eval_steps
    return np.array([lagrangian.upper_bound(*_problem(scenario, arms), horizon) for arms in scenario.arms])


class Oracle(Method):
    """The Lagrangian policy on the true dynamics and rewards."""

    def __init__(self, team: Team) -> None:
        super().__init__(team)
        scenario, discount = team.scenario, self.settings.discount
        team.adopt(
            np.array([lagrangian.best_price(*_problem(scenario, arms), discount).q for arms in scenario.arms])
        )
