from .common.checks import InputError as InputError
from .gosine.api import gossip as gossip
from .gosine.conductance import conductance as conductance
from .gosine.results import GossipResult as GossipResult
from .logs.api import plan as plan
from .logs.result import Plan as Plan
from .papers.api import reproduce as reproduce
from .papers.theory.claims import verify as verify
from .planning.knapsack import knapsack as knapsack
from .planning.policy import lagrangian_policy as lagrangian_policy
from .planning.whittle import whittle as whittle
from .restless.api import rmab as rmab
from .restless.methods.base import Method as Method
from .restless.methods.base import Mix as Mix
from .restless.methods.base import PlannerQ as PlannerQ
from .restless.methods.view import OracleView as OracleView
from .restless.methods.view import View as View
from .restless.models.continuous import ContinuousModel as ContinuousModel
from .restless.models.domains import Armman as Armman
from .restless.models.finite import FiniteModel as FiniteModel
from .restless.models.finite import maternal_health as maternal_health
from .restless.results import RmabResult as RmabResult
from .results.loading import load as load
from .results.result import Result as Result
from .results.stats import Estimate as Estimate
from .results.stats import estimate as estimate
from .runner.sweeps import sweep as sweep
from .theory.api import chain as chain
from .theory.api import exact_chain as exact_chain
from .theory.api import samples_needed as samples_needed
from .theory.chains import chain_transitions as chain_transitions
from .theory.coverage import concentratability as concentratability
from .theory.coverage import coverage as coverage
from .theory.exact import NoExactSolution as NoExactSolution
from .theory.results import ChainResult as ChainResult

__version__: str
__all__: list[str]
