"""The fast gradient's contract: paired with `per_sample`, the mean final return differs by under 0.1%.

Eight arms share a budget of three, so that every Q value matters. At high rates and in long runs training is
chaotic: a change in the last digit moves a seed's final return by about 1%, whichever gradient is used.
Those rows need many seeds, so the mean over the last third of the evaluations, which is steadier, is given
too. `--effort` multiplies the seeds, and 1 takes about ten minutes.
"""

import argparse
from typing import Any

import numba
import numpy as np

import banditcomm
from banditcomm.results.stats import Estimate, estimate
from banditcomm.results.tables import Table

LIMIT = 0.1  # percent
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
    effort, rows = parser.parse_args().effort, []
    runs = [(env, env, *case) for case in CASES for env in ("synthetic", "armman")]
    for rate in 5e-4, 5e-3:
        runs.append(("a reward with a jump", jump_model(8), {"learning_rate": rate, "buffer": 600}, 30))
    for name, env, settings, seeds in runs:
        changes = ", ".join(f"{key} {value:g}" for key, value in settings.items())
        rows.append([name, changes, *compare(max(2, round(effort * seeds)), env=env, **settings)])
    header = ["Domain", "Settings", "Seeds", "Final (%)", "", "Last third (%)", "", "Nodes", "Q error (%)"]
    print(Table("The fast gradient's return, less per_sample's", header, rows).markdown())


if __name__ == "__main__":
    main()
