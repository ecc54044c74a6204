"""The tables and accounts that a worker keeps in memory, and how they are brought level with the store."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Final

from msgspec import Struct

from ...domain.account.state import Account
from ...domain.clock import Time
from ...domain.decider import ACCOUNT, TABLE, Decider
from ...domain.events import Event, TableOpened
from ...domain.table.state import Table
from ..store import ConflictError, EventStore
from ..store.archive.destinations import ArchiveError
from ..store.codec import NO_LINK, UnknownFormatError, decode_event, follows, link_of
from ..store.database import batches
from ..store.event_store import shared_rules
from ..store.snapshots import Snapshot

MAX_TABLES: Final = 10_000
MAX_LAYOUTS: Final = 150_000
MAX_ACCOUNTS: Final = 150_000
TABLE_SNAPSHOT_EVENTS: Final = 1000
ACCOUNT_SNAPSHOT_EVENTS: Final = 100
_SNAPSHOTS_AT_ONCE: Final = 500
_LAYOUTS_AT_ONCE: Final = 2500  # Commands wait meanwhile, so crowded tables are saved one at a time.
_STREAMS_AT_ONCE: Final = 100
_SHORT_TAIL: Final = 200  # Up to this many events are read together with other streams'.


class RewoundError(Exception):
    """The store has fewer events than this worker has seen committed."""


class Stream(Struct, gc=False):
    """A table or an account as of `version`. A table that does not exist has no state."""

    decider: Decider[Any, Any]
    state: Table | Account | None
    version: int = 0
    link: bytes = NO_LINK
    saved: int = 0  # The version of its last snapshot.
    damage: str | None = None
    at: Time = ""  # Of the last event that this worker applied.

    @classmethod
    def empty(cls, name: str) -> "Stream":
        decider: Decider[Any, Any] = ACCOUNT if name[0] == "a" else TABLE
        return cls(decider, decider.initial(name[2:]))

    def evolve(self, event: Event) -> None:
        state = self.state = self.decider.evolve(self.state, event)
        self.version, self.at = event.version, event.at
        if type(event) is TableOpened:
            state.rules = shared_rules(event.rules)

    def snapshot_interval(self) -> int:
        # In step with the table's size, so that a snapshot costs the same for each event.
        if type(self.state) is Table:
            return max(TABLE_SNAPSHOT_EVENTS, 2 * len(self.state.layouts))
        return ACCOUNT_SNAPSHOT_EVENTS

    def wants_snapshot(self) -> bool:
        if self.version - self.saved < self.snapshot_interval():
            return False
        closing = type(self.state) is Table and self.state.closed and self.state.layouts
        return not closing  # Its layouts are about to go.


class Repository:
    """Rebuilds aggregates from their last snapshot and the events after it, and caches them.

    Between batches it holds committed state only. The least recently used is dropped first.
    """

    def __init__(self, store: EventStore) -> None:
        self._store = store
        self._kept: dict[str, OrderedDict[str, Stream]] = {"t": OrderedDict(), "a": OrderedDict()}
        self._unsaved: set[str] = set()
        self._has_changed = False

    def clear(self) -> None:
        for kept in self._kept.values():
            kept.clear()

    def cached_versions(self, names: Iterable[str]) -> dict[str, int] | None:
        """None unless every one is in memory."""
        try:
            return {name: self._kept[name[0]][name].version for name in names}
        except KeyError:
            return None

    def fetch(self, names: Iterable[str], versions: Mapping[str, int]) -> dict[str, Stream]:
        """These streams, at least as far on as `versions`, which was just read from the store."""
        found: dict[str, Stream] = {}
        behind: dict[str, Stream] = {}
        cold: list[str] = []
        for name in names:
            kept, version = self._kept[name[0]], versions.get(name, 0)
            stream = kept.get(name)
            if stream is None or version - stream.version > 2 * stream.snapshot_interval():
                found[name] = Stream.empty(name)
                if version:
                    cold.append(name)
                continue
            if stream.version > version:
                raise RewoundError(f"{name} is at version {version}, and was at {stream.version}")
            kept.move_to_end(name)
            found[name] = stream
            if stream.version < version:
                behind[name] = stream
        if cold:
            found |= self._from_snapshots([name for name in cold if versions[name] > 1])
            behind |= {name: found[name] for name in cold}
        try:
            self._catch_up(behind, versions, found)
        except ArchiveError:
            if len(behind) == len(cold):
                raise
            self.clear()  # A cached stream may be from before pruned events, which its snapshot never is.
            found |= self.fetch(behind, versions)
        return found

    def _from_snapshots(self, names: list[str]) -> dict[str, Stream]:
        found = {}
        for name, snapshot in (self._store.snapshots.latest(names) if names else {}).items():
            if isinstance(snapshot.state, Table):
                snapshot.state.rules = shared_rules(snapshot.state.rules)
            version = snapshot.originator_version
            found[name] = Stream(Stream.empty(name).decider, snapshot.state, version, snapshot.link, version)
        return found

    def _catch_up(
        self, behind: dict[str, Stream], versions: Mapping[str, int], found: dict[str, Stream]
    ) -> None:
        if not behind:
            return
        # Start one event early: its link shows whether the cached state is from this store's history.
        starts = {name: max(0, stream.version - 1) for name, stream in behind.items()}
        short = {name: start for name, start in starts.items() if versions[name] - start <= _SHORT_TAIL}
        tails = self._store.read_many(short) if short else {}
        for name, stream in behind.items():
            self._kept[name[0]].pop(name, None)  # An error must not leave it cached half-read.
            states = iter(tails[name]) if name in tails else self._store.stream(name, starts[name])
            if stream.version and link_of(next(states, b"")) != stream.link:
                found[name], states = Stream.empty(name), self._store.stream(name)
            _replay(name, found[name], states)
            self.keep(name, found[name])

    def keep(self, name: str, stream: Stream) -> None:
        if stream.version and not stream.damage:
            kept = self._kept[name[0]]
            kept[name], self._has_changed = stream, True
            if len(kept) > (MAX_TABLES if name[0] == "t" else MAX_ACCOUNTS):
                kept.popitem(last=False)
            if stream.wants_snapshot():
                self._unsaved.add(name)

    def tidy(self) -> None:
        """Save the snapshots that are due, and shed tables while they hold too many layouts."""
        due: list[Snapshot] = []
        layouts = 0
        while self._unsaved and len(due) < _SNAPSHOTS_AT_ONCE and layouts < _LAYOUTS_AT_ONCE:
            name = self._unsaved.pop()
            stream = self._kept[name[0]].get(name)
            if stream and stream.state:
                stream.saved = stream.version
                layouts += _layouts(stream)
                due.append(Snapshot(name, stream.version, stream.link, stream.state))
        if due:
            with suppress(ConflictError):
                self._store.snapshots.save(due)
        if self._has_changed:  # So that an idle worker's cost does not grow with its tables.
            self._has_changed = False
            self._shed_tables()

    def _shed_tables(self) -> None:
        kept = self._kept["t"]
        layouts = sum(map(_layouts, kept.values()))
        while layouts > MAX_LAYOUTS and len(kept) > 1:
            layouts -= _layouts(kept.popitem(last=False)[1])


def take_snapshots(store: EventStore, names: Sequence[str]) -> dict[str, int]:
    """Snapshot these streams as they are now, however short. Gives the undamaged ones' versions."""
    versions = {}
    for some in batches(names, _STREAMS_AT_ONCE):
        streams = Repository(store).fetch(some, store.versions([*some]))
        due = []
        for name, stream in streams.items():
            if stream.state and stream.version and not stream.damage:
                versions[name] = stream.version
                if stream.saved < stream.version:
                    due.append(Snapshot(name, stream.version, stream.link, stream.state))
        while due:
            with suppress(ConflictError):  # A worker has just saved one of them, and the rest were undone.
                store.snapshots.save(due)
                break
    return versions


def _layouts(stream: Stream) -> int:
    return len(stream.state.layouts) if isinstance(stream.state, Table) else 0


def _replay(name: str, stream: Stream, states: Iterable[bytes]) -> None:
    """Fold stored events into the state. A broken hash chain marks it damaged, so no money moves on it."""
    for state in states:
        if not (isinstance(state, bytes) and follows(state, stream.link)):
            stream.damage = f"the hash chain of {name} breaks after version {stream.version}"
            return
        try:
            stream.evolve(decode_event(state))
        except UnknownFormatError:
            raise
        except Exception as error:
            stream.damage = f"{name} cannot be read after version {stream.version}: {error!r}"
            return
        stream.link = link_of(state)
