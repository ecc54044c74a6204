"""The event log in SQLite, in eventsourcing's tables."""

import shutil
import sqlite3
import threading
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from typing import Final

import msgspec
from eventsourcing.sqlite import SQLiteAggregateRecorder, SQLiteApplicationRecorder, SQLiteDatastore

from ..runtime.errors import Finding
from .database import EventLog, NewRows, Session, StoreError, Versions
from .holds import hold_on
from .sqlite import FENCE_FUNCTION, SQLiteConnections

_CHECKPOINT_SECONDS: Final = 0.4
_IDLE_CHECKPOINT_SECONDS: Final = 30  # For what the heartbeat and other processes write.
_RESTART_PAGES: Final = 4000
_LOW_DISK_BYTES: Final = 2**30
_REFUSE: Final = "BEGIN SELECT RAISE(ABORT, 'stored_events is append-only'); END"
_ONLY_PRUNING_DELETES: Final = f"""CREATE TRIGGER stored_events_no_delete BEFORE DELETE ON stored_events
    WHEN OLD.rowid > (SELECT position FROM pruned) OR OLD.topic <> 'v1.Receipt' AND NOT EXISTS (
        SELECT 1 FROM stored_events
        WHERE originator_id = OLD.originator_id AND originator_version > OLD.originator_version
    ) {_REFUSE}"""


class SQLiteEventLog(SQLiteConnections, EventLog):
    position = "rowid"
    _committed: threading.Event | None = None  # Wakes the thread that checkpoints, if there is one.
    _restart_due = False

    def event_schema(self) -> list[str]:
        unopened = SQLiteDatastore(self.description, originator_id_type="text")
        return [
            *SQLiteApplicationRecorder(unopened).create_table_statements,
            *SQLiteAggregateRecorder(unopened, "snapshots").create_table_statements,
            f"CREATE TRIGGER stored_events_no_update BEFORE UPDATE ON stored_events {_REFUSE}",
            _ONLY_PRUNING_DELETES,
            # INSERT OR REPLACE would delete a row without firing the trigger above.
            f"""CREATE TRIGGER stored_events_no_replace BEFORE INSERT ON stored_events WHEN EXISTS (
                    SELECT 1 FROM stored_events
                    WHERE originator_id = NEW.originator_id AND originator_version = NEW.originator_version
                ) OR EXISTS (SELECT 1 FROM stored_events WHERE rowid = NEW.rowid)
                {_REFUSE.replace("ABORT", "ROLLBACK")}""",
        ]

    def upgrade_schema(self) -> list[str]:
        # The name is looked up as a statement is prepared, and never called, so the fence costs nothing.
        fence = f"WHEN 0 BEGIN SELECT {FENCE_FUNCTION}(); END"
        return [
            "DROP TRIGGER IF EXISTS stored_events_no_delete",
            _ONLY_PRUNING_DELETES,
            "DROP TRIGGER IF EXISTS stored_events_fence",
            "DROP TRIGGER IF EXISTS pulse_fence",
            f"CREATE TRIGGER stored_events_fence BEFORE INSERT ON stored_events {fence}",
            f"CREATE TRIGGER pulse_fence BEFORE UPDATE ON pulse {fence}",
        ]

    def findings(self) -> list[Finding]:
        found = [Finding("ok", "database", f"SQLite {sqlite3.sqlite_version} in {self.description}")]
        made = {name for (name,) in self.select("SELECT name FROM sqlite_master")}
        guards = {f"stored_events_no_{change}" for change in ("update", "delete", "replace")}
        if "stored_events" in made and (missing := guards - made):
            text = f"the trigger {min(missing)} is gone, so events can be changed"
            cure = "run `craps audit --all`, then `craps backup` and `craps restore` into a new folder"
            found.append(Finding("warning", "database", text, cure))
        if (free := shutil.disk_usage(self.path.parent).free) < _LOW_DISK_BYTES:
            text = f"the store's disk has {free // 2**20} MB free, and commands stop when it is full"
            found.append(Finding("warning", "database", text, "free some space, or move the folder"))
        return found

    def append(self, rows: NewRows, expected: Versions | None = None) -> None:
        with self.writing() as session:
            session.insert(rows, expected)

    def locked(self) -> AbstractContextManager[Session]:
        return self.writing()  # SQLite has one writer at a time.

    def check_appendable(self) -> None:
        """Any write would meet the file's one lock, but only an append meets a migration's trigger."""
        if hold := hold_on(self):
            raise StoreError(hold.explain(self.description))

    def versions(self, streams: list[str]) -> dict[str, int]:
        with self.autocommit() as session:
            return {stream: version for stream, version in session.versions(streams).items() if version}

    def select_after(self, relation: str, after: Mapping[str, int]) -> list[tuple[str, int, str, bytes]]:
        sql = f"""SELECT e.originator_id, e.originator_version, e.topic, e.state
                  FROM json_each(?) j CROSS JOIN {relation} e
                  WHERE e.originator_id = j.key AND e.originator_version > j.value ORDER BY 2"""
        return self.select(sql, msgspec.json.encode(after).decode())

    def checkpoint_in_background(self) -> None:
        """Otherwise one commit in twenty would wait while the whole log is copied into the file."""

        def keep_short() -> None:
            while not self.pool.closed:
                with suppress(StoreError):
                    if self.checkpoint() > _RESTART_PAGES:
                        self.checkpoint()  # What was committed meanwhile, so that the writer has little left.
                        self._restart_due = True
                time.sleep(_CHECKPOINT_SECONDS)
                committed.wait(_IDLE_CHECKPOINT_SECONDS)
                committed.clear()

        committed = self._committed = threading.Event()
        threading.Thread(target=keep_short, name="checkpoint", daemon=True).start()

    def _after_commit(self) -> None:
        if self._committed is None:
            super()._after_commit()
            return
        self._committed.set()
        if self._restart_due:  # The log restarts only if a writer finds all of it copied.
            self._restart_due = False
            with suppress(StoreError):
                self.checkpoint()
