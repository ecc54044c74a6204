"""craps.services.store.sqlite, as released."""

from pathlib import Path

from ...services.store.sqlite import SQLiteReadModels
from ...services.store.sqlite_log import SQLiteEventLog

__all__ = ["SQLite"]


class SQLite(SQLiteEventLog, SQLiteReadModels):
    def __init__(self, path: Path, *, durable: bool, patient: bool = False) -> None:
        self.durable = durable
        self._session = (SQLiteEventLog if durable else SQLiteReadModels)._session
        super().__init__(path, patient=patient)

    def fold_log_in_background(self) -> None:
        self.checkpoint_in_background()
