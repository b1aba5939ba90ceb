"""`consensus` against the bound on any policy, and where pooling rewards could do harm."""

from itertools import product

import numpy as np

from banditcomm.papers.whisperer.published import SPREADS, TABLES
from banditcomm.papers.whisperer.runs import ENVS, EXTRA_SEEDS, Runs, paired
from banditcomm.restless.results import RmabResult
from banditcomm.results import stats
from banditcomm.results.stats import estimate
from banditcomm.results.tables import Table


def _gain(ours: RmabResult, theirs: RmabResult, method: str) -> str:
    return f"{estimate(np.subtract(*paired(ours.returns('consensus'), theirs.returns(method)))):+.1f}"


def _shortfalls(runs: Runs) -> Table:
    columns = []
    for env in ENVS:
        ours = runs.ours(env)
        bound = ours["upper_bound"]
        cells = {"The bound itself": f"{estimate(bound):.1f}"} | {
            name: f"{ours.shortfall(name):.1f}" for name in ("oracle", "consensus", "solo")
        }
        for method, preset in product(("no_noise", "comm", "no_comm"), runs.presets):
            cells[f"{method}, {preset}"] = f"{estimate(bound - runs.base(env, preset).returns(method)):.1f}"
        cells["consensus's gain on solo"] = f"{ours.difference('consensus', 'solo'):+.1f}"
        for preset in runs.presets:
            shortfalls = bound - ours.returns("consensus"), bound - runs.base(env, preset).returns("comm")
            cells[f"consensus / comm, {preset}"] = f"{stats.ratio(*shortfalls):.2f}"
        columns.append(cells)
    rows = [[name, *(cells[name] for cells in columns)] for name in columns[0]]
    title = f"Shortfall from the bound on any policy, {runs.base_seeds} seeds, with 95% intervals"
    return Table(title, ["Method", *(runs.ours(env).domain for env in ENVS)], rows)


def _harm(runs: Runs) -> Table:
    rivals, rows = list(product(("comm", "no_comm"), runs.presets)), []
    for env, spread in product(ENVS, SPREADS):
        changes = {"reward_spread": spread}
        ours = runs.consensus(env, changes, EXTRA_SEEDS)
        gains = (_gain(ours, runs.pair(env, preset, changes), method) for method, preset in rivals)
        rows.append([ours.domain, f"{spread:g}", *gains])
    title = f"Where true rewards differ: consensus's paired gain, {runs.count(EXTRA_SEEDS)} seeds"
    return Table(
        title, ["Domain", "Reward spread", *(f"Over {name}, {preset}" for name, preset in rivals)], rows
    )


def _judgements(runs: Runs) -> Table:
    rows = []
    for env in ENVS:
        variants = [
            c.changes for _, columns in TABLES.values() for c in columns if c.env == env and c.changes
        ]
        usual = [runs.consensus(env, changes) for changes in ({}, *variants)]
        faint = [[runs.consensus(env, {"noise_scale": scale}, EXTRA_SEEDS)] for scale in (0.05, 0.02)]
        spread = [runs.consensus(env, {"reward_spread": value}, EXTRA_SEEDS) for value in SPREADS]
        cells = []
        for results in usual, spread, *faint:
            right = np.concatenate(
                [(run["consensus.judged_noisy"] == run["noisy"]).ravel() for run in results]
            )
            cells.append(f"{right.sum():,} of {right.size:,}")
        rows.append([usual[0].domain, *cells])
    header = ["Domain", "The tables' settings", "Reward spread", "Noise scale 0.05", "Noise scale 0.02"]
    return Table("Arms that consensus rightly judged noisy or noise-free", header, rows)


def shortfalls(runs: Runs) -> list[Table]:
    return [_shortfalls(runs), _harm(runs), _judgements(runs)]
