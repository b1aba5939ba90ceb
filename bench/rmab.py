"""Restless training against JAX and against its own arithmetic. `--quick` prints only the main ratio."""

import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import numba
import numpy as np
from scipy import optimize, sparse

import banditcomm
from banditcomm.compiled import simd
from bench.timing import Row, best, python, report


def per_seed(seeds: int, repeats: int = 2, **settings: Any) -> float:
    """One thread's seconds per seed, evaluations included."""
    settings = {"methods": "no_comm", "threads": 1, **settings}
    return min(banditcomm.rmab(seeds=seeds, **settings).seconds for _ in range(repeats)) / seeds


def jax(**settings: int) -> float:
    return float(
        python("-m", "bench.jax_c51", *(f"--{name}={value}" for name, value in settings.items())).split()[0]
    )


@numba.njit(fastmath={"contract"})
def _spin(numbers: np.ndarray, rounds: int) -> None:
    x = simd.load(numbers, 0)
    a, b, c, d, e, f, g, h, i, j = x, x + 1, x + 2, x + 3, x + 4, x + 5, x + 6, x + 7, x + 8, x + 9
    for _ in range(rounds):  # ten independent chains keep both multiply-add units busy
        a, b, c, d, e = a * x + x, b * x + x, c * x + x, d * x + x, e * x + x
        f, g, h, i, j = f * x + x, g * x + x, h * x + x, i * x + x, j * x + x
    simd.store(numbers, 0, a + b + c + d + e + f + g + h + i + j)


def peak() -> float:
    """One core's float32 operations per second, on eight-lane multiply-adds."""
    return 2 * 10 * 8 * 10**7 / best(lambda: _spin(np.full(8, 0.5, np.float32), 10**7))


def operations(env: str = "synthetic", hidden: int = 16, atoms: int = 51) -> float:
    """The floating-point operations of one `no_comm` seed, without padding, the guard or the planner."""
    arms, actions, cells, points = {
        "synthetic": (21, 2, 53, 8),
        "sis": (32, 3, 51, 51),
        "armman": (48, 2, 53, 8),
    }[env]
    outputs, continuous = actions * atoms, points < cells
    weights = hidden * (1 + hidden + outputs)
    forward = 2 * weights + 18 * (outputs + 2 * hidden)  # an exponential, with its softmax or tanh, is 18
    gradient = points * (forward + 4 * weights + 4 * outputs) + 12 * (weights + outputs + 2 * hidden)
    samples = 20 * 2 * atoms * (points if continuous else 2)
    retarget = cells * (forward * continuous + 12 * atoms + 2 * outputs * points)
    acting = (20 + 13) * points * (3 + 2 * actions) * continuous  # evaluations add 13 steps an epoch
    return 600 * arms * (gradient + samples + retarget / 10 + acting)


def against_jax(quick: bool) -> Iterator[Row]:
    ours = per_seed(8, 3)
    yield Row("Synthetic, one `no_comm` seed", ours, "JAX, batch 128", jax(), 30)
    if quick:
        return
    yield Row("The same", ours, "JAX, whole buffer (scaled)", jax(batch=0, seeds=1, epochs=3) * 100)
    for size in (
        {"arms": 8, "budget": 3},
        {"arms": 210, "budget": 150},
        {"hidden": 48},
        {"atoms": 21},
        {"atoms": 101},
    ):
        name, large = ", ".join(f"{key} {value}" for key, value in size.items()), size.get("arms", 0) > 100
        yield Row(
            f"With {name}", per_seed(1 if large else 4, **size), "JAX, batch 128", jax(seeds=1, **size), 20
        )
    yield Row("40 seeds on two threads", per_seed(40, threads=2), "one thread", per_seed(40, 1), 1.8)


def against_arithmetic() -> Iterator[Row]:
    speed = peak()
    sizes: list[dict[str, Any]] = [{}, {"env": "armman"}, {"env": "sis"}, {"hidden": 160}, {"atoms": 510}]
    for size in sizes:
        name, work = (
            ", ".join(f"{key} {value}" for key, value in size.items()) or "Synthetic",
            operations(**size),
        )
        yield Row(
            f"{name}: {work / 1e9:.1f} GFLOP",
            per_seed(1 if size else 4, **size),
            f"the peak, {speed / 1e9:.0f} GFLOP/s",
            work / speed,
        )


def features() -> Iterator[Row]:
    for env, arms, seeds in ("synthetic", 21, 4), ("sis", 32, 1), ("armman", 48, 2):
        run = partial(per_seed, seeds, env=env)
        alone, learned = run(), run(methods="comm", preset="released")
        yield Row(f"{env}: `comm`, paper", run(methods="comm"), "5/3 of `no_comm`", alone * 5 / 3)
        yield Row(f"{env}: `consensus`", run(methods="consensus"), "`comm`, released", learned, 1)
        yield Row(f"{env}: tabular", run(learner="tabular"), "C51", alone)
        many = 1000 if env == "synthetic" else 10 * arms
        yield Row(
            f"{env}: {many:,} arms",
            per_seed(1, 1, env=env, arms=many),
            f"{arms} arms, scaled",
            alone * many / arms,
        )
    for method in "comm", "consensus":
        large, small = per_seed(1, 1, methods=method, arms=1000), per_seed(2, methods=method)
        yield Row(f"synthetic: `{method}`, 1,000 arms", large, "21 arms, scaled", small * 1000 / 21)
    yield Row(
        "A user's step function",
        per_seed(4, env=_own_walk(), noisy_arms=17),
        "the built-in walk",
        per_seed(4),
    )


def _own_walk() -> Any:
    @numba.njit
    def step(state: float, action: int, parameters: np.ndarray, uniform: float, normal: float) -> float:
        return min(max(state + (2 * action - 1) * parameters[0] + parameters[1] * normal, 0.0), 1.0)

    return banditcomm.ContinuousModel(step, np.c_[np.linspace(-0.2, 0.2, 21), np.full(21, 0.15)], budget=15)


def knapsacks() -> Iterator[Row]:
    costs = np.array([0, 1, 2.5])
    values = np.sort(np.random.default_rng(0).random((100_000, 3)))
    ours = {
        arms: best(partial(banditcomm.knapsack, values[:arms], costs, arms / 10 + 0.5))
        for arms in (1000, 100_000)
    }
    rules = [(sparse.kron(sparse.eye(1000), np.ones((1, 3))), 1, 1), (np.tile(costs, 1000), 0, 100.5)]
    solve = partial(
        optimize.milp, -values[:1000].ravel(), constraints=rules, integrality=1, options={"mip_rel_gap": 0}
    )
    yield Row("`knapsack`, 1,000 arms", ours[1000], "`scipy.optimize.milp`", best(solve, 1), 2)
    yield Row(
        "`knapsack`, 100,000 arms, budget 10,000", ours[100_000], "1,000 arms, scaled", 100 * ours[1000]
    )


def rows(quick: bool) -> Iterator[Row]:
    yield from against_jax(quick)
    if not quick:
        yield from against_arithmetic()
        yield from features()
        yield from knapsacks()


if __name__ == "__main__":
    report("Restless bandits", rows("--quick" in sys.argv))
