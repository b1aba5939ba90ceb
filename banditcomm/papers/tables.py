"""The Whisperer's Tables 1, 2, 3 and 5, with the paper's scores and raw returns beside ours."""

from collections import defaultdict
from collections.abc import Iterator

from banditcomm.papers.lab import NOISY_METHODS, TABLE_SEEDS, Lab
from banditcomm.papers.published import TABLES, Column
from banditcomm.restless.results import remark_7
from banditcomm.results.stats import estimate
from banditcomm.results.tables import Table


def _rows(lab: Lab, column: Column) -> Iterator[list[str]]:
    env, changes, seeds = column.env, column.changes, lab.count(TABLE_SEEDS)
    cells: dict[str, list[str]] = defaultdict(list)
    for preset in lab.presets:
        result = lab.variant(env, preset, changes)
        finals = {method: result.returns(method)[:seeds] for method in NOISY_METHODS}
        finals["consensus"] = lab.consensus(env, changes).returns("consensus")[:seeds]
        finals["no_noise"] = lab.base(env, preset).returns("no_noise")[:seeds]
        finals["start"] = result.returns("no_comm", result.settings["comm_start"])[:seeds]
        for method, values in finals.items():
            fixed = {"no_noise": "100", "start": "0"}.get(method)
            score = fixed or f"{remark_7(values, finals['start'], finals['no_noise']):.0f}"
            cells[method] += [score, f"{estimate(values):.1f}"]
    printed = dict(zip(NOISY_METHODS, map(str, column.scores), strict=False))
    for method, ours in cells.items():
        yield [result.domain, column.label, method, printed.get(method, ""), *ours]


def table(lab: Lab, name: str) -> list[Table]:
    title, columns = TABLES[name]
    ours = [f"{what}, {preset}" for preset in lab.presets for what in ("Score", "Return")]
    note = (
        f"Means of {lab.count(TABLE_SEEDS)} seeds, with 95% intervals. A score is Remark 7's percentage from "
        "start (the noisy arms' return when communication starts) to no_noise's final return."
    )
    rows = [row for column in columns for row in _rows(lab, column)]
    return [Table(title, ["Domain", "Setting", "Method", "Printed score", *ours], rows, note)]
