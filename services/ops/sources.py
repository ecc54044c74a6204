"""What a store is restored from: a backup file, or an archive. Both are segments, from the first on.

Neither is a database, so the only way to serve one is a restore, which starts a new epoch.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Final

from msgspec import Struct
from msgspec.structs import replace

from ..runtime.errors import DamageError, SetupError
from ..store.archive import segments
from ..store.archive.destinations import ArchiveError, Destination, destination_at, name_of
from ..store.archive.segments import Header, Segment, skippable
from ..store.database import Entry
from ..store.identity import STREAM, Identity
from ..store.log_copy import Progress, no_progress
from . import gzip_backup

BACKUP_MAGIC: Final = skippable(b"craps backup\n")
_LENGTH_FRAME: Final = len(skippable(bytes(4)))

Parts = Iterator[tuple[Header, list[Entry]]]


def write_backup(file: IO[bytes], header: Header, epochs: list[str], log: Iterable[list[Entry]]) -> None:
    """Each segment follows its length, in a frame that zstd skips. So `zstdcat` reads a backup too."""
    file.write(BACKUP_MAGIC)
    previous = ""
    for rows in segments.whole_commands(log):
        content = segments.encode(segment := Segment(header, epochs, previous, rows))
        file.write(skippable(len(content).to_bytes(4)) + content)
        header, previous = replace(header, secrets=[]), segment.digest()


def is_backup(path: Path) -> bool:
    with path.open("rb") as file:
        if file.read(len(BACKUP_MAGIC)) == BACKUP_MAGIC:
            return True
        file.seek(0)
        return gzip_backup.opens(file)


class Reader:
    """Reads page by page. Any damage raises SetupError, at the latest when `pages` ends.

    An archive may be growing, so this keeps to the segments that it had at first. It can be read twice.
    """

    def __init__(self, source: str | Path) -> None:
        self._path, self._archive = Path(source), None
        with self._reporting():
            if re.match(r"\w+:/", str(source)) or self._path.is_dir():
                destination = destination_at(str(source))
                self._archive = destination, _newest_in(destination)
            elif not is_backup(self._path):
                raise SetupError(f"{source} is not a file that `craps backup` wrote", status=2)
            self.header = next(self._parts())[0]

    def pages(self) -> Iterator[list[Entry]]:
        with self._reporting():
            for number, (header, rows) in enumerate(self._parts()):
                if not number and header != self.header:
                    raise SetupError(f"{self._path} was replaced while it was being read: run this again")
                yield rows

    def _parts(self) -> Parts:
        if self._archive:
            yield from _of_archive(*self._archive)
        else:
            with self._path.open("rb") as file:
                yield from _of_backup(file)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except ArchiveError as error:
            raise SetupError(str(error), status=2) from None
        except DamageError as error:
            raise SetupError(f"the backup {self._path} is damaged: {error}", status=2) from None
        except OSError as error:
            raise SetupError(f"cannot read {self._path}: {error.strerror}", status=2) from None


class Contents(Struct, frozen=True):
    """What a whole backup or archive was found to hold. `rows` counts receipts too."""

    reader: Reader
    head: int
    rows: int
    identity: Identity


def inspect(source: str | Path, progress: Progress = no_progress) -> Contents:
    """Read a backup or an archive to its end. Raises SetupError unless it is whole."""
    rows, states, reader = 0, [], Reader(source)
    for page in reader.pages():
        rows += len(page)
        states += [row[4] for row in page if row[1] == STREAM]
        progress("Checking", page[-1][0], reader.header.head)
    with suppress(DamageError):
        if (identity := Identity.read(states)).epochs and identity.keys:
            return Contents(reader, reader.header.head, rows, identity)
    raise SetupError(f"{source} is damaged: it names no epoch or no seed key", status=2)


def _of_backup(file: IO[bytes]) -> Parts:
    if file.read(len(BACKUP_MAGIC)) != BACKUP_MAGIC:
        file.seek(0)
        yield from gzip_backup.read(file)
        return
    previous, is_whole = "", False
    while frame := file.read(_LENGTH_FRAME):
        size = int.from_bytes(frame[-4:])
        if is_whole or frame != skippable(frame[-4:]) or size > segments.MAX_BYTES:
            raise DamageError("it has bytes that are no segment")
        segment = segments.decode(file.read(size))
        if segment.previous != previous:
            raise DamageError(f"a segment is missing before position {segment.rows[0][0]}")
        previous, is_whole = segment.digest(), segment.rows[-1][0] == segment.header.head
        yield segment.header, segment.rows
    if not is_whole:
        raise DamageError("it is cut short")


def _newest_in(destination: Destination) -> str:
    if len(stores := {epoch.store for epoch in destination.epochs()}) > 1:
        raise ArchiveError(destination.location, "holds more than one store", ", ".join(sorted(stores)))
    if not (name := destination.newest()):
        raise SetupError(f"{destination.location} is no archive: it has no segment", status=2)
    return name


def _of_archive(destination: Destination, end: str) -> Parts:
    """The history that leads to this segment. Where a restore made it fork, the later epoch counts."""
    newest = destination.read(end)
    position, previous, epoch = 0, "", newest.epochs[0]
    while position < newest.header.head:
        epoch = destination.writer_of(position + 1, newest.epochs, epoch) or epoch
        segment = destination.read(name := name_of(epoch, position + 1))
        if segment.previous != previous:
            raise destination.foreign(name)
        position, previous = segment.rows[-1][0], segment.digest()
        yield newest.header, segment.rows
    if previous != newest.digest() or name != end:
        raise destination.foreign(end)
