"""A log's rows as arrays, checked, sorted by id and time, and with each row once."""

import reprlib
from typing import NamedTuple

import numpy as np

from banditcomm.logs.columns import Column, Labels
from banditcomm.logs.sheet import Sheet
from banditcomm.logs.times import Clock, read_clock


class Rows(NamedTuple):
    ids: np.ndarray  # (N,), as typed
    arm: np.ndarray  # per row: a place in `ids`
    clock: Clock
    states: Labels
    actions: Labels
    rewards: np.ndarray | None  # per row, NaN if blank
    features: list[Labels]  # with one code per id: its last value that is not blank
    eligible: np.ndarray  # per id
    planned: np.ndarray  # per id: its last row with a state, or -1
    numbers: np.ndarray  # per row: its number in the log
    read: int
    skipped: list[str]

    def where(self, marked: np.ndarray) -> str:
        """The first of the marked rows, as a message names it."""
        row = np.flatnonzero(marked)[self.numbers[marked].argmin()]
        return f"row {self.numbers[row]} (id {reprlib.repr(self.ids[self.arm[row]])})"


def last_where(arm: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """Each arm's last marked row, or -1. `arm` is sorted, and holds every arm."""
    rows, last = np.flatnonzero(marked), np.full(arm[-1] + 1, -1)
    ends = rows[np.r_[np.diff(arm[rows]) > 0, True]] if len(rows) else rows
    last[arm[ends]] = ends
    return last


class _Reader:
    """Holds `order`: the sheet's row behind each row that we keep."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet, self.skipped = sheet, list[str]()
        self.order = np.empty(0, int)

    def skip(self, rows: np.ndarray, what: str) -> None:
        if len(rows):
            self.skipped.append(f"{what}: {len(rows):,}, the first at {self.sheet.where(int(rows.min()))}")

    def sort(self, arm: np.ndarray, clock: Clock, contents: dict[str, np.ndarray]) -> None:
        """Order the rows, and keep one of each id and time if its copies have the same `contents`."""
        sheet, keys = self.sheet, arm.astype(np.int64) * len(clock.ticks) + clock.codes
        order = np.argsort(keys, kind="stable")[np.count_nonzero(arm < 0) :]  # empty rows have negative keys
        copies = np.flatnonzero(np.diff(keys[order]) == 0) + 1
        before, after = order[copies - 1], order[copies]
        for role, values in contents.items():
            differ = (values[before] != values[after]) & ~(np.isnan(values[before]) & np.isnan(values[after]))
            if differ.any():
                one, other = sorted(int(rows[differ][0]) for rows in (before, after))
                raise sheet.error(
                    f"{sheet.where(one)} and {sheet.where(other)} conflict: {sheet.headings[role]} is "
                    f"{sheet.cell(role, one)} and {sheet.cell(role, other)}. Keep one row per id and period"
                )
        self.skip(np.maximum(before, after), "Repeated rows")
        self.order = np.delete(order, copies)

    def eligibility(self, column: Column, arm: np.ndarray) -> np.ndarray:
        answers, last = column.numbers(strict=False), self.order[last_where(arm, np.ones(len(arm), bool))]
        column.refuse(~np.isin(answers, (0, 1)), "but an id's last row must say yes or no (1 or 0)", last)
        return answers[column.codes[last]] == 1

    def latest(self, labels: Labels, arm: np.ndarray) -> Labels:
        codes = labels.codes[self.order]
        rows = last_where(arm, codes >= 0)
        return labels._replace(codes=np.where(rows >= 0, codes[rows], -1))


def read_rows(sheet: Sheet, date_format: str | None) -> Rows:
    columns = {role: Column(sheet, role, role in ("id", "state", "action")) for role in sheet.headings}
    reader, (arm, ids) = _Reader(sheet), columns["id"].ids()
    if not len(ids):
        raise sheet.error("has no rows with an id")
    clock, states = read_clock(columns["time"], date_format), columns["state"].labels()
    actions = columns["action"].labels(strict=False)
    filled = np.flatnonzero((arm >= 0) | (clock.codes >= 0) | (states.codes >= 0) | (actions.codes >= 0))
    columns["id"].refuse(columns["id"].each("text = ''"), "but every row needs an id", filled)
    columns["time"].refuse(columns["time"].blank, "but every row needs a time", filled)
    totals = columns["id"].each("uses = 1 AND lower(text) SIMILAR TO '(grand )?(totals?|sum):?'")
    columns["id"].refuse(totals, "which looks like a row of totals. Remove it")
    reader.skip(np.flatnonzero(arm < 0), "Empty rows")

    features = {role: column.labels() for role, column in columns.items() if role.startswith("features")}
    contents = {
        role: labels.codes for role, labels in {"state": states, "action": actions, **features}.items()
    }
    for role in sorted(columns.keys() & {"reward", "eligible"}):
        contents[role] = columns[role].numbers(strict=role == "reward")[columns[role].codes]
    reader.sort(arm, clock, contents)
    read, order = len(arm), reader.order
    arm, state, action = arm[order], states.codes[order], actions.codes[order]

    planned = last_where(arm, state >= 0)
    past = np.arange(len(arm)) < planned[arm]  # from an id's planned row on, its action may be anything
    if not actions.keys or not isinstance(actions.keys[0], str):
        column = columns["action"]
        column.refuse(
            np.isnan(column.numbers(strict=False)) & ~column.blank, "not a number like the rest", order[past]
        )
    reader.skip(order[state < 0], "Rows without a state")
    reader.skip(order[past & (state >= 0) & (action < 0)], "Steps without an action")
    if "reward" in contents:
        reader.skip(order[np.isnan(contents["reward"][order]) & (state >= 0)], "Blank rewards")
    if (planned < 0).any():
        reader.skip(order[np.searchsorted(arm, np.flatnonzero(planned < 0))], "Ids without any state")
    return Rows(
        ids=ids,
        arm=arm,
        clock=clock._replace(codes=clock.codes[order]),
        states=states._replace(codes=state),
        actions=actions._replace(codes=action),
        rewards=contents["reward"][order] if "reward" in contents else None,
        features=[reader.latest(labels, arm) for labels in features.values()],
        eligible=reader.eligibility(columns["eligible"], arm)
        if "eligible" in columns
        else np.ones(len(ids), bool),
        planned=planned,
        numbers=order + sheet.above + 1,
        read=read,
        skipped=reader.skipped,
    )
