"""A store as text, and back. Loading uses none of today's code: the schema is part of the format."""

import base64
import shutil
import sqlite3
import zlib
from contextlib import closing

import msgspec
from msgspec import Raw, Struct

from tests.compatibility.recorded import RECORDED

BETWEEN_STATEMENTS = ";\n\n"
_SUM_DIGITS = 32


class Row(Struct, omit_defaults=True):
    """`state` is the stored JSON, byte for byte. `zlib` is the base 64 of a compressed one."""

    stream: str
    version: int
    topic: str
    state: Raw
    position: int | None = None
    checksum: str = ""
    zlib: str = ""

    def stored(self):
        state = base64.b64decode(self.zlib) if self.zlib else self.checksum.encode() + bytes(self.state)
        return self.stream, self.version, self.topic, state


def read_rows(name, folder=RECORDED):
    return msgspec.json.Decoder(Row).decode_lines((folder / name).read_bytes())


def _event_row(position, stream, version, topic, state):
    if state.startswith((b"{", b"[")):
        return Row(stream, version, topic, Raw(state), position)
    packed = base64.b64encode(state).decode()
    return Row(stream, version, topic, Raw(zlib.decompress(state)), position, zlib=packed)


def _snapshot_row(stream, version, topic, state):
    return Row(stream, version, topic, Raw(state[_SUM_DIGITS:]), checksum=state[:_SUM_DIGITS].decode())


def dump(data, postgres_schema, folder):
    """Write out the SQLite store in `data`. `postgres_schema` is what makes a new one there."""
    encode = msgspec.json.Encoder().encode_lines
    with closing(sqlite3.connect(data / "events.sqlite3")) as db:
        events = db.execute("SELECT rowid, * FROM stored_events ORDER BY rowid")
        (folder / "events.jsonl").write_bytes(encode([_event_row(*row) for row in events]))
        snapshots = db.execute("SELECT * FROM snapshots")
        (folder / "snapshots.jsonl").write_bytes(encode([_snapshot_row(*row) for row in snapshots]))
        made = [
            sql for (sql,) in db.execute("SELECT sql FROM sqlite_master WHERE sql NOT NULL ORDER BY rowid")
        ]
        skipped = 'INSERT INTO "stored_events"', 'INSERT INTO "snapshots"'
        filled = [sql for sql in db.iterdump() if sql.startswith("INSERT") and not sql.startswith(skipped)]
    postgres_schema = [sql for sql in postgres_schema if not sql.startswith("INSERT")]
    for name, statements in (("sqlite.sql", made), ("postgres.sql", postgres_schema)):
        (folder / name).write_text(
            "".join(sql.rstrip(";") + BETWEEN_STATEMENTS for sql in [*statements, *filled])[:-1], "utf-8"
        )
    shutil.copy(data / "signing.key", folder / "throwaway-signing-keys.txt")
    shutil.copy(data / "seed.key", folder / "throwaway-keys.txt")


def load(data, db_url, folder=RECORDED):
    data.mkdir(mode=0o700)
    shutil.copy(folder / "throwaway-keys.txt", data / "seed.key")
    (data / "seed.key").chmod(0o600)
    if (folder / "throwaway-signing-keys.txt").exists():
        shutil.copy(folder / "throwaway-signing-keys.txt", data / "signing.key")
    if db_url:
        import psycopg

        db, schema, position, mark = psycopg.connect(db_url), "postgres.sql", "notification_id", "%s"
    else:
        db, schema, position, mark = sqlite3.connect(data / "events.sqlite3"), "sqlite.sql", "rowid", "?"
    with closing(db):
        cursor = db.cursor()
        for statement in (folder / schema).read_text("utf-8").split(BETWEEN_STATEMENTS):
            cursor.execute(statement)
        columns, marks = "originator_id, originator_version, topic, state", ", ".join([mark] * 4)
        events = [(row.position, *row.stored()) for row in read_rows("events.jsonl", folder)]
        cursor.executemany(
            f"INSERT INTO stored_events ({position}, {columns}) VALUES ({mark}, {marks})", events
        )
        snapshots = [row.stored() for row in read_rows("snapshots.jsonl", folder)]
        cursor.executemany(f"INSERT INTO snapshots ({columns}) VALUES ({marks})", snapshots)
        if db_url:
            sequence = "pg_get_serial_sequence('stored_events', 'notification_id')"
            cursor.execute(f"SELECT setval({sequence}, %s)", [events[-1][0]])
        db.commit()
