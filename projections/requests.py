"""What queries share: the fields of their requests and replies, and paging."""

import re
from collections.abc import Callable
from datetime import date, datetime, tzinfo
from typing import Annotated, Final, TypeVar

from msgspec import Meta, field

from ..domain.clock import Time
from ..domain.commands import Body
from ..domain.errors import Refusal
from ..domain.meanings import means
from .zones import Span, TimeError, moment_of, span_from, zone_named

MAX_PAGE: Final = 1000
END_OF_TIME: Final = "9999-12-31T23:59:59.999999Z"
_DATE: Final = r"\d{4}-\d\d-\d\d"
_CLOCK: Final = r"[Tt ]\d\d:\d\d:\d\d(\.\d+)?([Zz]|[+-]\d\d:[0-5]\d)?"
_FORMS: Final = {
    "from": (f"{_DATE}({_CLOCK})?", "a date (2030-01-31) or an RFC 3339 time"),
    "day": (_DATE, "a date (2030-01-31)"),
    "month": (r"\d{4}-\d\d", "a month (2030-01)"),
}
_T = TypeVar("_T")

Moment = Annotated[str, Meta(max_length=64, description="An RFC 3339 time, or a date for its start in `tz`.")]
Start = Annotated[Moment | None, means("The period's start: an RFC 3339 time, or a date.")]
End = Annotated[Moment | None, means("The period's end, which is not part of it.")]
Zone = Annotated[
    str,
    Meta(max_length=64, description="The zone of dates, and of times with no offset, such as `Europe/Rome`."),
]
Cursor = Annotated[str, Meta(max_length=512, pattern=r"^[ -~]*$(?!\n)")]
After = Annotated[Cursor | None, means("The `next` of the page before.")]

# Of replies.
Wagered = Annotated[int, means("All that was placed, commission included.")]
Paid = Annotated[int, means("All payouts, returned stakes included.")]
Net = Annotated[int, means("The player's gain from settled bets, commission included.")]
Adjusted = Annotated[int, means("The sum of corrections, in the players' favour.")]
AtStake = Annotated[int, means("The stakes now on layouts.")]
NextPage = Annotated[str | None, means("The `after` of the following page; null on the last.")]
StartedAt = Annotated[Time, means("When the round started.")]
Rolls = Annotated[int, means("How many rolls the round has had.")]
CountedFrom = Annotated[
    str | None,
    means(
        "The start of what was counted: the period's, widened to a quarter of an hour. "
        "A date if that is midnight and `tz` is UTC; null if the period has no start."
    ),
]
CountedTo = Annotated[str | None, means("Likewise the end, which is not part of it.")]


class Ask(Body, frozen=True, kw_only=True):
    stale: Annotated[bool, means("Answer at once, without waiting for the read model to catch up.")] = False


class AskPage(Ask, frozen=True, kw_only=True):
    after: After = None
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE, description="The most items on a page.")] = 100


class AskPeriod(AskPage, frozen=True, kw_only=True):
    start: Start = field(default=None, name="from")
    end: End = field(default=None, name="to")
    tz: Zone = "UTC"

    def period(self) -> tuple[Time, Time]:
        """From the first time, up to but not including the second."""
        start, end = (
            None if text is None else span_in(name, text, self.tz)
            for name, text in (("from", self.start), ("to", self.end))
        )
        zone_of(self.tz)
        if start and end and start.start > end.start:
            raise Refusal("bad_request", f"`from` ({start.start}) is after `to` ({end.start})")
        if start and end and start == end and start.unit != "moment":
            message = f"the period is empty, because `to` is left out: give the {start.unit} after it"
            raise Refusal("bad_request", message)
        return start.start if start else "", end.start if end else END_OF_TIME


class AskHistory(AskPeriod, frozen=True, kw_only=True):
    newest_first: Annotated[bool, means("Reverse the order.")] = False


def zone_of(tz: str) -> tzinfo:
    try:
        return zone_named(tz)
    except TimeError as error:
        raise Refusal("bad_request", f"`tz`: {error}") from None


def span_in(name: str, text: str, tz: str) -> Span:
    """What the request's field `name` says. People's spellings are for the command line only."""
    zone = zone_of(tz)
    form, expected = _FORMS.get(name, _FORMS["from"])
    try:
        if not re.fullmatch(form, text, re.ASCII):
            raise ValueError(f"found {text!a}")
        if name == "month":
            return span_from(date.fromisoformat(f"{text}-01"), "month", zone)
        if len(text) == len("2030-01-31"):
            return span_from(date.fromisoformat(text), "day", zone)
        clock = datetime.fromisoformat(text.upper())
        moment = moment_of(clock.replace(tzinfo=None), clock.tzinfo or zone)
    except ValueError as error:
        raise Refusal("bad_request", f"`{name}` must be {expected}: {error}") from None
    return Span(moment, moment, "moment")


def bad_cursor() -> Refusal:
    return Refusal("bad_request", "`after` must be the `next` of an earlier page of this query")


def number_in(cursor: str | None) -> int:
    if cursor is not None and not (cursor.isdigit() and len(cursor) <= 18):
        raise bad_cursor()
    return int(cursor or 0)


class Keyset:
    """The SQL for a page in the order of some columns, of which the last is a number.

    A cursor is the last row's values of those columns, with slashes between them.
    """

    def __init__(self, columns: tuple[str, ...], after: str | None, *, reverse: bool = False) -> None:
        self.order = ", ".join(f"{column} DESC" if reverse else column for column in columns)
        self.condition, self.params = "TRUE", list[object]()
        if after is not None:
            *texts, number = after.split("/")
            if len(texts) != len(columns) - 1:
                raise bad_cursor()
            self.condition = f"({', '.join(columns)}) {'<' if reverse else '>'} ({'?, ' * len(texts)}?)"
            self.params = [*texts, number_in(number)]


def page(items: list[_T], limit: int, cursor: Callable[[_T], str]) -> tuple[list[_T], str | None]:
    """Cut a list that was fetched with one item to spare, and give the cursor of the next page."""
    return (items[:limit], cursor(items[limit - 1])) if len(items) > limit else (items, None)
