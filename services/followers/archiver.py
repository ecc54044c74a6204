"""The archiver: copies the log to sealed segments. Any number may run, and any may be killed.

A segment is listed in the database before it is written. So all archivers agree on its rows, any of them can
finish one that another began, and the storage needs no lock and no conditional write.
"""

import asyncio
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, Final

from ...domain.clock import Time, later
from ..bus.membership import Membership
from ..runtime.errors import DamageError
from ..runtime.jobs import Job
from ..runtime.settings import Settings
from ..store import EventStore, identity
from ..store.archive import segments
from ..store.archive.catalogue import Listing
from ..store.archive.destinations import ArchiveError, Destination, name_of
from ..store.archive.segments import ROWS, Header, Segment
from ..store.database import Entry
from ..store.identity import Identity
from ..store.log_copy import pages, read_pulse
from .pruner import Pruner

_SEGMENT_SECONDS: Final = 4  # The longest wait for a segment to fill. Shorter ones would compress worse.


class Archiver:
    def __init__(self, store: EventStore, to: Destination, data: Path, clock: Callable[[], Time]) -> None:
        self._store, self._archive, self._destination = store, store.archive, to
        self._data, self._clock = str(data.absolute()), clock
        self._checked = Listing()  # The last segment that was seen to be whole there.

    def catch_up(self, progress: Callable[[int], None] = lambda position: None) -> int:
        """Archive all that the store has now, and give the position that the archive has reached."""
        head = self._store.head()
        while (reached := self.step()) < head:
            progress(reached)
            head = min(head, self._store.head())  # The database may be put back meanwhile.
        return reached

    def step(self) -> int:
        """Add one segment, if there is anything new. Gives the position that the archive has reached."""
        store = self._store
        store.require_upgraded()
        ours = store.require_identity()  # A held store does not yet have the epoch that it will write in.
        last, head = self._archive.listing_at(), store.head()
        if last.last >= head and last == self._checked:
            return last.last
        self._refuse_another_store(ours)
        self._complete(last, ours)
        if last.last >= head:
            return last.last
        epoch, rows = self._next_segment(last, head, ours)
        new = Listing(last.last + 1, rows[-1][0], epoch, segments.digest_of(last.digest, rows))
        if not self._list(new, last, rows[-1], ours):
            return last.last
        self._write(new, last, ours, rows)
        self._reached(new)
        return new.last

    def _refuse_another_store(self, ours: Identity) -> None:
        where = self._destination.location
        for epoch in self._destination.epochs():
            if epoch.store != ours.epoch.store:
                raise ArchiveError(where, f"belongs to another store (epoch {epoch})", "give another place")
            if epoch.began_ms > ours.epoch.began_ms:
                fault = f"has moved on to a restored copy of this store (epoch {epoch})"
                raise ArchiveError(where, fault, "check --db and --data, or move that epoch's folder away")

    def _complete(self, last: Listing, ours: Identity) -> None:
        """See that the destination has every listed segment: one may be unfinished, or the place be new."""
        reach, destination = self._archive.reach(), self._destination
        at = self._archive.listing_at(reach.archived)
        is_there = bool(at.last) and destination.has(at.name)
        if not is_there and reach.location != destination.location:
            at = Listing()
        elif at.last and (at != self._checked or not is_there):
            destination.read(at.name, at.digest)
        while at.last < last.last:
            before, at = at, self._archive.listing_at(at.last + 1)
            if at.last <= before.last:
                raise DamageError(f"the table archive_segments has lost the segment after {before.last}")
            self._write(at, before, ours, [*chain.from_iterable(pages(self._store, before.last, at.last))])
        if (reach.location, reach.archived) != (destination.location, at.last):
            self._reached(at)
        self._checked = at

    def _next_segment(self, last: Listing, head: int, ours: Identity) -> tuple[str, list[Entry]]:
        """After a restore the archive may have the next one already. It is kept if its rows are ours."""
        destination, epochs = self._destination, [*map(str, ours.epochs)]
        if epoch := destination.writer_of(last.last + 1, epochs, last.epoch):
            found = destination.read(name := name_of(epoch, last.last + 1))
            rows = self._store.entries(last.last, len(found.rows), everything=True)
            if (found.previous, found.rows) == (last.digest, rows):
                return epoch, found.rows
            if epoch == epochs[-1]:
                cure = "the store has lost commits, or is a copy: restore it from the archive"
                raise ArchiveError(destination.location, f"has rows that this store has not, in {name}", cure)
        return epochs[-1], next(segments.whole_commands(pages(self._store, last.last, head)))

    def _list(self, new: Listing, last: Listing, end: Entry, ours: Identity) -> bool:
        """False if another archiver was first, or if the database was put back since the rows were read."""
        database = self._store.database
        sql = f"""INSERT INTO archive_segments SELECT ?, ?, ?, ? FROM stored_events
                  WHERE {database.position} = ? AND originator_id = ? AND originator_version = ?
                  AND coalesce((SELECT digest FROM archive_segments ORDER BY first DESC LIMIT 1), '') = ?
                  AND (SELECT max(originator_version) FROM stored_events WHERE originator_id = ?) = ?
                  ON CONFLICT DO NOTHING"""
        values = new.first, new.last, new.epoch, new.digest
        with database.writing() as session:
            return bool(session.execute(sql, *values, *end[:3], last.digest, identity.STREAM, ours.version))

    def _write(self, listing: Listing, before: Listing, ours: Identity, rows: list[Entry]) -> None:
        """Unless it is there. Either way it is read back."""
        destination, name = self._destination, listing.name
        if not destination.has(name):
            header = Header(self._clock(), listing.last, read_pulse(self._store), self._data)
            epochs = [*map(str, ours.epochs)]
            segment = Segment(header, epochs[: epochs.index(listing.epoch) + 1], before.digest, rows)
            if segment.digest() != listing.digest:
                raise DamageError(f"the rows of {name} have changed since they were listed")
            destination.put(name, content := segments.encode(segment))
            if destination.get(name) == content:
                return
        destination.read(name, listing.digest)

    def _reached(self, listing: Listing) -> None:
        sql = """UPDATE archive SET location = ?, archived = ? WHERE archived <= ?
                 AND EXISTS (SELECT 1 FROM archive_segments WHERE first = ? AND digest = ?)"""
        with self._store.database.writing() as session:
            where = self._destination.location
            session.execute(sql, where, listing.last, listing.last, listing.first, listing.digest)
        self._checked = listing


class _Periodic(Job):
    """Every few seconds, while this worker leads the role, it repeats `work` until that has no more to do."""

    role: str
    vital = False

    def __init__(self, name: str, role: str, peers: Membership, work: Callable[[], Any]) -> None:
        self.name, self.role, self._peers, self._work = name, role, peers, work

    async def step(self) -> None:
        await asyncio.sleep(_SEGMENT_SECONDS)  # Before the work, so after a failure too.
        while self._peers.leads(self.role) and await self.thread.run(self._work):
            pass


class _Archiving(_Periodic):
    def __init__(self, store: EventStore, archiver: Archiver, peers: Membership) -> None:
        super().__init__("the archiver", "archive", peers, lambda: archiver.step() + ROWS <= store.head())
        self._archiver = archiver

    async def finish(self) -> None:
        if self._peers.leads(self.role):
            await self.thread.run(self._archiver.catch_up)


def check_archive(store: EventStore, settings: Settings) -> None:
    """Refuse settings that can never work. An archive that is only out of reach stops no worker."""
    if settings.archive:
        destination = store.archive.open(settings.archive)
        if settings.keep_days is not None and "archive" in settings.roles:
            Pruner(store, destination).require_rights()


def archive_jobs(
    store: EventStore, settings: Settings, membership: Membership, clock: Callable[[], Time]
) -> Iterator[Job]:
    if settings.archive:
        destination = store.archive.open(settings.archive)
        yield _Archiving(store, Archiver(store, destination, Path(settings.data), clock), membership)
        if (days := settings.keep_days) is not None:
            # It has a leader of its own, since the worker that archives may lack the right to prune.
            prune = Pruner(store, destination).step
            yield _Periodic("pruning", "pruning", membership, lambda: prune(later(clock(), -days * 86_400)))
