"""Reading a store's whole log, and filling an empty store with one, position for position.

The log is append-only and positions follow commit order. So everything up to a head is a consistent
copy, however long it takes to read, and no transaction stays open on the store that is being served.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Final

from ..runtime.errors import DamageError, SetupError
from .archive.segments import Pulse, SeedSecret
from .database import COLUMNS, RECEIPT_TOPIC, Entry, EventLog, Session, marks
from .event_store import EventStore
from .holds import Hold, RestoreHold, change_restore_hold, hold_on, lift_hold, place_hold

PAGE_ROWS: Final = 1000
_PULSE_COLUMNS: Final = ("shared_time", "seen", "outage_began", "outage_ended")

Progress = Callable[[str, int, int], None]  # The stage, how far it has got, and where it ends.


def no_progress(stage: str, done: int, total: int) -> None:
    """For a caller with nobody watching."""


def pages(store: EventStore, after: int, through: int) -> Iterator[list[Entry]]:
    while after < through:
        page = store.entries(after, PAGE_ROWS, through, everything=True)
        if not page:
            raise DamageError(f"{store.database.description} lost position {through} while it was being read")
        # A row that was edited by hand in SQLite may have become text.
        yield [row if type(row[4]) is bytes else (*row[:4], str(row[4]).encode()) for row in page]
        after = page[-1][0]


def read_pulse(store: EventStore) -> Pulse:
    return store.database.select(f"SELECT {', '.join(_PULSE_COLUMNS)} FROM pulse")[0]


def read_secrets(database: EventLog) -> list[SeedSecret]:
    """For a copy of the store. A role that may only read gets none."""
    if not (database.has_table("seed_secrets") and database.may("SELECT", "seed_secrets")):
        return []
    return database.select("SELECT epoch, period, secret FROM seed_secrets")


class Filler:
    """Writes another store's rows at their own positions, and reads them back before the commit."""

    def __init__(self, database: EventLog, session: Session) -> None:
        self._database, self._session = database, session

    def _number_receipts(self, page: list[Entry]) -> list[Entry]:
        """An id that was used again after its receipt was pruned has two. The later gets the next version."""
        names = [row[1] for row in page if row[3] == RECEIPT_TOPIC]
        sql = f"""SELECT originator_id, max(originator_version) FROM stored_events
                  WHERE originator_id IN ({marks(names)}) GROUP BY 1"""
        versions = dict(self._session.select(sql, *names)) if names else {}
        numbered = []
        for position, stream, version, topic, state in page:
            if topic == RECEIPT_TOPIC:
                versions[stream] = max(version, versions.get(stream, 0) + 1)
            numbered.append((position, stream, versions.get(stream, version), topic, state))
        return numbered

    def write_all(self, source: Iterable[list[Entry]], head: int, progress: Progress) -> None:
        position = self._database.position
        sql = f"SELECT {position}, {COLUMNS} FROM stored_events WHERE {position} >= ? ORDER BY 1"
        for page in map(self._number_receipts, source):
            self._session.copy_in(page)
            if self._session.select(sql, page[0][0]) != page:
                raise DamageError(f"{self._database.description} does not give back what was written to it")
            progress("Copying", page[-1][0], head)

    def set_state(self, pulse: Pulse, secrets: list[SeedSecret]) -> None:
        """What is not in the log. The time since the pulse is an outage, so no round expires for it."""
        self._session.execute(f"UPDATE pulse SET {' = ?, '.join(_PULSE_COLUMNS)} = ?", *pulse)
        for secret in secrets:
            self._session.execute("INSERT INTO seed_secrets VALUES (?, ?, ?)", *secret)

    def hold(self, hold: RestoreHold) -> None:
        change_restore_hold(self._session, None, hold)


def _require_empty(database: EventLog, session: Session) -> None:
    if session.select("SELECT 1 FROM stored_events LIMIT 1"):
        cure = "give an empty folder or database"
        raise SetupError(f"{database.description} already holds a store, which is never overwritten: {cure}")


@contextmanager
def filling(store: EventStore) -> Iterator[Filler]:
    """One transaction: after a crash the store has every row, or none and a hold that keeps workers off."""
    database = store.database
    held = hold_on(database)
    with database.changing_schema() as session:
        _require_empty(database, session)
        if not held:
            place_hold(session, Hold("filling"))
    store.upgrade()  # The empty store may be one that an earlier release left.
    with database.locked() as session:
        _require_empty(database, session)
        yield Filler(database, session)
        lift_hold(session)
