"""SQLite, through eventsourcing's pool and recorders."""

import fcntl
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any, Final

import msgspec
from eventsourcing import persistence
from eventsourcing.persistence import StoredEvent
from eventsourcing.sqlite import (
    SQLiteAggregateRecorder,
    SQLiteApplicationRecorder,
    SQLiteConnection,
    SQLiteConnectionPool,
    SQLiteDatastore,
)
from msgspec.structs import astuple

from ...domain.clock import Time
from ...projections.model import Row
from .database import ConflictError, StoreError
from .holds import hold_on

_LOCK_SECONDS: Final = 4
_PATIENT_LOCK_SECONDS: Final = 60
_ROWS_PER_INSERT: Final = (128, 32, 8, 4, 3, 2, 1)  # Few shapes, so that each stays prepared.
_columns = attrgetter("originator_id", "originator_version", "topic", "state")
_FOLD: Final = "PRAGMA wal_checkpoint(PASSIVE)"
_FOLD_SECONDS: Final = 0.4
_VERSIONS = msgspec.json.Decoder(dict[str, int | None])
_REFUSE: Final = "BEGIN SELECT RAISE(ABORT, 'stored_events is append-only'); END"


def _widen(value: object) -> Any:
    """An integer that does not fit in 64 bits is kept as a blob of its digits."""
    return str(value).encode() if isinstance(value, int) and not -(2**63) <= value < 2**63 else value


class _BigSum:
    total = 0

    def step(self, value: int | bytes | None) -> None:
        self.total += int(value or 0)

    def finalize(self) -> Any:
        return _widen(self.total)


class _Pool(SQLiteConnectionPool):
    """The stock pool never sets `synchronous`, and caches one statement."""

    durable = True

    def _create_connection(self) -> SQLiteConnection:
        raw = sqlite3.connect(
            self.db_name,
            self.lock_timeout or 0,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=256,
        )
        raw.row_factory = sqlite3.Row
        raw.execute(f"PRAGMA synchronous = {'FULL' if self.durable else 'NORMAL'}")
        raw.execute("PRAGMA fullfsync = ON")  # On macOS a plain fsync stops at the drive's cache.
        raw.execute("PRAGMA cache_size = -16000")
        raw.execute("PRAGMA temp_store = MEMORY" if self.durable else "PRAGMA temp_store = DEFAULT")
        raw.execute(f"PRAGMA wal_autocheckpoint = {16_000 if self.durable else 2000}")
        raw.execute("PRAGMA journal_size_limit = 67108864")
        raw.create_function("big_add", 2, lambda a, b: _widen(int(a) + int(b)), deterministic=True)
        raw.create_aggregate("big_sum", 1, _BigSum)
        return SQLiteConnection(raw, self.max_age)


class _Datastore(SQLiteDatastore):
    @contextmanager
    def get_connection(self, *, commit: bool) -> Iterator[SQLiteConnection]:
        # SQLite's own lock is enough, and the pool's writer lock leaks when a connect fails.
        connection = self.pool.get_connection()
        try:
            yield connection
        finally:
            self.pool.put_connection(connection)


class _Session:
    def __init__(self, raw: sqlite3.Connection) -> None:
        self.cursor = raw.cursor()
        self.cursor.row_factory = None

    def select(self, sql: str, *params: object) -> list[tuple[Any, ...]]:
        return self.cursor.execute(sql, params).fetchall()

    def execute(self, sql: str, *params: object) -> int:
        return self.cursor.execute(sql, params).rowcount

    def merge(self, upsert: str, rows: Sequence[Row]) -> None:
        self._insert_all(upsert, len(rows), list(chain.from_iterable(map(astuple, rows))))

    def insert(self, events: Sequence[StoredEvent]) -> None:
        values = list(chain.from_iterable(map(_columns, events)))
        # OR ROLLBACK: no statement journal is needed, as a conflict ends the whole transaction.
        self._insert_all("INSERT OR ROLLBACK INTO stored_events VALUES {}", len(events), values)

    def _insert_all(self, statement: str, rows: int, values: list[Any]) -> None:
        """In few statements: each one gives up the interpreter's lock, and waits to get it back."""
        width, done = len(values) // max(1, rows), 0
        while left := rows - done:
            size = next(size for size in _ROWS_PER_INSERT if size <= left)
            sql, some = _for_rows(statement, size, width), values[done * width : (done + size) * width]
            try:
                self.cursor.execute(sql, some)
            except OverflowError:  # Raised before anything is written.
                self.cursor.execute(sql, [*map(_widen, some)])
            done += size


@cache
def _for_rows(statement: str, rows: int, width: int) -> str:
    return statement.replace("{}", ",".join([f"({','.join('?' * width)})"] * rows))


class _ViewSession(_Session):
    def select(self, sql: str, *params: object) -> list[tuple[Any, ...]]:
        rows = super().select(sql, *params)
        return [tuple(int(v) if type(v) is bytes else v for v in row) for row in rows]


class _Recorder(SQLiteApplicationRecorder):
    def __init__(self, database: "SQLite") -> None:
        super().__init__(database.datastore)
        self._database = database

    def insert_events(self, stored_events: Sequence[StoredEvent], **kwargs: Any) -> None:
        with self._database.writing() as session:
            session.insert(stored_events)


class SQLite:
    position = "rowid"
    column_types: Mapping[str, str] = {"str": "TEXT", "int": "INTEGER", "bool": "INTEGER", "total": "INTEGER"}
    table_options = " WITHOUT ROWID"
    _nearly_folded = False

    def __init__(self, path: Path, *, durable: bool, patient: bool = False) -> None:
        self.description = str(path)
        self.path = path.absolute()
        self._session = _Session if durable else _ViewSession
        pool = _Pool(db_name=str(self.path), lock_timeout=_PATIENT_LOCK_SECONDS if patient else _LOCK_SECONDS)
        pool.durable = durable
        self.datastore = _Datastore(str(self.path), originator_id_type="text")
        self.datastore.pool = pool
        # Changing the journal mode does not wait for a lock, so workers that start together take turns.
        folder = os.open(self.path.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            with self.reading() as session:
                session.select("PRAGMA journal_mode = WAL")
        finally:
            os.close(folder)

    @contextmanager
    def translating(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.IntegrityError, persistence.IntegrityError) as error:
            raise ConflictError(str(error)) from error
        except (sqlite3.Error, persistence.PersistenceError, persistence.EventSourcingError) as error:  # type: ignore[attr-defined]
            raise StoreError(f"{self.description}: {error}") from error

    @contextmanager
    def reading(self) -> Iterator[_Session]:
        with self.translating(), self.datastore.get_connection(commit=False) as connection:
            yield self._session(connection._sqlite_conn)

    @contextmanager
    def writing(self) -> Iterator[_Session]:
        with self.reading() as session:
            raw = session.cursor.connection
            session.execute("BEGIN IMMEDIATE")  # A deferred one can fail as "locked" without waiting.
            try:
                yield session
                raw.commit()
            except BaseException:
                raw.rollback()
                raise
            if self._nearly_folded:  # The log starts over only if a writer finds all of it folded in.
                self._nearly_folded = False
                with suppress(sqlite3.Error):
                    session.select(_FOLD)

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

    changing_schema = writing

    @contextmanager
    def frozen(self) -> Iterator[_Session]:
        with self.reading() as session:
            session.execute("BEGIN")
            try:
                yield session
            finally:
                session.execute("ROLLBACK")

    def has_table(self, name: str) -> bool:
        with self.reading() as session:
            return bool(session.select("SELECT 1 FROM sqlite_master WHERE name = ?", name))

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

    def append_alone(self, decide: Callable[[], Sequence[StoredEvent]]) -> None:
        with self.writing() as session:
            session.insert(decide())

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

    def upsert(self, relation: str, conflict: str) -> str:
        return f"INSERT OR ROLLBACK INTO {relation} AS old VALUES {{}} {conflict}"

    def add(self, stored: str, change: str) -> str:
        # A sum that overflows, or that reads a blob of such digits, comes out as a real.
        exact = f"typeof({stored} + {change}) = 'integer'"
        return f"""CASE WHEN {change} = 0 THEN {stored} WHEN {exact} THEN {stored} + {change}
                   ELSE big_add({stored}, {change}) END"""

    def shared_time(self, now: Time) -> Time:
        return now  # All the workers on one file are on one machine.

    def close(self) -> None:
        self.datastore.close()
