"""Readings of Table 1, whose scores fall with the noise much faster than ours. We tried no others."""

from itertools import product
from typing import NamedTuple

import numpy as np

from banditcomm.papers.whisperer import scores
from banditcomm.papers.whisperer.printed import COUNTED
from banditcomm.papers.whisperer.published import JOB_SCRIPT, TABLES, Column
from banditcomm.papers.whisperer.runs import NOISY_METHODS, TABLE_SEEDS, Runs
from banditcomm.papers.whisperer.scores import OPTIMIZERS, Cell
from banditcomm.restless.results import NAMES
from banditcomm.results.tables import Table


class Reading(NamedTuple):
    name: str
    one_start: bool = False  # every column is scored against the first column's start
    job_script: bool = False  # its epochs are used, and we know them only for Synthetic
    scales: tuple[float, ...] = (1, 1.1, 1.2)


READINGS = (
    Reading("As described"),
    Reading("One start", one_start=True),
    Reading("Job script", job_script=True),
    Reading("One start, job script", one_start=True, job_script=True),
    Reading("One start, scales 1, 2, 3", one_start=True, scales=(1, 2, 3)),
)
_NOTE = (
    "One start: every column is scored against the first column's return when communication starts. "
    "Job script: {epochs} epochs, with communication from {comm_start}. Scales replace the noise's 1, 1.1 "
    "and 1.2. A fall is from the first column, in points of score, averaged over the five methods."
).format(**JOB_SCRIPT)


def _cells(runs: Runs, columns: list[Column], reading: Reading, optimizer: str) -> list[list[Cell]]:
    env = columns[0].env
    schedule = {name: runs.length(epoch) for name, epoch in JOB_SCRIPT.items() if reading.job_script}
    noises = [{} if scale == 1 else {"noise_scale": scale} for scale in reading.scales]
    results = [runs.variant(env, "released", noise | schedule | OPTIMIZERS[optimizer]) for noise in noises]
    no_noise = runs.no_noise(env, "released", schedule)
    return [
        scores.judge(runs, column.scores, result, results[0] if reading.one_start else result, no_noise)
        for column, result in zip(columns, results, strict=True)
    ]


def _falls(by_column: list[list[float]]) -> list[str]:
    first, *later = np.mean(by_column, axis=1)
    return [f"{first - score:.1f}" for score in later]


def readings(runs: Runs) -> list[Table]:
    summary, details = [], []
    for env in COUNTED:
        columns = [column for column in TABLES["table1"][1] if column.env == env]
        summary.append([NAMES[env], "Printed", "", "", "", *_falls([[*each.scores] for each in columns])])
        for column in columns:
            details.append([NAMES[env], "Printed", "", column.label, *scores.by_method(column.scores)])
        for reading, optimizer in product(READINGS, OPTIMIZERS):
            if reading.job_script and env != "synthetic":
                continue
            labels, by_column = (
                [NAMES[env], reading.name, optimizer],
                _cells(runs, columns, reading, optimizer),
            )
            cells = [cell for column in by_column for cell in column]
            falls = _falls([[cell.ours.value for cell in column] for column in by_column])
            summary.append([*labels, scores.count_inside(cells), scores.mean_distance(cells), *falls])
            for column, ours in zip(columns, by_column, strict=True):
                details.append([*labels, column.label, *scores.by_method(ours)])
    header, title = ["Domain", "Reading", "Optimizer"], f"under released, {runs.count(TABLE_SEEDS)} seeds"
    measures = ["Inside", "Mean distance", "Fall to 110%", "Fall to 120%"]
    return [
        Table(f"Readings of Table 1 {title}", [*header, *measures], summary, _NOTE),
        Table(f"Their scores {title}", [*header, "Column", *NOISY_METHODS], details, scores.METHOD_NOTE),
    ]
