"""craps.services.engine.cache, as released."""

from ...services.engine.repository import (
    ACCOUNT_SNAPSHOT_EVENTS,
    MAX_ACCOUNTS,
    MAX_LAYOUTS,
    MAX_TABLES,
    TABLE_SNAPSHOT_EVENTS,
    RewoundError,
    Stream,
)
from ...services.engine.repository import Repository as Cache

__all__ = [
    "ACCOUNT_SNAPSHOT_EVENTS",
    "MAX_ACCOUNTS",
    "MAX_LAYOUTS",
    "MAX_TABLES",
    "TABLE_SNAPSHOT_EVENTS",
    "Cache",
    "RewoundError",
    "Stream",
]
