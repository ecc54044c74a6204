"""craps.projections.days, as released."""

from datetime import date, timedelta
from typing import Final

from ...projections.requests import AskPeriod

__all__ = ["Days", "days_of", "within"]

Days = tuple[str | None, str | None]  # From the first, up to but not including the second.

_MIDNIGHT: Final = "T00:00:00.000000Z"


def days_of(ask: AskPeriod) -> Days:
    """Every day that the period touches."""
    start, end = ask.period()
    last = date.fromisoformat(end[:10])
    if not end.endswith(_MIDNIGHT):
        if last == date.max:
            return start[:10] or None, None
        last += timedelta(days=1)
    return start[:10] or None, last.isoformat()


def within(days: Days, **columns: str | None) -> tuple[str, list[object]]:
    """The SQL and its parameters for rows of these days, with these values in these columns."""
    wanted = {"day >= ?": days[0], "day < ?": days[1]} | {f"{name} = ?": v for name, v in columns.items()}
    given = {condition: value for condition, value in wanted.items() if value is not None}
    return " AND ".join(given) or "1 = 1", [*given.values()]
