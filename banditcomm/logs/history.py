"""The steps in a log: which rows follow one another by one period, and what each id did in them."""

from typing import NamedTuple

import numpy as np

from banditcomm.common.checks import InputError
from banditcomm.logs.rows import Rows, last_where
from banditcomm.logs.times import is_one_period, usual_step, without_weekends


class Steps(NamedTuple):
    """Transitions, sorted by arm."""

    arm: np.ndarray
    cell: np.ndarray  # (state, action, next state), flattened
    time: np.ndarray
    shape: tuple[int, int, int, int]

    def counts(self, marked: np.ndarray | slice = slice(None)) -> np.ndarray:
        """How often each arm made each of the marked transitions: (N, S, A, S)."""
        flat = self.arm[marked].astype(np.int64) * np.prod(self.shape[1:]) + self.cell[marked]
        return np.bincount(flat, minlength=np.prod(self.shape)).reshape(self.shape).astype(float)

    def of(self, arms: np.ndarray) -> "Steps":
        """The steps of these sorted arms, renumbered from 0."""
        place = np.full(self.shape[0], -1, np.int32)
        place[arms] = np.arange(len(arms))
        kept = np.flatnonzero(place[self.arm] >= 0)
        return Steps(place[self.arm[kept]], self.cell[kept], self.time[kept], (len(arms), *self.shape[1:]))


class Timeline:
    """The log's period, and the rows (`starts`) whose id has a row one period later."""

    def __init__(self, rows: Rows, period: float | None, name: str) -> None:
        self.rows = rows
        known = rows.states.codes >= 0
        same = rows.arm[1:] == rows.arm[:-1]
        usable = same & known[1:] & known[:-1] & (rows.actions.codes[:-1] >= 0)
        if not usable.any():
            raise InputError(
                name, "has no transition: no id has a state and an action, and then another state"
            )
        self.times = rows.clock.ticks[rows.clock.codes]
        lengths = np.diff(self.times)
        self.period = period or usual_step(lengths[same])
        if rows.clock.dated and is_one_period(np.array(self.period)):
            self.times = without_weekends(rows.clock)[rows.clock.codes]
            lengths = np.diff(self.times)
        self.starts = np.flatnonzero(usable & is_one_period(lengths / self.period))
        self.gaps = np.count_nonzero(usable) - len(self.starts)
        if not len(self.starts):
            raise InputError("period", f"no id has two complete rows that are {self.period:g} apart")

    def steps(self, state: np.ndarray, action: np.ndarray, states: int, actions: int) -> Steps:
        rows, starts = self.rows, self.starts
        cell = (state[:-1] * actions + action[:-1]) * states + state[1:]
        return Steps(
            rows.arm[starts], cell[starts], rows.clock.codes[starts], (len(rows.ids), states, actions, states)
        )

    def periods_ago(self) -> np.ndarray:
        """The whole periods from each id's last state to now.

        Now is when the latest transition ended, so that one mistyped year cannot lift every id's gap.
        """
        periods = (self.times[self.starts + 1].max() - self.times[self.rows.planned]) / self.period
        return np.floor(np.clip(periods + 0.12, 0, 1e15)).astype(np.int64)  # February falls a little short

    def periods_rested(self, action: np.ndarray) -> np.ndarray:
        """The whole periods between each id's last action and now; infinite if it had none."""
        acted, planned, ago = action > 0, self.rows.planned, self.periods_ago()
        acted[planned[(ago == 0) & (planned >= 0)]] = False  # this is the action that we are choosing
        last = last_where(self.rows.arm, acted)
        since = ago + np.round((self.times[planned] - self.times[last]) / self.period)
        return np.where(last >= 0, np.maximum(since - 1, 0), np.inf)
