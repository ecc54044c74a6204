"""The stored format: making a store's tables, and upgrading those of earlier formats."""

import time
from datetime import UTC, datetime
from typing import Final

from ...domain.clock import Time, as_time, later
from ..runtime.errors import SetupError
from .codec import UnknownFormatError
from .database import FORMAT, EventLog, Session, StoreError

WATCH_SECONDS: Final = 3.0  # A worker that takes commands beats every 0.4 seconds.
_LONG_DEAD_SECONDS: Final = 600
_FORMAT_1: Final = (
    "CREATE TABLE store_format (version integer NOT NULL)",
    f"INSERT INTO store_format VALUES ({FORMAT})",
    "CREATE TABLE pulse (shared_time text, seen text, outage_began text, outage_ended text)",
    "INSERT INTO pulse VALUES ('', '', '', '')",
)
_FORMAT_2: Final = (
    """CREATE TABLE merkle_hashes (level integer NOT NULL, number bigint NOT NULL,
           hash text NOT NULL, position bigint NOT NULL, PRIMARY KEY (level, number))""",
    """CREATE TABLE signed_checkpoints (origin text PRIMARY KEY, size bigint NOT NULL,
           position bigint NOT NULL, note text, key text, fault text)""",
)
_FORMAT_3: Final = (
    """CREATE TABLE seed_secrets (epoch text NOT NULL, period bigint NOT NULL, secret text NOT NULL,
           PRIMARY KEY (epoch, period))""",
    "CREATE TABLE archive (one integer PRIMARY KEY, location text NOT NULL, archived bigint NOT NULL)",
    "INSERT INTO archive VALUES (1, '', 0)",
    """CREATE TABLE archive_segments (first bigint PRIMARY KEY, last bigint NOT NULL,
           epoch text NOT NULL, digest text NOT NULL)""",
    # The two that pruning writes are apart, so that workers need no right to change them.
    "CREATE TABLE pruned (one integer PRIMARY KEY, position bigint NOT NULL)",
    "INSERT INTO pruned VALUES (1, 0)",
    """CREATE TABLE pruned_positions (stream text NOT NULL, chunk bigint NOT NULL, runs text NOT NULL,
           PRIMARY KEY (stream, chunk))""",
)


class OldWorkerError(SetupError):
    """The store cannot be upgraded while the release that wrote it is serving."""

    def __init__(self, where: str, format: int) -> None:
        super().__init__(
            f"a worker of the earlier release is still serving {where}, which is in format {format}: "
            f"stop every such worker, so that the store can be upgraded to format {FORMAT}"
        )


def statements(database: EventLog) -> list[str]:
    """All that makes a new store."""
    return [*_FORMAT_1, *_FORMAT_2, *_FORMAT_3, *database.event_schema()]


def create(database: EventLog) -> None:
    with database.changing_schema() as session:
        if not database.has_table("store_format"):  # Otherwise another worker was first.
            for statement in statements(database):
                session.execute(statement)


def upgrade(database: EventLog) -> None:
    """One transaction that changes no event, so a crash leaves the store whole in one format or the other."""
    before = found, beat = read(database)
    if found == FORMAT:
        return
    # A heartbeat that moves shows a live worker, even if that worker's clock is not ours.
    is_recent = beat > later(as_time(datetime.now(UTC)), -_LONG_DEAD_SECONDS)
    deadline = time.monotonic() + WATCH_SECONDS
    while is_recent and time.monotonic() < deadline and read(database) == before:
        time.sleep(0.2)
    try:
        with database.changing_schema() as session:
            found, last_beat = read(database, session)
            if found == FORMAT:
                return
            if last_beat != beat:
                raise OldWorkerError(database.description, found)
            for statement in (*(_FORMAT_2 if found < 2 else ()), *_FORMAT_3, *database.upgrade_schema()):
                session.execute(statement)
            session.execute("UPDATE store_format SET version = ?", FORMAT)
    except StoreError as error:
        need = f"the upgrade to format {FORMAT} needs the tables to itself, as their owner"
        raise StoreError(f"{need}: {error}") from error


def read(database: EventLog, session: Session | None = None) -> tuple[int, Time]:
    """The format, and the heartbeat."""
    select, where = (session or database).select, database.description
    rows = select("SELECT version FROM store_format")
    if len(rows) != 1 or type(rows[0][0]) is not int:
        raise SetupError(f"the table store_format in {where} is damaged: restore from a backup")
    if not 1 <= (found := rows[0][0]) <= FORMAT:
        raise UnknownFormatError(f"{where} is in format {found}")
    return found, select("SELECT seen FROM pulse")[0][0]
