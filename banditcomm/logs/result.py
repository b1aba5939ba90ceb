"""A plan: the call list, the model behind it and a summary."""

import csv
import html
import io
import os
import re
import textwrap
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from banditcomm.common import checks
from banditcomm.logs import targets
from banditcomm.logs.holdout import HeldOut
from banditcomm.results.tables import Table

_FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)[-=+@\t\r＝＋－＠]")


@dataclass(frozen=True)
class Summary:
    """What was read, what was skipped, how well the model predicts, and what the plan spends."""

    rows: int
    ids: int
    transitions: int
    period: float
    dated: bool  # if so, the period is in days
    states: list[dict[str, Any]]  # name, mean reward and transitions out of it
    actions: list[dict[str, Any]]  # name, cost, transitions under it, and ids that get it now
    features: list[str]
    skipped: list[str]
    held_out: HeldOut | None
    policy: str  # "whittle" or "lagrangian"
    budget: float
    spent: float
    notes: list[str]

    def __str__(self) -> str:
        states = (
            f"{s['name']} (reward {s['reward']:.4g}, {s['transitions']:,} transitions)" for s in self.states
        )
        actions = (
            f"{a['name']} (cost {a['cost']:g}, {a['transitions']:,} transitions)" for a in self.actions
        )
        given = ", ".join(f"{a['planned']:,} get {a['name']}" for a in self.actions[1:])
        score = "Whittle index" if self.policy == "whittle" else "Lagrangian gain"
        lines = [
            f"Read {self.rows:,} rows: {self.ids:,} ids and {self.transitions:,} transitions, with a period "
            f"of {self.period:.3g}{' days' if self.dated else ''}.",
            f"States: {', '.join(states)}.",
            f"Actions: {', '.join(actions)}.",
            *([f"Features: {', '.join(self.features)}."] if self.features else []),
            *([f"Skipped. {reason}." for reason in self.skipped] or ["Nothing was skipped."]),
            str(self.held_out or "The log is too short to hold any periods out."),
            f"Plan, by {score}: {given}, spending {self.spent:,.10g} of {self.budget:,.10g}.",
            *self.notes,
            "The scores are causal only if past actions were as good as random, given the state.",
        ]
        return "\n".join(textwrap.fill(line, 110, subsequent_indent="  ") for line in lines)


def _cells(column: np.ndarray) -> list[Any]:
    """Values for a CSV file. Text that a spreadsheet would run as a formula gets an apostrophe."""
    if column.dtype == bool:
        return np.where(column, "yes", "no").tolist()
    if column.dtype != object:
        return column.tolist()
    risky = {cell for cell in set(column) if isinstance(cell, str) and _FORMULA.match(cell)}
    return ["'" + cell if cell in risky else cell for cell in column] if risky else column.tolist()


@dataclass(frozen=True, repr=False, eq=False)
class Plan:
    """Who gets which action now. Ids that get one come first, and each group runs from the highest score.

    Attributes:
        columns: One array per column of the call list; `pandas.DataFrame(plan.columns)` is a data frame.
        summary: What was read and skipped, and the held-out test. Print it.
        counts: Each id's transitions (N, S, A, S), with states and actions in the summary's order.
        transitions: The estimated probabilities (N, S, A, S).
        rewards: The estimated rewards (N, S, A).
        sources: The files that were read, which saving never replaces.
    """

    columns: dict[str, np.ndarray]
    summary: Summary
    counts: np.ndarray
    transitions: np.ndarray
    rewards: np.ndarray
    sources: dict[str, Path]

    def __len__(self) -> int:
        return len(self.counts)

    def records(self) -> list[dict[str, Any]]:
        """The call list as one dict per id."""
        rows = zip(*(column.tolist() for column in self.columns.values()), strict=True)
        return [dict(zip(self.columns, row, strict=True)) for row in rows]

    def to_dict(self) -> dict[str, Any]:
        """What `banditcomm plan --json` prints."""
        test = self.summary.held_out
        return {
            "plan": self.records(),
            "summary": asdict(self.summary) | {"held_out": test and test._asdict()},
        }

    def to_csv(self) -> str:
        """The call list as CSV text."""
        writer = csv.writer(text := io.StringIO(), lineterminator="\n")
        writer.writerow(self.columns)
        writer.writerows(zip(*map(_cells, self.columns.values()), strict=True))
        return text.getvalue()

    def save(self, path: str | os.PathLike) -> None:
        """Write the call list to the CSV file `path`. A failure leaves an existing file as it was."""
        targets.write("path", targets.check_target("path", path, self.sources), self.to_csv().encode())

    def table(self, rows: int = 10) -> Table:
        """The top `rows` rows of the call list."""
        rows = checks.integer("rows", rows, 1, 10**9)
        top = zip(*(column[:rows].tolist() for column in self.columns.values()), strict=True)
        cells = [[f"{cell:.4g}" if j == 2 else str(cell) for j, cell in enumerate(row)] for row in top]
        return Table(
            "", list(self.columns), cells, f"... {len(self):,} ids in all" if len(self) > rows else ""
        )

    def __repr__(self) -> str:
        return f"{self.summary}\n\n{self.table()!r}"

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self.summary))}</pre>{self.table()._repr_html_()}"
