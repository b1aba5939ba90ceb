"""The log by periods: each id's visits, the transitions between them, and where it stands now."""

from typing import NamedTuple

import numpy as np

from banditcomm.common.checks import InputError
from banditcomm.logs.reading.calls import Calls
from banditcomm.logs.reading.rows import Rows, last_where
from banditcomm.logs.timeline import faults
from banditcomm.logs.timeline.actions import Events, gather_actions
from banditcomm.logs.timeline.calendars import Calendar, Visits, choose_calendar, number_periods

_MOST_BLANK = 0.2  # with a larger share of blank actions, a blank probably means that nothing was done


class Timeline(NamedTuple):
    """A visit is an id's first row with a state in a period. The present is period 0."""

    rows: Rows
    period: float  # its length
    visits: np.ndarray  # places in `rows`
    periods: np.ndarray  # per visit
    actions: np.ndarray  # per visit: what was done in its period, or -1 if that is unknown
    starts: np.ndarray  # the visits that begin a transition
    events: Events
    arms: np.ndarray  # the ids that have a state
    last_rows: np.ndarray  # per arm: the row of its last state
    last_periods: np.ndarray  # per arm


def _with_present_at_0(periods: np.ndarray) -> np.ndarray:
    """A few early entries for the next period do not yet make it the present."""
    early = 4 * np.count_nonzero(periods == 0) < np.count_nonzero(periods == -1)
    return periods + 1 if early else periods


def _find_periods(
    rows: Rows, acted: np.ndarray, period: float | None
) -> tuple[Calendar, np.ndarray, np.ndarray]:
    """The calendar, the rows that have a state, and their periods."""
    stated = np.flatnonzero(rows.states.codes >= 0)
    visits = Visits(rows.arm[stated], rows.clock.codes[stated], acted[stated])
    if not (visits.arm[1:] == visits.arm[:-1]).any():
        raise InputError(
            rows.name, "has no transition: no id has a state and an action, and then another state"
        )
    faults.refuse_wrapped_numbers(rows)
    calendar = choose_calendar(rows.clock, visits, period)
    periods = number_periods(calendar, rows.clock, visits)
    faults.check_stray_times(rows, stated, periods)
    if period is None:
        faults.refuse_weekly_decisions(rows, calendar, visits, rows.states.codes[stated])
        faults.refuse_lost_steps(rows, calendar, stated, periods)
    return calendar, stated, _with_present_at_0(periods)


def _skip_blank_actions(rows: Rows, starts: np.ndarray, known: np.ndarray, blank_action: str | None) -> None:
    """Count the rows `starts` whose action is not `known`, or refuse them if they are many."""
    blank = starts[~known]
    if blank_action is None and (len(blank) > max(_MOST_BLANK * len(starts), 5) or not known.any()):
        raise InputError(
            "blank_action",
            f"{len(blank):,} of {len(starts):,} steps have a blank action, the first at {rows.where(blank)}. "
            "Give --blank-action rest if nothing was done in them, or --blank-action unknown to skip them",
        )
    if not known.any():
        raise InputError(rows.name, "has no transition: every step's action is blank")
    rows.skip(blank, "Steps without an action")


def build_timeline(
    rows: Rows, resting: np.ndarray, calls: Calls | None, period: float | None, blank_action: str | None
) -> Timeline:
    """Sort the log into periods. `resting` marks the action labels that do nothing."""
    acted = np.r_[~resting, False][rows.actions.codes]
    calendar, stated, periods = _find_periods(rows, acted, period)
    arm = rows.arm[stated]
    first = np.r_[True, (arm[1:] != arm[:-1]) | (np.diff(periods) > 0)]
    visits, periods, arm = stated[first], periods[first], arm[first]
    same = arm[1:] == arm[:-1]
    consecutive = np.r_[same & (np.diff(periods) == 1), False]
    if not consecutive.any():
        raise InputError("period", f"no id has two complete rows that are {calendar.length:g} apart")

    acting = None if calls is None else calls.take(~resting[calls.action])
    actions, events = gather_actions(rows, calendar, visits, periods, acted, acting)
    last_rows = last_where(rows.arm, rows.states.codes >= 0)
    arms = np.flatnonzero(last_rows >= 0)
    timeline = Timeline(
        rows=rows,
        period=calendar.length,
        visits=visits,
        periods=periods,
        actions=actions,
        starts=np.flatnonzero(consecutive & (actions >= 0)),
        events=events,
        arms=arms,
        last_rows=last_rows[arms],
        last_periods=periods[np.r_[~same, True]],
    )
    rows.skip(np.flatnonzero(rows.states.codes < 0), "Rows without a state")
    rows.skip(np.searchsorted(rows.arm, np.flatnonzero(last_rows < 0)), "Ids without any state")
    rows.skip(stated[~first], "Further states within one period")
    if rows.rewards is not None:
        rows.skip(visits[np.isnan(rows.rewards[visits])], "Blank rewards")
    if gaps := int(np.count_nonzero(same & ~consecutive[:-1])):
        rows.skipped.append(
            f"Steps that are not one period long, as they pass over a missing state: {gaps:,}"
        )
    _skip_blank_actions(rows, visits[consecutive], actions[consecutive] >= 0, blank_action)
    used = int(np.count_nonzero(~resting[actions[timeline.starts]]))
    if lost := _past_actions(timeline) - used:
        rows.skipped.append(f"Actions that lack a state in their own period or the next: {lost:,}")
        if period is None:
            faults.refuse_lost_actions(rows, calendar, lost, used, gaps / np.count_nonzero(same))
    return timeline


def _past_actions(timeline: Timeline) -> int:
    """The periods with an action, from each id's first visit to before its last."""
    arm, period, _ = timeline.events
    place = np.searchsorted(timeline.arms, arm)
    first_periods = timeline.periods[np.searchsorted(timeline.rows.arm[timeline.visits], timeline.arms)]
    past = (period >= first_periods[place]) & (period < timeline.last_periods[place])
    order = np.lexsort((period[past], arm[past]))
    repeats = (np.diff(arm[past][order]) == 0) & (np.diff(period[past][order]) == 0)
    return int(np.count_nonzero(past) - np.count_nonzero(repeats))


def note_late_calls(timeline: Timeline) -> None:
    """A table of calls that starts well after the log may be a new programme, or only a new record of one."""
    first, last = int(timeline.periods.min()), int(timeline.periods.max())
    if (silent := int(timeline.events.period.min(initial=last)) - first) > max(2, (last - first) / 5):
        timeline.rows.notes.append(
            f"The first action comes {silent:,} periods after the log begins, and all those count as rest. "
            "If actions went unrecorded then, the effect is understated: start the log with the calls."
        )
