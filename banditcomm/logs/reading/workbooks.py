"""A workbook's sheet as CSV text, so that it is read by the same rules as any other file."""

import csv
import io
from pathlib import Path
from typing import Any

from banditcomm.common import checks
from banditcomm.common.checks import InputError
from banditcomm.logs.reading.sheet import HEADER_ROWS, Sheet

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def _as_shown(cell: Any) -> Any:
    """A workbook stores the id 12 as 12.0."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _choose(sheet: Sheet, tabs: dict[str, Any], wanted: str | None) -> str:
    """The name of the wanted tab, or else of the one whose header has the most of the wanted columns."""
    if wanted is not None:
        for name in tabs:
            if name.strip().casefold() == wanted.strip().casefold():
                return name
        raise InputError(
            "sheet", f"{sheet.name} has no sheet {wanted!r}; it has {', '.join(map(repr, tabs))}"
        )
    heads = {name: tab.to_python(nrows=HEADER_ROWS) for name, tab in tabs.items()}
    matches = {
        name: 0 if any(map(sheet.is_other_table, head)) else max(map(sheet.matches, head), default=-1)
        for name, head in heads.items()
    }
    best = [name for name in tabs if matches[name] == max(matches.values())]
    if len(best) > 1 and matches[best[0]] > 1:
        raise sheet.error(
            f"has the same columns in the sheets {', '.join(map(repr, best))}. Put the rows in one sheet, or "
            "choose the log's with --sheet"
        )
    return best[0]


def as_csv(sheet: Sheet, path: Path, wanted: str | None) -> str:
    calamine = checks.extra("python_calamine", sheet.name, "logs")
    try:
        with calamine.CalamineWorkbook.from_path(path) as workbook:
            tabs = {name: workbook.get_sheet_by_name(name) for name in workbook.sheet_names}
    except calamine.CalamineError as error:
        raise sheet.error(f"cannot be read as a workbook: {error}") from None
    name = _choose(sheet, tabs, wanted)
    if len(tabs) > 1:
        sheet.notes.append(f"The sheet {name!r} of {sheet.name} was read.")
    if not (rows := tabs[name].to_python(skip_empty_area=False)):
        raise sheet.error("is empty")
    csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL).writerows(map(_as_shown, row) for row in rows)
    return text.getvalue()
