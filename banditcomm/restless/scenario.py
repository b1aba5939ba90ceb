"""A model and its settings, resolved; and what a block of seeds draws from them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from banditcomm.common.checks import InputError
from banditcomm.compiled import rng
from banditcomm.planning.knapsack import whole_units
from banditcomm.restless.kernels.epochs import NOISE, SPREAD
from banditcomm.restless.kernels.state import Budget
from banditcomm.restless.kernels.world import World
from banditcomm.restless.models.base import Arms, Model, constant_lines
from banditcomm.restless.settings import Settings

MAX_COST_UNITS = 1000


def resolve(model: Model, given: Settings) -> Settings:
    """Fill in the defaults that depend on the model or the preset, and check settings against each other."""
    arms, released = given.arms or model.arms, given.preset == "released"
    if arms != model.arms and not model.resizable:
        raise InputError("arms", f"the model has {model.arms} arms, not {arms}")
    if given.budget is None and model.budget is None:
        raise InputError("budget", "is needed, as the model has none")
    for name in "noisy_arms", "reward_spread":
        if model.has_own_noise and getattr(given, name):
            raise InputError(name, "cannot be combined with a model's own observed rewards")
    low, high = model.reward_range
    defaults: dict[str, Any] = model.learning | {
        "arms": arms,
        "budget": model.budget
        if arms == model.arms
        else max(1, round((model.budget or 0) * arms / model.arms)),
        "noisy_arms": round(model.noisy_share * arms),
        "price": 0.0 if released and given.price_cap is None else None,
        "price_cap": 0.5 * (high - low) / (model.costs.max() or 1),
        "comm_episodes": 1 if released else 10,
        "overwrite": released,
    }
    if given.learner == "tabular":
        defaults["learning_rate"] = 0.05
    settings = replace(
        given, **{name: value for name, value in defaults.items() if getattr(given, name) is None}
    )
    if settings.noisy_arms > arms:
        raise InputError("noisy_arms", f"{settings.noisy_arms} is more than the {arms} arms")
    if settings.senders > max(arms - 1, 1):
        raise InputError("senders", f"{settings.senders} is more than the {arms - 1} other arms")
    if settings.buffer < settings.steps:
        raise InputError("buffer", f"{settings.buffer} cannot hold one episode of {settings.steps} steps")
    return settings


def whole_budget(model: Model, settings: Settings) -> Budget:
    units, allowance, unit = whole_units(model.costs, settings.budget, settings.arms)
    if units.max() > MAX_COST_UNITS:
        raise InputError(
            "costs", f"must be multiples of one unit, the largest at most {MAX_COST_UNITS} of it"
        )
    return Budget(np.tile(units, (settings.arms, 1)), int(units.max()), allowance, unit)


def _noise(generator: np.random.Generator, shape: tuple[int, int], settings: Settings) -> np.ndarray:
    """One error per arm and cell, in units of the reward range. The top cell has none."""
    normal, uniform = generator.normal(size=shape), generator.uniform(-0.5, 0.5, shape)
    share = {"gaussian": 1.0, "uniform": 0.0, "mixture": 0.5}[settings.noise]
    noise = settings.noise_bias + settings.noise_scale * np.where(
        generator.random(shape) < share, normal, uniform
    )
    noise[:, -1] = 0
    return noise


def _draw(model: Model, settings: Settings, seed: int) -> tuple[Arms, np.ndarray]:
    """One seed's arms with their observed rewards, and which of them are noisy."""
    arms, grid, (low, high) = model.draw(seed, settings.arms), model.grid, model.reward_range
    if arms.observed is not None:
        return arms, (arms.observed != arms.rewards).any(axis=(1, 2))
    flipped = rng.generator(seed, SPREAD).random(settings.arms) < settings.reward_spread
    true = np.where(flipped[:, None, None], [low + high, 0] - arms.rewards, arms.rewards)
    generator = rng.generator(seed, NOISE)
    noisy = generator.permutation(settings.arms) < settings.noisy_arms
    noise = _noise(generator, (settings.arms, grid.noise_cells[-1] + 1), settings)[:, grid.noise_cells]
    points = grid.centres if grid.finite else grid.noise_cells / grid.noise_cells[-1]
    intercepts, slopes = true[:, grid.cells(points)].transpose(2, 0, 1)
    seen = constant_lines(np.clip(intercepts + slopes * points + (high - low) * noise, low, high))
    return arms._replace(rewards=true, observed=np.where(noisy[:, None, None], seen, true)), noisy


class Scenario(NamedTuple):
    """The truth about a block of seeds. Learners get only `world`, to act in, and what they observe."""

    model: Model
    settings: Settings
    seeds: range
    arms: list[Arms]
    noisy: np.ndarray  # (seeds, arms)
    world: World
    true: np.ndarray  # (units, cells, 2)
    observed: np.ndarray


def draw_scenario(model: Model, settings: Settings, seeds: range) -> Scenario:
    arms, noisy = zip(*(_draw(model, settings, seed) for seed in seeds), strict=True)

    def joined(name: str, kind: type) -> np.ndarray:
        return np.ascontiguousarray(np.concatenate([getattr(one, name) for one in arms], dtype=kind))

    parameters, cumulative = np.zeros((1, 1)), np.zeros((1, 1, 1, 1), np.float32)
    if model.grid.finite:
        moves = joined("parameters", np.float64)
        start = np.broadcast_to(joined("start", np.float64)[:, None, None], moves[:, :, :1].shape)
        cumulative = np.concatenate([moves, start], axis=2).cumsum(axis=3).astype(np.float32)
    else:
        parameters = joined("parameters", np.float64)
    world = World(model.kind, parameters, cumulative, model.step_address(), np.zeros(1, np.int64))
    lines = joined("rewards", np.float32), joined("observed", np.float32)
    return Scenario(model, settings, seeds, list(arms), np.array(noisy), world, *lines)
