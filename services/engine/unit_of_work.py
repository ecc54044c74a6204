"""The unit of work: the events of one append, and the way to undo them in memory if it fails."""

from collections.abc import Callable, Iterable, Sequence

from eventsourcing.persistence import StoredEvent
from msgspec import Struct
from msgspec.structs import replace

from ...domain.account.state import Account
from ...domain.events import Event, round_of
from ...domain.table.layout import Layout
from ...domain.table.state import Table
from ..store import DamageError
from ..store.codec import TOPICS
from ..store.event_store import account_stream, table_stream
from ..store.hash_chain import seal
from .repository import Stream


class _Undo(Struct, gc=False):
    """A stream as it was before this batch. Of a table's layouts, only those that changed."""

    stream: Stream
    layouts: dict[int, Layout | None] = {}


class UnitOfWork:
    """Gives the aggregates to the domain, applies each new event to them, and collects the rows to append.

    It changes the repository's own objects, since a copy of a crowded table would cost more than a command.
    """

    def __init__(self, load: Callable[[list[str]], dict[str, Stream]]) -> None:
        self._load = load
        self.streams: dict[str, Stream] = {}
        self.changed: dict[str, _Undo] = {}
        self.rows: list[StoredEvent] = []
        self.size = 0  # In bytes, of the events and their replies.

    def table(self, name: str) -> Table | None:
        return self._state(table_stream(name))  # type: ignore[return-value]

    def account(self, player: str) -> Account:
        return self._state(account_stream(player))  # type: ignore[return-value]

    def preload(self, players: Iterable[str]) -> None:
        """Read these accounts in one query."""
        if missing := [name for name in map(account_stream, players) if name not in self.streams]:
            self.streams |= self._load(missing)

    def append(self, name: str, events: Sequence[Event]) -> list[bytes]:
        """Add events to a stream that is loaded. Gives the JSON of each, sealed into the hash chain."""
        stream = self.streams[name]
        undo = self.changed.get(name)
        if undo is None:
            before = stream.state and replace(stream.state)
            undo = self.changed[name] = _Undo(Stream(before, stream.version, stream.link))
        table = stream.state if type(stream.state) is Table else None
        states = []
        for event in events:
            if table and (number := round_of(event)) and number not in undo.layouts:
                layout = table.layouts.get(number)
                undo.layouts[number] = layout.copy() if layout else None
            stream.evolve(event)
            state, stream.link = seal(event, stream.link)
            states.append(state)
            self.size += len(state)
            self.rows.append(StoredEvent(name, event.version, TOPICS[type(event)], state))
        return states

    def roll_back(self) -> None:
        for name, undo in self.changed.items():
            stream, before = self.streams[name], undo.stream
            if isinstance(table := before.state, Table):  # It shares its layouts with the changed table.
                for number in undo.layouts:
                    if changed := table.layouts.pop(number, None):
                        table.playing.pop(changed.player or "", None)
                for number, layout in undo.layouts.items():
                    if layout:
                        table.layouts[number] = layout
                        table.playing[layout.player or ""] = number
            stream.state, stream.version, stream.link = before.state, before.version, before.link
        self.changed.clear()

    def _state(self, name: str) -> Table | Account | None:
        if name not in self.streams:
            self.streams |= self._load([name])
        stream = self.streams[name]
        if stream.damage:
            raise DamageError(stream.damage)
        return stream.state
