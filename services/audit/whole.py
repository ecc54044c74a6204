"""`craps audit --all`: one pass over the store, in its order. It writes nothing, and needs no seed key."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Final

from msgspec import Struct

from ...domain.events import AccountEvent, Event, TableEvent
from ..chain import NO_LINK, TOPICS, decode_event, follows, link_of
from ..store import Store, Views, identity, opened
from ..store.events import RECEIPT_TOPIC, Entry, table_stream
from ..store.identity import Identity
from .finding import as_bytes
from .ledger import Ledger
from .models import ModelCheck, ModelsAside, check_models
from .record import UNREADABLE
from .snapshots import SnapshotCheck

PROBLEMS_PER_PLACE: Final = 10  # One edit can throw out everything after it in its stream.
MAX_PROBLEMS: Final = 1000
_PAGE: Final = 500  # Small enough to stay in the processor's cache.
_WORTH_A_PROCESS: Final = 50_000  # Positions.


class Report(Struct):
    """`events` counts tables' and accounts' events, through the position `head`."""

    head: int
    problems: list[str] = []
    more_problems: int = 0
    notes: list[str] = []
    events: int = 0
    tables: int = 0
    accounts: int = 0
    rounds: int = 0
    rolls: int = 0
    in_bankrolls: int = 0
    in_vaults: int = 0


def audit_store(
    store: Store, views: Views, progress: Callable[[int], None] = lambda position: None
) -> Report:
    """Check everything up to the store's head as it is now. A server may go on writing."""
    return _joined(_Pass(store).run(progress), check_models(store, views))


def audit_at(data: Path, db: str | None, progress: Callable[[int, int], None]) -> Report:
    """The same for the store here, on two cores if it is large. `progress` gets position and head."""
    with opened(data, db) as (store, views):
        head = store.head()
        if head < _WORTH_A_PROCESS:
            return audit_store(store, views, lambda position: progress(position, head))
        with ModelsAside(data, db) as models:
            return _joined(_Pass(store).run(lambda position: progress(position, head)), models.result())


def _joined(report: Report, models: ModelCheck) -> Report:
    report.problems += models.problems
    report.notes += models.notes
    return report


def _place(name: str) -> str:
    kind = {"t:": "table ", "a:": "account "}.get(name[:2])
    return kind + name[2:] if kind else name


class _Pass:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._snapshots = SnapshotCheck(store, self._problem)
        self._report = Report(store.head())
        self._counts: Counter[str] = Counter()
        self._ends: dict[str, tuple[int, bytes]] = {}  # Each stream's last version and link so far.
        self._run: list[TableEvent] = []
        self._ledger = Ledger(self._identity(), self._snapshots, self._problem)

    def _identity(self) -> Identity:
        try:
            found = self._store.identity()
        except UNREADABLE as error:
            self._problem(identity.STREAM, f"its own stream is unreadable: {error}")
            return Identity()
        if self._report.head and not (found.epochs and found.keys):
            self._problem(identity.STREAM, "its own stream lacks an epoch or an active seed key")
        return found

    def _problem(self, place: str, message: str) -> None:
        report = self._report
        if len(report.problems) < MAX_PROBLEMS and self._counts[place] < PROBLEMS_PER_PLACE:
            self._counts[place] += 1
            report.problems.append(f"{_place(place)}: {message}"[:1000])
        else:
            report.more_problems += 1

    def run(self, progress: Callable[[int], None]) -> Report:
        report, ledger, position = self._report, self._ledger, -(2**62)
        while entries := self._store.entries(position, _PAGE, report.head, everything=True):
            self._read(entries)
            position = entries[-1][0]
            progress(position)
        self._end_run()
        ledger.finish()
        self._snapshots.finish()
        report.tables, report.accounts = len(ledger.tables), len(ledger.accounts)
        report.rounds, report.rolls = ledger.rounds, ledger.rolls
        report.in_bankrolls, report.in_vaults = ledger.in_bankrolls, ledger.in_vaults
        if ledger.unproven_rolls:
            report.notes.append(f"{ledger.unproven_rolls} rolls cannot be checked: their seed key was lost")
        return report

    def _end_run(self) -> None:
        if self._run:
            self._ledger.table_events(table_stream(self._run[0].table), self._run)
            self._run = []

    def _read(self, entries: list[Entry]) -> None:
        ledger, ends = self._ledger, self._ends
        for position, stream, version, topic, stored in entries:
            state = stored if type(stored) is bytes else as_bytes(stored)
            if topic == RECEIPT_TOPIC and stream[:2] == "r:":
                if self._run:
                    self._end_run()
                ledger.receipt(position, stream, state)
                continue
            last, link = ends.get(stream) or (0, NO_LINK)
            ends[stream] = version, link_of(state)
            if version != last + 1 or not follows(state, link):
                self._broken_chain(position, stream, version, last)
            if stream == identity.STREAM:
                continue
            event = self._decode(position, stream, version, topic, state)
            if isinstance(event, TableEvent):
                if self._run and self._run[0].table != event.table:
                    self._end_run()
                self._run.append(event)
            elif isinstance(event, AccountEvent):
                if self._run:
                    self._end_run()
                ledger.account_event(stream, event)
            self._report.events += 1

    def _broken_chain(self, position: int, stream: str, version: int, last: int) -> None:
        self._end_run()
        if version == last + 1:
            why = "it does not match its hash link: it or the event before it was changed"
        elif type(version) is int and version > last:
            why = f"it follows version {last}, so events are missing or out of order"
        else:
            why = f"it is out of order: it follows version {last}"
        self._problem(stream, f"version {version} (position {position}): {why}")

    def _decode(self, position: int, stream: str, version: int, topic: str, state: bytes) -> Event | None:
        try:
            event = decode_event(state)
        except UNREADABLE as error:
            self._problem(stream, f"version {version} (position {position}): it is unreadable: {error}")
            return None
        owner = "t:" + event.table if isinstance(event, TableEvent) else "a:" + event.player  # type: ignore[attr-defined]
        if event.version != version or owner != stream or TOPICS[type(event)] != topic:
            holds = f"the {type(event).__name__} of {_place(owner)}, version {event.version}"
            self._problem(stream, f"version {version} (position {position}): this {topic} row holds {holds}")
        return event
