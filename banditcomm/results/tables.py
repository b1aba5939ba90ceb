"""Small tables for a terminal or a notebook, which also leave as Markdown, CSV or LaTeX."""

import csv
import html
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass

_FORMULA = re.compile(r"(?![-+]\d+(\.\d+)?(e[-+]\d+)?\Z)[-=+@\t\r＝＋－＠]")  # but not a signed number
_MARKUP = re.compile(r"[\\|*`]|<(?=\S)|\](?=\()")


def spreadsheet_text(cell: str) -> str:
    """The cell, after an apostrophe if a spreadsheet would otherwise run it as a formula."""
    return "'" + cell if _FORMULA.match(cell) else cell


def _one_line(text: str) -> str:
    return " ".join(text.splitlines())


def _markdown_text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", _one_line(text))


@dataclass(frozen=True, repr=False)
class Table:
    """Rows of text under a header. In every format, a cell is shown as written and never run as markup."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""

    def _grid(self, layout: str) -> str:
        from tabulate import tabulate  # not needed by a command that prints JSON

        return tabulate(self.rows, self.header, layout, disable_numparse=True)

    def __repr__(self) -> str:
        return "\n".join(filter(None, [self.title, self._grid("simple"), self.note]))

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(self.title)}</p>{self._grid('html')}<p>{html.escape(self.note)}</p>"

    def markdown(self) -> str:
        """The title, the table and the note. Cells are not padded, so one changed number changes one line."""
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        grid = "\n".join(f"| {' | '.join(map(_markdown_text, line))} |" for line in lines)
        return "\n\n".join(filter(None, [_markdown_text(self.title), grid, _markdown_text(self.note)]))

    def csv(self) -> str:
        """The header and the rows, as printed."""
        text = io.StringIO()
        csv.writer(text).writerows(map(spreadsheet_text, line) for line in [self.header, *self.rows])
        return text.getvalue()

    def latex(self) -> str:
        """A `tabular` for the booktabs package, under the title and the note as comments."""
        grid = self._grid("latex_booktabs").replace("|", r"\textbar{}")
        grid = re.sub(r"(?m)^ ([\[*])", r" {\1}", grid)  # these would be read as part of the \\ above them
        comments = [f"% {line}" for text in (self.title, self.note) for line in text.splitlines()]
        return "\n".join([*comments, grid])
