"""The event log in SQLite, on eventsourcing's recorders."""

import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any, Final

import msgspec
from eventsourcing.persistence import StoredEvent
from eventsourcing.sqlite import SQLiteAggregateRecorder, SQLiteApplicationRecorder

from .database import EventLog, Session, StoreError
from .holds import hold_on
from .sqlite import _FOLD, SQLiteConnections

_FOLD_SECONDS: Final = 0.4
_VERSIONS = msgspec.json.Decoder(dict[str, int | None])
_REFUSE: Final = "BEGIN SELECT RAISE(ABORT, 'stored_events is append-only'); END"


class _Recorder(SQLiteApplicationRecorder):
    def __init__(self, database: "SQLiteEventLog") -> None:
        super().__init__(database.datastore)
        self._database = database

    def insert_events(self, stored_events: Sequence[StoredEvent], **kwargs: Any) -> None:
        with self._database.writing() as session:
            session.insert(stored_events)


class SQLiteEventLog(SQLiteConnections, EventLog):
    """The SQLite adapter for `EventLog`."""

    position = "rowid"

    def recorders(self) -> tuple[SQLiteApplicationRecorder, SQLiteAggregateRecorder]:
        return _Recorder(self), SQLiteAggregateRecorder(self.datastore, "snapshots")

    def event_schema(self) -> list[str]:
        events, snapshots = self.recorders()
        return [
            *events.create_table_statements,
            *snapshots.create_table_statements,
            f"CREATE TRIGGER stored_events_no_update BEFORE UPDATE ON stored_events {_REFUSE}",
            f"CREATE TRIGGER stored_events_no_delete BEFORE DELETE ON stored_events {_REFUSE}",
            # INSERT OR REPLACE would delete a row without firing the trigger above.
            f"""CREATE TRIGGER stored_events_no_replace BEFORE INSERT ON stored_events WHEN EXISTS (
                    SELECT 1 FROM stored_events
                    WHERE originator_id = NEW.originator_id AND originator_version = NEW.originator_version
                ) OR EXISTS (SELECT 1 FROM stored_events WHERE rowid = NEW.rowid)
                {_REFUSE.replace("ABORT", "ROLLBACK")}""",
        ]

    def locked(self) -> AbstractContextManager[Session]:
        return self.writing()  # SQLite has one writer at a time.

    def check_appendable(self) -> None:
        """Any write would meet the file's one lock, but only an append meets a migration's trigger."""
        if hold := hold_on(self):
            raise StoreError(hold.explain(self.description))

    def versions(self, streams: list[str]) -> dict[str, int]:
        sql = """SELECT json_group_object(value, (
                     SELECT max(originator_version) FROM stored_events WHERE originator_id = value
                 )) FROM json_each(?)"""
        with self.reading() as session:
            found = _VERSIONS.decode(session.select(sql, msgspec.json.encode(streams).decode())[0][0])
        return {stream: version for stream, version in found.items() if version}

    def select_after(self, relation: str, after: Mapping[str, int]) -> list[tuple[str, int, str, bytes]]:
        sql = f"""SELECT e.originator_id, e.originator_version, e.topic, e.state
                  FROM json_each(?) j CROSS JOIN {relation} e
                  WHERE e.originator_id = j.key AND e.originator_version > j.value ORDER BY 2"""
        with self.reading() as session:
            return session.select(sql, msgspec.json.encode(after).decode())

    def fold_log_in_background(self) -> None:
        """Left to SQLite, one commit in twenty would wait while the log is copied into the file."""

        def fold() -> None:
            while not self.datastore.pool.closed:
                with suppress(StoreError), self.reading() as session:
                    session.select(_FOLD)
                    session.select(_FOLD)  # What was committed meanwhile.
                    self._nearly_folded = True
                time.sleep(_FOLD_SECONDS)

        threading.Thread(target=fold, name="checkpoint", daemon=True).start()
