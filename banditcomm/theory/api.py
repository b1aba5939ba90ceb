"""The public calls that simulate or solve one case."""

from typing import Any, Unpack

import numpy as np

from banditcomm.common import checks
from banditcomm.runner.run import RunOptions, run
from banditcomm.theory.chain_job import ChainJob, spread
from banditcomm.theory.chains import MAX_EPISODES, checked_chain
from banditcomm.theory.exact import GoalTime, solve
from banditcomm.theory.results import ChainResult, SampleResult

MAX_CHECKPOINTS = 1000


def chain(
    *,
    n: int = 8,
    learner: str = "local",
    epsilon: float = 0.3,
    episodes: int = 100,
    discount: float = 0.9,
    goal_reward: float = 2.0,
    learning_rate: float = 1.0,
    sender_episodes: int = 1000,
    checkpoints: int = 0,
    keep_q: bool = False,
    **options: Unpack[RunOptions],
) -> ChainResult:
    """Run tabular Q-learning on a chain of Lemma 5 or 6, and record when it first reaches the goal.

    Args:
        n: The index of the goal state, an even number. The chain has n/2 forks, each with a trap.
        learner: Alone: `noise_free`, `local`, `replay` or `per_step`. Following a sender's optimal Q:
            `l5_greedy`, `l5_softmax`, `l6_greedy` or `l6_softmax`. Following a sender that learns first:
            `l5_story` or `l6_story`.
        epsilon: The chance of a uniformly random action, in (0, 1]. Softmax ignores it.
        episodes: The most episodes to run. A seed that has not reached the goal by then is censored.
        discount: The paper's beta.
        goal_reward: The paper's C.
        learning_rate: The step size of each update. The chains are deterministic, so 1 learns fastest.
        sender_episodes: How long a story's sender learns before it passes on its Q.
        checkpoints: At how many episodes, spaced in logarithm, to record the Q error.
        keep_q: Whether to return each seed's final Q and observed rewards. With this or `checkpoints`,
            a seed runs every episode instead of stopping at the goal.
        **options: How to run: `seeds` (10,000 by default), `first_seed`, `threads`, `backend`, `client`,
            `out` and `progress`.
    """
    checked = checked_chain(n, learner, epsilon, discount, goal_reward, sender_episodes)
    episodes = checks.integer("episodes", episodes, 1, MAX_EPISODES)
    job = ChainJob(
        checked,
        episodes,
        checks.number("learning_rate", learning_rate, 0.001, 1),
        spread(episodes, checks.integer("checkpoints", checkpoints, 0, MAX_CHECKPOINTS)),
        checks.flag("keep_q", keep_q),
    )
    options.setdefault("seeds", 10_000)
    return run(job, ChainResult, **options)


def exact_chain(
    *,
    n: int = 8,
    learner: str = "local",
    epsilon: float = 0.3,
    discount: float = 0.9,
    goal_reward: float = 2.0,
    sender_episodes: int = 1000,
) -> GoalTime:
    """The exact distribution of the first episode that reaches the goal.

    The result has `expected_episodes`, `miss_probability(K)`, `hit_probability(K)` and
    `log_miss_probability(K)`.

    Args:
        n: The index of the goal state, an even number: up to 18 for `replay`, and 1,000 otherwise.
        learner: Any learner of `chain` but `per_step` and `l6_story`.
        epsilon: The chance of a uniformly random action, in (0, 1].
        discount: The paper's beta.
        goal_reward: The paper's C.
        sender_episodes: How long the sender of `l5_story` learns.

    Raises:
        NoExactSolution: An `InputError` that says why the case is beyond the solvers.
    """
    return solve(checked_chain(n, learner, epsilon, discount, goal_reward, sender_episodes))


def samples_needed(
    transitions: Any,
    rewards: Any,
    policies: Any = None,
    *,
    redraw: int | None = None,
    epsilon: float = 0.3,
    discount: float = 0.9,
    accuracy: float = 0.1,
    start: Any = 0,
    limit: int = 10**7,
    **options: Unpack[RunOptions],
) -> SampleResult:
    """Count the samples that tabular Q-learning takes until every Q value is first within `accuracy` of Q*.

    Q starts at 0. After k updates of a pair, its step size is 1 / (1 + (1 - discount) k).

    Args:
        transitions: The receiver's MDP, as probabilities indexed [state, action, next state].
        rewards: Paid in the current state, and indexed [state] or [state, action].
        policies: Who chooses the actions. None: the learner itself, epsilon-greedily. [state, action]: one
            fixed sender. [sender, state, action]: several, each driving its own trajectory.
        redraw: None lets the senders take turns (dense communication). A number draws one sender
            uniformly for each batch of that many samples (sparse communication).
        epsilon: The chance of a uniformly random action when there is no sender.
        discount: The discount of future rewards.
        accuracy: The largest error in Q that counts as learnt.
        start: The first state, or a distribution over states.
        limit: The most samples to take. A seed that is still inaccurate then is censored.
        **options: How to run: `seeds` (100 by default), `first_seed`, `threads`, `backend`,
            `client`, `out` and `progress`.
    """
    # These bring SciPy and a kernel that `chain` does not need.
    from banditcomm.theory import markov
    from banditcomm.theory.samples import Problem, Referee, SampleJob, cumulative

    transitions = markov.checked_transitions(transitions)
    rewards = markov.checked_rewards(rewards, transitions)
    senders = np.zeros((0, *rewards.shape))
    if policies is not None:
        senders = markov.checked_policies("policies", policies, transitions, 2, 3)
    problem = Problem(
        cumulative(transitions),
        rewards,
        cumulative(markov.checked_start(start, len(rewards))),
        cumulative(senders),
        0 if redraw is None else checks.integer("redraw", redraw, 1, 10**12),
        checks.number("epsilon", epsilon, 0, 1, "(]"),
        checks.number("discount", discount, 0, 0.9999),
    )
    accuracy, limit = (
        checks.number("accuracy", accuracy, 0, ends="()"),
        checks.integer("limit", limit, 1, 10**12),
    )
    referee = Referee(markov.optimal_q(transitions, rewards, problem.discount), accuracy)
    options.setdefault("seeds", 100)
    return run(SampleJob(problem, referee, limit), SampleResult, **options)
