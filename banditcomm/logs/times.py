"""From a time column to a clock, and from the clock to periods."""

from typing import NamedTuple

import numpy as np

from banditcomm.common.checks import InputError
from banditcomm.logs.columns import Column

# DuckDB's own detection picks day or month first silently, so we ask it for each reading and compare them.
_WORDS = r"regexp_replace(text, '[-./, ]+', ' ', 'g')"
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_PLAIN = ["%Y %m", "%Y %m %d", "%m %Y", "%b %Y", "%B %Y", "%G W%V"]
_NAMED = ["%d %b %y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"]
_ORDERS = (["%d %m %y", "%d %m %Y"], ["%m %d %y", "%m %d %Y"], ["%y %m %d"])


class Clock(NamedTuple):
    ticks: np.ndarray  # the distinct times, rising; days since 1970 if they are dates
    codes: np.ndarray  # per row: a place in `ticks`, or -1 for a blank
    dated: bool


def _days(column: Column, timestamp: str, **parameters: object) -> np.ndarray:
    written = f"if(regexp_matches(text, '[0-9]'), {timestamp}, NULL)"  # DuckDB takes words such as "epoch"
    days = column.each(f"coalesce(epoch({written}) / 86400, 'nan')", **parameters)
    return np.where(np.abs(days) < 150_000, days, np.nan)  # a year of 26 is a misreading


def _spelled(column: Column, formats: list[str]) -> np.ndarray:
    return _days(column, f"try_strptime({_WORDS}, {[date + clock for date in formats for clock in _CLOCKS]})")


def _either(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(first), second, first)


def _dates(column: Column) -> np.ndarray:
    days = _days(column, "TRY_CAST(text AS TIMESTAMPTZ)")
    if (np.isnan(days) == column.blank).all():
        return days
    days = _either(_either(days, _spelled(column, _PLAIN)), _spelled(column, _NAMED))
    readings = [_either(days, _spelled(column, order)) for order in _ORDERS]
    best = min(readings, key=lambda reading: np.isnan(reading).sum())
    column.refuse(
        np.isnan(best) & ~column.blank,
        "not a number or a date like the others. Correct it, or set the date format, such as %d/%m/%Y",
    )
    for reading in readings:
        if (np.isnan(reading) == column.blank).all():
            column.refuse(
                (reading != best) & ~column.blank,
                "and the order of day, month and year is ambiguous. Set the date format, such as %d/%m/%Y",
            )
    return best


def _packed(column: Column, numbers: np.ndarray) -> np.ndarray | None:
    """Days for numbers that are all like 20260131, 202601 or week 202652, whose steps jump at New Year."""
    for low, high, form in [
        (19000101, 21991231, "%Y%m%d"),
        (190001, 219912, "%Y%m"),
        (190001, 219953, "%G%V"),
    ]:
        if low <= np.nanmin(numbers) and np.nanmax(numbers) <= high and not (numbers % 1 > 0).any():
            days = _days(column, f"try_strptime(TRY_CAST(text AS BIGINT)::VARCHAR, '{form}')")
            if (np.isnan(days) == column.blank).all():
                return days
    return None


def read_clock(column: Column, date_format: str | None) -> Clock:
    if date_format is not None:
        try:
            times, dated = _days(column, "try_strptime(text, $form)", form=date_format), True
        except Exception as error:  # DuckDB is an optional import, so its error class is not at hand
            raise InputError("date_format", str(error).splitlines()[0][:200]) from None
        column.refuse(np.isnan(times) & ~column.blank, f"which does not fit the format {date_format}")
    elif column.is_numeric() and not column.each(r"text SIMILAR TO '\d+[. ]+\d+[. ]+\d+.*'").any():
        days = _packed(column, numbers := column.numbers())
        times, dated = (numbers, False) if days is None else (days, True)
    else:
        times, dated = _dates(column), True
    ticks = np.unique(times[~np.isnan(times)])
    places = np.where(np.isnan(times), -1, np.searchsorted(ticks, times))
    return Clock(ticks, places.astype(np.int32)[column.codes], dated)


def usual_step(steps: np.ndarray) -> float:
    """The length of a period: the shortest step between an id's rows that is half as common as any."""
    lengths, uses = np.unique(steps, return_counts=True)
    bins = np.round(20 * np.log(lengths / lengths[0])).astype(int)  # steps within 5% count together
    totals = np.bincount(bins, uses)
    near = is_one_period(lengths / lengths[np.argmax(2 * totals[bins] >= totals.max())])
    return float(np.average(lengths[near], weights=uses[near]))


def is_one_period(periods: np.ndarray) -> np.ndarray:
    """Months differ in length and visits slip a day, so a step need only be nearest to one period."""
    return (periods > 0.51) & (periods < 1.49)


def without_weekends(clock: Clock) -> np.ndarray:
    """A daily log's ticks in working days if it never has a weekend, so that Monday follows Friday."""
    days = np.floor(clock.ticks).astype("datetime64[D]")
    if not clock.dated or not np.is_busday(days).all():
        return clock.ticks
    return np.busday_count(days[0], days) + clock.ticks % 1
