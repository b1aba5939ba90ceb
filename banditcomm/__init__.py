"""Bandits that communicate. Names load on first use, so importing the package costs nothing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from banditcomm.core.checks import InputError as InputError
    from banditcomm.core.result import Result as Result
    from banditcomm.core.result import load as load
    from banditcomm.core.stats import Estimate as Estimate
    from banditcomm.core.stats import estimate as estimate
    from banditcomm.core.sweeps import sweep as sweep
    from banditcomm.gosine.api import gossip as gossip
    from banditcomm.logs.api import plan as plan
    from banditcomm.planning.knapsack import knapsack as knapsack
    from banditcomm.planning.whittle import whittle as whittle
    from banditcomm.restless.api import rmab as rmab
    from banditcomm.theory.api import chain as chain
    from banditcomm.theory.claims import verify as verify

_HOMES = {
    "Estimate": "core.stats",
    "InputError": "core.checks",
    "Result": "core.result",
    "chain": "theory.api",
    "estimate": "core.stats",
    "gossip": "gosine.api",
    "knapsack": "planning.knapsack",
    "load": "core.result",
    "plan": "logs.api",
    "rmab": "restless.api",
    "sweep": "core.sweeps",
    "verify": "theory.claims",
    "whittle": "planning.whittle",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'banditcomm' has no attribute {name!r}")
    return getattr(import_module(f"banditcomm.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
