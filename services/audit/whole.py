"""`craps audit --all`: the whole store, in its order. It writes nothing, and needs no seed key."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Final

from msgspec import Struct

from ...domain.events import AccountEvent, TableEvent
from ..store import EventStore, ReadModelStore, identity, opened
from ..store.event_store import RECEIPT_TOPIC, Entry, account_stream, table_stream
from ..store.hash_chain import TOPICS, decode_event
from ..store.identity import Identity
from .chains import check_chains, pages
from .ledger import Ledger
from .problems import Problems, place_name
from .read_models import ModelCheck, check_models
from .round_query import as_bytes
from .round_record import UNREADABLE
from .second_process import Aside
from .snapshots import SnapshotCheck

_WORTH_A_PROCESS: Final = 50_000  # Positions.

Progress = Callable[[int, int], None]  # Gets the position reached, and the head.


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
    store: EventStore, views: ReadModelStore, progress: Progress = lambda position, head: None
) -> Report:
    """Check everything up to the store's head as it is now. A server may go on writing."""
    again = _Replaying(store)
    again.run(progress)
    return again.report(*_chains_and_models(store, views, again.head))


def audit_at(data: Path, db: str | None, progress: Progress) -> Report:
    """The same for the store here, on two cores if it is large."""
    with opened(data, db) as (store, views):
        if store.head() < _WORTH_A_PROCESS:
            return audit_store(store, views, progress)
        again = _Replaying(store)
        with Aside(partial(_chains_and_models_at, data, db, again.head)) as aside:
            again.run(progress)
            return again.report(*aside.result())


def _chains_and_models(store: EventStore, views: ReadModelStore, head: int) -> tuple[Problems, ModelCheck]:
    return check_chains(store, head), check_models(store, views)


def _chains_and_models_at(data: Path, db: str | None, head: int) -> tuple[Problems, ModelCheck]:
    with opened(data, db) as (store, views):
        return _chains_and_models(store, views, head)


class _Replaying:
    """Feeds the store's rows to a Ledger."""

    def __init__(self, store: EventStore) -> None:
        self._store, self._problems = store, Problems()
        self._snapshots = SnapshotCheck(store, self._problems.add)
        self.head = store.head()
        self._ledger = Ledger(self._identity(), self._snapshots, self._problems.add)
        self._run: list[TableEvent] = []  # One table's events, with no other row between them.
        self._events = 0

    def _identity(self) -> Identity:
        try:
            found = self._store.identity()
        except UNREADABLE as error:
            self._problems.add(identity.STREAM, f"its own stream is unreadable: {error}")
            return Identity()
        if self.head and not (found.epochs and found.keys):
            self._problems.add(identity.STREAM, "its own stream lacks an epoch or an active seed key")
        return found

    def run(self, progress: Progress) -> None:
        for entries in pages(self._store, self.head):
            self._read(entries)
            progress(entries[-1][0], self.head)
        if self._run:
            self._end_run()
        self._ledger.finish()
        self._snapshots.finish()

    def report(self, problems: Problems, models: ModelCheck) -> Report:
        """Broken chains go first, as they point at the very event that was changed."""
        ledger, notes = self._ledger, models.notes
        problems.extend(self._problems)
        if ledger.unproven_rolls:
            notes.append(f"{ledger.unproven_rolls} rolls cannot be checked: their seed key was lost")
        return Report(
            self.head,
            problems.lines() + models.problems,
            problems.unlisted,
            notes,
            self._events,
            len(ledger.tables),
            len(ledger.accounts),
            ledger.rounds,
            ledger.rolls,
            ledger.in_bankrolls,
            ledger.in_vaults,
        )

    def _end_run(self) -> None:
        self._ledger.table_events(table_stream(self._run[0].table), self._run)
        self._run = []

    def _read(self, entries: list[Entry]) -> None:
        ledger = self._ledger
        # Decoding a page and then playing it is quicker than taking turns.
        for entry, event in zip(entries, self._decode(entries), strict=True):
            if isinstance(event, TableEvent):
                if self._run and self._run[0].table != event.table:
                    self._end_run()
                self._run.append(event)
                continue
            if self._run:
                self._end_run()
            if event is not None:
                ledger.account_event(entry[1], event)
            elif entry[3] == RECEIPT_TOPIC:
                ledger.receipt(entry[0], entry[1], as_bytes(entry[4]))

    def _decode(self, entries: list[Entry]) -> list[TableEvent | AccountEvent | None]:
        """None stands for a receipt, a row of the store's own stream, or one that cannot be read."""
        events: list[TableEvent | AccountEvent | None] = [None] * len(entries)
        for index, (position, stream, version, topic, state) in enumerate(entries):
            if topic == RECEIPT_TOPIC or stream == identity.STREAM:
                continue
            self._events += 1
            try:
                event = decode_event(state)
            except UNREADABLE as error:
                self._problems.add(
                    stream, f"version {version} (position {position}): it is unreadable: {error}"
                )
                continue
            if isinstance(event, TableEvent):
                events[index], owner = event, table_stream(event.table)
            else:
                assert isinstance(event, AccountEvent)
                events[index], owner = event, account_stream(event.player)
            if event.version != version or owner != stream or TOPICS[type(event)] != topic:
                holds = f"the {type(event).__name__} of {place_name(owner)}, version {event.version}"
                self._problems.add(
                    stream, f"version {version} (position {position}): this {topic} row holds {holds}"
                )
        return events
