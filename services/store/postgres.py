"""PostgreSQL, through eventsourcing's pool and recorders."""

import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Final

import msgspec
import psycopg
from eventsourcing import persistence
from eventsourcing.persistence import StoredEvent
from eventsourcing.postgres import PostgresAggregateRecorder, PostgresApplicationRecorder, PostgresDatastore
from psycopg.adapt import Dumper, Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import Format
from psycopg.rows import dict_row, tuple_row

from ...domain.clock import Time, as_time
from ...projections.model import Row
from ..runtime.errors import SetupError
from .database import ConflictError, StoreError

_APPEND_LOCK: Final = "pg_advisory_xact_lock(1668440432, 1)"  # The first number spells "crap".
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


class _Session:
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


# The stock methods try ten times. A retried commit hides whether it was written, and callers wait too long.
class _Snapshots(PostgresAggregateRecorder):
    def insert_events(self, stored_events: Sequence[StoredEvent], **kwargs: Any) -> None:
        """In binary: quoting a crowded table as text would hold every other table up for a second."""
        with self.datastore.get_connection() as connection:
            _Session(connection).insert(stored_events, "snapshots")


class _Recorder(PostgresApplicationRecorder):
    select_events = PostgresApplicationRecorder.select_events.__wrapped__
    max_notification_id = PostgresApplicationRecorder.max_notification_id.__wrapped__

    def insert_events(self, stored_events: Sequence[StoredEvent], **kwargs: Any) -> None:
        """One statement, whose trigger takes the writers' lock: a frozen worker can never be holding it."""
        with self.datastore.get_connection() as connection:
            _Session(connection).insert(stored_events)


class Postgres:
    position = "notification_id"
    column_types: Mapping[str, str] = {
        "str": 'text COLLATE "C"',
        "int": "bigint",
        "bool": "boolean",
        "total": "numeric",
    }
    table_options = " WITH (fillfactor = 80)"

    def __init__(self, url: str, *, durable: bool, patient: bool = False) -> None:
        try:
            given: dict[str, Any] = conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):  # Its message would quote the URL, password and all.
            raise SetupError("--db is not a valid postgresql:// URL", status=2) from None
        where = f"{given.get('host', 'localhost')}:{given.get('port', 5432)}/{given.get('dbname', '')}"
        self.description = f"PostgreSQL at {where.rpartition('@')[2]}"
        self._durable, self._patient = durable, patient
        options = {**_TCP, **given}
        with self.translating(), psycopg.connect(**options) as connection:  # The pool would hide the reason.
            (schema,) = _Session(connection).select("SELECT current_schema()")[0]
        self.datastore = PostgresDatastore(
            *[""] * 5,
            connect_timeout=30 if patient else 1,
            max_overflow=_CONNECTIONS - 1,
            schema=schema or "public",
            originator_id_type="text",
        )
        pool = self.datastore.pool
        pool.kwargs = {**options, "row_factory": dict_row, "autocommit": True}
        pool.reconnect_timeout = 1.5  # Give up early: the next caller starts afresh, with no long back-off.
        pool._configure = self._configure

    def _configure(self, connection: psycopg.Connection[Any]) -> None:
        connection.adapters.register_dumper(_Blobs, _BlobsDumper)
        connection.adapters.register_loader("numeric", _WholeNumberLoader)
        session = _Session(connection)
        (synchronous,) = session.select("SHOW synchronous_commit")[0]
        settings = {
            # Read models follow their events in the log, so they can be lost but never ahead.
            "synchronous_commit": "off"
            if not self._durable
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
    def reading(self) -> Iterator[_Session]:
        with self.translating(), self.datastore.get_connection() as connection:
            yield _Session(connection, binary=self._durable)

    @contextmanager
    def writing(self) -> Iterator[_Session]:
        with self.reading() as session, session.connection.transaction():
            yield session

    @contextmanager
    def changing_schema(self) -> Iterator[_Session]:
        with self.writing() as session:
            session.execute("SET LOCAL lock_timeout = '30s'")
            session.execute("SET LOCAL idle_in_transaction_session_timeout = '10s'")
            session.execute(f"SELECT {_SCHEMA_LOCK}")
            yield session

    @contextmanager
    def frozen(self) -> Iterator[_Session]:
        with self.writing() as session:
            session.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            session.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            yield session

    def has_table(self, name: str) -> bool:
        sql = "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = ?"
        with self.reading() as session:
            return bool(session.select(sql, name))

    def recorders(self) -> tuple[PostgresApplicationRecorder, PostgresAggregateRecorder]:
        with self.translating():
            return _Recorder(self.datastore), _Snapshots(self.datastore, events_table_name="snapshots")

    def event_schema(self) -> list[str]:
        made = (sql.as_string() for recorder in self.recorders() for sql in recorder.sql_create_statements)
        return [
            # Byte order makes the index of streams faster, and safe from changes to the system's collations.
            *(
                sql.replace('originator_id "text" NOT', 'originator_id text COLLATE "C" NOT')
                for sql in dict.fromkeys(made)
                if "FUNCTION" not in sql
            ),
            # Commands wait while a snapshot is saved, and compressing it would take most of that time.
            "ALTER TABLE snapshots ALTER state SET STORAGE EXTERNAL",
            # Writers take turns until they commit, so positions follow commit order and readers miss none.
            f"""CREATE OR REPLACE FUNCTION craps_take_turns() RETURNS trigger LANGUAGE plpgsql AS $$
                BEGIN PERFORM {_APPEND_LOCK}; RETURN NULL; END $$""",
            """CREATE TRIGGER stored_events_in_order BEFORE INSERT ON stored_events
               FOR EACH STATEMENT EXECUTE FUNCTION craps_take_turns()""",
            """CREATE OR REPLACE FUNCTION craps_refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
               BEGIN RAISE EXCEPTION 'stored_events is append-only'; END $$""",
            """CREATE TRIGGER stored_events_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON stored_events
               FOR EACH STATEMENT EXECUTE FUNCTION craps_refuse_change()""",
        ]

    def append_alone(self, decide: Callable[[], Sequence[StoredEvent]]) -> None:
        with self.writing() as session:
            session.execute(f"SELECT {_APPEND_LOCK}")
            session.insert(decide())

    def check_appendable(self) -> None:
        with self.reading() as session:
            session.insert([])

    def versions(self, streams: list[str]) -> dict[str, int]:
        sql = """SELECT s, v FROM unnest(string_to_array(?, ' ')) s, LATERAL (
                     SELECT originator_version v FROM stored_events WHERE originator_id = s
                     ORDER BY originator_version DESC LIMIT 1
                 ) last"""
        with self.reading() as session:
            return dict(session.select(sql, " ".join(streams)))

    def select_after(self, relation: str, after: Mapping[str, int]) -> list[tuple[str, int, str, bytes]]:
        sql = f"""SELECT e.* FROM json_each_text(?::json) j, LATERAL (
                      SELECT originator_id, originator_version, topic, state FROM {relation}
                      WHERE originator_id = j.key AND originator_version > j.value::bigint OFFSET 0
                  ) e ORDER BY 2"""
        with self.reading() as session:
            return session.select(sql, msgspec.json.encode(after).decode())

    def upsert(self, relation: str, conflict: str) -> str:
        rows = f"json_populate_recordset(NULL::{relation}, ?::json)"
        return f"INSERT INTO {relation} AS old SELECT * FROM {rows} {conflict}"

    def add(self, stored: str, change: str) -> str:
        return f"{stored} + {change}"

    def shared_time(self, now: Time) -> Time:
        with self.reading() as session:
            return as_time(session.select("SELECT clock_timestamp()")[0][0])

    def fold_log_in_background(self) -> None:
        """The server does."""

    def close(self) -> None:
        self.datastore.close()
