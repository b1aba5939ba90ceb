"""How far each learner gets from random actions to `oracle`, on users' kinds of model. Nothing is timed."""

from typing import Any

import numpy as np
from numba import njit

import banditcomm
from banditcomm.papers.whisperer import own_models
from banditcomm.results import stats
from banditcomm.results.tables import Table

RUN: dict[str, Any] = {"seeds": 10, "eval_period": 600, "final_episodes": 300}


@njit
def _logistic(state: float, action: int, parameters: np.ndarray, uniform: float, normal: float) -> float:
    spread = parameters[0] * (state + 0.05) * (1 - state) - parameters[1] * action * state
    return min(max(state + spread + 0.02 * normal, 0.0), 1.0)


@njit
def _wear(state: float, action: int, parameters: np.ndarray, uniform: float, normal: float) -> float:
    return 1.0 if action == 2 else min(state * (1 - parameters[0] * uniform) + 0.1 * action, 1.0)


def models() -> dict[str, Any]:
    rng = np.random.default_rng(5)
    circulant = np.stack([(np.eye(4) + np.roll(np.eye(4), shift, axis=1)) / 2 for shift in (-1, 1)], axis=1)
    growth, wear = rng.uniform([0.1, 0.2], [0.6, 0.9], (15, 2)), rng.uniform(0.1, 0.6, 12)
    return {
        "maternal_health(20)": banditcomm.maternal_health(20),
        "circulant, 20 arms": banditcomm.FiniteModel(
            [circulant] * 20, [-1, 0, 0, 1], paid="current", budget=4
        ),
        **{
            name: own_models.make(name)
            for name in own_models.SHARED | own_models.PER_ARM
            if "200" not in name
        },
        "logistic spread": banditcomm.ContinuousModel(_logistic, growth, reward=lambda s: -100 * s, budget=4),
        "wear, three actions": banditcomm.ContinuousModel(
            _wear, wear, [0, 1, 3], reward=lambda s: s > 0.5, budget=5
        ),
    }


def share(model: Any, ends: Any, **settings: Any) -> str:
    floor, best = ends.returns("random_actions"), ends.returns("oracle")
    learned = banditcomm.rmab(model, methods="no_comm", **settings, **RUN).returns("no_comm")
    return f"{stats.ratio(100 * (learned - floor), best - floor):.0f}"


if __name__ == "__main__":
    rows = []
    for name, model in models().items():
        ends = banditcomm.rmab(model, methods="random_actions,oracle", **RUN)
        papers = share(model, ends, learner="c51", learning_rate=5e-4)
        rows.append([name, share(model, ends), share(model, ends, learner="tabular"), papers])
    header = ["Model", "fitted", "tabular", "c51 at the paper's rate"]
    print(Table("The % of the way from random actions to oracle", header, rows).markdown())
