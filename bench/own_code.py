"""`make_env`'s vector form against the same dynamics in NumPy, and a user's rule against `nearest`."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import banditcomm
from banditcomm.restless.defaults import resolve
from banditcomm.restless.models.domains import as_model
from banditcomm.restless.scenario import draw_scenario
from banditcomm.restless.settings import RmabSettings
from bench.timing import Row, best, report

STEPS = 100


def numpy_episode(env: str, seeds: int, actions: np.ndarray) -> Callable[[], None]:
    """The budget check, the step and both rewards, vectorised over seeds and arms."""
    model, generator = as_model(env), np.random.default_rng(0)
    settings = resolve(model, RmabSettings())
    drawn = draw_scenario(model, settings, range(seeds))
    each = [model.arm_parameters(seed, settings.arms) for seed in range(seeds)]
    p = {name: np.array([arms[name] for arms in each]) for name in each[0]}
    cells = len(model.grid.centres)
    table, offsets = drawn.observed[..., 0].ravel(), np.arange(actions.size).reshape(actions.shape) * cells

    def walk(states: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        drift = (2 * actions - 1) * p["mu"]
        moved = np.clip(states + drift + p["sigma"] * generator.standard_normal(states.shape), 0, 1)
        return moved, np.rint(moved * 50).astype(int) + 1, moved

    def epidemic(states: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        effect = np.choose(actions, [1, p["effect_1"], p["effect_2"]])
        moved = 50 - generator.binomial(
            states, 1 - np.exp(-p["r"] * p["contacts"] * (50 - states) / 50 / effect)
        )
        return moved, moved, moved / 50

    def episode() -> None:
        states: Any = (
            generator.integers(34, size=actions.shape) if env == "sis" else generator.random(actions.shape)
        )
        for _ in range(STEPS):
            assert (model.costs[actions].sum(axis=1) <= settings.budget).all()
            states, cell, true = epidemic(states) if env == "sis" else walk(states)
            np.where(drawn.noisy, table[offsets + cell], true).sum(axis=1)

    return episode


def disagreement(view: Any) -> np.ndarray:
    q = view.q(np.linspace(0, 1, 9))
    gain = q[..., 1] - q[..., 0]
    return np.abs(gain[:, None] - gain).mean(axis=2).argmax(axis=1)


def rows(quick: bool) -> Iterator[Row]:
    for name, seeds in (
        [("synthetic", 1000)] if quick else [(e, n) for e in ("synthetic", "sis") for n in (16, 128, 1000)]
    ):
        env = banditcomm.make_env(name, seeds=seeds, steps=STEPS)
        actions = env.action_space.sample()

        def episode(env: Any = env, actions: np.ndarray = actions) -> None:
            env.reset()
            for _ in range(STEPS):
                env.step(actions)

        theirs = best(numpy_episode(name, seeds, actions), 5)
        yield Row(f"`make_env`, {name}, {seeds:,} seeds, {STEPS} steps", best(episode, 5), "NumPy", theirs, 2)
    ours, nearest = (
        min(banditcomm.rmab(methods=method, seeds=4, threads=1).seconds for _ in range(3)) / 4
        for method in (disagreement, "nearest")
    )
    yield Row("A seed under a Python rule", ours, "`nearest`", nearest, 1 / 1.5)


if __name__ == "__main__":
    report("Users' own code", rows("--quick" in sys.argv))
