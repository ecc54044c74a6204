"""Times as people type and read them. Nothing is guessed: text with two meanings is refused.

Each function takes the zone by name, and raises TimeError with a message for the person.
"""

import calendar
import re
import unicodedata
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Final

from ...domain.clock import Time, as_time
from ...projections.zones import Span, TimeError, Unit, local, moment_of, span_from, zone_named

_DAYS_AWAY: Final = {"yesterday": -1, "today": 0, "tomorrow": 1}
_EXAMPLES: Final = "write it as 2026-12-22, 2026-12-22 14:30, 22 Dec 2026, 2026-12 or yesterday"
_DASHES: Final = str.maketrans(dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-"))

_OFFSET: Final = r"(?: ?(?P<offset>z|utc|gmt|(?:utc|gmt)?[+-]\d\d?(?::?\d\d)?))?"
_WITH_CLOCK: Final = re.compile(
    r"(?P<date>.+?)(?:,? |,? at |(?<=\d)t)(?P<hour>\d\d?)(?=:| ?[ap]\.?m)"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?)?"
    rf"(?: ?(?P<half>[ap])\.?m\.?)?{_OFFSET}"
)
_COMPACT_CLOCK: Final = re.compile(
    r"(?P<date>\d{8}|\d{4}-\d\d-\d\d|\d{4}-?w\d\d-?\d)[t ](?P<hour>\d\d)"
    rf"(?:(?P<minute>\d\d)(?:(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?)?{_OFFSET}"
)
_DATE_WITH_OFFSET: Final = re.compile(r"(?P<date>\d{4}-\d\d-\d\d) ?(?P<offset>z|utc|gmt|[+-]\d\d:\d\d)")


def show_time(moment: Time | None, tz: str = "UTC") -> str:
    """To the second, in a form that `read_span` takes. A clock time that comes twice has its offset."""
    if not moment:
        return ""
    clock = local(moment, zone_named(tz))
    twice = clock.utcoffset() != clock.replace(fold=1 - clock.fold).utcoffset()
    return clock.isoformat(" ", "seconds")[: None if twice else 19]


def zone_name(tz: str) -> str:
    """As a heading shows it."""
    return str(zone_named(tz))


def show_period(start: Time | None, end: Time | None, tz: str = "UTC") -> str:
    ends = [f"{word} {show_time(moment, tz)}" for word, moment in (("from", start), ("up to", end)) if moment]
    return f"{' '.join(ends)} ({zone_name(tz)})" if ends else "all time"


def read_span(text: str, tz: str = "UTC", now: Time | None = None) -> Span:
    """The moment, day, month or year that the text names. An offset in the text wins over `tz`."""
    zone, now = zone_named(tz), now or as_time(datetime.now(UTC))
    visible = "".join(c for c in unicodedata.normalize("NFKC", text) if unicodedata.category(c) != "Cf")
    plain = " ".join(visible.translate(_DASHES).lower().split())
    try:
        return Span(now, now, "moment") if plain == "now" else _span(plain, zone, local(now, zone).date())
    except TimeError:
        raise
    except (ValueError, OverflowError) as error:
        raise TimeError(f"cannot read {text[:80]!r} as a time: {error}") from None


def _span(text: str, zone: tzinfo, today: date) -> Span:
    found = _WITH_CLOCK.fullmatch(text) or _COMPACT_CLOCK.fullmatch(text) or _DATE_WITH_OFFSET.fullmatch(text)
    parts = found.groupdict() if found else {"date": text}
    if parts.get("offset"):
        zone = zone_named(parts["offset"])
    first, unit = _date(parts["date"], today)
    if "hour" not in parts:
        return span_from(first, unit, zone)
    if unit != "day":
        raise ValueError("a time of day needs a whole date")
    moment = moment_of(_clock(first, parts), zone)
    return Span(moment, moment, "moment")


def _clock(day: date, parts: dict[str, str]) -> datetime:
    hour, minute, second = (int(parts[name] or 0) for name in ("hour", "minute", "second"))
    microsecond = int((parts["fraction"] or "").ljust(6, "0")[:6])
    if half := parts.get("half"):
        if not 1 <= hour <= 12:
            raise ValueError("with am or pm the hour is 1 to 12")
        hour = hour % 12 + 12 * (half == "p")
    if (hour, minute, second, microsecond) == (24, 0, 0, 0):
        day, hour = day + timedelta(days=1), 0
    return datetime.combine(day, time(hour, minute, second, microsecond))


def _date(text: str, today: date) -> tuple[date, Unit]:
    """The first day of what the text names."""
    if text in _DAYS_AWAY:
        return today + timedelta(days=_DAYS_AWAY[text]), "day"
    if text in ("this month", "last month"):
        first = today.replace(day=1)
        return (first if text == "this month" else (first - timedelta(days=1)).replace(day=1)), "month"
    if re.fullmatch(r"(19|2\d)\d{6}|\d{4}-?w\d\d-?\d", text):
        return date.fromisoformat(text.upper()), "day"
    if not re.fullmatch(r"[a-z\d][a-z\d ,./-]*", text):
        raise ValueError(_EXAMPLES)
    words = re.findall(r"\d+|[a-z]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b|\bof\b", "", text))
    if words and (weekday := _number_of(words[0], calendar.day_name[:])):
        day, unit = _calendar_date(words[1:])
        if unit != "day" or day.isoweekday() != weekday:
            raise ValueError(f"{day} is a {day:%A}")
        return day, unit
    return _calendar_date(words)


def _calendar_date(words: list[str]) -> tuple[date, Unit]:
    numbers = [_number_of(word, calendar.month_name[1:]) if word.isalpha() else int(word) for word in words]
    # A letter for each word: a year, a month's name, or a small number.
    shape = "".join(
        ("m" if number else "?") if word.isalpha() else {1: "n", 2: "n", 4: "y"}.get(len(word), "?")
        for word, number in zip(words, numbers, strict=True)
    )
    match shape, numbers:
        case "y", [year]:
            return date(year, 1, 1), "year"
        case ("yn" | "ym", [year, month]) | ("ny" | "my", [month, year]):
            return date(year, month, 1), "month"
        case ("ynn" | "ymn", [year, month, day]) | ("nmy", [day, month, year]) | ("mny", [month, day, year]):
            return date(year, month, day), "day"
        case "nny", [one, other, year]:
            month, day = sorted((one, other))
            if 0 < month < day <= 12:
                meanings = f"{date(year, other, one)} (day first) or {date(year, one, other)} (month first)"
                raise ValueError(f"it could be {meanings}; write one of those")
            return date(year, month, day), "day"
    if len(words) > 1 and set(shape) <= {"n", "m"}:
        raise ValueError("it needs a year of four digits")
    raise ValueError(_EXAMPLES)


def _number_of(word: str, names: list[str]) -> int:
    """Which of the names, from 1, the word is short for; or 0."""
    return next((n for n, name in enumerate(names, 1) if len(word) > 2 and name.lower().startswith(word)), 0)
