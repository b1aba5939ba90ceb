"""The result of any simulation: per-seed arrays, with the settings that made them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from banditcomm import __version__
from banditcomm.core.stats import Estimate, estimate
from banditcomm.core.tables import Table

FORMAT = 1
_KINDS = {
    "rmab": ("banditcomm.restless.results", "RmabResult"),
    "gossip": ("banditcomm.gosine.results", "GossipResult"),
    "chain": ("banditcomm.theory.results", "ChainResult"),
    "samples": ("banditcomm.theory.results", "SampleResult"),
}


@dataclass(repr=False, eq=False)
class Result:
    """A family subclasses this to add named views, `table` and plots, but no fields."""

    kind: ClassVar[str]
    settings: dict[str, Any]
    seeds: range
    per_seed: Mapping[str, np.ndarray]
    shared: dict[str, np.ndarray]
    seconds: float
    version: str = __version__

    def __getitem__(self, name: str) -> np.ndarray:
        """A whole array. Per-seed arrays have seeds on the first axis."""
        return self.shared[name] if name in self.shared else self.per_seed[name]

    def column(self, name: str, checkpoint: int) -> np.ndarray:
        """Every seed's value at one checkpoint. Summaries use this, as it reads no more from disk."""
        return self.per_seed[name][:, checkpoint]

    def curve(self, name: str, statistic: str = "mean") -> list[Estimate]:
        """The statistic over seeds, with its 95% interval, at each checkpoint."""
        return [estimate(self.column(name, k), statistic) for k in range(self.per_seed[name].shape[1])]

    def metrics(self) -> dict[str, np.ndarray]:
        """The headline numbers, one value per seed each. A sweep tabulates these."""
        raise NotImplementedError

    def table(self) -> Table:
        raise NotImplementedError

    def __repr__(self) -> str:
        return repr(self.table())

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()

    def save(self, path: str | Path) -> None:
        about = {"format": FORMAT, "kind": self.kind, "settings": self.settings, "version": self.version}
        about |= {"seeds": [self.seeds.start, self.seeds.stop], "seconds": self.seconds}
        arrays: dict[str, Any] = {f"seed/{name}": value for name, value in self.per_seed.items()}
        arrays |= {f"shared/{name}": value for name, value in self.shared.items()}
        with open(path, "wb") as file:
            np.savez(file, about=json.dumps(about), **arrays)


def load(path: str | Path) -> Any:
    with np.load(path) as file:
        about = json.loads(str(file["about"]))
        per_seed, shared = (
            {name.removeprefix(prefix): file[name] for name in file if name.startswith(prefix)}
            for prefix in ("seed/", "shared/")
        )
    module, name = _KINDS[about["kind"]]
    return getattr(import_module(module), name)(
        about["settings"], range(*about["seeds"]), per_seed, shared, about["seconds"], about["version"]
    )
