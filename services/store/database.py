"""What the store needs of a database. `sqlite.py` and `postgres.py` provide it, on eventsourcing."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from eventsourcing.persistence import AggregateRecorder, ApplicationRecorder, StoredEvent

from ...domain.clock import Time
from ...projections.model import Row


class StoreError(OSError):
    """The database did not answer, or could not write. A write may or may not have happened."""


class ConflictError(Exception):
    """A stream has moved on, so nothing was written."""


class Session(Protocol):
    """SQL with `?` placeholders."""

    def select(self, sql: str, *params: object) -> list[tuple[Any, ...]]: ...

    def execute(self, sql: str, *params: object) -> int:
        """Gives the number of rows changed."""

    def merge(self, upsert: str, rows: Sequence[Row]) -> None:
        """Run a statement made with `Database.upsert` for these rows."""


class Database(Protocol):
    description: str  # For messages; never a password.
    position: str  # The column of `stored_events` that holds an event's place in the store.
    column_types: Mapping[str, str]  # For "str", "int", "bool" and "total".
    table_options: str  # Follows a read model's CREATE TABLE.

    def reading(self) -> AbstractContextManager[Session]: ...

    def writing(self) -> AbstractContextManager[Session]:
        """One transaction."""

    def changing_schema(self) -> AbstractContextManager[Session]:
        """One transaction, and one at a time among all workers."""

    def frozen(self) -> AbstractContextManager[Session]:
        """Reads that all see one moment."""

    def has_table(self, name: str) -> bool: ...

    def recorders(self) -> tuple[ApplicationRecorder, AggregateRecorder]:
        """For the events, and for the snapshots."""

    def event_schema(self) -> list[str]:
        """The statements that create the recorders' tables, and make the events append-only."""

    def translating(self) -> AbstractContextManager[None]:
        """Turn the recorders' errors into StoreError and ConflictError."""

    def append_alone(self, decide: Callable[[], Sequence[StoredEvent]]) -> None:
        """Keep every other writer out from before `decide` reads until its events are committed."""

    def check_appendable(self) -> None:
        """Raise StoreError if a lock or a missing right would stop an append, though not other writes."""

    def versions(self, streams: list[str]) -> dict[str, int]:
        """The last version of each of these streams that exists, all as of one moment."""

    def select_after(self, relation: str, after: Mapping[str, int]) -> list[tuple[str, int, str, bytes]]:
        """Stream, version, topic and state of the rows after these versions, in order within a stream."""

    def upsert(self, relation: str, conflict: str) -> str: ...

    def add(self, stored: str, change: str) -> str:
        """The SQL for a sum of two totals, exact at any size."""

    def shared_time(self, now: Time) -> Time:
        """The time by a clock that every worker on this database shares. `now` is by this worker's."""

    def fold_log_in_background(self) -> None:
        """For a worker that appends all the time."""

    def close(self) -> None: ...
