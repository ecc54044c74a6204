"""The append-only event store: streams of events, receipts, and one order over all of them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Final

import msgspec
from eventsourcing.persistence import StoredEvent

from ...domain.clock import Time, seconds_between
from ...domain.events import Event, TableOpened
from ...domain.rulebooks.rules import Rules
from ...domain.table.upkeep import Outage
from ...projections.projector import Checkpoint
from ..runtime.errors import DamageError, SetupError
from . import identity
from .database import Database
from .hash_chain import decode_event, link_of, seal
from .identity import Identity, StoreEvent
from .snapshots import Snapshots

FORMAT: Final = 1
RECEIPT_TOPIC: Final = "v1.Receipt"
OUTAGE_SECONDS: Final = 10
_RELAPSE_SECONDS: Final = 60  # Outages this close count as one: some tables may not have heard of the first.
_PAGE: Final = 2000

Entry = tuple[int, str, int, str, bytes]  # Position, stream, version, topic, state.


def table_stream(table: str) -> str:
    return "t:" + table


def account_stream(player: str) -> str:
    return "a:" + player


def decode_entry(entry: Entry) -> Event:
    try:
        return decode_event(entry[4])
    except (msgspec.MsgspecError, UnicodeError, TypeError, RecursionError) as error:
        raise DamageError(
            f"{entry[1]} version {entry[2]} (position {entry[0]}) is unreadable: {error}"
        ) from None


class EventStore:
    def __init__(self, database: Database, *, create: bool = False) -> None:
        self.database = database
        if not database.has_table("store_format"):
            if not create:
                raise SetupError(f"there is no store in {database.description}", status=2)
            self._create()
        with database.reading() as session:
            (found,) = session.select("SELECT version FROM store_format")[0]
        if found != FORMAT:
            raise SetupError(
                f"{database.description} is in format {found}, and this release reads format {FORMAT}: "
                "run the release that wrote it, or a later one"
            )
        self._recorder, snapshots = database.recorders()
        self.snapshots = Snapshots(database, snapshots)
        self._cached_rules = lru_cache(maxsize=2000)(self._read_rules)
        self._rules_as_of = 0

    def _create(self) -> None:
        statements = self.database.event_schema()
        with self.database.changing_schema() as session:
            if self.database.has_table("store_format"):
                return  # Another worker was first.
            for statement in statements:
                session.execute(statement)
            session.execute("CREATE TABLE store_format (version integer NOT NULL)")
            session.execute("INSERT INTO store_format VALUES (?)", FORMAT)
            session.execute(
                "CREATE TABLE pulse (shared_time text, seen text, outage_began text, outage_ended text)"
            )
            session.execute("INSERT INTO pulse VALUES ('', '', '', '')")

    def close(self) -> None:
        self.database.close()

    # Writing

    def append(self, rows: Sequence[StoredEvent]) -> None:
        """All or nothing, and durable on return. ConflictError if any stream already has such a version."""
        with self.database.translating():
            self._recorder.insert_events(rows)

    def append_alone(self, decide: Callable[[], Sequence[StoredEvent]]) -> None:
        """Append what `decide` gives, with no other writer between its reads and the commit."""
        self.database.append_alone(decide)

    def record(self, before: Identity, *events: StoreEvent) -> None:
        """Append to the store's own stream, if it is still as `before`."""
        rows, link = [], before.link
        for event in events:
            state, link = seal(event, link)
            rows.append(StoredEvent(identity.STREAM, event.version, f"v1.{type(event).__name__}", state))
        self.append(rows)

    def pulse(self, now: Time) -> Outage:
        """Note that a worker is serving, and learn of the last long stretch in which none was."""
        self.database.check_appendable()
        shared = self.database.shared_time(now)
        while True:
            with self.database.reading() as session:
                last, seen, began, ended = session.select("SELECT * FROM pulse")[0]
                if last and seconds_between(last, shared) > OUTAGE_SECONDS:
                    relapse = ended and seconds_between(ended, seen) < _RELAPSE_SECONDS
                    began, ended = began if relapse else seen, now
                sql = """UPDATE pulse SET shared_time = ?, seen = ?, outage_began = ?, outage_ended = ?
                         WHERE shared_time = ?"""
                if session.execute(sql, shared, now, began, ended, last):
                    return Outage(began, ended)

    # Reading streams

    def outage(self) -> Outage:
        with self.database.reading() as session:
            return Outage(*session.select("SELECT outage_began, outage_ended FROM pulse")[0])

    def identity(self) -> Identity:
        return Identity.read(self.stream(identity.STREAM))

    def identity_version(self) -> int:
        return self.versions([identity.STREAM]).get(identity.STREAM, 0)

    def versions(self, streams: list[str]) -> dict[str, int]:
        """The last version of each of these streams that exists."""
        return self.database.versions(streams)

    def read(self, stream: str, after: int = 0, limit: int = _PAGE) -> list[bytes]:
        """The JSON of a stream's events from version `after` + 1."""
        with self.database.translating():
            return [row.state for row in self._recorder.select_events(stream, gt=after, limit=limit)]

    def stream(self, stream: str, after: int = 0) -> Iterator[bytes]:
        while states := self.read(stream, after):
            yield from states
            if len(states) < _PAGE:
                return
            after += _PAGE

    def read_many(self, after: Mapping[str, int]) -> dict[str, list[bytes]]:
        """The ends of several streams in one query. The caller knows them to be short."""
        found: dict[str, list[bytes]] = {stream: [] for stream in after}
        for stream, _, _, state in self.database.select_after("stored_events", after):
            found[stream].append(state)
        return found

    def pick(self, stream: str, versions: Sequence[int]) -> dict[int, bytes]:
        """The JSON of those of these versions that exist."""
        found: dict[int, bytes] = {}
        sql = """SELECT originator_version, state FROM stored_events
                 WHERE originator_id = ? AND originator_version IN"""
        with self.database.reading() as session:
            for start in range(0, len(versions), _PAGE):
                some = versions[start : start + _PAGE]
                found.update(session.select(f"{sql} ({','.join('?' * len(some))})", stream, *some))
        return found

    def rules_of(self, table: str) -> Rules:
        return self._cached_rules(table)

    def _read_rules(self, table: str) -> Rules:
        opened = [decode_event(state) for state in self.read(table_stream(table), limit=1)]
        if not opened or not isinstance(opened[0], TableOpened):
            raise DamageError(f"table {table} does not start with TableOpened")
        return shared_rules(opened[0].rules)

    # Reading the whole log

    def head(self) -> int:
        """The last position."""
        with self.database.translating():
            return self._recorder.max_notification_id() or 0

    def entries(
        self, after: int, limit: int, through: int = 2**62, *, everything: bool = False
    ) -> list[Entry]:
        """Tables' and accounts' events in the store's order; with `everything`, receipts and the rest too."""
        position = self.database.position
        only = (
            "" if everything else f"AND topic <> '{RECEIPT_TOPIC}' AND originator_id <> '{identity.STREAM}'"
        )
        sql = f"""SELECT {position}, originator_id, originator_version, topic, state FROM stored_events
                  WHERE {position} > ? AND {position} <= ? {only} ORDER BY {position} LIMIT ?"""
        with self.database.reading() as session:
            return session.select(sql, after, through, limit)

    def events_after(self, checkpoint: Checkpoint, limit: int) -> tuple[list[Event], Checkpoint]:
        head = self.head()
        if head <= checkpoint.position:
            return [], checkpoint
        entries = self.entries(checkpoint.position, limit, head)
        if (version := self.identity_version()) != self._rules_as_of:
            self._cached_rules.cache_clear()  # After a restore, a table's name can be opened anew.
            self._rules_as_of = version
        events = [decode_entry(entry) for entry in entries]
        more = entries[-1:] if len(entries) == limit else []
        while more:  # Read on to the end of the last command: its events share a time and a cause.
            more = self.entries(entries[-1][0], 100, head)
            for entry in more:
                event = decode_entry(entry)
                if (event.at, event.cause) != (events[-1].at, events[-1].cause):
                    return events, Checkpoint(entry[0] - 1, _mark(entries[-1]))
                entries.append(entry)
                events.append(event)
        return events, Checkpoint(head, _mark(entries[-1]) if entries else checkpoint.mark)

    def has_passed(self, checkpoint: Checkpoint) -> bool:
        """Whether a checkpoint is from this store's history, and not from another or a longer one."""
        if checkpoint.position > self.head():
            return False
        position = int(checkpoint.mark.partition(":")[0] or 0)
        return not position or [*map(_mark, self.entries(position - 1, 1, position))] == [checkpoint.mark]


def _mark(entry: Entry) -> str:
    return f"{entry[0]}:{link_of(entry[4])[:16].hex()}"


def shared_rules(rules: Rules) -> Rules:
    """One copy in memory of each set of rules, however many tables play by it."""
    return _rules_from(msgspec.json.encode(rules))


@lru_cache(maxsize=256)
def _rules_from(encoded: bytes) -> Rules:
    return msgspec.json.decode(encoded, type=Rules)
