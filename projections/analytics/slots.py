"""Time slots, for the read models that keep sums by time.

A sum is kept for each quarter of an hour, since every zone's days start on one. It is kept again for each
UTC day, so that a long period reads few rows. The two kinds of slot sort apart, in one key column.
"""

from collections.abc import Iterable
from datetime import date, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import Final

from ...domain.clock import Time, as_time
from ...domain.errors import Refusal
from ..model import Row
from ..requests import END_OF_TIME, AskPeriod
from ..zones import local, start_of

Range = tuple[str, str]  # Of slots: from the first, up to but not including the second.

_MIDNIGHT: Final = "T00:00:00.000000Z"
_FIRST_DAY, _PAST_DAYS, _PAST_QUARTERS = "0", "a", "r"


@lru_cache(maxsize=256)  # A batch's events share a few moments.
def quarter_of(at: str) -> str:
    """The slot, such as q2026-12-22T14:30, of a time or of its minute."""
    return f"q{at[:14]}{int(at[14:16]) // 15 * 15:02}"


def day_of(quarter: str) -> str:
    return quarter[1:11]


def add(whole: Row, part: Row, columns: Iterable[str]) -> None:
    """Count a row's totals in those of a wider one."""
    for column in columns:
        setattr(whole, column, getattr(whole, column) + getattr(part, column))


def quarter_start(at: Time) -> Time:
    return quarter_of(at)[1:] + ":00.000000Z"


def widened(start: Time, end: Time) -> tuple[Time, Time]:
    """To whole quarters. As in `AskPeriod.period`, the open ends are "" and END_OF_TIME."""
    if (last := quarter_start(end)) != end:
        is_last = last == quarter_start(END_OF_TIME)
        end = END_OF_TIME if is_last else as_time(datetime.fromisoformat(last) + timedelta(minutes=15))
    return start and quarter_start(start), end


def stated(ask: AskPeriod) -> tuple[str | None, str | None]:
    """The widened period, for a reply: a bound at midnight in UTC is a date, unless another zone is asked."""
    start, end = widened(*ask.period())
    cut = _MIDNIGHT if ask.tz == "UTC" else ""
    return start.removesuffix(cut) or None, None if end == END_OF_TIME else end.removesuffix(cut)


def quarters(start: Time, end: Time) -> list[Range]:
    """The quarters of a widened period."""
    return [(quarter_of(start) if start else "q", _PAST_QUARTERS if end == END_OF_TIME else quarter_of(end))]


def cover(start: Time, end: Time) -> list[Range]:
    """The fewest slots that make up a widened period: its whole days, and the quarters at each end."""
    first_day, past_days = start[:10] or _FIRST_DAY, _PAST_DAYS if end == END_OF_TIME else end[:10]
    if start[:10] == end[:10]:
        return quarters(start, end)
    ends = []
    if start and not start.endswith(_MIDNIGHT):
        ends.append((quarter_of(start), f"q{first_day}U"))
        first_day += "U"  # Sorts after that day, and before the next.
    if end != END_OF_TIME and not end.endswith(_MIDNIGHT):
        ends.append((f"q{past_days}", quarter_of(end)))
    return [(first_day, past_days), *ends]


def local_days(utc_days: Iterable[str], start: Time, end: Time, zone: tzinfo) -> list[tuple[str, Time, Time]]:
    """Each of the zone's days that overlaps one of these, with the part of it that is in the period."""
    edges = (day + clock for day in utc_days for clock in (_MIDNIGHT, "T12:00:00Z", "T23:59:59Z"))
    days = []
    for day in sorted({local(edge, zone).date() for edge in edges}):
        first = start_of(day, zone)
        past = END_OF_TIME if day == date.max else start_of(day + timedelta(days=1), zone)
        if first != quarter_start(first):
            raise Refusal("bad_request", f"days in {zone} do not start on a quarter of an hour")
        if max(first, start) < min(past, end):
            days.append((day.isoformat(), max(first, start), min(past, end)))
    return days


def any_of(ranges: Iterable[Range]) -> str:
    """The SQL condition. Slots are made from checked times, so they can stand in the text."""
    return "(" + " OR ".join(f"slot >= '{low}' AND slot < '{high}'" for low, high in ranges) + ")"


def values_of(rows: Iterable[tuple[str, ...]]) -> str:
    """SQL for a table of slots and their labels, to join."""
    return "VALUES " + ", ".join("('" + "', '".join(row) + "')" for row in rows)


def having(**columns: str | None) -> tuple[str, list[object]]:
    """The SQL, to follow another condition, and the parameters for those of the values that are given."""
    given = {name: value for name, value in columns.items() if value is not None}
    return "".join(f" AND {name} = ?" for name in given), [*given.values()]
