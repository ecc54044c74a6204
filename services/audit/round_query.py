"""The `round` and `round_record` queries. A page reads its own events, and a long round is replayed once."""

import threading
import time
from collections import OrderedDict
from collections.abc import Iterator
from typing import Final
from weakref import WeakKeyDictionary

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from ...domain.errors import Refusal
from ...domain.events import Cause
from ...projections.requests import number_in
from ...projections.rounds import versions_of
from ..messages.replies import MAX_REPLY_BYTES
from ..messages.round_audit import AskRound, RoundAudit, RoundRecord
from ..runtime.errors import DamageError
from ..store import EventStore, ReadModelStore
from ..store.event_store import table_stream
from .round_reader import as_bytes, read_record
from .round_record import UNREADABLE, Checked, Record, RoundCheck

MAX_LONG_ROUNDS: Final = 256
_PART: Final = 500  # Events read together. A round with more is a long one.
_RECHECK_SECONDS: Final = 600
_LINK_BYTES: Final = 90  # In a reply's `links`.


class _Command(Struct):
    at: str
    cause: Cause | None


_command_of = msgspec.json.Decoder(_Command).decode


class _Progress:
    """How far the check of a round has got. Its lock makes concurrent queries share one replay."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.check: RoundCheck | None = None
        self.version, self.state, self.began = 0, b"", 0.0


_long_rounds: WeakKeyDictionary[EventStore, OrderedDict[tuple[str, int], _Progress]] = WeakKeyDictionary()
_long_rounds_lock: Final = threading.Lock()


class _Round:
    """A round's events as the index lists them."""

    def __init__(self, store: EventStore, views: ReadModelStore, table: str, round: int) -> None:
        self._store, self._views, self._table, self._round = store, views, table, round
        self._first = self._versions(0, _PART + 1)
        self._short = None
        if len(self._first) <= _PART:
            self._short = read_record(store, table, round, self._first)

    def _versions(self, after: int, limit: int) -> list[int]:
        with self._views.reading() as reader:
            return versions_of(reader, self._table, self._round, after, limit)

    def parts(self, after: int, size: int = _PART) -> Iterator[Record]:
        if self._short:
            yield self._short
            return
        while versions := self._versions(after, size):
            yield read_record(self._store, self._table, self._round, versions)
            after = versions[-1]

    def events(self, after: int, limit: int | None) -> Iterator[tuple[Record, int, bytes]]:
        for part in self.parts(after, min(limit or _PART, _PART) + 1):
            yield from ((part, version, state) for version, state in part.states.items() if version > after)

    def checked(self) -> tuple[Checked, int]:
        """The verdict, and the last version that it covers."""
        progress = _Progress() if self._short else self._remembered()
        with progress.lock:
            check, progress.check = progress.check, None  # After an error, the next query starts again.
            if check is None or not self._still_holds(progress):
                check, progress.version, progress.began = None, 0, time.monotonic()
            for part in _whole_commands(self.parts(progress.version)):
                check = check or RoundCheck(self._table, self._round, part.opened)
                check.feed(part)
                progress.version, progress.state = next(reversed(part.states.items()))
            if check is None:
                raise Refusal("unavailable", "the read models are being built again")
            progress.check = check
            return check.outcome(Record(self._table, self._round, b"", {}, {}), []), progress.version

    def _still_holds(self, progress: _Progress) -> bool:
        """After a restore, another round may have this one's number."""
        stored = self._store.pick(table_stream(self._table), [progress.version]).get(progress.version)
        return as_bytes(stored) == progress.state and time.monotonic() - progress.began < _RECHECK_SECONDS

    def _remembered(self) -> _Progress:
        with _long_rounds_lock:
            known, key = _long_rounds.setdefault(self._store, OrderedDict()), (self._table, self._round)
            progress = known.setdefault(key, _Progress())
            known.move_to_end(key)
            if len(known) > MAX_LONG_ROUNDS:
                known.popitem(last=False)
            return progress


def _whole_commands(parts: Iterator[Record]) -> Iterator[Record]:
    """The same events, cut only where a command ends."""
    held = next(parts, None)
    for part in parts:
        assert held is not None
        last = _command(next(reversed(held.states.values())))
        rest = dict(part.states)
        for version, state in part.states.items():
            if last is None or _command(state) != last:
                break
            held.states[version] = rest.pop(version)
        held.links.update(part.links)
        if rest:
            yield held
            first = next(iter(rest))
            held = replace(part, states=rest, links=part.links | {first - 1: part.link_before(first) or b""})
    if held:
        yield held


def _command(state: bytes) -> _Command | None:
    try:
        return _command_of(state)
    except UNREADABLE:
        return None


def is_json(state: bytes) -> bool:
    try:
        msgspec.json.decode(state)
    except UNREADABLE:
        return False
    return True


def answer_round(
    store: EventStore, views: ReadModelStore, ask: AskRound, table: str, max_bytes: int | None = None
) -> RoundAudit:
    after, found = number_in(ask.after), _Round(store, views, table, ask.round)
    checked, through = found.checked()
    room = (max_bytes or MAX_REPLY_BYTES) - 200 - len(msgspec.json.encode(checked.problems))
    events: list[Raw] = []
    following = None
    for _, version, state in found.events(after, ask.limit):
        if version > through:  # It came in since the check.
            break
        if checked.problems and not is_json(state):
            continue
        if (room := room - len(state) - 1) < 0 or len(events) == ask.limit:
            following = _cursor(after, version, bool(events))
            break
        events.append(Raw(state))
        after = version
    return RoundAudit(events, checked.verdict, checked.problems, checked.dice, following)


def answer_record(
    store: EventStore, views: ReadModelStore, ask: AskRound, table: str, max_bytes: int = MAX_REPLY_BYTES
) -> RoundRecord:
    after, room = number_in(ask.after), max_bytes - 200
    events: dict[int, Raw] = {}
    links: dict[int, str] = {}
    for part, version, state in _Round(store, views, table, ask.round).events(after, ask.limit):
        due = [(version, state)] if after else [(1, part.opened), (version, state)]
        for number, stored in due:
            if not is_json(stored):
                raise DamageError(f"version {number} of table {table} is unreadable: audit the store itself")
            if (room := room - len(stored) - _LINK_BYTES - 25) < 0 or len(events) == ask.limit:
                return RoundRecord(events, links, _cursor(after, number, bool(events)))
            if (link := part.link_before(number)) and (number - 1 != after or after == 1):
                links[number - 1] = link.decode(errors="replace")
            events[number], after = Raw(stored), number
    return RoundRecord(events, links, None)


def _cursor(after: int, version: int, advanced: bool) -> str:
    if not advanced:
        raise Refusal("too_large", f"version {version} does not fit in this NATS server's max_payload")
    return str(after)
