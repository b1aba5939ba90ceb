"""Each arm's rewards from a reward column, shrunk as far as their noise calls for."""

import numpy as np


def _means(group: np.ndarray, values: np.ndarray, groups: int) -> tuple[np.ndarray, np.ndarray]:
    uses = np.bincount(group, minlength=groups)
    return np.bincount(group, values, groups) / np.maximum(uses, 1), uses


def _action_effects(
    arm: np.ndarray, action: np.ndarray, paid: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    """What each action adds to the reward in one state, comparing each arm with itself."""
    means, uses = (x.reshape(shape) for x in _means(arm * shape[1] + action, paid, shape[0] * shape[1]))
    noise = np.sum((paid - means[arm, action]) ** 2) / max(len(paid) - np.count_nonzero(uses), 1)
    weights = uses * uses[:, :1] / np.maximum(uses + uses[:, :1], 1)
    total = np.maximum(weights.sum(axis=0), 1e-9)
    effects = (weights * (means - means[:, :1])).sum(axis=0) / total
    return effects * np.maximum(0, 1 - noise / total / np.maximum(effects**2, 1e-200))  # James and Stein


def _arm_means(arm: np.ndarray, paid: np.ndarray, arms: int) -> np.ndarray:
    """Buhlmann and Straub's credibility estimate of each arm's mean reward in one state."""
    means, uses = _means(arm, paid, arms)
    seen, mean = np.count_nonzero(uses), paid.mean()
    if seen == 1 or seen == len(paid):  # noise cannot be told from differences between arms
        return np.full(arms, mean)
    noise = np.sum((paid - means[arm]) ** 2) / (len(paid) - seen)
    spread = (uses @ (means - mean) ** 2 - (seen - 1) * noise) / (len(paid) - uses @ uses / len(paid))
    credibility = uses * max(spread, 0) / np.maximum(uses * max(spread, 0) + noise, 1e-200)
    return mean + credibility * (means - mean)


def estimate_rewards(
    arm: np.ndarray, state: np.ndarray, action: np.ndarray, paid: np.ndarray, shape: tuple[int, int, int]
) -> np.ndarray:
    """Rewards (N, S, A): the arm's own level in a state, plus an effect of the action that all arms share.

    The arguments hold one entry per row, with -1 for an unknown state or action and NaN for no reward.
    """
    arms, states, actions = shape
    rewards = np.empty(shape)
    for s in range(states):
        rows = np.flatnonzero((state == s) & ~np.isnan(paid))
        who, did, got = arm[rows], action[rows], paid[rows] - paid[rows[0]]  # a constant stays exact
        effects = _action_effects(who[did >= 0], did[did >= 0], got[did >= 0], (arms, actions))
        # Where the action matters, a reward is of no use without it.
        usable = did >= (0 if effects.any() else -1)
        levels = _arm_means(who[usable], (got - effects[did])[usable], arms)
        rewards[:, s] = paid[rows[0]] + levels[:, None] + effects
    return rewards
