"""The upper bound's accuracy and time. It prints its own tables: `python -m bench.bound`.

With no budget, or one that always suffices when acting never harms, the best policy is known. A long
simulation of that policy then gives the value that the bound should have.
"""

import math
import time
from typing import Any

import numba
import numpy as np

import banditcomm
from banditcomm.restless.defaults import resolve
from banditcomm.restless.models import truth
from banditcomm.restless.models.domains import DOMAINS
from banditcomm.restless.settings import RmabSettings
from banditcomm.results.tables import Table

ARMS, HORIZONS, ARM_STEPS = 6, (10, 100, 1000), 6_000_000


@numba.njit
def step(s: float, a: int, p: np.ndarray, u: float, z: float) -> float:
    """Each family's next state rises with the state and the action."""
    family, k = p[0], p[1]
    if family == 0:
        s += 0.004 * k * (2.5 * a - 1)
    elif family == 1:
        s += (0.05 * a - 0.02) * k * s * (1 - s)
    elif family == 2:
        s += 0.003 * k * (1 if s > 0.437 else -1) + 0.002 * a + 0.0005 * z
    elif family == 3:
        s = 0.0 if s == 0 else s - 0.002 * k + 0.003 * a + 0.01 * z
    elif family == 4:
        s = 0.3 * s if u < 0.004 * k * (2 - a - s) else s + 0.003 + 0.002 * z
    elif family == 5:
        s = 0.97 * s + 0.012 * k + 0.007 * a
    elif family == 6:
        s += (0.1 if u < 0.3 * k + 0.3 * a else -0.1) if z > -1 else 0.0
    else:
        s = 0.9 * s + (0.02 + 0.03 * a) * k * math.exp(0.8 * z) * (u > 0.2)
    return min(max(s, 0.0), 1.0)


FAMILIES = "drift", "logistic", "tipping point", "absorbing", "rare shocks", "fixed point", "steps", "skewed"
REWARDS: dict[str, Any] = {
    "linear": numba.njit(lambda s: s),
    "jump": numba.njit(lambda s: 1.0 * (s > 0.55)),
    "stairs": numba.njit(lambda s: math.floor(4 * s) / 4 + 0.2 * s * s if s < 1 else 0.95),
}


@numba.njit
def simulate(reward: Any, parameters: np.ndarray, action: int, horizon: int, generator: Any) -> np.ndarray:
    totals = np.zeros(ARM_STEPS // (horizon * len(parameters)))
    for episode in range(len(totals)):
        for own in parameters:
            state = np.float32((episode + generator.random()) / len(totals))  # evenly, for less noise
            for _ in range(horizon):
                state = np.float32(
                    step(np.float64(state), action, own, generator.random(), generator.normal())
                )
                totals[episode] += reward(np.float64(state))
    return totals


def bound(model: Any, horizon: int, **settings: Any) -> tuple[float, float, float]:
    """The bound, its stated error and the processor's seconds."""
    resolved = resolve(model, RmabSettings(eval_steps=horizon, **settings))
    arms, started = model.draw(0, resolved.arms), time.process_time()
    return *truth.upper_bound(model, resolved, arms), time.process_time() - started


def accuracy() -> Table:
    generator, rows = np.random.default_rng(0), []
    for family, name in enumerate(FAMILIES):
        parameters = np.c_[np.full(ARMS, family), generator.uniform(0.5, 1.5, ARMS)]
        found = []
        for k, (reward, horizon) in enumerate((r, h) for r in REWARDS.values() for h in HORIZONS):
            action = (k + family) % 2
            value, error, _ = bound(
                banditcomm.ContinuousModel(step, parameters, reward=reward), horizon, budget=action * ARMS
            )
            totals = simulate(reward, parameters, action, horizon, generator)
            miss, noise = abs(value - totals.mean()), 3 * np.diff(totals).std() / math.sqrt(2 * len(totals))
            found.append(np.array([miss, noise, error]) / (ARMS * horizon))
        miss, noise, error = np.array(found).T
        worst = [f"{each.max():.2%}" for each in (miss, noise, error)]
        rows.append([name, *worst, f"{(miss <= noise + error).sum()} of {len(miss)}"])
    header = ["Step", "Largest difference", "Simulation's 3 s.e.", "Largest stated error", "Within both"]
    return Table("The bound beside a simulation, as a share of arms x steps", header, rows)


def times() -> Table:
    generator, rows = np.random.default_rng(1), []
    models = {name: domain() for name, domain in DOMAINS.items()} | {"maternal": banditcomm.maternal_health()}
    for family, arms in (0, 10), (7, 10), (0, 300), (7, 300):
        parameters = np.c_[np.full(arms, family), generator.uniform(0.5, 1.5, arms)]
        models[f"{FAMILIES[family]}, {arms} arms"] = banditcomm.ContinuousModel(
            step, parameters, budget=arms // 5
        )
    for name, model in models.items():
        bound(model, 2)
        rows.append([name, *(f"{bound(model, horizon)[2]:.2f}" for horizon in HORIZONS)])
    return Table("Seconds for the bound", ["Model", *(f"{horizon:,} steps" for horizon in HORIZONS)], rows)


if __name__ == "__main__":
    for table in accuracy, times:
        print(table().markdown(), end="\n\n", flush=True)
