"""The request fields that queries share, and paging."""

from collections.abc import Callable
from typing import Annotated, Final, TypeVar

from msgspec import Meta, field

from ..domain.clock import Time, parse_time
from ..domain.commands import Body
from ..domain.errors import Refusal

MAX_PAGE: Final = 1000
_END_OF_TIME: Final = "9999-12-31T23:59:59.999999Z"
_T = TypeVar("_T")

Moment = Annotated[str, Meta(max_length=64, description="An RFC 3339 time, or a date for its start in UTC.")]


class Ask(Body, frozen=True, kw_only=True):
    stale: Annotated[
        bool,
        Meta(description="Answer at once from what the read model has, without waiting for it to catch up."),
    ] = False


class AskPage(Ask, frozen=True, kw_only=True):
    after: Annotated[
        Annotated[str, Meta(max_length=512, pattern=r"^[ -~]*$(?!\n)")] | None,
        Meta(description="The `next` of the page before."),
    ] = None
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE, description="The most items on a page.")] = 100


class AskPeriod(AskPage, frozen=True, kw_only=True):
    start: Annotated[
        Moment | None,
        Meta(description="The period's start: an RFC 3339 time, or a date for its start in UTC."),
    ] = field(default=None, name="from")
    end: Annotated[Moment | None, Meta(description="The period's end, which is not part of it.")] = field(
        default=None, name="to"
    )

    def period(self) -> tuple[Time, Time]:
        """From the first time, up to but not including the second."""
        return _time("from", self.start) or "", _time("to", self.end) or _END_OF_TIME


def _time(name: str, text: str | None) -> Time | None:
    try:
        return None if text is None else parse_time(text)
    except ValueError:
        raise Refusal("bad_request", f"`{name}` must be a date (2030-01-31) or an RFC 3339 time") from None


def bad_cursor() -> Refusal:
    return Refusal("bad_request", "`after` must be the `next` of an earlier page of this query")


def number_in(cursor: str | None) -> int:
    if cursor is not None and not (cursor.isdigit() and len(cursor) <= 18):
        raise bad_cursor()
    return int(cursor or 0)


def page(items: list[_T], limit: int, cursor: Callable[[_T], str]) -> tuple[list[_T], str | None]:
    """Cut a list that was fetched with one item to spare, and give the cursor of the next page."""
    return (items[:limit], cursor(items[limit - 1])) if len(items) > limit else (items, None)
