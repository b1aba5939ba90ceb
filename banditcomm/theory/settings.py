"""The settings of `chain`, `exact_chain` and `samples_needed`. Flags come from here, so it avoids Numba."""

import math
from dataclasses import KW_ONLY, MISSING, dataclass
from typing import Any

from banditcomm.common.checks import InputError
from banditcomm.common.settings import Settings, one_of, real, setting, switch, whole
from banditcomm.theory.chains import LEARNERS, LEARNING_SENDER, Chain, checked_length


@dataclass(frozen=True, kw_only=True)
class ExactSettings(Settings):
    """What decides the law of the first episode at the goal."""

    n: int = setting(8, "The goal's index, an even number. The chain has n/2 forks.", checked_length, int)
    learner: str = one_of("local", tuple(LEARNERS), "Who chooses the actions, and when Q is updated.")
    epsilon: float = real(
        0.3, 0, 1, "The chance of a random action. Softmax ignores it.", "(]", may_idle=True
    )
    discount: float = real(0.9, 1e-3, 1, "The paper's beta.", "[)")
    goal_reward: float = real(2.0, 1e-6, 1e100, "The paper's C.")
    sender_episodes: int = whole(
        1000, 1, 10**9, "How long a story's sender learns before it passes on its Q."
    )

    def chain(self) -> Chain:
        learns = LEARNERS[self.learner].follows == LEARNING_SENDER
        sender_episodes = self.sender_episodes if learns else 0
        chain = Chain(self.n, self.learner, self.epsilon, self.discount, self.goal_reward, sender_episodes)
        if chain.discount**chain.forks < 1e-290:
            problem = f"{chain.discount:g} is too small for n = {chain.n}: the goal's value would underflow"
            raise InputError("discount", problem)
        return chain


@dataclass(frozen=True, kw_only=True)
class ChainSettings(ExactSettings):
    episodes: int = whole(100, 1, 10**12, "Episodes after which a seed that has missed the goal is censored.")
    learning_rate: float = real(1.0, 0.001, 1, "The step size of an update. 1 learns these chains fastest.")
    checkpoints: int = whole(0, 0, 1000, "At how many episodes, spaced in logarithm, to record the Q error.")
    keep_q: bool = switch(
        False,
        "Keep each seed's final Q and observed rewards. With this or checkpoints, a seed runs every episode "
        "instead of stopping at the goal.",
    )


@dataclass(frozen=True)
class SampleSettings(Settings):
    transitions: Any = setting(MISSING, "The receiver's MDP, as probabilities [state, action, next state].")
    rewards: Any = setting(MISSING, "Paid in the current state, and indexed [state] or [state, action].")
    policies: Any = setting(
        None,
        "Who chooses the actions. None: the learner itself, epsilon-greedily. [state, action]: one fixed "
        "sender. [sender, state, action]: several, each driving its own trajectory.",
    )
    _: KW_ONLY
    redraw: int | None = whole(
        None,
        1,
        10**12,
        "None lets the senders take turns (dense communication). A number draws one sender uniformly for "
        "each batch of that many samples (sparse communication).",
    )
    epsilon: float = real(0.3, 0, 1, "The chance of a random action when there is no sender.", "(]")
    discount: float = real(0.9, 0, 0.9999, "The discount of future rewards.")
    accuracy: float = real(0.1, 0, math.inf, "The largest error in Q that counts as learnt.", "()")
    start: Any = setting(0, "The first state, or a distribution over states.")
    limit: int = whole(10**7, 1, 10**12, "Samples after which a seed that is still inaccurate is censored.")
