"""What a domain must provide. To add one, subclass `Model` and list it in `domains.DOMAINS`."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from banditcomm.restless.models.grid import Grid


class Arms(NamedTuple):
    """One seed's arms."""

    features: np.ndarray  # (arms, m)
    rewards: np.ndarray  # (arms, cells, 2): the true reward's intercept and slope in each cell
    parameters: np.ndarray  # continuous: (arms, k). Finite: transitions (arms, states, actions, states)
    start: np.ndarray  # (arms, cells)
    observed: np.ndarray | None = None  # like `rewards`, if the model has its own noise


class Model(ABC):
    name: str
    kind: int  # see kernels.world
    grid: Grid
    costs: np.ndarray
    arms: int
    budget: float | None = None
    reward_range = 0.0, 1.0
    noisy_share = 0.8
    resizable = True
    has_own_noise = False
    observed: tuple[np.ndarray, np.ndarray] | None = None  # some states, and what each arm sees there
    on_arrival = True
    learning: dict[str, Any] = {"learner": "c51", "buffer": 12_000, "learning_rate": 5e-4, "comm_rate": 5e-3}

    @abstractmethod
    def draw(self, seed: int, arms: int) -> Arms:
        """The arms that this seed faces."""

    def transitions(self, arms: Arms) -> np.ndarray:
        """The true dynamics between cells, (arms, cells, actions, cells), for the oracle and the bound."""
        return arms.parameters

    def arm_parameters(self, seed: int, arms: int) -> dict[str, np.ndarray]:
        """What describes each of this seed's arms, by name."""
        return {"transitions" if self.grid.finite else "parameters": self.draw(seed, arms).parameters.copy()}

    def step_address(self) -> int:
        return 0

    def describe(self) -> dict[str, Any]:
        """The model as JSON, for a result's settings."""
        return {"env": self.name}


def constant_lines(rewards: np.ndarray) -> np.ndarray:
    """Per-cell rewards as lines of slope 0."""
    return np.stack([rewards, np.zeros_like(rewards)], axis=-1)


def at_centres(lines: np.ndarray, grid: Grid) -> np.ndarray:
    return lines[..., 0] + lines[..., 1] * grid.centres
