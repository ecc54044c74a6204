"""PostgreSQL: connections from eventsourcing's datastore, sessions, and the read models' tables."""

import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import lru_cache
from typing import Any, Final, Self

import msgspec
import psycopg
from eventsourcing import persistence
from eventsourcing.postgres import PostgresDatastore
from psycopg.adapt import Dumper, Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import Format, TransactionStatus
from psycopg.rows import dict_row, tuple_row
from psycopg_pool import ConnectionPool, PoolTimeout

from ...projections.model import Row
from ..runtime.errors import SetupError
from .database import (
    COLUMNS,
    FORMAT,
    ConflictError,
    Connections,
    Entry,
    NewRows,
    Session,
    StoreError,
    Versions,
)

Connection = psycopg.Connection[Any]

MAX_CONNECTIONS: Final = 6
_DEFAULTS: Final = {
    # A peer that vanishes is noticed in seconds; by default it takes a quarter of an hour.
    "connect_timeout": 2,
    "keepalives_idle": 2,
    "keepalives_interval": 1,
    "keepalives_count": 3,
    "tcp_user_timeout": 5000,
    "application_name": "craps",
}
LOCK_CLASS: Final = 1668440432  # The first key of our advisory locks spells "crap". The second is an oid.
_THIS_SCHEMA: Final = "(SELECT oid FROM pg_namespace WHERE nspname = current_schema())"
_SCHEMA_LOCK: Final = f"pg_advisory_xact_lock({LOCK_CLASS}, {_THIS_SCHEMA}::integer)"
_LARGE_BYTES: Final = 8 * 2**20
_INSERT: Final = f"""
    INSERT INTO {{}} ({COLUMNS})
    SELECT * FROM unnest(string_to_array(%s, ' '), %s::text::bigint[], string_to_array(%s, ' '), %b)"""
_AS_EXPECTED: Final = """
    WHERE NOT EXISTS (
        SELECT FROM unnest(string_to_array(%s, ' '), %s::text::bigint[]) expected (stream, version)
        WHERE version <> coalesce(
            (SELECT max(originator_version) FROM stored_events WHERE originator_id = stream), 0))"""


class _Blobs(msgspec.Struct):
    items: list[bytes]


class _BlobsDumper(Dumper):
    """bytea[] in its binary form; the general dumper of lists costs more than the insert."""

    format = Format.BINARY
    oid = psycopg.postgres.types["bytea"].array_oid

    def dump(self, obj: _Blobs) -> bytes:
        parts = [struct.pack("!5i", 1, 0, psycopg.postgres.types["bytea"].oid, len(obj.items), 1)]
        for item in obj.items:
            parts += len(item).to_bytes(4), item
        return b"".join(parts)


psycopg.adapters.register_dumper(_Blobs, _BlobsDumper)


@lru_cache(maxsize=512)
def _dialect(sql: str) -> str:
    return sql.replace("%", "%%").replace("?", "%s").replace("big_sum(", "sum(")


class _WholeNumberLoader(Loader):
    def load(self, data: Any) -> int:
        return int(bytes(data))


def _begin_with(settings: Mapping[str, object]) -> str:
    """One round trip that starts a transaction, with settings that end with it."""
    local = "".join(f"; SET LOCAL {name} = '{value}'" for name, value in settings.items())
    return "BEGIN ISOLATION LEVEL READ COMMITTED" + local


@contextmanager
def _transaction(connection: Connection, begin: str) -> Iterator[None]:
    try:
        psycopg.Cursor(connection).execute(begin, prepare=False)
        yield
    except BaseException:
        with suppress(psycopg.Error):  # The first error is the one to report.
            connection.rollback()
        raise
    connection.commit()


class Datastore(PostgresDatastore):
    """eventsourcing's datastore, made safe behind a pooler and with several hosts.

    `settings` apply to every statement. A pooler in transaction mode lends one server session to many
    clients, so there nothing may be left in the session. A tool has no `timeouts`, and may use a standby.
    """

    def __init__(self, given: dict[str, Any], settings: Mapping[str, object], *, timeouts: bool) -> None:
        options: dict[str, Any] = _DEFAULTS | given | {"client_encoding": "UTF8"}
        if timeouts and "," in options.get("host", ""):
            options.setdefault("target_session_attrs", "primary")
        self._options, self._settings, connect = options, settings, self._connect
        self.failure = ""  # The pool itself reports only that it had no connection in time.
        first = [connect()]  # Here, so that a wrong password or address is reported at once.
        self.is_pooled = _is_pooled(first[0])

        class Preferring(Connection):
            @classmethod
            def connect(cls, *_: Any, **__: Any) -> Any:
                return first.pop() if first else connect()

        super().__init__("", "", "", "", "", originator_id_type="text")
        self.pool: Any = ConnectionPool(
            connection_class=Preferring,
            configure=self.after_connect_func(),
            min_size=1,
            max_size=MAX_CONNECTIONS,
            timeout=1 if timeouts else 30,
            reconnect_timeout=1.5,  # Give up early: the next caller starts afresh, with no long back-off.
            open=True,
        )
        self.pool.wait()

    def _connect(self) -> Connection:
        """To the host that answered last before the others, since a silent one costs a time-out."""
        options = self._options
        try:
            connection = Connection.connect(**options, row_factory=dict_row, autocommit=True)
        except psycopg.Error as error:
            self.failure = str(error)
            raise
        self.failure = ""
        lists = {key: options[key].split(",") for key in ("host", "hostaddr", "port") if key in options}
        lists = {key: values for key, values in lists.items() if len(values) > 1}
        for first, values in enumerate(zip(*lists.values(), strict=True)):
            if values == tuple(str(getattr(connection.info, key)) for key in lists):
                self._options = options | {key: ",".join(v[first:] + v[:first]) for key, v in lists.items()}
        return connection

    def after_connect_func(self) -> Callable[[Connection], None]:
        settings, begin = self._settings, _begin_with(self._settings)

        class PooledCursor(psycopg.Cursor[Any]):
            """Gives a lone statement a transaction, to carry its settings."""

            def execute(self, *args: Any, **options: Any) -> Self:
                if self.connection.info.transaction_status != TransactionStatus.IDLE:
                    return super().execute(*args, **options)
                with _transaction(self.connection, begin):
                    return super().execute(*args, **options)

        def configure(connection: Connection) -> None:
            connection.adapters.register_loader("numeric", _WholeNumberLoader)
            if _is_pooled(connection):  # A prepared statement would be left in the session.
                connection.prepare_threshold, connection.cursor_factory = None, PooledCursor
            else:  # The session is ours alone, so a lone statement can be one round trip.
                own = {**settings, "default_transaction_isolation": "read committed"}
                connection.execute("; ".join(f"SET {name} = '{value}'" for name, value in own.items()))

        return configure

    def register_type_adapters(self) -> None:
        """Our inserts use no composite type, and looking one up fails in a schema with an odd name."""


def _is_pooled(connection: Connection) -> bool:
    """A pooler makes up the process id that it gives a client, since the server's process changes."""
    (row,) = connection.execute("SELECT pg_backend_pid() AS pid", prepare=False)
    return bool(row["pid"] != connection.info.backend_pid)


class PostgresSession:
    """The PostgreSQL adapter for `Session`."""

    def __init__(self, connection: Connection, *, binary: bool = False) -> None:
        self.connection, self.binary = connection, binary  # As text, an event would travel in hex.
        self.cursor = connection.cursor(row_factory=tuple_row)
        self.is_bloated = False

    def select(self, sql: str, *params: object) -> list[tuple[Any, ...]]:
        return self.cursor.execute(_dialect(sql), params, binary=self.binary).fetchall()

    def execute(self, sql: str, *params: object) -> int:
        return self.cursor.execute(_dialect(sql), params).rowcount

    def merge_all(self, upserts: Mapping[str, Sequence[Row]]) -> None:
        """As one statement, since a small batch would cost mostly round trips."""
        if parts := ", ".join(f"upsert_{index} AS ({upsert})" for index, upsert in enumerate(upserts)):
            batches = (msgspec.json.encode(rows).decode() for rows in upserts.values())
            self.execute(f"WITH {parts} SELECT", *batches)

    def insert(self, rows: NewRows, expected: Versions | None = None, into: str = "stored_events") -> None:
        sql = _INSERT.format(into)
        params: list[object] = [
            " ".join([row.originator_id for row in rows]),
            "{" + ",".join([str(row.originator_version) for row in rows]) + "}",
            " ".join([row.topic for row in rows]),
            _Blobs([row.state for row in rows]),
        ]
        if into == "snapshots":
            self.is_bloated = sum(len(row.state) for row in rows) > _LARGE_BYTES
        if expected:
            sql += _AS_EXPECTED
            params += " ".join(expected), "{" + ",".join(map(str, expected.values())) + "}"
        if self.cursor.execute(sql, params, prepare=True).rowcount < len(rows):
            raise ConflictError("a stream is not at the expected version")

    def copy_in(self, entries: Sequence[Entry]) -> None:
        sql = f"COPY stored_events (notification_id, {COLUMNS}) FROM STDIN (FORMAT BINARY)"
        with self.cursor.copy(sql) as copy:
            copy.set_types(["bigint", "text", "bigint", "text", "bytea"])
            for entry in entries:
                copy.write_row(entry)


class PostgresConnections(Connections):
    """A pool of connections to the schema that the URL leads to."""

    durable = True

    def __init__(self, url: str, *, timeouts: bool = True) -> None:
        try:
            given: dict[str, Any] = conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):  # Its message would quote the URL, password and all.
            raise SetupError("--db is not a valid postgresql:// URL", status=2) from None
        where = f"{given.get('host', 'localhost')}:{given.get('port', 5432)}/{given.get('dbname', '')}"
        self.description = f"PostgreSQL at {where.rpartition('@')[2]}"
        settings = {
            "idle_in_transaction_session_timeout": "2s" if timeouts else "0",
            "lock_timeout": "4s" if timeouts else "60s",
            "statement_timeout": "20s" if timeouts else "0",
            "jit": "off",
            # Every query has an index. A plan made while a table was small would outlive that.
            "enable_seqscan": "off",
            # Without statistics, each page of the log would be cut from a sort of all that follows it.
            "enable_bitmapscan": "off" if self.durable else "on",
            "craps.format": FORMAT,  # An upgraded store refuses appends from whoever does not say this.
        }
        with self.translating():
            try:
                self.datastore = Datastore(given, settings, timeouts=timeouts)
            except UnicodeError:  # From the resolver, for a name such as `a..b`.
                raise SetupError("the host in --db is not a valid name", status=2) from None
        # Read models follow their events in the write-ahead log, so they can be lost but never ahead.
        self._begin = _begin_with(settings | ({} if self.durable else {"synchronous_commit": "off"}))

    @contextmanager
    def translating(self) -> Iterator[None]:
        try:
            yield
        except (psycopg.IntegrityError, persistence.IntegrityError) as error:
            raise ConflictError(str(error)) from error
        except persistence.DataError as error:
            raise ValueError(str(error)) from error
        except (psycopg.Error, persistence.PersistenceError) as error:
            cause, reason = error.__cause__, str(error)
            if isinstance(error, persistence.OperationalError):
                if isinstance(cause, PoolTimeout):
                    reason = self.datastore.failure or f"it is silent or overloaded ({reason})"
                if (getattr(cause, "sqlstate", None) or "57P")[:3] == "57P":
                    self.datastore.pool.drain()  # If one connection is dead, so are the idle ones.
            elif isinstance(cause, psycopg.errors.ReadOnlySqlTransaction):
                self.datastore.pool.drain()  # After a switchover, the address may lead to the new primary.
            raise StoreError(f"{self.description}: {' '.join(reason.split())}") from error

    @contextmanager
    def autocommit(self) -> Iterator[PostgresSession]:
        with self.translating(), self.datastore.get_connection() as connection:
            yield (session := PostgresSession(connection, binary=self.durable))
            if session.is_bloated:
                connection.close()  # libpq never shrinks a connection's buffer. The pool opens another.

    def writing(self) -> AbstractContextManager[PostgresSession]:
        return self._transaction()

    def changing_schema(self) -> AbstractContextManager[PostgresSession]:
        return self._transaction(
            "SET LOCAL lock_timeout = '30s'",
            "SET LOCAL idle_in_transaction_session_timeout = '10s'",
            f"SELECT {_SCHEMA_LOCK}",
        )

    @contextmanager
    def _transaction(self, *opening: str) -> Iterator[PostgresSession]:
        begin = "; ".join([self._begin, *opening])
        with self.autocommit() as session, _transaction(session.connection, begin):
            yield session

    def has_table(self, name: str) -> bool:
        sql = "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = ?"
        return bool(self.select(sql, name))

    def size_bytes(self) -> int:
        sql = f"""SELECT coalesce(sum(pg_total_relation_size(oid)), 0)::bigint FROM pg_class
                  WHERE relnamespace = {_THIS_SCHEMA} AND relkind = 'r'
                  AND (relname IN ('stored_events', 'snapshots', 'merkle_hashes', 'pruned_positions')) = ?"""
        return int(self.select(sql, self.durable)[0][0])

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
    add = "{0} + {1}"
    table_options = " WITH (fillfactor = 80)"

    def frozen(self) -> AbstractContextManager[PostgresSession]:
        return self._transaction(
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY",
            "SET LOCAL idle_in_transaction_session_timeout = 0",
        )

    def lock(self, session: Session, relation: str) -> None:
        session.execute(f"LOCK TABLE {relation} IN EXCLUSIVE MODE")

    def upsert(self, relation: str, conflict: str) -> str:
        rows = f"json_populate_recordset(NULL::{relation}, ?::json)"
        return f"INSERT INTO {relation} AS old SELECT * FROM {rows} {conflict}"
