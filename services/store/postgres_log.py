"""The event log in PostgreSQL, in eventsourcing's tables, and the checks that a server can keep it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Final, Literal

import msgspec
from eventsourcing.postgres import PostgresAggregateRecorder, PostgresApplicationRecorder

from ...domain.clock import Time, as_time
from ..runtime.errors import Finding
from .database import FORMAT, EventLog, NewRows, Session, Versions
from .postgres import LOCK_CLASS, PostgresConnections

_APPEND_LOCK: Final = f"pg_advisory_xact_lock({LOCK_CLASS}, {{}}::oid::integer)"
# The database itself keeps these promises, so they hold whatever a session's or the sequence's state is.
_TAKE_TURNS: Final = f"""CREATE OR REPLACE FUNCTION craps_take_turns() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog AS $$
DECLARE next bigint;
BEGIN
    PERFORM set_config('search_path', quote_ident(TG_TABLE_SCHEMA) || ', pg_temp', true);
    -- Writers take turns until they commit, so positions follow commit order and readers miss none.
    PERFORM {_APPEND_LOCK.format("TG_RELID")};
    -- The next position follows the last row. Logical replication leaves the sequence behind it.
    SELECT coalesce(max(notification_id), 0) + 1 INTO next FROM stored_events;
    PERFORM setval('stored_events_notification_id_seq', next, false)
        FROM stored_events_notification_id_seq WHERE last_value + is_called::integer <> next;
    -- No append is acknowledged before it is on disk.
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    RETURN NULL;
END $$"""
_APPEND_ONLY: Final = (
    """CREATE OR REPLACE FUNCTION craps_refuse_change() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog AS $$
BEGIN
    PERFORM set_config('search_path', quote_ident(TG_TABLE_SCHEMA) || ', pg_temp', true);
    -- Pruning deletes rows that are in the archive, but never a stream's newest event.
    IF TG_OP = 'DELETE' AND OLD.notification_id <= (SELECT position FROM pruned) AND (
        OLD.topic = 'v1.Receipt' OR EXISTS (
            SELECT FROM stored_events
            WHERE originator_id = OLD.originator_id AND originator_version > OLD.originator_version)
    ) THEN
        RETURN OLD;
    END IF;
    RAISE EXCEPTION 'stored_events is append-only';
END $$""",
    """CREATE OR REPLACE TRIGGER stored_events_append_only BEFORE UPDATE OR DELETE ON stored_events
       FOR EACH ROW EXECUTE FUNCTION craps_refuse_change()""",
    """CREATE TRIGGER stored_events_no_truncate BEFORE TRUNCATE ON stored_events
       FOR EACH STATEMENT EXECUTE FUNCTION craps_refuse_change()""",
)
# eventsourcing expects no deletes, and puts vacuuming off until there are 100 million dead rows.
_VACUUMED: Final = [
    f"ALTER TABLE {name} SET (autovacuum_vacuum_threshold = 1000, autovacuum_vacuum_scale_factor = 0.05)"
    for name in ("stored_events", "snapshots")
]
# Default privileges would show the seeds' secrets to readers, and let workers mark events as pruned.
_RIGHTS_TO_FORMAT_3: Final = """DO $$ DECLARE who regrole; BEGIN
    FOR who IN SELECT DISTINCT grantee FROM pg_class, aclexplode(relacl)
               WHERE oid = 'stored_events'::regclass AND grantee NOT IN (0, relowner) LOOP
        EXECUTE 'REVOKE ALL ON seed_secrets, archive, archive_segments, pruned, pruned_positions FROM '
            || who;
        EXECUTE 'GRANT SELECT ON archive, archive_segments, pruned, pruned_positions TO ' || who;
        IF has_table_privilege(who, 'stored_events', 'INSERT') THEN
            EXECUTE 'GRANT SELECT, INSERT ON seed_secrets, archive_segments TO ' || who;
            EXECUTE 'GRANT UPDATE ON archive TO ' || who;
        END IF;
    END LOOP;
END $$"""
# A publication refuses to update a table that has neither this nor a primary key.
_REPLICABLE: Final = [f"ALTER TABLE {name} REPLICA IDENTITY FULL" for name in ("pulse", "store_format")]
_OLDEST_VERSION: Final = 15
_RIGHTS: Final = {
    "stored_events": ("SELECT", "INSERT"),
    "snapshots": ("SELECT", "INSERT", "DELETE"),
    "seed_secrets": ("SELECT", "INSERT"),
    "pulse": ("SELECT", "UPDATE"),
    "stored_events_notification_id_seq": ("SELECT", "UPDATE"),
}


class PostgresEventLog(PostgresConnections, EventLog):
    position = "notification_id"
    unsynced = "AND set_config('synchronous_commit', 'off', true) = 'off'"

    def event_schema(self) -> list[str]:
        events = PostgresApplicationRecorder(self.datastore)
        snapshots = PostgresAggregateRecorder(self.datastore, events_table_name="snapshots")
        made = (sql.as_string() for recorder in (events, snapshots) for sql in recorder.sql_create_statements)
        return [
            # Byte order makes the index of streams faster, and safe from changes to the system's collations.
            *(
                sql.replace('"public".', "").replace('"text" NOT', 'text COLLATE "C" NOT')
                for sql in made
                if sql.startswith(("CREATE TABLE", "CREATE UNIQUE INDEX"))
            ),
            # Commands wait while a snapshot is saved, and compressing it would take most of that time.
            "ALTER TABLE snapshots ALTER state SET STORAGE EXTERNAL",
            _TAKE_TURNS,
            """CREATE TRIGGER stored_events_in_order BEFORE INSERT ON stored_events
               FOR EACH STATEMENT EXECUTE FUNCTION craps_take_turns()""",
            *_APPEND_ONLY,
            *_VACUUMED,
            *_REPLICABLE,
        ]

    def upgrade_schema(self) -> list[str]:
        return [
            f"""CREATE OR REPLACE FUNCTION craps_refuse_old_release() RETURNS trigger LANGUAGE plpgsql AS $$
                BEGIN RAISE EXCEPTION 'the store is in format {FORMAT}: upgrade craps-backend'; END $$""",
            "DROP TRIGGER IF EXISTS stored_events_fence ON stored_events",
            f"""CREATE TRIGGER stored_events_fence BEFORE INSERT ON stored_events FOR EACH STATEMENT
                WHEN (current_setting('craps.format', true) IS DISTINCT FROM '{FORMAT}')
                EXECUTE FUNCTION craps_refuse_old_release()""",
            _TAKE_TURNS,
            *_APPEND_ONLY,
            *_VACUUMED,
            *_REPLICABLE,
            _RIGHTS_TO_FORMAT_3,
        ]

    def append(self, rows: NewRows, expected: Versions | None = None) -> None:
        """One statement, whose trigger takes the writers' lock: a frozen worker can never be holding it."""
        with self.autocommit() as session:
            session.insert(rows, expected)

    def locked(self) -> AbstractContextManager[Session]:
        return self._transaction("SELECT " + _APPEND_LOCK.format("'stored_events'::regclass"))

    def findings(self) -> list[Finding]:
        return list(_check(self, pooled=self.datastore.is_pooled))

    def may(self, right: str, table: str) -> bool:
        """True of a table that the upgrade has yet to make."""
        sql = "SELECT coalesce(has_table_privilege(to_regclass(?::text), ?::text), true)"
        return bool(self.select(sql, table, right)[0][0])

    def check_appendable(self) -> None:
        with self.autocommit() as session:
            session.insert([])

    def versions(self, streams: list[str]) -> dict[str, int]:
        sql = """SELECT s, v FROM unnest(string_to_array(?, ' ')) s, LATERAL (
                     SELECT originator_version v FROM stored_events WHERE originator_id = s
                     ORDER BY originator_version DESC LIMIT 1
                 ) last"""
        return dict(self.select(sql, " ".join(streams)))

    def select_after(self, relation: str, after: Mapping[str, int]) -> list[tuple[str, int, str, bytes]]:
        sql = f"""SELECT e.* FROM json_each_text(?::json) j, LATERAL (
                      SELECT originator_id, originator_version, topic, state FROM {relation}
                      WHERE originator_id = j.key AND originator_version > j.value::bigint OFFSET 0
                  ) e ORDER BY 2"""
        return self.select(sql, msgspec.json.encode(after).decode())

    def server_time(self) -> Time:
        return as_time(self.select("SELECT clock_timestamp()")[0][0])

    def server_id(self) -> str:
        return as_time(self.select("SELECT pg_postmaster_start_time()")[0][0])


def _found(level: Literal["ok", "warning", "error"], text: str, cure: str = "") -> Finding:
    return Finding(level, "database", text, cure)


def _check(database: EventLog, *, pooled: bool) -> Iterator[Finding]:
    settings: dict[str, str] = dict(database.select("SELECT name, setting FROM pg_settings"))
    version = settings["server_version"].split()[0]
    yield _found("ok", f"PostgreSQL {version}{', through a pooler' if pooled else ''}")
    if int(settings["server_version_num"]) < _OLDEST_VERSION * 10_000:
        yield _found("warning", f"PostgreSQL {version} is not tested", f"use {_OLDEST_VERSION} or later")
    if settings["transaction_read_only"] == "on":
        text = "the connection is read-only: it leads to a standby, or default_transaction_read_only is on"
        yield _found("error", text, "name the primary in --db")
    yield from _durability(database, settings)
    exists = database.has_table("stored_events")
    if (encoding := settings["server_encoding"]) not in ("UTF8", "SQL_ASCII"):
        text = f"the encoding is {encoding}: a label or reason that it cannot hold stops a read model"
        cure = "use a database with ENCODING 'UTF8'; `craps backup` and `craps restore` move a store there"
        yield _found("warning" if exists else "error", text, cure)
    yield from _rights(database, exists)
    if exists:
        yield from _guards(database)


def _durability(database: EventLog, settings: dict[str, str]) -> Iterator[Finding]:
    for name in ("fsync", "full_page_writes"):
        if settings[name] == "off":
            text = f"{name} is off, so a power cut can lose acknowledged commands"
            yield _found("warning", text, f"set {name} = on")
    names = settings["synchronous_standby_names"]
    connected = database.select("SELECT count(*) FROM pg_stat_replication")[0][0]
    counted = re.fullmatch(r"\s*(?:any|first)?\s*(\d+)\s*\((.*)\)\s*", names, re.IGNORECASE)
    waited, listed = (int(counted[1]), counted[2]) if counted else (int(bool(names)), names)
    if settings["synchronous_commit"] == "local":
        waited = 0
    standbys = max(connected, listed.count(",") + 1 if listed else 0)
    if waited < standbys:
        text = f"a commit waits for {waited} of {standbys} standbys, so a failover can lose commands"
        cure = "promote only a standby that commits wait for, as Patroni's synchronous_mode does"
        yield _found("warning", text, f"{cure}; after any other promotion, run `craps restore --in-place`")


def _rights(database: EventLog, exists: bool) -> Iterator[Finding]:
    sql = "SELECT current_user::text, current_schema::text, has_schema_privilege(current_schema, 'CREATE')"
    role, schema, may_create = database.select(sql)[0]
    if schema is None:
        text = f"search_path names no schema that exists and that {role} may use"
        yield _found("error", text, "create the schema, and GRANT USAGE, CREATE on it")
        return
    if exists and database.may("DELETE", "stored_events") and not database.may("INSERT", "stored_events"):
        return  # The pruner's role, which needs none of the rest.
    if not may_create:
        text = f"the role {role} may not create tables in the schema {schema}, and read models need that"
        yield _found("warning" if exists else "error", text, "GRANT CREATE on the schema")
    missing = [
        f"{right} on {table}"
        for table, rights in (_RIGHTS.items() if exists else ())
        for right in rights
        if not database.may(right, table)
    ]
    if missing:
        text = f"the role {role} lacks {', '.join(missing)}"
        cure = "log in as the workers' role, or grant it what deploy/postgres/init.sql does"
        yield _found("error", text, cure)
    sql = "SELECT pg_has_role(relowner, 'MEMBER') FROM pg_class WHERE oid = 'stored_events'::regclass"
    if exists and database.select(sql)[0][0]:
        text = f"the role {role} can switch off the triggers that keep the events append-only"
        cure = "give the tables to another role: see deploy/postgres/separate-roles.sql"
        yield _found("warning", text, cure)


def _guards(database: EventLog) -> Iterator[Finding]:
    events = "'stored_events'::regclass"
    sql = f"SELECT tgname::text FROM pg_trigger WHERE tgrelid = {events} AND tgenabled IN ('O', 'A')"
    working = {name for (name,) in database.select(sql)}
    if database.select("SELECT current_setting('session_replication_role') = 'replica'")[0][0]:
        yield _found("error", "session_replication_role is replica, so no trigger fires", "set it to origin")
    cure = "as the tables' owner, enable it, or make it again as deploy/postgres/init.sql does"
    if "stored_events_in_order" not in working:
        yield _found("error", "the trigger stored_events_in_order is off, so readers can miss events", cure)
    if "stored_events_append_only" not in working:
        text = "the trigger stored_events_append_only is off, so events can be changed"
        yield _found("warning", text, cure + ", and run `craps audit --all`")
    if database.select(f"SELECT relpersistence <> 'p' FROM pg_class WHERE oid = {events}")[0][0]:
        text = "stored_events is unlogged, so a crash empties it"
        yield _found("error", text, "ALTER TABLE stored_events SET LOGGED")
