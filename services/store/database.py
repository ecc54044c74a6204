"""The ports that SQLite and PostgreSQL each implement: an event log, and tables for read models."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Final, Protocol, TypeVar

from msgspec import Struct

from ...domain.clock import Time
from ...projections.model import Row
from ..runtime.errors import Finding

FORMAT: Final = 3  # What this release writes. It reads the earlier formats too.
RECEIPT_TOPIC: Final = "v1.Receipt"
COLUMNS: Final = "originator_id, originator_version, topic, state"

T = TypeVar("T")
Entry = tuple[int, str, int, str, bytes]  # Position, stream, version, topic, state.
Versions = Mapping[str, int]  # By stream.


class NewRow(Struct, gc=False):
    """The fields of eventsourcing's StoredEvent, a frozen dataclass that takes ten times as long to make."""

    originator_id: str
    originator_version: int
    topic: str
    state: bytes


NewRows = Sequence[NewRow]


def batches(values: Sequence[T], size: int = 500) -> Iterator[Sequence[T]]:
    """A statement takes only so many parameters."""
    return (values[start : start + size] for start in range(0, len(values), size))


def marks(values: Sequence[object], each: str = "?") -> str:
    return ", ".join([each] * len(values))


class StoreError(OSError):
    """The database did not answer, or could not write. A write may or may not have happened."""

    public = "the database is unavailable"  # What a caller is told: the message itself names hosts and files.


class ConflictError(Exception):
    """Optimistic concurrency: a stream has moved on, so nothing was written."""


class Session(Protocol):
    """SQL with `?` placeholders, on one connection."""

    def select(self, sql: str, *params: object) -> list[tuple[Any, ...]]: ...

    def execute(self, sql: str, *params: object) -> int:
        """Gives the number of rows changed."""

    def merge_all(self, upserts: Mapping[str, Sequence[Row]]) -> None:
        """Run statements made with `ReadModelTables.upsert`, each with its rows and on a table of its own."""

    def insert(self, rows: NewRows, expected: Versions | None = None, into: str = "stored_events") -> None:
        """Raises ConflictError unless each stream in `expected` is at that version."""

    def copy_in(self, entries: Sequence[Entry]) -> None:
        """Insert events at the positions that they had in another store."""


class Connections(Protocol):
    """A pool of connections. The driver's errors come out as StoreError and ConflictError."""

    description: str  # For messages; never a password.

    def autocommit(self) -> AbstractContextManager[Session]:
        """Each statement is a transaction of its own."""

    def select(self, sql: str, *params: object) -> list[tuple[Any, ...]]:
        with self.autocommit() as session:
            return session.select(sql, *params)

    def writing(self) -> AbstractContextManager[Session]:
        """One transaction."""

    def changing_schema(self) -> AbstractContextManager[Session]:
        """One transaction, and one at a time among all workers."""

    def has_table(self, name: str) -> bool: ...

    def size_bytes(self) -> int:
        """On disk. The event log and the read models each count their own."""

    def close(self) -> None: ...


class EventLog(Connections, Protocol):
    """What `EventStore` needs of a database. Every append is durable."""

    position: str  # The column of `stored_events` that holds an event's place in the store.
    unsynced: str = ""  # Added to a WHERE clause, it lets that statement commit without waiting for the disk.

    def event_schema(self) -> list[str]:
        """The statements that create eventsourcing's tables, and make the events append-only."""

    def upgrade_schema(self) -> list[str]:
        """The statements that bring those from any earlier format, and fence out the earlier releases."""

    def findings(self) -> list[Finding]:
        """What this database's version, settings and rights mean for a worker."""

    def may(self, right: str, table: str) -> bool:
        """Whether this connection has a right, such as DELETE. Only a server withholds any."""
        return True

    def locked(self) -> AbstractContextManager[Session]:
        """One transaction that holds the writers' lock from its start."""

    def append(self, rows: NewRows, expected: Versions | None = None) -> None:
        """One commit, which is never tried again: a second try would hide whether the first was written."""

    def append_alone(self, decide: Callable[[], NewRows]) -> None:
        with self.locked() as session:
            session.insert(decide())

    def check_appendable(self) -> None:
        """Raise StoreError if a lock or a missing right would stop an append, though not other writes."""

    def versions(self, streams: list[str]) -> dict[str, int]:
        """The last version of each of these streams that exists, all as of one moment."""

    def select_after(self, relation: str, after: Mapping[str, int]) -> list[tuple[str, int, str, bytes]]:
        """Stream, version, topic and state of the rows after these versions, in order within a stream."""

    def server_time(self) -> Time | None:
        """By the database server's clock, if there is a server."""
        return None

    def server_id(self) -> str:
        """It changes at a failover, even one that a pooler hides. With no server, it is empty."""
        return ""

    def checkpoint_in_background(self) -> None:
        """Keep the write-ahead log short, for a worker that appends all the time. A server does it itself."""
        return


class ReadModelTables(Connections, Protocol):
    """What `ReadModelStore` needs of a database. A crash may lose its last commits."""

    column_types: Mapping[str, str]  # For "str", "int", "bool" and "total".
    add: str  # The SQL for the sum of the totals {0} and {1}, exact at any size.
    table_options: str  # Follows a read model's CREATE TABLE.

    def frozen(self) -> AbstractContextManager[Session]:
        """Reads that all see one moment."""

    def upsert(self, relation: str, conflict: str) -> str: ...

    def lock(self, session: Session, relation: str) -> None:
        """Keep other writers off a table until the transaction ends."""
