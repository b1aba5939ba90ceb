"""A log's cells as text in DuckDB, whether they came from CSV, Parquet or a data frame.

Nothing that a user wrote enters a query as code: paths and formats are parameters, and columns are
addressed by position.
"""

import glob
import os
import re
import reprlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from banditcomm.common import checks
from banditcomm.common.checks import InputError

# DuckDB finds the separator. Then every line becomes a row of text, so that no guess of DuckDB's can skip a
# row or strip an id's zeros.
_DIALECT = """encoding = $encoding, parallel = $parallel, header = false, null_padding = true,
    strict_mode = false, hive_partitioning = false, comment = '', quote = '"', escape = '"'"""
_SNIFF = f"SELECT Delimiter, len(Columns) FROM sniff_csv($path, all_varchar = true, {_DIALECT})"
_CSV = f"read_csv($path, auto_detect = false, delim = $separator, columns = $columns, {_DIALECT})"
MAX_BYTES, MAX_ROWS = 10**10, 2 * 10**8
_HEADER_ROWS = 50
_PARQUET = (".parquet", ".pq")
ENCODINGS = ("utf-8", "utf-16", "latin-1")


def _key(name: Any) -> str:
    return " ".join(str(name or "").split()).casefold()


def _row_pattern(separator: str, width: int, time: int) -> str:
    """A regular expression for a line break and then a row of the log, with a digit early in its time."""
    mark = re.escape(separator)
    inside = rf"[^\r\n{mark}]"
    cells = [rf"{inside}{{0,10}}\d{inside}*" if j == time else f"{inside}*" for j in range(width)]
    return r"[\r\n]" + mark.join(cells[: max(time + 1, min(width - 1, 50))])


def _faults(cells: list[str], width: int) -> str:
    """SQL for two signs of a broken line, each behind a cheaper test that nearly always settles it.

    A cell beyond the header betrays a stray separator, and a cell that holds a whole row an open quote.
    """
    beyond, split = ", ".join(cells[width:]), " OR ".join(f"contains({cell}, $separator)" for cell in cells)
    return (
        f"if(coalesce({beyond}) IS NULL, false, trim(concat({beyond})) <> '') AS spilled, "
        f"if({split}, regexp_matches(concat({', '.join(cells)}), $whole_row), false) AS open"
    )


class Sheet:
    """The table `cells`, with a text column for each role, such as `id` or `features0`."""

    def __init__(
        self, database: Any, name: str, wanted: Mapping[str, str], optional: Collection[str]
    ) -> None:
        self.database, self.name, self._wanted, self._optional = database, name, wanted, optional
        self.above = 0  # rows of `cells` before the data: a CSV file's titles and header
        self.headings: dict[str, str] = {}
        self.id_type: type = str

    def rows(self, query: str, **parameters: Any) -> list[tuple]:
        return self.database.execute(query, parameters).fetchall()

    def error(self, problem: str) -> InputError:
        return InputError(self.name, problem)

    def cell(self, role: str, row: int) -> str:
        """A cell as a message shows it. `row` counts the data from 0."""
        return reprlib.repr(
            self.rows(f'SELECT "{role}" FROM cells WHERE rowid = {row + self.above}')[0][0] or ""
        )

    def where(self, row: int) -> str:
        return f"row {row + self.above + 1} (id {self.cell('id', row)}, time {self.cell('time', row)})"

    def _locate(self, header: Sequence[Any]) -> dict[str, int]:
        """Each role's column, ignoring letter case and spaces."""
        places: dict[str, int] = {}
        for role, name in self._wanted.items():
            argument = role.rstrip("0123456789")
            found = [j for j, heading in enumerate(header) if _key(heading) == _key(name)]
            if len(found) > 1:
                raise InputError(argument, f"{self.name} has {len(found)} columns named {name!r}")
            if found:
                places[role], self.headings[role] = found[0], str(header[found[0]]).strip()
            elif role not in self._optional:
                if sum(map(bool, header)) == 1:
                    raise self.error("does not split into columns. Check its separators, quotes and encoding")
                present = ", ".join(reprlib.repr(heading) for heading in header[:30] if heading)
                raise InputError(argument, f"{self.name} has no column {name!r}; its columns are {present}")
        return places

    def _find_header(self, head: list[tuple]) -> tuple:
        """The first of the top rows with the most of the wanted names. Titles may come above it."""
        if not any(map(any, head)):
            raise self.error("is empty")
        names = set(map(_key, self._wanted.values()))
        header = max(head, key=lambda row: len(names.intersection(map(_key, row))))
        self.above = head.index(header) + 1
        return header

    def _refuse(self, fault: str, problem: str) -> None:
        first = self.rows(f"SELECT min(rowid) FROM cells WHERE {fault} AND rowid >= {self.above}")[0][0]
        if first is not None:
            raise self.error(f"{self.where(first - self.above)} {problem}")

    def load_csv(self, path: str, encoding: str) -> None:
        source: dict[str, Any] = {"path": path, "encoding": encoding, "parallel": False}
        separator, found = self.rows(_SNIFF, **source)[0]
        cells = [f"c{j}" for j in range(found + 1)]
        source |= {"separator": separator, "columns": dict.fromkeys(cells, "VARCHAR")}
        header = self._find_header(self.rows(f"FROM {_CSV} LIMIT {_HEADER_ROWS}", **source))
        places = self._locate(header)
        columns = ", ".join(f'c{j} AS "{role}"' for role, j in places.items())
        width = max(j for j, heading in enumerate(header) if heading) + 1
        whole_row = _row_pattern(separator, width, places["time"])
        create = f"CREATE TABLE cells AS SELECT {columns}, {_faults(cells, width)} FROM {_CSV}"
        try:
            self.rows(create, whole_row=whole_row, **source | {"parallel": True})
        except Exception as error:  # DuckDB reads line breaks inside cells on one thread only
            if "parallel" not in str(error).partition("Possible")[0].lower():
                raise
            self.rows(create, whole_row=whole_row, **source)
        self._refuse("open", "has a quote that is not closed, so that later rows fall inside one cell")
        self._refuse(
            "spilled", f"has more cells than the header's {width}; quote any that holds {separator!r}"
        )

    def load_typed(self, source: str, **parameters: Any) -> None:
        header, types = zip(
            *(row[:2] for row in self.rows(f"DESCRIBE FROM {source}", **parameters)), strict=True
        )
        places = self._locate(header)
        if self.rows(f"SELECT count(*) FROM {source}", **parameters)[0][0] > MAX_ROWS:
            raise self.error(f"is over the limit of {MAX_ROWS:,} rows; keep its recent periods only")
        kind = types[places["id"]]
        self.id_type = (
            int if kind.endswith(("INT", "INTEGER")) else float if kind in ("FLOAT", "DOUBLE") else str
        )
        columns = ", ".join(f'#{j + 1}::VARCHAR AS "{role}"' for role, j in places.items())
        self.rows(f"CREATE TABLE cells AS SELECT {columns} FROM {source}", **parameters)


def _reason(error: Exception) -> str:
    """DuckDB's diagnosis, without its advice on options that our users cannot set."""
    text = str(error)
    if "not utf-8 encoded" in text.lower() or "invalid unicode" in text.lower():
        return "it is not UTF-8 text. Save it as CSV UTF-8, or set the encoding to latin-1 or utf-16"
    first, *others = text.partition("Possible")[0].strip().splitlines()
    return ". ".join(line[:200] for line in [first, *others[-1:]])


@contextmanager
def open_sheet(
    log: Any, wanted: Mapping[str, str], optional: Collection[str], encoding: str
) -> Iterator[Sheet]:
    """Load the `wanted` columns, given by role, from a path or a data frame."""
    is_path = isinstance(log, str | os.PathLike)
    name = os.fsdecode(log) if is_path and log else "log"
    duckdb = checks.extra("duckdb", name, "logs")
    if is_path and not os.path.isfile(log):
        raise InputError(name, "is not a file" if os.path.exists(log) else "no such file")
    if is_path and os.path.getsize(log) > MAX_BYTES:
        raise InputError(name, f"is over the limit of {MAX_BYTES / 1e9:g} GB; keep its recent periods only")
    if not is_path and not hasattr(log, "columns"):
        raise InputError("log", f"must be a path or a data frame, got {reprlib.repr(log)}")
    with duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""}) as database:
        sheet = Sheet(database, name, wanted, optional)
        try:
            database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            if not is_path:
                database.register("frame", log)
                sheet.load_typed("frame")
            elif (suffix := Path(log).suffix.lower()) in (".xlsx", ".xls", ".ods", ".numbers"):
                raise sheet.error("is a workbook; save its sheet as CSV")
            elif suffix in _PARQUET:
                source = "read_parquet($path, hive_partitioning = false)"
                sheet.load_typed(source, path=glob.escape(os.path.abspath(log)))
            else:
                sheet.load_csv(glob.escape(os.path.abspath(log)), encoding)
            yield sheet
        except duckdb.Error as error:
            raise sheet.error(f"cannot be read: {_reason(error)}") from None
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # this is how DuckDB reports Ctrl-C
                raise KeyboardInterrupt from None
            raise
