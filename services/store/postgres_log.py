"""The event log in PostgreSQL, on eventsourcing's recorders."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Final

import msgspec
from eventsourcing.persistence import StoredEvent
from eventsourcing.postgres import PostgresAggregateRecorder, PostgresApplicationRecorder

from ...domain.clock import Time, as_time
from .database import EventLog, Session
from .postgres import PostgresConnections, PostgresSession

_APPEND_LOCK: Final = "pg_advisory_xact_lock(1668440432, 1)"  # The first number spells "crap".


# The stock methods try ten times. A retried commit hides whether it was written, and callers wait too long.
class _Snapshots(PostgresAggregateRecorder):
    def insert_events(self, stored_events: Sequence[StoredEvent], **kwargs: Any) -> None:
        """In binary: quoting a crowded table as text would hold every other table up for a second."""
        with self.datastore.get_connection() as connection:
            PostgresSession(connection).insert(stored_events, "snapshots")


class _Recorder(PostgresApplicationRecorder):
    select_events = PostgresApplicationRecorder.select_events.__wrapped__
    max_notification_id = PostgresApplicationRecorder.max_notification_id.__wrapped__

    def insert_events(self, stored_events: Sequence[StoredEvent], **kwargs: Any) -> None:
        """One statement, whose trigger takes the writers' lock: a frozen worker can never be holding it."""
        with self.datastore.get_connection() as connection:
            PostgresSession(connection).insert(stored_events)


class PostgresEventLog(PostgresConnections, EventLog):
    """The PostgreSQL adapter for `EventLog`."""

    position = "notification_id"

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

    @contextmanager
    def locked(self) -> Iterator[Session]:
        with self.writing() as session:
            session.execute(f"SELECT {_APPEND_LOCK}")
            yield session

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

    def shared_time(self, now: Time) -> Time:
        with self.reading() as session:
            return as_time(session.select("SELECT clock_timestamp()")[0][0])
