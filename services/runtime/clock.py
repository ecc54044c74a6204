"""The machine's clock."""

from datetime import UTC, datetime

from ...domain.clock import Time, as_time


def now() -> Time:
    return as_time(datetime.now(UTC))
