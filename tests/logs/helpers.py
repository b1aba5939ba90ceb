import csv
import io

from banditcomm.logs.example import example_log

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
