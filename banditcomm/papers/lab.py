"""The restless runs behind the Whisperer's tables and figures. Each is computed once, however often used."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from banditcomm.restless.api import rmab
from banditcomm.restless.results import RmabResult

ENVS = ("synthetic", "sis", "armman")
PRESETS = ("paper", "released")
BASELINES = ("fixed", "nearest", "random")
NOISY_METHODS = ("comm", "no_comm", *BASELINES)
FIGURE_SEEDS, TABLE_SEEDS, CONTROL_SEEDS, EXTRA_SEEDS, QUICK_SEEDS = 200, 100, 50, 20, 4
QUICK = {"epochs": 300, "comm_start": 100}
_ENDS_ONLY = {"eval_period": 600}


class Lab:
    """`options` are run options. `seeds` replaces every count above, and `out` holds a folder per run."""

    def __init__(self, presets: Sequence[str], quick: bool, figures: bool, options: dict[str, Any]) -> None:
        self.presets = presets
        self.options: dict[str, Any] = options | (QUICK if quick else {})
        self._seeds = self.options.pop("seeds", QUICK_SEEDS if quick else None)
        self._out = self.options.pop("out", None)
        self._runs: dict[str, RmabResult] = {}
        self.base_seeds = self.count(FIGURE_SEEDS if figures else TABLE_SEEDS)

    def count(self, usual: int) -> int:
        return int(self._seeds or usual)

    def run(self, name: str, env: str, seeds: int, changes: dict[str, Any], **settings: Any) -> RmabResult:
        name = "-".join([env, name, *(f"{key}={value}" for key, value in changes.items())])
        if name not in self._runs:
            out = None if self._out is None else Path(self._out, name)
            self._runs[name] = rmab(
                env, seeds=self.count(seeds), out=out, **self.options, **changes, **settings
            )
        return self._runs[name]

    def base(self, env: str, preset: str) -> RmabResult:
        """The paper's main setting, with every control."""
        methods = (*NOISY_METHODS, "no_noise", "self", "shuffled")
        return self.run(preset, env, self.base_seeds, {}, preset=preset, methods=methods)

    def ours(self, env: str) -> RmabResult:
        """The same setting for the methods that ignore the preset, and the bound."""
        return self.run("ours", env, self.base_seeds, {}, methods=("consensus", "oracle"), upper_bound=True)

    def variant(self, env: str, preset: str, changes: dict[str, Any]) -> RmabResult:
        """One column of a table."""
        if not changes:
            return self.base(env, preset)
        return self.run(preset, env, TABLE_SEEDS, changes, preset=preset, methods=NOISY_METHODS, **_ENDS_ONLY)

    def pair(self, env: str, preset: str, changes: dict[str, Any]) -> RmabResult:
        """Only `comm` and `no_comm`, for settings that the paper does not tabulate."""
        return self.run(
            preset, env, EXTRA_SEEDS, changes, preset=preset, methods=NOISY_METHODS[:2], **_ENDS_ONLY
        )

    def consensus(self, env: str, changes: dict[str, Any], seeds: int = TABLE_SEEDS) -> RmabResult:
        return (
            self.run("ours", env, seeds, changes, methods="consensus", **_ENDS_ONLY)
            if changes
            else self.ours(env)
        )

    def without_overwriting(self, env: str) -> RmabResult:
        """The released baselines' channels, carrying Eq. 4's messages."""
        changes = {"overwrite": False}
        return self.run(
            "released", env, CONTROL_SEEDS, changes, preset="released", methods=BASELINES, **_ENDS_ONLY
        )

    def channels(self, env: str, preset: str) -> RmabResult:
        """Figure 2's run, which for ARMMAN has a budget of 16."""
        if env != "armman":
            return self.base(env, preset)
        return self.run(
            preset, env, FIGURE_SEEDS, {"budget": 16}, preset=preset, methods="comm", **_ENDS_ONLY
        )


def paired(*samples: np.ndarray) -> list[np.ndarray]:
    """Per-seed values from runs of different lengths, cut to the seeds that all share."""
    return [values[: min(map(len, samples))] for values in samples]
