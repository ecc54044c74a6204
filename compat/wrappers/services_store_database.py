"""craps.services.store.database, as released."""

from typing import Protocol

from ...services.store.database import EventLog, ReadModelTables

__all__ = ["Database"]


class Database(EventLog, ReadModelTables, Protocol):
    """Both ports in one."""

    def fold_log_in_background(self) -> None:
        self.checkpoint_in_background()
