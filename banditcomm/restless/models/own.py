"""Users' own restless bandits: finite ones from arrays, and continuous ones from a step function."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.errors import NumbaError

from banditcomm.common import checks
from banditcomm.common.checks import InputError
from banditcomm.common.digest import digest
from banditcomm.planning.knapsack import as_written
from banditcomm.restless.kernels.world import CUSTOM, FINITE, count_moves
from banditcomm.restless.models.base import Arms, Model, constant_lines
from banditcomm.restless.models.grid import Grid, finite_grid, interval_grid
from banditcomm.restless.settings import MAX_ARMS

MAX_CELLS, MAX_ACTIONS, MAX_REWARD = 1000, 32, 1e6
_SLICES = 4000  # a reward function is read at the middles of this many slices of [0, 1]
_REWARD_LEVELS = 50  # and a cell spans at most one of this many levels of its range


def _per_arm(name: str, value: Any, arms: int, size: int) -> np.ndarray:
    values = checks.array(name, value, 1, 2)
    if values.shape not in ((size,), (arms, size)):
        hint = "; the axes look swapped" if values.shape == (size, arms) else ""
        raise InputError(name, f"must have shape {(size,)} or {(arms, size)}, got {values.shape}{hint}")
    return np.broadcast_to(values, (arms, size)).copy()


def _span(name: str, rewards: np.ndarray) -> tuple[float, float]:
    if np.abs(rewards).max() > MAX_REWARD:
        raise InputError(name, f"must lie within ±{MAX_REWARD:g}; rescale them")
    low, high = float(rewards.min()), float(rewards.max())
    if 0 < high - low < max(1e-3 * abs(high), 1e-6):
        raise InputError(name, "vary too little for single precision; subtract their least and rescale them")
    return low, high if high > low else low + 1


class _Own(Model):
    """The same arms for every seed. Only noise, if any is asked for, and the episodes differ."""

    noisy_share, resizable = 0.0, False
    _arms: Arms

    def _set_up(self, arms: int, costs: Any, budget: Any, paid: Any) -> None:
        self.arms = checks.integer("arms", arms, 1, MAX_ARMS)
        self.costs = checks.array("costs", as_written(costs), 1)
        if self.costs[0] != 0 or self.costs.min() < 0 or not 2 <= len(self.costs) <= MAX_ACTIONS:
            raise InputError("costs", f"must be 2 to {MAX_ACTIONS} costs: 0 for action 0, and none negative")
        self.budget = None if budget is None else checks.number("budget", budget, 0)
        self.on_arrival = checks.choice("paid", paid, ("arrival", "current")) == "arrival"

    def _features(self, features: Any, default: np.ndarray) -> np.ndarray:
        values = default if features is None else checks.array("features", features, 1, 2)
        if len(values) != self.arms:
            raise InputError("features", f"must have a row for each of {self.arms} arms, got {values.shape}")
        if np.abs(values).max() > 1e100:
            raise InputError("features", "are too large to measure distances; rescale them")
        return values.reshape(self.arms, -1).copy()

    def draw(self, seed: int, arms: int) -> Arms:
        return self._arms

    def describe(self) -> dict[str, Any]:
        return {"env": self.name, "model": digest((self._arms, self.costs, self.on_arrival, self.grid))}


class FiniteModel(_Own):
    """A restless bandit with finitely many states.

    Args:
        transitions: (arms, states, actions, states) as [arm, state, action, next state].
        rewards: (states,) or (arms, states), the true reward of each state.
        costs: (actions,), starting with 0. The default is 0 for action 0 and 1 for the others.
        paid: "arrival" if a step earns the reward of the state that it reaches, "current" if of the
            state that it leaves.
        budget: the budget per step, unless `rmab` is given one.
        features: (arms, m), which say who is near whom. The default is the mean next state for every
            state and action.
        observed: like `rewards`, what the learners see instead. Arms where the two differ are noisy.
        start: a state, or a distribution (states,) or (arms, states). The default is uniform.
    """

    name, kind = "finite", FINITE

    def __init__(
        self,
        transitions: Any,
        rewards: Any,
        costs: Any = None,
        *,
        paid: str = "arrival",
        budget: float | None = None,
        features: Any = None,
        observed: Any = None,
        start: Any = None,
    ) -> None:
        transitions = checks.array("transitions", transitions, 4)
        arms, states, actions, outcomes = transitions.shape
        if states != outcomes or outcomes > MAX_CELLS:
            swapped = states != outcomes and (states == actions or outcomes in (actions, arms))
            shape = f"(arms, states, actions, states) with up to {MAX_CELLS} states, got {transitions.shape}"
            raise InputError("transitions", f"must have shape {shape}" + "; the axes look swapped" * swapped)
        transitions = checks.distributions("transitions", transitions)
        self._set_up(arms, np.arange(actions) > 0 if costs is None else costs, budget, paid)
        if len(self.costs) != actions:
            raise InputError("costs", f"has {len(self.costs)} entries, but transitions has {actions} actions")
        self.grid, self.has_own_noise = finite_grid(states), observed is not None
        true = _per_arm("rewards", rewards, arms, states)
        seen = true if observed is None else _per_arm("observed", observed, arms, states)
        self.reward_range = _span("rewards", np.r_[true, seen])
        if start is None or np.isscalar(start):
            start = (
                self.grid.widths
                if start is None
                else np.eye(states)[checks.integer("start", start, 0, states - 1)]
            )
        self._arms = Arms(
            self._features(features, transitions @ self.grid.centres),
            constant_lines(true),
            transitions,
            checks.distributions("start", _per_arm("start", start, arms, states)),
            None if observed is None else constant_lines(seen),
        )


def maternal_health(arms: int = 20) -> FiniteModel:
    """The three-state model of Killian, Xu, Biswas and Tambe (UAI 2022), at its nominal values.

    States are self-motivated, persuadable and lost, and pay 1, 0.5 and 0 on arrival. Action 1 is a call.
    A fifth of the arms are of type A, a fifth B and the rest C. The default budget calls a tenth of them.
    """
    arms = checks.integer("arms", arms, 1, MAX_ARMS)
    stay, slip, recover = np.array([[0.1, 0.9, 0.1], [0.8, 0.4, 0.1], [0.8, 0.4, 0.1]])
    types = np.zeros((3, 3, 2, 3))
    types[:, 0] = np.c_[stay, 1 - stay, 0 * stay][:, None]
    types[:, 1, 0], types[:, 1, 1] = np.c_[0 * slip, 1 - slip, slip], np.c_[recover, 1 - recover, 0 * slip]
    types[:, 2] = 0, 0.4, 0.6
    model = FiniteModel(
        types[np.minimum(5 * np.arange(arms) // arms, 2)], [1, 0.5, 0], budget=max(1, arms // 10)
    )
    model.name = "maternal"
    return model


@cache
def _callback(step: Any) -> Any:
    """The user's step as the C function that `kernels.world` calls. An exception in it becomes NaN."""
    real, whole = types.float64, types.int64

    @numba.cfunc(real(real, whole, real, real, types.CPointer(real), whole))
    def callback(state: float, action: int, uniform: float, normal: float, row: Any, size: int) -> float:
        try:
            return step(state, action, numba.carray(row, size), uniform, normal)
        except Exception:
            return np.nan

    return callback


def _cut(reward: Callable[[np.ndarray], Any] | None) -> tuple[Grid, np.ndarray, tuple[float, float]]:
    """Cells fine enough for this reward function, the line that fits it in each, and its range."""
    if reward is None:
        grid = interval_grid()
        return grid, np.tile([0.0, 1.0], (len(grid.centres), 1)), (0.0, 1.0)
    if not callable(reward):
        raise InputError("reward", "must be a function from a state in [0, 1] to a number")
    states = (np.arange(_SLICES) + 0.5) / _SLICES
    values = checks.array("reward", [reward(state) for state in states], 1)
    low, high = _span("reward", values)
    grid = interval_grid(np.rint((values - low) / (high - low) * _REWARD_LEVELS))
    if len(grid.centres) > MAX_CELLS:
        raise InputError("reward", f"varies too fast: it needs {len(grid.centres)} cells, over {MAX_CELLS}")
    cells = grid.of_slice[:-1]
    x, y = (np.bincount(cells, part) / np.bincount(cells) for part in (states, values))
    offsets = states - x[cells]
    slopes = np.bincount(cells, offsets * values) / (np.bincount(cells, offsets**2) + 1e-12)
    return grid, np.c_[y - slopes * x, slopes], (low, high)


class ContinuousModel(_Own):
    """A restless bandit whose state lies in [0, 1] and starts uniformly.

    Args:
        step: an `@njit` function `(state, action, parameters, uniform, normal) -> next state`. It gets
            the arm's row of `parameters` and one draw of each kind, and must use no other randomness.
        parameters: (arms, k).
        costs: (actions,), starting with 0.
        reward: a function from a state to its true reward. The default is the state itself.
        paid: "arrival" or "current", as for `FiniteModel`.
        budget: the budget per step, unless `rmab` is given one.
        features: (arms, m), which say who is near whom. The default is `parameters`.
    """

    name, kind = "continuous", CUSTOM

    def __init__(
        self,
        step: Callable[..., float],
        parameters: Any,
        costs: Any = (0, 1),
        *,
        reward: Callable[[Any], Any] | None = None,
        paid: str = "arrival",
        budget: float | None = None,
        features: Any = None,
    ) -> None:
        parameters = checks.array("parameters", parameters, 1, 2)
        parameters = parameters.reshape(len(parameters), -1).copy()
        self._set_up(len(parameters), costs, budget, paid)
        self.grid, lines, self.reward_range = _cut(reward)
        rewards = np.broadcast_to(lines, (self.arms, *lines.shape))
        start = np.tile(self.grid.widths, (self.arms, 1))
        self._arms, self.step = Arms(self._features(features, parameters), rewards, parameters, start), step
        self._transitions: np.ndarray | None = None
        if not numba.extending.is_jitted(step):
            raise InputError("step", "must be a function decorated with numba.njit")
        try:
            self._sample_moves(4)
        except NumbaError as error:
            form = "(state, action, parameters, uniform, normal) -> next state"
            raise InputError("step", f"does not compile as {form}: {str(error)[:600]}") from None

    def step_address(self) -> int:
        return int(_callback(self.step).address)

    def _sample_moves(self, draws: int) -> np.ndarray:
        cells = len(self.grid.centres)
        counts = np.zeros((self.arms, cells, len(self.costs), cells if draws > 4 else 1))
        grid = self.grid.centres, self.grid.of_slice * np.int16(draws > 4), self.grid.slices
        arm, state, action, moved = count_moves(
            self.step_address(), self._arms.parameters, grid, draws, counts
        )
        if arm >= 0:
            where = f"for arm {arm} in state {state:g} under action {action}"
            raise InputError("step", f"raised or gave {moved:g} {where}; states must stay in [0, 1]")
        return counts / draws

    def transitions(self, arms: Arms) -> np.ndarray:
        if self._transitions is None:
            self._transitions = self._sample_moves(20_000)
        return self._transitions

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"step": digest(self.step)}
