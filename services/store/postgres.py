"""PostgreSQL: connections from eventsourcing's datastore, and the read models' tables."""

import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Final

import msgspec
import psycopg
from eventsourcing import persistence
from eventsourcing.persistence import StoredEvent
from eventsourcing.postgres import PostgresDatastore
from psycopg.adapt import Dumper, Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import Format
from psycopg.rows import dict_row, tuple_row

from ...projections.model import Row
from ..runtime.errors import SetupError
from .database import ConflictError, Entry, StoreError

_SCHEMA_LOCK: Final = "pg_advisory_xact_lock(1668440432, 2)"
_CONNECTIONS: Final = 6
_INSERT: Final = """
    INSERT INTO {} (originator_id, originator_version, topic, state)
    SELECT * FROM unnest(string_to_array(%s, ' '), %s::text::bigint[], string_to_array(%s, ' '), %b)"""
# A peer that vanishes is noticed in seconds; by default it takes a quarter of an hour.
_TCP: Final = {
    "connect_timeout": 2,
    "keepalives_idle": 2,
    "keepalives_interval": 1,
    "keepalives_count": 3,
    "tcp_user_timeout": 5000,
    "application_name": "craps",
}


class _Blobs:
    def __init__(self, items: list[bytes]) -> None:
        self.items = items


class _BlobsDumper(Dumper):
    """bytea[] in its binary form; the general dumper of lists costs more than the insert."""

    format = Format.BINARY
    oid = psycopg.postgres.types["bytea"].array_oid

    def dump(self, obj: _Blobs) -> bytes:
        head = struct.pack("!5i", 1, 0, psycopg.postgres.types["bytea"].oid, len(obj.items), 1)
        return head + b"".join([len(item).to_bytes(4) + item for item in obj.items])


class _WholeNumberLoader(Loader):
    def load(self, data: Any) -> int:
        return int(bytes(data))


@lru_cache(maxsize=512)
def _dialect(sql: str) -> str:
    return sql.replace("%", "%%").replace("?", "%s").replace("big_sum(", "sum(")


class PostgresSession:
    def __init__(self, connection: psycopg.Connection[Any], *, binary: bool = False) -> None:
        self.connection, self.binary = connection, binary  # As text, an event would travel in hex.
        self.cursor = connection.cursor(row_factory=tuple_row)

    def select(self, sql: str, *params: object) -> list[tuple[Any, ...]]:
        return self.cursor.execute(_dialect(sql), params, binary=self.binary).fetchall()

    def execute(self, sql: str, *params: object) -> int:
        return self.cursor.execute(_dialect(sql), params).rowcount

    def merge(self, upsert: str, rows: Sequence[Row]) -> None:
        self.execute(upsert, msgspec.json.encode(rows).decode())

    def insert(self, events: Sequence[StoredEvent], relation: str = "stored_events") -> None:
        streams = " ".join([str(event.originator_id) for event in events])
        versions = "{" + ",".join([str(event.originator_version) for event in events]) + "}"
        topics = " ".join([event.topic for event in events])
        states = _Blobs([event.state for event in events])
        self.cursor.execute(_INSERT.format(relation), (streams, versions, topics, states), prepare=True)

    def copy_in(self, entries: Sequence[Entry]) -> None:
        columns = "notification_id, originator_id, originator_version, topic, state"
        with self.cursor.copy(f"COPY stored_events ({columns}) FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types(["bigint", "text", "bigint", "text", "bytea"])
            for entry in entries:
                copy.write_row(entry)
        self.select(
            "SELECT setval(pg_get_serial_sequence('stored_events', 'notification_id'), ?)", entries[-1][0]
        )


class _Datastore(PostgresDatastore):
    def __init__(
        self, configure: Callable[[psycopg.Connection[Any]], None], *args: Any, **options: Any
    ) -> None:
        self._configure = configure
        super().__init__(*args, **options)

    def after_connect_func(self) -> Callable[[psycopg.Connection[Any]], None]:
        return self._configure


class PostgresConnections:
    """A pool of connections to the schema that the URL leads to."""

    durable = True

    def __init__(self, url: str, *, patient: bool = False) -> None:
        try:
            given: dict[str, Any] = conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):  # Its message would quote the URL, password and all.
            raise SetupError("--db is not a valid postgresql:// URL", status=2) from None
        where = f"{given.get('host', 'localhost')}:{given.get('port', 5432)}/{given.get('dbname', '')}"
        self.description = f"PostgreSQL at {where.rpartition('@')[2]}"
        self._patient = patient
        options = {**_TCP, **given}
        with self.translating(), psycopg.connect(**options) as connection:  # The pool would hide the reason.
            (schema,) = PostgresSession(connection).select("SELECT current_schema()")[0]
        self.datastore = _Datastore(
            self._configure,
            *[""] * 5,
            connect_timeout=30 if patient else 1,
            max_overflow=_CONNECTIONS - 1,
            schema=schema or "public",
            originator_id_type="text",
        )
        pool = self.datastore.pool
        pool.kwargs = {**options, "row_factory": dict_row, "autocommit": True}
        pool.reconnect_timeout = 1.5  # Give up early: the next caller starts afresh, with no long back-off.

    def _configure(self, connection: psycopg.Connection[Any]) -> None:
        connection.adapters.register_dumper(_Blobs, _BlobsDumper)
        connection.adapters.register_loader("numeric", _WholeNumberLoader)
        session = PostgresSession(connection)
        (synchronous,) = session.select("SHOW synchronous_commit")[0]
        settings = {
            # Read models follow their events in the log, so they can be lost but never ahead.
            "synchronous_commit": "off"
            if not self.durable
            else "on"
            if synchronous == "off"
            else synchronous,
            "default_transaction_isolation": "read committed",
            "idle_in_transaction_session_timeout": "0" if self._patient else "2s",
            "lock_timeout": "60s" if self._patient else "4s",
            "statement_timeout": "0" if self._patient else "20s",
            "jit": "off",
            # Every query has an index. A plan made while a table was small would outlive that.
            "enable_seqscan": "off",
        }
        for name, value in settings.items():
            session.select("SELECT set_config(?, ?, false)", name, value)

    @contextmanager
    def translating(self) -> Iterator[None]:
        try:
            yield
        except (psycopg.IntegrityError, persistence.IntegrityError) as error:
            raise ConflictError(str(error)) from error
        except persistence.DataError as error:
            raise ValueError(str(error)) from error
        except (psycopg.Error, persistence.PersistenceError) as error:
            cause = error.__cause__
            if isinstance(cause, psycopg.OperationalError) and (cause.sqlstate or "57P")[:3] == "57P":
                self.datastore.pool.drain()  # If one connection is dead, so are the idle ones.
            raise StoreError(f"{self.description}: {' '.join(str(error).split())}") from error

    @contextmanager
    def reading(self) -> Iterator[PostgresSession]:
        with self.translating(), self.datastore.get_connection() as connection:
            yield PostgresSession(connection, binary=self.durable)

    @contextmanager
    def writing(self) -> Iterator[PostgresSession]:
        with self.reading() as session, session.connection.transaction():
            yield session

    @contextmanager
    def changing_schema(self) -> Iterator[PostgresSession]:
        with self.writing() as session:
            session.execute("SET LOCAL lock_timeout = '30s'")
            session.execute("SET LOCAL idle_in_transaction_session_timeout = '10s'")
            session.execute(f"SELECT {_SCHEMA_LOCK}")
            yield session

    def has_table(self, name: str) -> bool:
        sql = "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = ?"
        with self.reading() as session:
            return bool(session.select(sql, name))

    def close(self) -> None:
        self.datastore.close()


class PostgresReadModels(PostgresConnections):
    """The PostgreSQL adapter for `ReadModelTables`."""

    durable = False
    column_types: Mapping[str, str] = {
        "str": 'text COLLATE "C"',
        "int": "bigint",
        "bool": "boolean",
        "total": "numeric",
    }
    table_options = " WITH (fillfactor = 80)"

    @contextmanager
    def frozen(self) -> Iterator[PostgresSession]:
        with self.writing() as session:
            session.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            session.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            yield session

    def upsert(self, relation: str, conflict: str) -> str:
        rows = f"json_populate_recordset(NULL::{relation}, ?::json)"
        return f"INSERT INTO {relation} AS old SELECT * FROM {rows} {conflict}"

    def add(self, stored: str, change: str) -> str:
        return f"{stored} + {change}"
