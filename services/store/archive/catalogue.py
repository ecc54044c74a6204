"""What the database knows of its archive: which segments there are, and where each pruned event went."""

import os
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate, chain, count
from operator import itemgetter
from threading import Thread
from typing import Final

from msgspec import Struct

from ...runtime.errors import DamageError
from ..database import Entry, EventLog, Session, batches, marks
from .destinations import ArchiveError, Destination, destination_at, name_of

_CHUNK_BITS: Final = 7  # A row of `pruned_positions` has up to 128 of a stream's versions.
_CACHED_SEGMENTS: Final = 8
_REST_SECONDS: Final = 30  # For which an archive that gave no answer is left alone.


class Listing(Struct, frozen=True):
    """A segment in the catalogue. It has every row from `first` to `last`."""

    first: int = 0
    last: int = 0
    epoch: str = ""
    digest: str = ""

    @property
    def name(self) -> str:
        return name_of(self.epoch, self.first)


class Reach(Struct, frozen=True):
    """Rows up to `archived` are in the archive at `location`. Those up to `pruned` are read from there."""

    location: str = ""
    archived: int = 0
    pruned: int = 0


class Archive:
    """Reads pruned rows. `location` overrides the one that the store remembers.

    A worker waits only `patience_seconds` for a segment, since commands may be queueing behind the read.
    """

    def __init__(self, database: EventLog) -> None:
        self._database = database
        self.location = os.environ.get("CRAPS_ARCHIVE")
        self.open = lru_cache(maxsize=2)(destination_at)
        self.patience_seconds: float | None = None
        self._cached = lru_cache(maxsize=_CACHED_SEGMENTS)(self._fetch)
        self._rest_until = 0.0
        self._has_tables = False

    def reach(self) -> Reach:
        sql = "SELECT location, archived, position FROM archive, pruned"
        return Reach(*self._database.select(sql)[0]) if self._is_there() else Reach()

    def _is_there(self) -> bool:
        """A store in an earlier format has no catalogue, but may be upgraded and pruned while it is read."""
        self._has_tables = self._has_tables or self._database.has_table("pruned")
        return self._has_tables

    def listing_at(self, position: int = 2**62) -> Listing:
        """The last segment that starts at or before this position, or an empty listing."""
        sql = "SELECT * FROM archive_segments WHERE first <= ? ORDER BY first DESC LIMIT 1"
        found = self._database.select(sql, position)
        return Listing(*found[0]) if found else Listing()

    def rows(self, after: int, through: int) -> Iterator[Entry]:
        while after < through:
            listing, rows = self._segment_at(max(after, 0) + 1)
            start, end = (bisect_left(rows, edge + 1, key=itemgetter(0)) for edge in (after, through))
            yield from rows[start:end]
            after = listing.last

    def positions(self, stream: str, versions: set[int]) -> dict[int, int]:
        """The position of those of these versions that were pruned."""
        if not (versions and self._is_there()):
            return {}
        found: dict[int, int] = {}
        for some in batches(sorted({version >> _CHUNK_BITS for version in versions})):
            sql = f"SELECT runs FROM pruned_positions WHERE stream = ? AND chunk IN ({marks(some)})"
            for (runs,) in self._database.select(sql, stream, *some):
                found.update(pair for pair in _read_runs(runs) if pair[0] in versions)
        return found

    def pick(self, stream: str, versions: set[int]) -> dict[int, bytes]:
        """The JSON of those of these versions that were pruned."""
        found, listing, rows = {}, Listing(), list[Entry]()
        for version, position in sorted(self.positions(stream, versions).items()):
            if not listing.first <= position <= listing.last:
                listing, rows = self._segment_at(position)
            row = rows[bisect_left(rows, position, key=itemgetter(0))]
            if row[:3] != (position, stream, version):
                raise DamageError(f"the table pruned_positions is wrong about {stream} version {version}")
            found[version] = row[4]
        return found

    def _segment_at(self, position: int) -> tuple[Listing, list[Entry]]:
        if (listing := self.listing_at(position)).last < position:
            raise DamageError(f"the table archive_segments has lost the segment with position {position}")
        return listing, self._rows_of(listing)

    def _rows_of(self, listing: Listing) -> list[Entry]:
        if self.patience_seconds is None:
            return self._cached(listing)
        rows: Future[list[Entry]] = Future()

        def fetch() -> None:
            try:
                rows.set_result(self._cached(listing))
                self._rest_until = 0.0
            except Exception as error:
                rows.set_exception(error)

        if time.monotonic() > self._rest_until:
            Thread(target=fetch, name="segment", daemon=True).start()
            with suppress(TimeoutError):
                return rows.result(self.patience_seconds)
            self._rest_until = 0.0 if rows.done() else time.monotonic() + _REST_SECONDS
        raise ArchiveError(self.destination().location, "is not answering")

    def _fetch(self, listing: Listing) -> list[Entry]:
        return self.destination().read(listing.name, listing.digest).rows

    def where(self) -> str:
        """Empty if the store has no archive."""
        return self.location or self.reach().location

    def destination(self) -> Destination:
        return self.open(self.where())


def note_positions(session: Session, events: Iterable[Entry]) -> None:
    """Add to the index by which a stream's pruned events are found.

    ` 5+900+1+30` is a run: version 5 is at position 900, version 6 at 901, and version 7 at 931.
    """
    runs: dict[tuple[str, int], str] = defaultdict(str)
    last: dict[tuple[str, int], tuple[int, int]] = {}
    for position, stream, version, *_ in events:
        key = stream, version >> _CHUNK_BITS
        before, at = last.get(key, (None, 0))
        runs[key] += f"+{position - at}" if before == version - 1 else f" {version}+{position}"
        last[key] = version, position
    for some in batches([(*key, run) for key, run in runs.items()]):
        sql = f"""INSERT INTO pruned_positions AS old VALUES {marks(some, "(?, ?, ?)")}
                  ON CONFLICT (stream, chunk) DO UPDATE SET runs = old.runs || excluded.runs"""
        session.execute(sql, *chain.from_iterable(some))


def _read_runs(runs: str) -> Iterator[tuple[int, int]]:
    for run in runs.split():
        version, *steps = map(int, run.split("+"))
        yield from zip(count(version), accumulate(steps))
