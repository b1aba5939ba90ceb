"""The public calls that simulate or solve one case."""

import inspect
from typing import Any

from banditcomm.common.checks import InputError
from banditcomm.runner.job import Job
from banditcomm.runner.simulation import simulation
from banditcomm.theory.chain_job import ChainJob
from banditcomm.theory.chains import log_spaced
from banditcomm.theory.exact import GoalTime, solve
from banditcomm.theory.results import ChainResult, SampleResult
from banditcomm.theory.settings import ChainSettings, ExactSettings, SampleSettings


@simulation(ChainSettings, ChainResult, seeds=10_000)
def chain(settings: ChainSettings) -> Job:
    """Run tabular Q-learning on a chain of Lemma 5 or 6, and record when it first reaches the goal.

    The learners `noise_free`, `local`, `replay` and `per_step` act alone. Those named `greedy` or `softmax`
    follow the optimal Q of Lemma 5's or 6's sender, and those named `story` a sender that learns first.
    """
    checkpoints = log_spaced(settings.episodes, settings.checkpoints)
    return ChainJob(settings.chain(), settings.episodes, settings.learning_rate, checkpoints, settings.keep_q)


def exact_chain(**settings: Any) -> GoalTime:
    """The exact distribution of the first episode that reaches the goal.

    The settings mean what they do in `chain`. Any learner but `per_step` and `l6_story` can be solved, and
    `replay` up to n = 18. The result has `expected_episodes`, `miss_probability(K)`, `hit_probability(K)`
    and `log_miss_probability(K)`.

    Raises:
        NoExactSolution: An `InputError` that says why the case is beyond the solvers.
    """
    case = ExactSettings(**settings).chain()
    if "sender_episodes" in settings and (reason := case.idle().get("sender_episodes")):
        raise InputError("sender_episodes", f"would have no effect: {reason}")
    return solve(case)


vars(exact_chain).update(__signature__=inspect.signature(ExactSettings).replace(return_annotation=GoalTime))


@simulation(SampleSettings, SampleResult, seeds=100)
def samples_needed(settings: SampleSettings) -> Job:
    """Count the samples that tabular Q-learning takes until every Q value is first within `accuracy` of Q*.

    Q starts at 0. After k updates of a pair, its step size is 1 / (1 + (1 - discount) k).
    """
    from banditcomm.theory.samples import sample_job  # it brings SciPy, which `chain` does not need

    return sample_job(settings)
