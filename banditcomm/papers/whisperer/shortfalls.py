"""Our methods against the bound on any policy, under the paper's noise."""

from banditcomm.papers.whisperer.runs import ENVS, Runs
from banditcomm.results.stats import estimate
from banditcomm.results.tables import Table


def shortfalls(runs: Runs) -> list[Table]:
    columns = []
    for env in ENVS:
        ours = runs.ours(env)
        right = ours["consensus.judged_noisy"] == ours["noisy"]
        columns.append(
            {
                "The bound itself": f"{estimate(ours['upper_bound']):.1f}",
                **{name: f"{ours.shortfall(name):.1f}" for name in ("oracle", "consensus", "solo")},
                "consensus's gain on solo": f"{ours.difference('consensus', 'solo'):+.1f}",
                "Arms that consensus judged rightly": f"{right.sum():,} of {right.size:,}",
            }
        )
    rows = [[name, *(cells[name] for cells in columns)] for name in columns[0]]
    title = f"Shortfall from the bound on any policy, {runs.base_seeds} seeds, with 95% intervals"
    return [Table(title, ["Method", *(runs.ours(env).domain for env in ENVS)], rows)]
