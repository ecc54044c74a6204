"""What a PostgreSQL server's settings and rights mean for a store, with the cure for each problem."""

import re
from collections.abc import Iterator
from typing import Final, Literal

from ..runtime.errors import Finding
from .database import Connections

_OLDEST_VERSION: Final = 15
_RIGHTS: Final = {
    "stored_events": ("SELECT", "INSERT"),
    "snapshots": ("SELECT", "INSERT", "DELETE"),
    "seed_secrets": ("SELECT", "INSERT"),
    "pulse": ("SELECT", "UPDATE"),
    "stored_events_notification_id_seq": ("SELECT", "UPDATE"),
}


def _found(level: Literal["ok", "warning", "error"], text: str, cure: str = "") -> Finding:
    return Finding(level, "database", text, cure)


def check(database: Connections, *, pooled: bool) -> Iterator[Finding]:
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


def _durability(database: Connections, settings: dict[str, str]) -> Iterator[Finding]:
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
        yield _found(
            "warning",
            f"a commit waits for {waited} of {standbys} standbys, so a failover can lose commands",
            "promote only a standby that commits wait for, as Patroni's synchronous_mode does; "
            "after any other promotion, run `craps restore --in-place`",
        )


def may(database: Connections, right: str, table: str) -> bool:
    """True of a table that the upgrade has yet to make."""
    sql = "SELECT coalesce(has_table_privilege(to_regclass(?::text), ?::text), true)"
    return bool(database.select(sql, table, right)[0][0])


def _rights(database: Connections, exists: bool) -> Iterator[Finding]:
    sql = "SELECT current_user::text, current_schema::text, has_schema_privilege(current_schema, 'CREATE')"
    role, schema, may_create = database.select(sql)[0]
    if schema is None:
        text = f"search_path names no schema that exists and that {role} may use"
        yield _found("error", text, "create the schema, and GRANT USAGE, CREATE on it")
        return
    if exists and may(database, "DELETE", "stored_events") and not may(database, "INSERT", "stored_events"):
        return  # The pruner's role, which needs none of the rest.
    if not may_create:
        text = f"the role {role} may not create tables in the schema {schema}, and read models need that"
        yield _found("warning" if exists else "error", text, "GRANT CREATE on the schema")
    missing = [
        f"{right} on {table}"
        for table, rights in (_RIGHTS.items() if exists else ())
        for right in rights
        if not may(database, right, table)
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


def _guards(database: Connections) -> Iterator[Finding]:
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
