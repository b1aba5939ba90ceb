"""Trained policies, kept on request and asked for actions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from banditcomm.common import checks
from banditcomm.common.checks import InputError
from banditcomm.compiled import simd
from banditcomm.planning.knapsack import knapsack
from banditcomm.restless.kernels import network
from banditcomm.restless.kernels.distribution import Head, q_at_all
from banditcomm.restless.learners import architecture, from_tiles, make_probes
from banditcomm.restless.models.base import Model
from banditcomm.restless.models.grid import Grid
from banditcomm.restless.settings import Settings
from banditcomm.runner.job import Arrays


def describe_policies(model: Model, settings: Settings) -> Arrays:
    """What a stored result needs, besides each seed's tables or weights, to rebuild its policies."""
    layers, head = architecture(model, settings)
    arrays = {"costs": model.costs, "layers": layers, "atoms": np.array([head.lowest, head.spacing])}
    return arrays | {f"grid.{name}": np.asarray(value) for name, value in model.grid._asdict().items()}


@dataclass(frozen=True, repr=False)
class Policy:
    """One seed's planner. A state is a point of [0, 1], or the number of a finite state."""

    parameters: np.ndarray  # (arms, size): a network's weights, or a table
    is_network: bool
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

    def _network_q(self, inputs: np.ndarray) -> np.ndarray:
        layers, actions = np.array(self.shared["layers"]), len(self.shared["costs"])
        head = Head(actions, int(layers[-1, network.INPUTS]) // actions, *map(float, self.shared["atoms"]))
        tiles = np.pad(inputs, ((0, 0), (0, simd.padded(inputs.shape[1]) - inputs.shape[1])))
        probes = make_probes(layers, head, np.ascontiguousarray(tiles, np.float32))
        q_at_all(layers, head, np.array(self.parameters[:, None], order="C"), probes)
        return from_tiles(probes.q, actions)[:, : inputs.shape[1]]

    def values(self, states: Any) -> np.ndarray:
        """What the planner maximises at `states` (arms,) or (cases, arms): Q plus this step's price."""
        grid = Grid._make(self.shared[f"grid.{name}"] for name in Grid._fields)
        states, costs = self._states(states, grid), self.shared["costs"]
        by_arm = np.atleast_2d(states).T
        if self.is_network:
            q = self._network_q(by_arm * grid.input_scale)
        else:
            tables = self.parameters.reshape(len(by_arm), -1, len(costs))
            q = tables[np.arange(len(by_arm))[:, None], grid.cells(by_arm)]
        return q.transpose(1, 0, 2).reshape(*states.shape, -1) + self.price * costs

    def actions(self, states: Any, budget: float | None = None) -> np.ndarray:
        """The best affordable joint action at `states`, under the run's budget unless given another."""
        values, budget = self.values(states), self.budget if budget is None else budget
        cases = values.reshape(-1, *values.shape[-2:])
        return np.reshape([knapsack(case, self.shared["costs"], budget) for case in cases], values.shape[:-1])
