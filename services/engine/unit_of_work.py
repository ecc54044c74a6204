"""The unit of work: the events of one append, and the way to undo them in memory if it fails."""

from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ...domain.account.state import Account
from ...domain.events import Event
from ...domain.table.layout import Layout
from ...domain.table.state import Table
from ..store import DamageError
from ..store.codec import TOPICS, seal
from ..store.database import NewRow
from ..store.event_store import account_stream, table_stream
from .repository import Stream


class _Change(Struct, gc=False):
    """What this batch has done to one stream."""

    before: Stream
    layouts_before: dict[int, Layout | None] = {}  # Of a table's layouts, only those that changed.
    events: list[bytes] = []


class UnitOfWork:
    """Gives the aggregates to the domain, applies each new event to them, and collects the rows to append.

    It changes the repository's own objects, since a copy of a crowded table would cost more than a command.
    """

    def __init__(self, load: Callable[[list[str]], dict[str, Stream]]) -> None:
        self._load = load
        self.streams: dict[str, Stream] = {}
        self._tables: dict[str, Stream] = {}  # By their own names, since each command asks several times.
        self._accounts: dict[str, Stream] = {}
        self.changed: dict[str, _Change] = {}
        self.rows: list[NewRow] = []
        self.size = 0  # In bytes, of the events and their replies.

    def table(self, name: str) -> Table | None:
        if (stream := self._tables.get(name)) is None:
            stream = self._tables[name] = self._stream(table_stream(name))
        return stream.state  # type: ignore[return-value]

    def account(self, player: str) -> Account:
        if (stream := self._accounts.get(player)) is None:
            stream = self._accounts[player] = self._stream(account_stream(player))
        return stream.state  # type: ignore[return-value]

    def preload(self, players: Iterable[str]) -> None:
        """Read these accounts in one query."""
        if missing := [name for name in map(account_stream, players) if name not in self.streams]:
            self.streams |= self._load(missing)

    def append_to_table(self, name: str, events: Sequence[Event]) -> None:
        self._append(table_stream(name), events)

    def append_to_account(self, player: str, events: Sequence[Event]) -> None:
        self._append(account_stream(player), events)

    def sealed(self, name: str, first: int, count: int) -> list[bytes]:
        """The JSON of events that this batch added to a stream, from the version `first`."""
        change = self.changed[name]
        start = first - change.before.version - 1
        return change.events[start : start + count]

    def _append(self, name: str, events: Sequence[Event]) -> None:
        stream = self.streams[name]
        if (change := self.changed.get(name)) is None:
            before = stream.state and replace(stream.state)
            change = self.changed[name] = _Change(Stream(stream.decider, before, stream.version, stream.link))
        table = stream.state if type(stream.state) is Table else None
        for event in events:
            if table and (number := getattr(event, "round", None)) and number not in change.layouts_before:
                layout = table.layouts.get(number)
                change.layouts_before[number] = layout.copy() if layout else None
            stream.evolve(event)
            state, stream.link = seal(event, stream.link)
            change.events.append(state)
            self.size += len(state)
            self.rows.append(NewRow(name, event.version, TOPICS[type(event)], state))

    def roll_back(self) -> None:
        for name, change in self.changed.items():
            stream, before = self.streams[name], change.before
            if isinstance(table := before.state, Table):  # It shares its layouts with the changed table.
                for number in change.layouts_before:
                    if changed := table.layouts.pop(number, None):
                        table.playing.pop(changed.player or "", None)
                for number, layout in change.layouts_before.items():
                    if layout:
                        table.layouts[number] = layout
                        table.playing[layout.player or ""] = number
            stream.state, stream.version, stream.link = before.state, before.version, before.link
        self.changed.clear()

    def _stream(self, name: str) -> Stream:
        if name not in self.streams:
            self.streams |= self._load([name])
        stream = self.streams[name]
        if stream.damage:
            raise DamageError(stream.damage)
        return stream
