"""Every setting of a restless run, declared once with its default, its check and its help text."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

from banditcomm.common import checks
from banditcomm.common.checks import InputError

METHODS = (
    "comm", "no_comm", "no_noise", "fixed", "nearest", "random", "self", "shuffled", "consensus", "oracle"
)  # fmt: skip
MAX_ARMS = 100_000
MAX_CHECKPOINTS = 10_000


def _setting(default: Any, kind: type, check: Callable[[str, Any], Any], about: str) -> Any:
    return field(default=default, metadata={"kind": kind, "check": check, "help": about})


def _whole(default: int | None, low: int, high: int, about: str) -> Any:
    return _setting(default, int, partial(checks.integer, low=low, high=high), about)


def _real(default: float | None, low: float, high: float, about: str, ends: str = "[]") -> Any:
    return _setting(default, float, partial(checks.number, low=low, high=high, ends=ends), about)


def _one_of(*options: str, about: str) -> Any:
    return _setting(
        options[0], str, partial(checks.choice, options=options), f"{about}: {', '.join(options)}."
    )


def _switch(default: bool | None, about: str) -> Any:
    return _setting(default, bool, checks.flag, about)


_methods = partial(checks.choices, options=METHODS)


@dataclass(frozen=True)
class Settings:
    """A default of None is filled in from the domain or the preset."""

    methods: Any = _setting(METHODS[:3], str, _methods, f"Comma-separated, from {', '.join(METHODS)}.")
    preset: str = _one_of("paper", "released", about="The paper's equations, or the authors' code")
    learner: str = _one_of("c51", "tabular", about="Each arm's learner")
    epochs: int = _whole(600, 1, 10**6, "Epochs of training.")
    arms: int = _whole(None, 1, MAX_ARMS, "Arms. Synthetic has 21, SIS 32 and ARMMAN 48.")
    budget: float = _real(None, 0, 1e12, "Budget per step: 15, 16 or 20, scaled with the arms.")
    noisy_arms: int = _whole(None, 0, MAX_ARMS, "Arms with noisy rewards: 80%, or none in your own model.")
    noise: str = _one_of("gaussian", "uniform", "mixture", about="The noise's shape")
    noise_scale: float = _real(1.0, 0, 1e6, "Multiplies the noise, in units of the reward range.")
    noise_bias: float = _real(0.0, -1e6, 1e6, "Added to the noise, in the same units.")
    reward_spread: float = _real(0.0, 0, 1, "Chance that an arm's true reward is 1 - s, not s.")
    upper_bound: bool = _switch(False, "Also bound any policy's expected return.")
    keep_policies: bool = _switch(False, "Keep the trained policies in the result.")

    steps: int = _whole(20, 1, 10_000, "Steps in a training episode.")
    discount: float = _real(0.9, 0, 1, "The discount factor.", "[)")
    learning_rate: float = _real(None, 0, 1, "C51: 5e-4, or 5e-3 on SIS. Tabular: 0.05.", "(]")
    buffer: int = _whole(None, 1, 10**7, "Samples kept per arm: 12000, or 4000 on SIS.")
    epsilon: float = _real(0.3, 0, 1, "Chance of an exploring step in the first epoch.")
    epsilon_decay: float = _real(0.999, 0, 1, "Multiplies epsilon every epoch.")
    hidden: int = _whole(16, 1, 1024, "C51: units in a hidden layer.")
    layers: int = _whole(2, 1, 8, "C51: hidden layers.")
    atoms: int = _whole(51, 2, 1001, "C51: atoms of the return distribution.")
    gradient: str = _one_of("fast", "per_sample", about="C51: how to compute the whole-buffer gradient")
    target_period: int = _whole(10, 1, 10**6, "Epochs between target copies, and between steps on lambda.")
    replays: int = _whole(100, 0, 10**5, "Tabular: updates on old samples in each epoch.")
    price: float = _real(None, 0, 1e6, "Fix lambda. Unset, `paper` tunes it and `released` uses 0.")
    price_cap: float = _real(None, 0, 1e6, "Cap on a tuned lambda: half the reward range / the largest cost.")
    price_step: float = _real(0.1, 0, 1, "Share of the cap that lambda moves per budget overspent.", "(]")

    comm_start: int = _whole(200, 1, 10**6, "The epoch at which communication starts.")
    comm_period: int = _whole(10, 1, 10**4, "Epochs that one channel pattern lasts (K).")
    senders: int = _whole(1, 1, 1000, "Senders per receiver (d). More than 1 is dense communication.")
    comm_rate: float = _real(None, 0, 1, "The communication Q's learning rate: 5e-3, or 2e-2 on SIS.", "(]")
    comm_episodes: int = _whole(
        None, 1, 10**4, "Episodes behind a communication reward: 10, or 1 if released."
    )
    overwrite: bool = _switch(None, "Whether fixed, nearest and random overwrite networks, as if released.")

    eval_period: int = _whole(10, 1, 10**6, "Epochs between evaluations.")
    eval_steps: int = _whole(10, 1, 1000, "Steps in an evaluation episode.")
    eval_episodes: int = _whole(10, 1, 10**5, "Episodes in an evaluation.")
    final_episodes: int = _whole(100, 1, 10**5, "Episodes when communication starts, and at the end.")

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            if value is not None or setting.default is not None:
                object.__setattr__(self, setting.name, setting.metadata["check"](setting.name, value))
        for name, count in ("eval_period", len(self.checkpoints)), ("comm_period", len(self.rounds)):
            if count > MAX_CHECKPOINTS:
                raise InputError(
                    name, f"is too short: {self.epochs:,} epochs allow {MAX_CHECKPOINTS:,} periods"
                )

    @property
    def checkpoints(self) -> list[int]:
        """The epochs after which the policy is evaluated."""
        regular = range(self.eval_period, self.epochs, self.eval_period)
        return sorted({*regular, min(self.comm_start, self.epochs), self.epochs})

    @property
    def rounds(self) -> range:
        """The epochs at which a channel pattern is chosen."""
        return range(self.comm_start, self.epochs, self.comm_period)
