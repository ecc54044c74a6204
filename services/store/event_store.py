"""The append-only event store: streams of events, receipts, and one order over all of them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, Final

import msgspec
from msgspec.structs import astuple

from ...domain.clock import Time, later, seconds_between
from ...domain.events import Event, TableOpened
from ...domain.rulebooks.rules import Rules
from ...domain.table.upkeep import Outage
from ...projections.projector import Watermark
from ..runtime.errors import DamageError, SetupError
from . import identity, schema
from .archive.catalogue import Archive
from .codec import DAMAGE, EVENTS, LINK_BYTES, decode_event, link_of
from .database import COLUMNS, EventLog, NewRows, batches, marks
from .database import FORMAT as FORMAT
from .database import RECEIPT_TOPIC as RECEIPT_TOPIC
from .database import Entry as Entry
from .holds import refuse_if_held
from .identity import Identity, StoreEvent
from .snapshots import Snapshots

END: Final = 2**62  # Past every position and version.
OUTAGE_SECONDS: Final = 10
_RELAPSE_SECONDS: Final = 60  # Outages this close are merged, since an idle table only learns of the last.
_PAGE: Final = 2000
_PLAY: Final = f"AND topic <> '{RECEIPT_TOPIC}' AND originator_id <> '{identity.STREAM}'"
_ENDING: Final = f"substr(state, length(state) - {LINK_BYTES})"
_Page = list[tuple[int, bytes]]  # Of a stream: each version, and its JSON.


def table_stream(table: str) -> str:
    return "t:" + table


def account_stream(player: str) -> str:
    return "a:" + player


def is_play(entry: Entry) -> bool:
    """Whether the row is an event of a table or an account."""
    return entry[3] != RECEIPT_TOPIC and entry[1] != identity.STREAM


def decode_entry(entry: Entry) -> Event:
    try:
        return decode_event(entry[4])
    except DAMAGE as error:
        where = f"{entry[1]} version {entry[2]} (position {entry[0]})"
        raise DamageError(f"{where} is unreadable: {error}") from None


class EventStore:
    """The event store: streams with optimistic concurrency, and the whole log in commit order.

    Both ways of reading go through to the archive for rows that were pruned.
    A store in an earlier format is read as it is, and takes no write until `upgrade` is called.
    """

    def __init__(self, database: EventLog, *, create: bool = False) -> None:
        self.database = database
        if not database.has_table("store_format"):
            if not create:
                raise SetupError(f"there is no store in {database.description}", status=2)
            schema.create(database)
        self.check_format()
        self.snapshots, self.archive = Snapshots(database), Archive(database)
        self._pruned = 0  # As last seen.
        self.rules_of = lru_cache(maxsize=2000)(self._read_rules)
        self._rules_as_of = 0
        self._outage = Outage()
        self._has_appended = False  # Since the last heartbeat.

    def check_format(self) -> None:
        """Read `format` again. Raises UnknownFormatError if a newer release has upgraded the store."""
        self.format, _ = schema.read(self.database)

    def upgrade(self) -> None:
        """Bring the store to this release's format. Raises OldWorkerError while an earlier one serves it."""
        if self.format < FORMAT:
            schema.upgrade(self.database)
            self.format = FORMAT

    def require_upgraded(self) -> None:
        if self.format < FORMAT:
            self.check_format()  # Another process may have upgraded it.
        if self.format < FORMAT:
            raise SetupError(f"{self.database.description} is in format {self.format}: run `craps upgrade`")

    def close(self) -> None:
        self.database.close()

    # Writing

    def append(self, rows: NewRows, expected: Mapping[str, int] | None = None) -> None:
        """All or nothing, and durable on return.

        Raises ConflictError if a stream is not just before its first row, or not at its `expected` version.
        """
        self.require_upgraded()
        self._has_appended = False
        # The primary key is not enough: the row that a late writer would collide with may have been pruned.
        before = {
            row.originator_id: row.originator_version - 1
            for row in reversed(rows)
            if row.topic != RECEIPT_TOPIC
        }
        self.database.append(rows, {**before, **(expected or {})})
        self._has_appended = True

    def append_alone(self, decide: Callable[[], NewRows]) -> None:
        """Append what `decide` gives, with no other writer between its reads and the commit."""
        self.require_upgraded()
        self.database.append_alone(decide)

    def record(self, before: Identity, *events: StoreEvent) -> None:
        """Append to the store's own stream, if it is still as `before`."""
        self.append(before.rows_for(events))

    def pulse(self, now: Time) -> Outage:
        """The heartbeat: note that a worker is serving, and learn of the last long stretch when none was."""
        self.require_upgraded()
        if not self._has_appended:
            self.database.check_appendable()
        self._has_appended = False
        # One statement, while nothing has changed. A beat that a crash loses only lengthens the outage.
        usual = f"""UPDATE pulse SET seen = CASE WHEN seen < ? THEN ? ELSE seen END
                    WHERE seen >= ? AND outage_began = ? AND outage_ended = ?
                    AND (SELECT version FROM store_format) = {FORMAT} {self.database.unsynced}"""
        with self.database.autocommit() as session:
            if session.execute(usual, now, now, later(now, -OUTAGE_SECONDS), *astuple(self._outage)):
                return self._outage
        self.check_format()
        while True:
            with self.database.autocommit() as session:
                _, seen, began, ended = session.select("SELECT * FROM pulse")[0]
                if seen and seconds_between(seen, now) > OUTAGE_SECONDS:
                    relapse = ended and seconds_between(ended, seen) < _RELAPSE_SECONDS
                    began, ended = began if relapse else seen, now
                sql = "UPDATE pulse SET seen = ?, outage_began = ?, outage_ended = ? WHERE seen = ?"
                if session.execute(sql, max(seen, now), began, ended, seen):
                    self._outage = Outage(began, ended)
                    return self._outage

    def last_pulse(self) -> Time:
        """When a worker last served, or "" if none has."""
        return str(self.database.select("SELECT seen FROM pulse")[0][0])

    def move_clock(self, to: Time) -> None:
        """Set the heartbeat, with no outage on the way. Going back forgets the last outage."""
        sql = """UPDATE pulse SET seen = ?,
                     outage_began = CASE WHEN ? < seen THEN ? ELSE outage_began END,
                     outage_ended = CASE WHEN ? < seen THEN ? ELSE outage_ended END"""
        with self.database.autocommit() as session:
            session.execute(sql, *[to] * 5)

    # Reading streams

    def outage(self) -> Outage:
        return Outage(*self.database.select("SELECT outage_began, outage_ended FROM pulse")[0])

    def identity(self) -> Identity:
        return Identity.read(self.stream(identity.STREAM))

    def require_identity(self, *, may_recover: bool = False) -> Identity:
        """For a tool. Raises SetupError if the store is held, or no worker has ever started on it."""
        refuse_if_held(self.database, may_recover=may_recover)
        if not (found := self.identity()).epochs:
            raise SetupError(f"there is no store in {self.database.description}", status=2)
        return found

    def identity_version(self) -> int:
        return self.versions([identity.STREAM]).get(identity.STREAM, 0)

    def versions(self, streams: list[str]) -> dict[str, int]:
        """The last version of each of these streams that exists."""
        return self.database.versions(streams)

    def read(self, stream: str, after: int = 0, limit: int = _PAGE) -> list[bytes]:
        """The JSON of a stream's events from version `after` + 1."""
        return [state for _, state in self._page_of(stream, after, limit)]

    def _page_of(self, stream: str, after: int, limit: int) -> _Page:
        sql = """SELECT originator_version, state FROM stored_events
                 WHERE originator_id = ? AND originator_version > ? ORDER BY 1 LIMIT ?"""
        return self._with_pruned(stream, after, self.database.select(sql, stream, after, limit), limit)

    def _with_pruned(self, stream: str, after: int, rows: _Page, limit: int) -> _Page:
        """A stream's newest event is never pruned, so any that was shows as a gap before the last row."""
        first = max(after, 0) + 1
        if not rows or type(rows[-1][0]) is not int or rows[-1][0] - first < len(rows):
            return rows
        found = dict(rows)
        missing = {*range(first, min(first + limit, rows[-1][0]))} - found.keys()
        return sorted((self.archive.pick(stream, missing) | found).items())[:limit]

    def stream(self, stream: str, after: int = 0) -> Iterator[bytes]:
        return (state for _, state in self.rows_of(stream, after))

    def read_many(self, after: Mapping[str, int]) -> dict[str, list[bytes]]:
        """The ends of several streams in one query. The caller knows them to be short."""
        found: dict[str, _Page] = {stream: [] for stream in after}
        for stream, version, _, state in self.database.select_after("stored_events", after):
            found[stream].append((version, state))
        return {
            stream: [state for _, state in self._with_pruned(stream, after[stream], rows, _PAGE)]
            for stream, rows in found.items()
        }

    def rows_of(self, stream: str, after: int = -END) -> Iterator[tuple[int, bytes]]:
        """Each version and its JSON, with no assumption that the versions are whole."""
        while page := self._page_of(stream, after, _PAGE):
            yield from page
            if len(page) < _PAGE:
                return
            after = page[-1][0]

    def pick(self, stream: str, versions: Sequence[int]) -> dict[int, bytes]:
        """The JSON of those of these versions that exist."""
        found = self._column("state", stream, versions)
        return found | self.archive.pick(stream, {*versions} - found.keys())

    def positions(self, stream: str, versions: Sequence[int]) -> dict[int, int]:
        """The position of those of these versions that exist."""
        found = self._column(self.database.position, stream, versions)
        return found | self.archive.positions(stream, {*versions} - found.keys())

    def _column(self, column: str, stream: str, versions: Sequence[int]) -> dict[int, Any]:
        found: dict[int, Any] = {}
        sql = f"""SELECT originator_version, {column} FROM stored_events
                  WHERE originator_id = ? AND originator_version IN"""
        for some in batches(versions):
            found.update(self.database.select(f"{sql} ({marks(some)})", stream, *some))
        return found

    def _read_rules(self, table: str) -> Rules:
        opened = [decode_event(state) for state in self.read(table_stream(table), limit=1)]
        if not opened or not isinstance(opened[0], TableOpened):
            raise DamageError(f"table {table} does not start with TableOpened")
        return shared_rules(opened[0].rules)

    # Reading the whole log

    def head(self) -> int:
        """The last position."""
        return self.database.select(f"SELECT max({self.database.position}) FROM stored_events")[0][0] or 0

    def entries(self, after: int, limit: int, through: int = END, *, everything: bool = False) -> list[Entry]:
        """Tables' and accounts' events in the store's order; with `everything`, receipts and the rest too."""
        return self._rows(COLUMNS, after, limit, through, everything)

    def links(self, after: int, limit: int, through: int = END) -> list[tuple[int, bytes]]:
        """The position and the link, in hex, of the rows that `entries` gives."""
        rows = self._rows(_ENDING, after, limit, through, everything=False)
        return [(row[0], link_of(row[-1])) for row in rows]

    def _rows(self, columns: str, after: int, limit: int, through: int, everything: bool) -> list[Any]:
        """Each starts with its position. A pruned one is a whole Entry, so let `columns` end as that does."""
        position = self.database.position
        sql = f"""SELECT {position}, {columns} FROM stored_events WHERE {position} > ? AND {position} <= ?
                  {"" if everything else _PLAY} ORDER BY {position} LIMIT ?"""
        found: list[Any] = []
        while len(found) < limit and after < through:
            is_recent = max(after, 0) >= self._pruned
            rows = self.database.select(sql, after, through, limit - len(found)) if is_recent else []
            # Read after the rows, so that it shows any pruning that they have missed.
            self._pruned = pruned = self.archive.reach().pruned
            if max(after, 0) < pruned:
                old = self.archive.rows(after, min(pruned, through))
                found += islice(old if everything else filter(is_play, old), limit - len(found))
                after = pruned
            elif is_recent:
                return found + rows
        return found

    def last_event(self) -> Entry | None:
        """The newest of any table or account. It is never pruned."""
        position = self.database.position
        sql = f"""SELECT {position}, {COLUMNS} FROM stored_events
                  WHERE true {_PLAY} ORDER BY 1 DESC LIMIT 1"""
        return next(iter(self.database.select(sql)), None)

    def events_after(self, since: Watermark, limit: int, through: int = END) -> tuple[list[Event], Watermark]:
        """A catch-up subscription's next batch: about `limit` events, in whole commands."""
        sql = f"""SELECT (SELECT coalesce(max({self.database.position}), 0) FROM stored_events),
                         (SELECT max(originator_version) FROM stored_events WHERE originator_id = ?)"""
        head, version = self.database.select(sql, identity.STREAM)[0]
        if (head := min(head, through)) <= since.position:
            return [], since
        if version != self._rules_as_of:
            self.rules_of.cache_clear()  # After a restore, a table's name can be opened anew.
            self._rules_as_of = version
        events: list[Event] = []
        last, mark = since.position, since.mark
        # A page at a time, to save memory.
        while page := self._rows("state", last, min(_PAGE, limit - len(events)), head, everything=False):
            decoded = EVENTS.decode_current([row[-1] for row in page])
            events += decoded or map(decode_entry, self.entries(last, len(page), head))
            last, mark = page[-1][0], _mark(page[-1])
        # Add the rest of the last command, whose events share a time and a cause.
        while len(events) >= limit and (more := self.entries(last, 100, head)):
            for entry in more:
                event = decode_entry(entry)
                if (event.at, event.cause) != (events[-1].at, events[-1].cause):
                    return events, Watermark(entry[0] - 1, mark)
                events.append(event)
                last, mark = entry[0], _mark(entry)
        return events, Watermark(head, mark)

    def has_passed(self, watermark: Watermark) -> bool:
        """Whether a watermark is from this store's history, and not from another or a longer one."""
        if watermark.position > self.head():
            return False
        position = int(watermark.mark.partition(":")[0] or 0)
        return not position or watermark.mark in map(_mark, self.entries(position - 1, 1, position))


def _mark(row: Entry) -> str:
    return f"{row[0]}:{link_of(row[-1])[:16].hex()}"


def shared_rules(rules: Rules) -> Rules:
    """One copy in memory of each set of rules, however many tables play by it."""
    return _rules_from(msgspec.json.encode(rules))


@lru_cache(maxsize=256)
def _rules_from(encoded: bytes) -> Rules:
    return msgspec.json.decode(encoded, type=Rules)
