"""The fast gradient's contract: paired with `per_sample`, the mean final return differs by under 0.1%.

Eight arms share a budget of three, so that every Q value matters. Once one decision differs, two runs gather
different samples, and a seed's final return moves by about 1% either way. Seeing 0.1% through that takes
thousands of seeds. With `--same-samples` the arms train on random actions at a fixed price, so that only the
gradient differs, and a few seeds are enough. The mean over the last third of the evaluations is given too.
A verdict is open if its 95% interval reaches past 0.1%. `--effort` multiplies the seeds; 1 takes ten minutes.
"""

import argparse
from typing import Any

import numba
import numpy as np

import banditcomm
from banditcomm.results.stats import Estimate, estimate
from banditcomm.results.tables import Table

LIMIT = 0.1  # percent
SAME_SAMPLES = {"epsilon": 1, "epsilon_decay": 1, "price": 0.1, "eval_episodes": 10}
CASES: list[tuple[dict[str, Any], int]] = [  # settings, and seeds
    ({}, 4),
    ({"epochs": 5000, "buffer": 400}, 12),
    ({"learning_rate": 1e-2, "buffer": 600}, 60),
    ({"hidden": 128, "buffer": 300}, 12),
    ({"buffer": 100}, 100),
    ({"buffer": 20}, 200),
    ({"epochs": 5000, "learning_rate": 1e-2, "buffer": 100}, 40),
]


@numba.njit
def walk(state: float, action: int, parameters: np.ndarray, uniform: float, normal: float) -> float:
    return min(max(state + (2 * action - 1) * parameters[0] + parameters[1] * normal, 0.0), 1.0)


def jump_model(arms: int) -> Any:
    """Walks that are paid 1 above a threshold that is not the edge of a noise cell, and 0 below it."""
    parameters = np.c_[np.linspace(0.02, 0.2, arms), np.full(arms, 0.12)]
    return banditcomm.ContinuousModel(walk, parameters, reward=lambda state: float(state > 0.503))


def verdict(difference: Estimate) -> str:
    if difference.low is None or difference.high is None:
        return "open"
    if difference.low > LIMIT or difference.high < -LIMIT:
        return "MISSED"
    return "met" if difference.low > -LIMIT and difference.high < LIMIT else "open"


def compare(seeds: int, **settings: Any) -> list[str]:
    epochs = settings.get("epochs", 600)
    settings = {
        "arms": 8,
        "budget": 3,
        "learner": "c51",
        "eval_episodes": 30,
        "final_episodes": 300,
    } | settings
    settings |= {"methods": "no_comm", "eval_period": epochs // 60, "seeds": seeds}
    fast, slow = (banditcomm.rmab(gradient=kind, threads=1, **settings) for kind in ("fast", "per_sample"))
    percents = 100 * (fast["no_comm.returns"] - slow["no_comm.returns"]) / slow.returns("no_comm").mean()
    final, late = estimate(percents[:, -1]), estimate(percents[:, -20:].mean(axis=1))
    refinement = f"{fast['no_comm.nodes'].mean():.0f}", f"{100 * fast['no_comm.q_error'].max():.2g}"
    return [str(seeds), f"{final:+.3f}", verdict(final), f"{late:+.3f}", verdict(late), *refinement]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--effort", type=float, default=1)
    parser.add_argument("--same-samples", action="store_true")
    arguments, rows = parser.parse_args(), []
    common = SAME_SAMPLES if arguments.same_samples else {}
    runs = [(env, env, *case) for case in CASES for env in ("synthetic", "armman")]
    for rate in 5e-4, 5e-3:
        runs.append(("a reward with a jump", jump_model(8), {"learning_rate": rate, "buffer": 600}, 30))
    for name, env, settings, seeds in runs:
        changes = ", ".join(f"{key} {value:g}" for key, value in settings.items())
        seeds = max(3, round(arguments.effort * seeds))
        rows.append([name, changes, *compare(seeds, env=env, **settings, **common)])
    header = ["Domain", "Settings", "Seeds", "Final (%)", "", "Last third (%)", "", "Nodes", "Q error (%)"]
    print(Table("The fast gradient's return, less per_sample's", header, rows).markdown())


if __name__ == "__main__":
    main()
