"""The restless runs behind the Whisperer's tables and figures."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from banditcomm.papers.lab import Lab
from banditcomm.restless.api import rmab
from banditcomm.restless.results import RmabResult
from banditcomm.restless.settings import RmabSettings

ENVS = ("synthetic", "sis", "armman")
PRESETS = ("paper", "released")
BASELINES = ("fixed", "nearest", "random")
NOISY_METHODS = ("comm", "no_comm", *BASELINES)
FIGURE_SEEDS, TABLE_SEEDS, EXTRA_SEEDS, QUICK_SEEDS = 200, 100, 100, 5
QUICK_SHORTENING, QUICK = 10, {"final_episodes": 10}
_ENDS_ONLY = {"eval_period": 10**6}  # evaluate only when communication starts and after the last epoch


class Runs:
    """The main setting has as many seeds as a figure needs if `for_figures`, and otherwise a table's."""

    def __init__(self, lab: Lab, presets: Sequence[str], for_figures: bool) -> None:
        self.lab, self.presets = lab, presets
        self.base_seeds = self.count(FIGURE_SEEDS if for_figures else TABLE_SEEDS)

    def count(self, full: int) -> int:
        return self.lab.seeds(full, QUICK_SEEDS)

    def length(self, epochs: int) -> int:
        """A quick run divides every number of epochs by one factor."""
        return epochs // QUICK_SHORTENING if self.lab.quick else epochs

    def _run(self, preset: str, env: str, seeds: int, changes: dict[str, Any], **settings: Any) -> RmabResult:
        """`preset` is "ours" for consensus and oracle, which have neither presets nor communication."""
        name = "-".join([env, preset, *(f"{key}={value}" for key, value in changes.items())])
        if preset in PRESETS:
            settings["preset"] = preset
        if self.lab.quick:
            settings |= QUICK | {"epochs": self.length(RmabSettings.epochs)}
            if preset in PRESETS:
                settings["comm_start"] = self.length(RmabSettings.comm_start)
        return self.lab.run(rmab, name, self.count(seeds), env=env, **settings | changes)

    def base(self, env: str, preset: str) -> RmabResult:
        """The paper's main setting, with every control."""
        methods = (*NOISY_METHODS, "no_noise", "self", "shuffled")
        return self._run(preset, env, self.base_seeds, {}, methods=methods)

    def ours(self, env: str) -> RmabResult:
        """The same setting for the methods that ignore the preset, and the bound."""
        return self._run(
            "ours", env, self.base_seeds, {}, methods=("consensus", "solo", "oracle"), upper_bound=True
        )

    def variant(self, env: str, preset: str, changes: dict[str, Any]) -> RmabResult:
        """One column of a table."""
        if not changes:
            return self.base(env, preset)
        return self._run(preset, env, TABLE_SEEDS, changes, methods=NOISY_METHODS, **_ENDS_ONLY)

    def pair(self, env: str, preset: str, changes: dict[str, Any]) -> RmabResult:
        """Only `comm` and `no_comm`, for settings that the paper does not tabulate."""
        return self._run(preset, env, EXTRA_SEEDS, changes, methods=NOISY_METHODS[:2], **_ENDS_ONLY)

    def no_noise(self, env: str, preset: str, schedule: dict[str, Any]) -> RmabResult:
        """The top of a score's scale, which depends on the epochs but not on the noise."""
        if not schedule:
            return self.base(env, preset)
        return self._run(preset, env, TABLE_SEEDS, {"methods": "no_noise"} | schedule, **_ENDS_ONLY)

    def alone(
        self,
        env: str,
        preset: str,
        method: str,
        changes: dict[str, Any],
        seeds: int,
        offset: int,
        period: int,
    ) -> RmabResult:
        """One method, on seeds from `offset` past the first. Every `period` it is evaluated as at the end."""
        episodes = QUICK["final_episodes"] if self.lab.quick else RmabSettings.final_episodes
        evaluation = {"eval_period": self.length(period), "eval_episodes": episodes}
        changes = {"methods": method, **changes, "first_seed": self.lab.first_seed + offset}
        return self._run(preset, env, seeds, changes, **evaluation)

    def consensus(self, env: str, changes: dict[str, Any]) -> RmabResult:
        """Our row in a column of a table."""
        if not changes:
            return self.ours(env)
        return self._run("ours", env, TABLE_SEEDS, changes, methods="consensus", **_ENDS_ONLY)

    def without_overwriting(self, env: str) -> RmabResult:
        """The released baselines' channels, carrying Eq. 4's messages."""
        changes = {"overwrite": False}
        return self._run("released", env, EXTRA_SEEDS, changes, methods=BASELINES, **_ENDS_ONLY)

    def channels(self, env: str, preset: str) -> RmabResult:
        """Figure 2's run, which for ARMMAN has a budget of 16."""
        if env != "armman":
            return self.base(env, preset)
        return self._run(preset, env, FIGURE_SEEDS, {"budget": 16}, methods="comm", **_ENDS_ONLY)


def paired(*samples: np.ndarray) -> list[np.ndarray]:
    """Per-seed values from runs of different lengths, cut to the seeds that all share."""
    return [values[: min(map(len, samples))] for values in samples]
