"""Users' restless bandits with finitely many states, given as arrays."""

from typing import Any

import numpy as np

from banditcomm.common import checks
from banditcomm.common.checks import InputError
from banditcomm.restless.kernels.world import FINITE
from banditcomm.restless.models.base import Arms, constant_lines
from banditcomm.restless.models.grid import finite_grid
from banditcomm.restless.models.own import MAX_CELLS, OwnModel, reward_span
from banditcomm.restless.settings import MAX_ARMS


def _per_arm(name: str, value: Any, arms: int, size: int) -> np.ndarray:
    values = checks.array(name, value, 1, 2)
    if values.shape not in ((size,), (arms, size)):
        hint = "; the axes look swapped" if values.shape == (size, arms) else ""
        raise InputError(name, f"must have shape {(size,)} or {(arms, size)}, got {values.shape}{hint}")
    return np.broadcast_to(values, (arms, size)).copy()


class FiniteModel(OwnModel):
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
        transitions = checks.transitions("transitions", transitions, 4, MAX_CELLS)
        arms, states, actions, _ = transitions.shape
        self._set_up(arms, np.arange(actions) > 0 if costs is None else costs, budget, paid)
        if len(self.costs) != actions:
            raise InputError("costs", f"has {len(self.costs)} entries, but transitions has {actions} actions")
        self.grid, self.has_own_noise = finite_grid(states), observed is not None
        true = _per_arm("rewards", rewards, arms, states)
        seen = true if observed is None else _per_arm("observed", observed, arms, states)
        self.reward_range = reward_span("rewards", np.r_[true, seen])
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
