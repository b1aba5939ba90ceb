"""Gymnasium's interfaces around `Episodes`."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from banditcomm.common.checks import InputError
from banditcomm.restless.gym.episodes import Episodes


class Affordable(spaces.MultiDiscrete):
    """Joint actions within the budget. The last axis of `shape` runs over the arms."""

    def __init__(self, shape: tuple[int, ...], costs: np.ndarray, allowance: int) -> None:
        super().__init__(np.full(shape, len(costs)))
        self.costs, self.allowance = costs, allowance

    def contains(self, x: Any) -> bool:
        return super().contains(x) and bool(
            (self.costs[np.asarray(x, int)].sum(axis=-1) <= self.allowance).all()
        )

    def sample(self, mask: Any = None, probability: Any = None) -> np.ndarray:
        """As the simulator explores: in random order, each arm takes a random affordable action."""
        if mask is not None or probability is not None:
            raise InputError("mask", "cannot be combined with the budget")
        actions = np.zeros(self.shape, np.int64).reshape(-1, self.shape[-1])
        rows, left = np.arange(len(actions)), np.full(len(actions), self.allowance)
        by_cost = np.argsort(self.costs, kind="stable")
        for arms in self.np_random.random(actions.shape).argsort(axis=1).T:
            affordable = np.searchsorted(self.costs[by_cost], left, side="right")
            actions[rows, arms] = chosen = by_cost[self.np_random.integers(affordable)]
            left -= self.costs[chosen]
        return actions.reshape(self.shape)


@batch_space.register(Affordable)
def _batch(space: Affordable, n: int = 1) -> Affordable:
    return Affordable((n, *space.shape), space.costs, space.allowance)


def _spaces(episodes: Episodes) -> tuple[spaces.Space[Any], Affordable]:
    arms, grid = episodes.settings.arms, episodes.model.grid
    actions = Affordable((arms,), episodes.costs, episodes.allowance)
    if grid.finite:
        return spaces.MultiDiscrete(np.full(arms, len(grid.centres))), actions
    return spaces.Box(0, 1, (arms,), np.float32), actions


class RestlessEnv(gymnasium.Env[np.ndarray, np.ndarray]):
    """One seed's arms, with `costs`, `budget`, `features`, and for oracles `noisy` and `arm_parameters`."""

    def __init__(self, episodes: Episodes) -> None:
        self._episodes, model, settings = episodes, episodes.model, episodes.settings
        self.observation_space, self.action_space = _spaces(episodes)
        self.costs, self.budget = model.costs.copy(), settings.budget
        self.features, self.noisy = episodes.features[0], episodes.noisy[0]
        self.arm_parameters = model.arm_parameters(episodes.seeds[0], settings.arms)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._episodes.reset(None if seed is None else [seed], self.np_random)
        return self._episodes.observation()[0], {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        episodes = self._episodes
        out = episodes.step(action, episodes.shape[1:])
        info = {"rewards": out.rewards[0], "true_rewards": out.true_rewards[0]}
        return episodes.observation()[0], float(out.totals[0]), False, episodes.is_over, info


class RestlessVectorEnv(VectorEnv):
    """Many seeds' arms in lockstep. The step after an episode's last ignores its actions, and resets."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(self, episodes: Episodes) -> None:
        self._episodes, self.num_envs = episodes, len(episodes.seeds)
        self.single_observation_space, self.single_action_space = _spaces(episodes)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.costs, self.budget = episodes.model.costs.copy(), episodes.settings.budget
        self.features, self.noisy = episodes.features, episodes.noisy
        everyone = np.broadcast_to(True, self.num_envs)  # Gymnasium marks which environments have an entry
        self._marks = {"_rewards": everyone, "_true_rewards": everyone}

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        """The environments take `seed`, `seed + 1` and so on, or else one each from a list."""
        if options and "reset_mask" in options:
            raise InputError("options", "cannot hold a reset_mask, as the environments run in lockstep")
        seeds = range(seed, seed + self.num_envs) if isinstance(seed, int | np.integer) else seed
        if seeds is not None and len(seeds) != self.num_envs:
            raise InputError("seed", f"must be one integer, or {self.num_envs} of them")
        super().reset(seed=None if seeds is None else int(seeds[0]))
        self._episodes.reset(seeds, self.np_random)
        return self._episodes.observation(), {}

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        episodes, count = self._episodes, self.num_envs
        if episodes.is_over and episodes.reset_seeds is not None:
            states, info = self.reset()
            return states, np.zeros(count), np.zeros(count, bool), np.zeros(count, bool), info
        out = episodes.step(actions, episodes.shape)
        info = {"rewards": out.rewards, "true_rewards": out.true_rewards, **self._marks}
        truncated = np.ones(count, bool) if episodes.is_over else np.zeros(count, bool)
        return episodes.observation(), out.totals, np.zeros(count, bool), truncated, info
