"""`make_env`. Gymnasium is imported only when it is called."""

from typing import Any

from banditcomm.common import checks, limits
from banditcomm.common.checks import InputError
from banditcomm.restless.defaults import model_of, resolve
from banditcomm.restless.gym.episodes import Episodes
from banditcomm.restless.idle import NOISE, idle_settings
from banditcomm.restless.settings import RmabSettings

SETTINGS = "arms", "budget", "steps", "reward_spread", "observed", "noisy_arms", *NOISE
MOST_SEEDS = 10**7


def make_env(env: Any = "synthetic", seed: int = 0, *, seeds: int | None = None, **settings: Any) -> Any:
    """A restless bandit as a Gymnasium environment, on the simulator's own dynamics.

    An observation is the arms' states, and an action is one action for each arm, within the budget. The
    reward is the observed total, and `info` has each arm's `rewards` and `true_rewards`. An episode is
    truncated after `steps` steps.

    Args:
        env: "synthetic", "sis" or "armman"; or a `FiniteModel`, `ContinuousModel` or `Armman`.
        seed: Gives the arms and noise of this seed of `rmab`. `reset(seed=)` seeds the episodes.
        seeds: If given, make a `VectorEnv` over this many seeds, from `seed` on.
        **settings: `arms`, `budget`, `steps`, `reward_spread`, `observed` and the settings of the noise,
            as for `rmab`.
    """
    checks.extra("gymnasium", "make_env", "gym")
    from banditcomm.restless.gym.environments import RestlessEnv, RestlessVectorEnv

    for name in settings:
        if name not in SETTINGS:
            raise InputError(name, f"is not a setting of an environment; those are {', '.join(SETTINGS)}")
    first = checks.integer("seed", seed, 0, 2**62)
    count = 1 if seeds is None else checks.integer("seeds", seeds, 1, MOST_SEEDS)
    given = RmabSettings(env, buffer=10**7, **settings)
    resolved = resolve(model := model_of(given), given)
    for name, reason in idle_settings(model, resolved).items():
        if settings.get(name) is not None:
            raise InputError(name, f"would have no effect: {reason}")
    cells = len(model.grid.centres)
    per_cell = 12 + (4 * (len(model.costs) + 1) * cells if model.grid.finite else 0)
    needed = count * resolved.arms * cells * per_cell
    limits.require("seeds", "the arms", needed, limits.free_memory(), "Ask for fewer seeds or arms")
    episodes = Episodes(model, resolved, range(first, first + count))
    return RestlessEnv(episodes) if seeds is None else RestlessVectorEnv(episodes)
