"""Pruning: deleting from the database the old rows that the archive has been seen to hold.

What play needs stays, so that it goes on without the archive: each stream's snapshot with the events from
there on, each table's rules, and the store's own stream. So do the receipts of cashiers and operators.
"""

import zlib
from collections.abc import Callable, Iterator, Mapping
from itertools import chain, takewhile
from typing import Final

from ...domain.clock import Time
from ...domain.subjects import parse_subject
from ..engine.receipts import LASTING_ROLES, read_receipt, receipt_stream
from ..engine.repository import take_snapshots
from ..runtime.errors import SetupError
from ..store import ConflictError, EventStore, StoreError
from ..store.archive.catalogue import note_positions
from ..store.archive.destinations import ArchiveError, Destination
from ..store.codec import stamp_of
from ..store.database import RECEIPT_TOPIC, Entry, batches, marks
from ..store.event_store import is_play
from ..store.holds import refuse_if_held

_CHAINED_FROM_BYTES: Final = 640
_KNOWN_SNAPSHOTS: Final = 50_000


class Pruner:
    """Any number may run, beside any workers. Each step is one transaction."""

    def __init__(self, store: EventStore, destination: Destination) -> None:
        self._store, self._destination = store, destination
        self._snapshots: dict[str, int] = {}  # Each stream's, by its version, as last seen.
        self._identity = self.deleted = 0

    def require_rights(self) -> None:
        if not self._store.database.may("DELETE", "stored_events"):
            raise SetupError(
                f"this role may not delete events in {self._store.database.description}, and a worker's "
                "should not: prune as craps_pruner, which deploy/postgres/pruner.sql makes"
            )

    def catch_up(self, before: Time, progress: Callable[[int], None] = lambda position: None) -> None:
        while position := self.step(before):
            progress(position)

    def step(self, before: Time) -> int | None:
        """Prune up to one segment, and give where that ends. None if nothing more is due."""
        store, destination = self._store, self._destination
        refuse_if_held(store.database)
        if (version := store.identity_version()) != self._identity:  # A restore undoes snapshots.
            self._identity, self._snapshots = version, {}
        reach = store.archive.reach()
        oldest, newest = store.entries(reach.pruned, 1, reach.archived), store.last_event()
        if not (oldest and newest and stamp_of(oldest[0][4]).at < before):
            return None
        listing, latest = store.archive.listing_at(reach.pruned + 1), stamp_of(newest[4])

        def is_due(row: Entry) -> bool:
            """The last command stays, since every follower knows its place by it."""
            if row[3] == RECEIPT_TOPIC:
                return True
            return (stamp := stamp_of(row[4])).at < before and stamp != latest

        archived = destination.read(listing.name, listing.digest).rows
        if not (rows := [*takewhile(is_due, (row for row in archived if row[0] > reach.pruned))]):
            return None
        if store.entries(reach.pruned, len(rows) + 1, rows[-1][0], everything=True) != rows:
            fault = f"differs from the database in {listing.name}"
            raise ArchiveError(destination.location, fault, "run `craps audit --all`")
        spare = [*self._spare(rows)]
        try:
            self._delete(reach.pruned, rows, listing.digest, spare)
        except (ConflictError, StoreError) as error:
            self._snapshots.clear()  # A restore may have taken them, and the triggers then refuse.
            raise StoreError(f"a segment was not pruned: {error}") from error
        return rows[-1][0]

    def _spare(self, rows: list[Entry]) -> Iterator[int]:
        """The positions that can go, among these rows and among those that earlier steps had to leave."""
        events = [row for row in rows if is_play(row)]
        snapshots = self._snapshot({row[1]: row[2] for row in events})
        earlier = self._left_behind({row[1]: row[2] - 1 for row in reversed(events)})
        spare: dict[int, Entry] = {}
        for row in sorted({*earlier, *rows}):
            position, stream, version, topic, _ = row
            if topic == RECEIPT_TOPIC:
                if _lapses(row, spare.get(position - 1)):
                    yield position
            elif version < snapshots.get(stream, 0) and (version > 1 or stream.startswith("a:")):
                spare[position] = row
        yield from spare

    def _snapshot(self, versions: Mapping[str, int]) -> Mapping[str, int]:
        """Snapshot each stream at this version or later. A damaged stream gets none, and keeps its rows."""
        known = self._snapshots
        if len(known) > _KNOWN_SNAPSHOTS:
            known.clear()
        if behind := [stream for stream, version in versions.items() if known.get(stream, 0) <= version]:
            known |= take_snapshots(self._store, behind)
        return known

    def _left_behind(self, versions: Mapping[str, int]) -> Iterator[Entry]:
        """Those of these events that the database still has, and the receipts that follow them."""
        database = self._store.database
        at = database.position
        for some in batches([*versions.items()]):
            sql = f"""WITH wanted (stream, version) AS (VALUES {marks(some, "(?, ?)")})
                      SELECT r.{at}, r.originator_id, r.originator_version, r.topic, r.state
                      FROM wanted CROSS JOIN stored_events e CROSS JOIN stored_events r
                      WHERE e.originator_id = stream AND e.originator_version = version
                      AND r.{at} IN (e.{at}, e.{at} + 1)
                      AND (r.{at} = e.{at} OR r.topic = '{RECEIPT_TOPIC}')"""
            yield from database.select(sql, *chain.from_iterable(some))

    def _delete(self, pruned: int, rows: list[Entry], digest: str, positions: list[int]) -> None:
        """Unless another pruner was first, or the database was put back since the rows were compared."""
        database, deleted = self._store.database, 0
        move = """UPDATE pruned SET position = ? WHERE position = ? AND (
                      SELECT digest FROM archive_segments WHERE first <= ? ORDER BY first DESC LIMIT 1
                  ) = ?"""
        with database.writing() as session:
            if not session.execute(move, rows[-1][0], pruned, rows[-1][0], digest):
                return
            note_positions(session, (row for row in rows if is_play(row)))
            for some in batches(positions):
                sql = f"DELETE FROM stored_events WHERE {database.position} IN ({marks(some)})"
                deleted += session.execute(sql, *some)
        self.deleted += deleted


def _lapses(row: Entry, last_event: Entry | None) -> bool:
    """A receipt goes with its command's last event, if that goes. So a player's latest id is kept."""
    try:
        receipt = read_receipt(row[4])
    except (ValueError, zlib.error):
        return False
    if receipt.bets or (len(receipt.rest) > _CHAINED_FROM_BYTES and b'"layout":{' in bytes(receipt.rest)):
        return False  # In format 2, a later receipt may build on it.
    if not (last_event and receipt.count and (cause := stamp_of(last_event[4]).cause)):
        return receipt.lapses
    is_its_own = row[1] == receipt_stream(cause.subject, cause.id)
    return is_its_own and parse_subject(cause.subject).role not in LASTING_ROLES
