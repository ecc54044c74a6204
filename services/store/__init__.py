"""The event store and the read models' tables, on SQLite or PostgreSQL. Every call blocks."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import DamageError, SetupError
from .database import ConflictError, Database, StoreError
from .events import Store
from .views import Views

__all__ = ["ConflictError", "DamageError", "Store", "StoreError", "Views", "open_store", "opened"]

EVENTS_FILE = "events.sqlite3"
VIEWS_FILE = "read-models.sqlite3"


def open_store(
    data: Path, db: str | None, *, create: bool = False, patient: bool = False
) -> tuple[Store, Views]:
    """Open the store at the URL `db`, or else in the folder `data`. `patient` lifts the time limits."""
    events: Database
    views: Database
    if db:
        if not db.startswith(("postgresql://", "postgres://")):
            raise SetupError("--db must be a postgresql:// URL; leave it out to use SQLite", status=2)
        try:
            from .postgres import Postgres
        except ImportError as error:
            raise SetupError(f"PostgreSQL needs the `postgres` extra of craps-backend ({error})") from None
        events, views = (
            Postgres(db, durable=True, patient=patient),
            Postgres(db, durable=False, patient=patient),
        )
    else:
        from .sqlite import SQLite
        from .views_file import ViewsFile

        if not create and not (data / EVENTS_FILE).exists():
            raise SetupError(f"there is no store in {data}: give its folder with --data, or --db", status=2)
        # SQLite has one writer for each file, and commands should not wait for read models.
        events = SQLite(data / EVENTS_FILE, durable=True, patient=patient)
        views = ViewsFile(data / VIEWS_FILE, patient=patient)
    try:
        return Store(events, create=create), Views(views)
    except BaseException:
        events.close()
        views.close()
        raise


@contextmanager
def opened(data: Path, db: str | None, *, create: bool = False) -> Iterator[tuple[Store, Views]]:
    """For a command-line tool: open without time limits, and close afterwards."""
    store, views = open_store(data, db, create=create, patient=True)
    try:
        yield store, views
    finally:
        store.close()
        views.close()
