"""SQLite: connections from eventsourcing's pool, and the read models' tables."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, Final

import msgspec
from eventsourcing import persistence
from eventsourcing.sqlite import SQLiteConnection, SQLiteConnectionPool
from msgspec import Struct
from msgspec.structs import astuple

from ...projections.model import Row
from ..runtime.files import locking
from .database import COLUMNS, FORMAT, ConflictError, Connections, Entry, NewRows, StoreError, Versions

_LOCK_SECONDS: Final = 4
_TOOL_LOCK_SECONDS: Final = 60
_ROWS_PER_INSERT: Final = (128, 32, 8, 4, 3, 2, 1)  # Few shapes, so that each stays prepared.
_BEGIN: Final = "BEGIN IMMEDIATE"  # A deferred transaction can fail as "locked" without waiting.
_CACHE_BYTES: Final = 4 * 2**20  # Of pages, for each connection.
_WAL_BYTES: Final = 32 * 2**20  # A longer write-ahead log is checkpointed, and then cut back to this.
# The read models' log is synced only at a checkpoint, and an append's own sync waits for the disk meanwhile.
_UNSYNCED_WAL_BYTES: Final = 4 * 2**20
# An upgraded store's triggers name this function, so a connection without it cannot append.
FENCE_FUNCTION: Final = f"needs_craps_format_{FORMAT}"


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
    """The stock pool never sets `synchronous`, caches one statement, and lends its connections in turn."""

    def __init__(self, db_name: str, lock_timeout: int = _LOCK_SECONDS, *, durable: bool = True) -> None:
        super().__init__(db_name=db_name, lock_timeout=lock_timeout)
        self.durable, self.wal_limit = durable, _WAL_BYTES if durable else _UNSYNCED_WAL_BYTES
        self._last = threading.local()

    def _get_connection(self, timeout: float = 0.0) -> SQLiteConnection:
        """The one that this thread had last, if it is free: a commit empties every other one's page cache."""
        with self._put_condition:
            last = getattr(self._last, "connection", None)
            if last and last in self._pool:
                self._pool.remove(last)
                self._pool.appendleft(last)
            connection = self._last.connection = super()._get_connection(timeout)
            return connection

    def _create_connection(self) -> SQLiteConnection:
        raw = sqlite3.connect(
            self.db_name,
            timeout=self.lock_timeout or 0,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=256,
        )
        raw.row_factory = sqlite3.Row
        raw.execute(f"PRAGMA synchronous = {'FULL' if self.durable else 'NORMAL'}")
        raw.execute("PRAGMA fullfsync = ON")  # On macOS a plain fsync stops at the drive's cache.
        raw.execute(f"PRAGMA cache_size = -{_CACHE_BYTES // 1024}")
        raw.execute("PRAGMA temp_store = MEMORY" if self.durable else "PRAGMA temp_store = DEFAULT")
        raw.execute("PRAGMA wal_autocheckpoint = 0")  # SQLite's own would not be safe: see `checkpoint`.
        raw.execute(f"PRAGMA journal_size_limit = {self.wal_limit}")
        raw.create_function(FENCE_FUNCTION, 0, int, deterministic=True)
        raw.create_function("big_add", 2, lambda a, b: _widen(int(a) + int(b)), deterministic=True)
        raw.create_aggregate("big_sum", 1, _BigSum)
        return SQLiteConnection(raw, self.max_age)


class _Session:
    """The SQLite adapter for `Session`."""

    def __init__(self, raw: sqlite3.Connection) -> None:
        self.cursor = raw.cursor()
        self.cursor.row_factory = None

    def select(self, sql: str, *params: object) -> list[tuple[Any, ...]]:
        return self.cursor.execute(sql, params).fetchall()

    def execute(self, sql: str, *params: object) -> int:
        return self.cursor.execute(sql, params).rowcount

    def merge_all(self, upserts: Mapping[str, Sequence[Row]]) -> None:
        for upsert, rows in upserts.items():
            self._insert_all(upsert, rows)

    def versions(self, streams: list[str]) -> dict[str, int]:
        """With 0 for each that does not exist."""
        sql = """SELECT json_group_object(value, (
                    SELECT coalesce(max(originator_version), 0) FROM stored_events WHERE originator_id = value
                 )) FROM json_each(?)"""
        found = self.select(sql, msgspec.json.encode(streams).decode())[0][0]
        return msgspec.json.decode(found, type=dict[str, int])

    def insert(self, rows: NewRows, expected: Versions | None = None, into: str = "stored_events") -> None:
        if expected and self.versions([*expected]) != expected:
            raise ConflictError("a stream is not at the expected version")
        # OR ROLLBACK: no statement journal is needed, as a conflict ends the whole transaction.
        self._insert_all(f"INSERT OR ROLLBACK INTO {into} VALUES {{}}", rows)

    def copy_in(self, entries: Sequence[Entry]) -> None:
        sql = f"INSERT INTO stored_events (rowid, {COLUMNS}) VALUES (?, ?, ?, ?, ?)"
        self.cursor.executemany(sql, entries)

    def _insert_all(self, statement: str, rows: Sequence[Struct]) -> None:
        """In few statements: each one gives up the interpreter's lock, and waits to get it back."""
        done = 0
        while left := len(rows) - done:
            size = next(size for size in _ROWS_PER_INSERT if size <= left)
            some = [*chain.from_iterable(map(astuple, rows[done : done + size]))]
            sql = _for_rows(statement, size, len(some) // size)
            try:
                self.cursor.execute(sql, some)
            except OverflowError:  # Raised before anything is written.
                self.cursor.execute(sql, [*map(_widen, some)])
            done += size


@cache
def _for_rows(statement: str, rows: int, width: int) -> str:
    return statement.replace("{}", ",".join([f"({','.join('?' * width)})"] * rows))


class _ReadModelSession(_Session):
    """For read models, whose totals may be too large for SQLite's integers."""

    def select(self, sql: str, *params: object) -> list[tuple[Any, ...]]:
        if "big_sum(" in sql:
            # SQLite's own sum is far quicker. It fails if it overflows, and gives a real if it reads a blob.
            with suppress(sqlite3.OperationalError):
                rows = super().select(sql.replace("big_sum(", "sum("), *params)
                if not {float, bytes} & set(map(type, chain.from_iterable(rows))):
                    return rows
        rows = super().select(sql, *params)
        return [tuple(int(v) if type(v) is bytes else v for v in row) for row in rows]


class SQLiteConnections(Connections):
    """One file in WAL mode, which any number of threads and processes may share."""

    durable = True
    _session: type[_Session] = _Session

    def __init__(self, path: Path, *, timeouts: bool = True) -> None:
        self.description = str(path)
        self.path = path.absolute()
        lock_seconds = _LOCK_SECONDS if timeouts else _TOOL_LOCK_SECONDS
        self.pool = _Pool(str(self.path), lock_seconds, durable=self.durable)
        # Changing the journal mode does not wait for a lock, so workers that start together take turns.
        with locking(self.path.parent):
            self.select("PRAGMA journal_mode = WAL")

    @contextmanager
    def translating(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.IntegrityError as error:
            raise ConflictError(str(error)) from error
        except (sqlite3.Error, persistence.EventSourcingError) as error:  # type: ignore[attr-defined]
            raise StoreError(f"{self.description}: {error}") from error

    @contextmanager
    def _connect(self) -> Iterator[SQLiteConnection]:
        connection = self.pool.get_connection()  # Not as the pool's writer: SQLite's own lock is enough.
        try:
            yield connection
        finally:
            self.pool.put_connection(connection)

    @contextmanager
    def autocommit(self) -> Iterator[_Session]:
        with self.translating(), self._connect() as connection:
            yield self._session(connection._sqlite_conn)

    @contextmanager
    def writing(self) -> Iterator[_Session]:
        with self.autocommit() as session, session.cursor.connection:  # It commits, or else rolls back.
            session.execute(_BEGIN)
            yield session
        self._after_commit()

    def _after_commit(self) -> None:
        with suppress(OSError):  # The commit stands, whatever happens here.
            if Path(f"{self.path}-wal").stat().st_size > self.pool.wal_limit:
                self.checkpoint()

    def checkpoint(self) -> int:
        """Copy the write-ahead log into the file, without stopping writers. Gives its length in pages.

        Before SQLite 3.51.3, a commit that restarts the log just as a checkpoint begins makes later
        checkpoints skip pages (sqlite.org/wal.html, "The WAL-Reset Bug"). An open read rules that out. If it
        uses the log, the log cannot restart; if it does not, the checkpoint may write nothing.
        """
        with self.frozen() as reader, self.autocommit() as session:
            reader.select("SELECT 1 FROM sqlite_master LIMIT 1")
            return int(session.select("PRAGMA wal_checkpoint(PASSIVE)")[0][1])

    changing_schema = writing

    @contextmanager
    def frozen(self) -> Iterator[_Session]:
        with self.autocommit() as session:
            session.execute("BEGIN")
            try:
                yield session
            finally:
                session.execute("ROLLBACK")

    def size_bytes(self) -> int:
        return sum(file.stat().st_size for file in (self.path, Path(f"{self.path}-wal")) if file.exists())

    def has_table(self, name: str) -> bool:
        return bool(self.select("SELECT 1 FROM sqlite_master WHERE name = ?", name))

    def close(self) -> None:
        self.pool.close()


class DamagedReadModelsError(StoreError):
    """SQLite cannot make sense of the read models' file."""


class SQLiteReadModels(SQLiteConnections):
    """The SQLite adapter for `ReadModelTables`. They are copies, so damage must stop no backup or audit."""

    durable = False
    _session: type[_Session] = _ReadModelSession
    column_types: Mapping[str, str] = {"str": "TEXT", "int": "INTEGER", "bool": "INTEGER", "total": "INTEGER"}
    # A sum that overflows, or that reads a blob of such digits, comes out as a real.
    add = """CASE WHEN {1} = 0 THEN {0} WHEN typeof({0} + {1}) = 'integer' THEN {0} + {1}
             ELSE big_add({0}, {1}) END"""
    table_options = " WITHOUT ROWID"

    def __init__(self, path: Path, *, timeouts: bool = True) -> None:
        try:
            super().__init__(path, timeouts=timeouts)
        except DamagedReadModelsError:
            if timeouts:  # A tool may never read it, and gets the same error if it does.
                raise

    @contextmanager
    def translating(self) -> Iterator[None]:
        with super().translating():
            try:
                yield
            except sqlite3.DatabaseError as error:
                code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                if code not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                    raise
                raise DamagedReadModelsError(
                    f"{self.description} is damaged ({error}). It holds only copies: "
                    "stop the server, and run `craps rebuild`"
                ) from error

    def lock(self, session: object, relation: str) -> None:
        """A transaction that writes has the whole file."""

    def upsert(self, relation: str, conflict: str) -> str:
        return f"INSERT OR ROLLBACK INTO {relation} AS old VALUES {{}} {conflict}"


def discard(path: Path) -> None:
    """The log goes first, so that a new file can never meet the old one's."""
    for suffix in ("-wal", "-shm", ""):
        path.with_name(path.name + suffix).unlink(missing_ok=True)
