import csv
import io

import numpy as np
import pandas as pd
from click.testing import CliRunner

from banditcomm.cli import plan as commands
from banditcomm.logs.example import example_log, simulate
from bench import cohorts

HEADER, *BODY = csv.reader(io.StringIO(example_log(ids=12, weeks=14, seed=3)))


def write(folder, rows=BODY, header=HEADER, name="log.csv", **dialect):
    path = folder / name
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **{"lineterminator": "\n"} | dialect).writerows([header, *rows])
    return path


def changed(column, change, rows=BODY):
    """The rows with `change` applied to every cell of a column that is not blank."""
    j = HEADER.index(column)
    return [[*row[:j], row[j] and change(row[j]), *row[j + 1 :]] for row in rows]


def with_cell(number, column, text, rows=BODY):
    """The rows with one cell replaced. `number` is the row's line in the file."""
    rows = [list(row) for row in rows]
    rows[number - 2][HEADER.index(column)] = text
    return rows


def by_id(result):
    return {record["id"]: record for record in result.records()}


def scores(result):
    return {record["id"]: record["score"] for record in result.records()}


def frame(states, actions, **more):
    arm, time = np.indices(states.shape).reshape(2, -1)
    columns = {"state": states, "action": actions} | more
    return pd.DataFrame({"id": arm, "time": time} | {name: x.ravel() for name, x in columns.items()})


def run(*arguments, command=commands.plan):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)


def said(result):
    """The summary on one line."""
    return " ".join(str(result.summary).split())


def called(result):
    """The ids that get an action, in the list's order."""
    return result.columns["id"][: len(result) - result.summary.actions[0]["planned"]].tolist()


def cohort_log(make, arms, weeks, share=0.15, seed=0):
    """A simulated cohort, and the log of random calls to it."""
    rng = np.random.default_rng(seed)
    cohort = make(rng, arms)
    return cohort, cohorts.frame(cohort, *simulate(cohort.transitions, weeks, share, rng))
