"""`rmab`, the entry point of the restless half."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any, Unpack

from banditcomm.common import checks
from banditcomm.restless.job import RmabJob
from banditcomm.restless.models.base import Model
from banditcomm.restless.models.domains import DOMAINS
from banditcomm.restless.results import RmabResult
from banditcomm.restless.scenario import resolve
from banditcomm.restless.settings import Settings
from banditcomm.runner.run import RunOptions, run


class RmabOptions(RunOptions, total=False):
    """The keywords of `rmab`, for type checkers. `Settings` has their defaults and meanings."""

    methods: str | Sequence[str]
    preset: str
    learner: str
    epochs: int
    arms: int | None
    budget: float | None
    noisy_arms: int | None
    noise: str
    noise_scale: float
    noise_bias: float
    reward_spread: float
    upper_bound: bool
    keep_policies: bool
    steps: int
    discount: float
    learning_rate: float | None
    buffer: int | None
    epsilon: float
    epsilon_decay: float
    hidden: int
    layers: int
    atoms: int
    gradient: str
    target_period: int
    replays: int
    price: float | None
    price_cap: float | None
    price_step: float
    comm_start: int
    comm_period: int
    senders: int
    comm_rate: float | None
    comm_episodes: int | None
    overwrite: bool | None
    eval_period: int
    eval_steps: int
    eval_episodes: int
    final_episodes: int


def rmab(env: str | Model = "synthetic", **options: Unpack[RmabOptions]) -> RmabResult:
    """Train restless bandits with noisy rewards over many seeds, under each of the chosen methods.

    Every method meets the same arms, initial networks and random numbers, so differences are paired.

    Args:
        env: "synthetic", "sis" or "armman"; or a `FiniteModel`, `ContinuousModel` or `Armman`.
        options: the run options (`seeds`, `first_seed`, `threads`, `backend`, `client`, `out`,
            `progress`) and these settings:
    """
    model = env if isinstance(env, Model) else DOMAINS[checks.choice("env", env, DOMAINS)]()
    rest: dict[str, Any] = dict(options)
    given = Settings(**{field.name: rest.pop(field.name) for field in fields(Settings) if field.name in rest})
    return run(RmabJob(model, resolve(model, given)), RmabResult, **rest)


rmab.__doc__ = (rmab.__doc__ or "").rstrip() + "".join(
    f"\n        {field.name}: {field.metadata['help']}" for field in fields(Settings)
)
