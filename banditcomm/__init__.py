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
    from banditcomm.gosine.conductance import conductance as conductance
    from banditcomm.gosine.results import GossipResult as GossipResult
    from banditcomm.logs.api import plan as plan
    from banditcomm.logs.result import Plan as Plan
    from banditcomm.papers.api import reproduce as reproduce
    from banditcomm.planning.knapsack import knapsack as knapsack
    from banditcomm.planning.policy import lagrangian_policy as lagrangian_policy
    from banditcomm.planning.whittle import whittle as whittle
    from banditcomm.restless.api import rmab as rmab
    from banditcomm.restless.domains import Armman as Armman
    from banditcomm.restless.own_models import ContinuousModel as ContinuousModel
    from banditcomm.restless.own_models import FiniteModel as FiniteModel
    from banditcomm.restless.own_models import maternal_health as maternal_health
    from banditcomm.restless.results import RmabResult as RmabResult
    from banditcomm.theory.api import chain as chain
    from banditcomm.theory.api import exact_chain as exact_chain
    from banditcomm.theory.api import samples_needed as samples_needed
    from banditcomm.theory.chains import chain_transitions as chain_transitions
    from banditcomm.theory.claims import verify as verify
    from banditcomm.theory.coverage import concentratability as concentratability
    from banditcomm.theory.coverage import coverage as coverage
    from banditcomm.theory.exact import NoExactSolution as NoExactSolution
    from banditcomm.theory.results import ChainResult as ChainResult

_HOMES = {
    "Armman": "restless.domains",
    "ChainResult": "theory.results",
    "ContinuousModel": "restless.own_models",
    "Estimate": "core.stats",
    "FiniteModel": "restless.own_models",
    "GossipResult": "gosine.results",
    "InputError": "core.checks",
    "NoExactSolution": "theory.exact",
    "Plan": "logs.result",
    "Result": "core.result",
    "RmabResult": "restless.results",
    "chain": "theory.api",
    "chain_transitions": "theory.chains",
    "concentratability": "theory.coverage",
    "conductance": "gosine.conductance",
    "coverage": "theory.coverage",
    "estimate": "core.stats",
    "exact_chain": "theory.api",
    "gossip": "gosine.api",
    "knapsack": "planning.knapsack",
    "lagrangian_policy": "planning.policy",
    "load": "core.result",
    "maternal_health": "restless.own_models",
    "plan": "logs.api",
    "reproduce": "papers.api",
    "rmab": "restless.api",
    "samples_needed": "theory.api",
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
