"""The event store and the read models' tables, on SQLite or PostgreSQL. Every call blocks."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ..runtime.errors import DamageError, SetupError
from .codec import UnknownFormatError
from .database import ConflictError, EventLog, ReadModelTables, StoreError
from .event_store import EventStore
from .read_models import ReadModelStore
from .sqlite import SQLiteReadModels
from .sqlite_log import SQLiteEventLog

__all__ = ["ConflictError", "DamageError", "EventStore", "ReadModelStore", "StoreError", "UnknownFormatError"]

EVENTS_FILE = "events.sqlite3"
READ_MODELS_FILE = "read-models.sqlite3"
Stores = tuple[EventStore, ReadModelStore]


def connect(data: Path, db: str | None, *, timeouts: bool = True) -> tuple[EventLog, ReadModelTables]:
    """The adapters for PostgreSQL at the URL `db`, or else for SQLite in the folder `data`."""
    if not db:
        # SQLite has one writer for each file, and commands should not wait for read models.
        events = SQLiteEventLog(data / EVENTS_FILE, timeouts=timeouts)
        return events, SQLiteReadModels(data / READ_MODELS_FILE, timeouts=timeouts)
    if not db.startswith(("postgresql://", "postgres://")):
        raise SetupError("--db must be a postgresql:// URL; leave it out to use SQLite", status=2)
    try:
        from .postgres import PostgresReadModels
        from .postgres_log import PostgresEventLog
    except ImportError as error:
        raise SetupError(
            "PostgreSQL needs psycopg and psycopg-pool, 3.3 or later, which the `postgres` extra of "
            f"craps-backend installs ({error})"
        ) from None
    return PostgresEventLog(db, timeouts=timeouts), PostgresReadModels(db, timeouts=timeouts)


def open_store(data: Path, db: str | None, *, create: bool = False, timeouts: bool = True) -> Stores:
    """Open the store at the URL `db`, or else in the folder `data`. A tool needs no `timeouts`."""
    if not (db or create or (data / EVENTS_FILE).exists()):
        raise SetupError(f"there is no store in {data}: give its folder with --data, or --db", status=2)
    events, read_models = connect(data, db, timeouts=timeouts)
    try:
        return EventStore(events, create=create), ReadModelStore(read_models)
    except BaseException:
        events.close()
        read_models.close()
        raise


@contextmanager
def opened(data: Path, db: str | None, *, create: bool = False) -> Iterator[Stores]:
    """For a command-line tool: open without time limits, and close afterwards."""
    store, read_models = open_store(data, db, create=create, timeouts=False)
    with closing(read_models), closing(store):
        yield store, read_models
