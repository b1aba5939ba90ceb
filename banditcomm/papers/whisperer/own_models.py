"""Made-up models on which `consensus` and `pooled` are reported. The methods were designed on other draws."""

from collections.abc import Callable

import numpy as np

from banditcomm.restless.models.finite import FiniteModel, maternal_health


def _engagement(rng: np.random.Generator, arms: int) -> np.ndarray:
    resting = np.sort(rng.beta(2, 2, (arms, 2)))
    engaged = np.stack([resting, np.clip(resting + rng.normal(0.15, 0.15, (arms, 1)), 0.01, 0.99)], axis=2)
    return np.stack([1 - engaged, engaged], axis=3)


def _ladder(rng: np.random.Generator, arms: int, states: int) -> np.ndarray:
    """Arms slip down when resting and climb when acted on, at their own speeds."""
    drift = np.c_[-rng.uniform(0, 0.15, arms), rng.uniform(0, 0.25, arms)][:, None, :, None]
    x = np.linspace(0, 1, states)
    weights = np.exp(-0.5 * ((x - x[:, None, None] - drift) / 0.12) ** 2)
    return weights / weights.sum(axis=3, keepdims=True)


def _maze(rng: np.random.Generator, arms: int, states: int) -> np.ndarray:
    """The states have no order."""
    return rng.dirichlet(np.full(states, 4 / states), (arms, states, 2))


def _line(states: int) -> np.ndarray:
    return np.linspace(0, 1, states)


Make = Callable[[np.random.Generator], FiniteModel]

# Each name gives the states, the arms and the reward.
SHARED: dict[str, Make] = {
    "2 × 6, engaged": lambda rng: FiniteModel(_engagement(rng, 6), [0, 1], budget=2),
    "3 × 40, maternal health": lambda rng: maternal_health(40),
    "6 × 200, square root": lambda rng: FiniteModel(_ladder(rng, 200, 6), _line(6) ** 0.5, budget=40),
    "14 × 30, unordered": lambda rng: FiniteModel(_maze(rng, 30, 14), rng.random(14), budget=8),
    "25 × 15, a peak": lambda rng: FiniteModel(_ladder(rng, 15, 25), np.sin(2.4 * _line(25)), budget=5),
    "40 × 60, a wave, unordered": lambda rng: FiniteModel(
        _maze(rng, 60, 40), np.cos(9 * _line(40)) + 1, budget=20
    ),
    "51 × 6, a threshold": lambda rng: FiniteModel(_ladder(rng, 6, 51), _line(51) > 0.55, budget=2),
}
PER_ARM: dict[str, Make] = {
    "2 × 6, own weight": lambda rng: FiniteModel(
        _engagement(rng, 6), np.linspace(0.1, 1, 6)[:, None] * [0, 1], budget=2
    ),
    "9 × 200, own rising": lambda rng: FiniteModel(
        _ladder(rng, 200, 9), np.sort(rng.random((200, 9))), budget=40
    ),
    "14 × 30, own unordered": lambda rng: FiniteModel(_maze(rng, 30, 14), rng.random((30, 14)), budget=8),
    "30 × 20, own weight, unordered": lambda rng: FiniteModel(
        _maze(rng, 20, 30), rng.uniform(0.2, 1, (20, 1)) * rng.random(30), budget=6
    ),
    "20 × 50, own power": lambda rng: FiniteModel(
        _ladder(rng, 50, 20), _line(20) ** rng.uniform(0.3, 3, (50, 1)), budget=10
    ),
    "51 × 12, own peak": lambda rng: FiniteModel(
        _ladder(rng, 12, 51), np.exp(-(((_line(51) - rng.random((12, 1))) / 0.3) ** 2)), budget=4
    ),
}


def make(name: str) -> FiniteModel:
    return (SHARED | PER_ARM)[name](np.random.default_rng([2028, *name.encode()]))
