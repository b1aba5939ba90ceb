"""Which of the printed scores `released` could have given, with separate and with shared optimizers."""

from collections.abc import Sequence

from banditcomm.papers.whisperer import scores
from banditcomm.papers.whisperer.published import TABLES, Column
from banditcomm.papers.whisperer.runs import NOISY_METHODS, TABLE_SEEDS, Runs
from banditcomm.papers.whisperer.scores import OPTIMIZERS, Cell
from banditcomm.restless.results import NAMES
from banditcomm.results.tables import Table

COUNTED = ("synthetic", "sis")  # our ARMMAN is a stand-in for the authors' private data
MAIN = "The main setting"


def _groups() -> dict[str, list[Column]]:
    """Every table repeats the main setting's column. Here each printed column appears once."""
    groups = {MAIN: [column for column in TABLES["table1"][1] if not column.changes]}
    for title, columns in TABLES.values():
        groups[title] = [column for column in columns if column.changes and column.env in COUNTED]
    return groups


def _cells(runs: Runs, column: Column, optimizer: str) -> list[Cell]:
    result = runs.variant(column.env, "released", column.changes | OPTIMIZERS[optimizer])
    return scores.judge(runs, column.scores, result, result, runs.base(column.env, "released"))


def _counts(runs: Runs) -> Table:
    groups = {title: [each for each in group if each.env in COUNTED] for title, group in _groups().items()}
    everything = [column for group in groups.values() for column in group]
    groups |= {f"All on {NAMES[env]}": [each for each in everything if each.env == env] for env in COUNTED}
    groups["All"] = everything
    found = {
        optimizer: {
            title: [cell for column in columns for cell in _cells(runs, column, optimizer)]
            for title, columns in groups.items()
        }
        for optimizer in OPTIMIZERS
    }
    for cells in found.values():
        for method in NOISY_METHODS:
            cells[f"All for {method}"] = [cell for cell in cells["All"] if cell.method == method]
    summaries = {"Inside": scores.count_inside, "Mean distance": scores.mean_distance}
    rows = [
        [title, *(summary(cells[title]) for summary in summaries.values() for cells in found.values())]
        for title in found["shared"]
    ]
    header = [f"{name}, {optimizer}" for name in summaries for optimizer in OPTIMIZERS]
    note = (
        "A table's row leaves out the main setting, which is counted once. The ARMMAN stand-in is left out. "
        "Distances are in points of score. Cells share seeds, starts and no_noise, so they miss together."
    )
    return Table("Printed scores inside their 95% prediction intervals", ["Cells", *header], rows, note)


def _details(runs: Runs, title: str, columns: Sequence[Column]) -> Table:
    rows = []
    for column in columns:
        labels = [runs.base(column.env, "released").domain, column.label]
        rows.append([*labels, "printed", *scores.by_method(column.scores)])
        for optimizer in OPTIMIZERS:
            rows.append([*labels, optimizer, *scores.by_method(_cells(runs, column, optimizer))])
    note = f"Scores under released, from {runs.count(TABLE_SEEDS)} seeds. {scores.METHOD_NOTE}"
    return Table(title, ["Domain", "Setting", "Optimizer", *NOISY_METHODS], rows, note)


def printed(runs: Runs) -> list[Table]:
    return [_counts(runs), *(_details(runs, title, columns) for title, columns in _groups().items())]
