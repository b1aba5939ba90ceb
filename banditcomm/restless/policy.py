"""Trained policies, kept on request and asked for actions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from banditcomm.common import checks
from banditcomm.common.checks import InputError
from banditcomm.planning.knapsack import knapsack
from banditcomm.restless.kernels import network
from banditcomm.restless.kernels.distribution import Head
from banditcomm.restless.learners import architecture
from banditcomm.restless.models.base import Model
from banditcomm.restless.models.grid import Grid
from banditcomm.restless.q_functions import NetworkQ, TableQ
from banditcomm.restless.settings import RmabSettings
from banditcomm.runner.job import Arrays


def describe_policies(model: Model, settings: RmabSettings) -> Arrays:
    """What a stored result needs, besides each seed's tables or weights, to rebuild its policies."""
    layers, head = architecture(model, settings)
    arrays = {"costs": model.costs, "layers": layers, "atoms": np.array([head.lowest, head.spacing])}
    return arrays | {f"grid.{name}": np.asarray(value) for name, value in model.grid._asdict().items()}


@dataclass(frozen=True, repr=False)
class Policy:
    """One seed's planner. A state is a point of [0, 1], or the number of a finite state."""

    parameters: np.ndarray  # (arms, size): a network's weights, or a table
    kind: str  # "network", "table", or "supplied": a table to which the price has been added already
    price: float
    budget: float
    shared: Arrays

    def __repr__(self) -> str:
        return f"Policy({len(self.parameters)} arms, budget {self.budget:g}, price {self.price:.3g})"

    def _states(self, states: Any, grid: Grid) -> np.ndarray:
        states = checks.array("states", states, 1, 2)
        if states.shape[-1] != len(self.parameters):
            raise InputError("states", f"must have one entry for each of {len(self.parameters)} arms")
        wrong = (states < 0) | (states > grid.centres[-1]) | (grid.finite & (states % 1 != 0))
        if wrong.any():
            kind = "a whole number" if grid.finite else "a number"
            raise InputError(
                "states", f"entry {checks.position(wrong)} is not {kind} from 0 to {grid.centres[-1]:g}"
            )
        return states

    def _q_function(self, grid: Grid) -> tuple[TableQ | NetworkQ, np.ndarray]:
        """The function, and the weights that it reads."""
        actions, weights = len(self.shared["costs"]), self.parameters[:, None]
        if self.kind != "network":
            return TableQ(grid, actions), weights
        layers, weights = network.repack(self.shared["layers"], weights)
        atoms = int(layers[-1, network.INPUTS]) // actions
        return NetworkQ(layers, Head(actions, atoms, *map(float, self.shared["atoms"]))), weights

    def values(self, states: Any) -> np.ndarray:
        """What the planner maximises at `states` (arms,) or (cases, arms): Q plus this step's price."""
        grid = Grid._make(self.shared[f"grid.{name}"] for name in Grid._fields)
        states = self._states(states, grid)
        function, weights = self._q_function(grid)
        q = function.at(weights, np.atleast_2d(states).T * grid.input_scale)
        price = 0.0 if self.kind == "supplied" else self.price
        return q.transpose(1, 0, 2).reshape(*states.shape, -1) + price * self.shared["costs"]

    def actions(self, states: Any, budget: float | None = None) -> np.ndarray:
        """The best affordable joint action at `states`, under the run's budget unless given another."""
        values, budget = self.values(states), self.budget if budget is None else budget
        cases = values.reshape(-1, *values.shape[-2:])
        return np.reshape([knapsack(case, self.shared["costs"], budget) for case in cases], values.shape[:-1])
