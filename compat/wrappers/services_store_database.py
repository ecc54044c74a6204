"""craps.services.store.database, as released."""

from typing import Protocol

from ...services.store.database import EventLog, ReadModelTables

__all__ = ["Database"]


class Database(EventLog, ReadModelTables, Protocol):
    """Both ports in one."""
