"""The Whisperer's Tables 1, 2, 3 and 5, with the paper's scores and raw returns beside ours."""

from collections import defaultdict
from collections.abc import Iterator

from banditcomm.papers.whisperer.published import TABLES, Column
from banditcomm.papers.whisperer.runs import NOISY_METHODS, TABLE_SEEDS, Runs
from banditcomm.results.stats import estimate, ratio
from banditcomm.results.tables import Table


def _rows(runs: Runs, column: Column) -> Iterator[list[str]]:
    env, changes, seeds = column.env, column.changes, runs.count(TABLE_SEEDS)
    cells: dict[str, list[str]] = defaultdict(list)
    for preset in runs.presets:
        result = runs.variant(env, preset, changes)
        finals = {method: result.returns(method)[:seeds] for method in NOISY_METHODS}
        finals["consensus"] = runs.consensus(env, changes).returns("consensus")[:seeds]
        finals["no_noise"] = runs.base(env, preset).returns("no_noise")[:seeds]
        finals["start"] = result.returns("no_comm", result.settings["comm_start"])[:seeds]
        room = finals["no_noise"] - finals["start"]
        for method, values in finals.items():
            score = ratio(100 * (values - finals["start"]), room)  # Remark 7, across runs that share seeds
            by_definition = {"no_noise": "100", "start": "0"}.get(method)
            cells[method] += [by_definition or f"{score:.0f}", f"{estimate(values):.1f}"]
    printed = dict(zip(NOISY_METHODS, map(str, column.scores), strict=False))
    for method, ours in cells.items():
        yield [result.domain, column.label, method, printed.get(method, ""), *ours]


def table(runs: Runs, name: str) -> list[Table]:
    title, columns = TABLES[name]
    ours = [f"{what}, {preset}" for preset in runs.presets for what in ("Score", "Return")]
    note = (
        f"Means of {runs.count(TABLE_SEEDS)} seeds, with 95% intervals. A score is Remark 7's percentage "
        "from start (the noisy arms' return when communication starts) to no_noise's final return."
    )
    rows = [row for column in columns for row in _rows(runs, column)]
    return [Table(title, ["Domain", "Setting", "Method", "Printed score", *ours], rows, note)]
