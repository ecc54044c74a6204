"""Writing a backup, and reading it or an archive back. Both are segments, from the first on.

Neither is a database, so the only way to serve one is a restore, which starts a new epoch.
"""

import re
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Final

from msgspec.structs import replace

from ...domain.clock import Time
from ..runtime.errors import DamageError, SetupError
from ..runtime.files import FileKind, check_target, writing_file
from ..store import EventStore
from ..store.archive import segments
from ..store.archive.destinations import ArchiveError, Destination, destination_at, name_of
from ..store.archive.segments import Header, Segment, skippable
from ..store.codec import NO_LINK, follows, link_of
from ..store.event_store import FORMAT, RECEIPT_TOPIC, Entry
from ..store.identity import STREAM, Identity
from ..store.log_copy import Progress, no_progress, pages, read_pulse, read_secrets
from . import gzip_backup

_MAX_LINKS: Final = 200_000
_MAX_BREAKS: Final = 20
BACKUP_MAGIC: Final = skippable(b"craps backup\n")
_LENGTH_FRAME: Final = len(skippable(bytes(4)))

Parts = Iterator[tuple[Header, list[Entry]]]


def back_up(
    store: EventStore, path: Path, now: Time, *, data: Path | None = None, progress: Progress = no_progress
) -> tuple["Source", list[str]]:
    """Gives the contents, and where hash chains break: a damaged store is still worth a faithful copy.

    The file gets its name only once it is on disk and has been read back.
    """
    store.require_identity()  # A schedule that still names the old store must not seem to work.
    check_target(path, kind := FileKind("backup", _is_backup))  # A pipe could not be read back.
    head, breaks = store.head(), list[str]()
    store.check_format()  # After the head: nothing up to there is in a later format, or needs a later secret.
    folder = str(data.absolute()) if data else ""
    header = Header(now, head, read_pulse(store), folder, read_secrets(store.database))
    with writing_file(path, kind, private=True) as file:
        log = _checked(store, head, breaks, progress)
        if store.format < FORMAT:
            gzip_backup.write(file, store.format, header, log)
        else:
            _write(file, header, [*map(str, store.identity().epochs)], log)
        file.flush()
        return Source(Path(file.name), progress), breaks


def _write(file: IO[bytes], header: Header, epochs: list[str], log: Iterable[list[Entry]]) -> None:
    """Each segment follows its length, in a frame that zstd skips. So `zstdcat` reads a backup too."""
    file.write(BACKUP_MAGIC)
    previous = ""
    for rows in segments.whole_commands(log):
        content = segments.encode(segment := Segment(header, epochs, previous, rows))
        file.write(skippable(len(content).to_bytes(4)) + content)
        header, previous = replace(header, secrets=[]), segment.digest()


def _checked(store: EventStore, head: int, breaks: list[str], progress: Progress) -> Iterator[list[Entry]]:
    """The log's pages. On the way it follows every stream's hash chain, and notes the first few breaks."""
    links: OrderedDict[str, bytes] = OrderedDict()
    for page in pages(store, 0, head):
        for _, stream, version, topic, state in page:
            if topic == RECEIPT_TOPIC:
                continue
            previous = NO_LINK if version == 1 else links.pop(stream, None)
            previous = previous or link_of(store.pick(stream, [version - 1]).get(version - 1, b""))
            if not follows(state, previous) and len(breaks) < _MAX_BREAKS:
                breaks.append(f"{stream} version {version}")
            links[stream] = link_of(state)
            if len(links) > _MAX_LINKS:
                links.popitem(last=False)
        yield page
        progress("Copying", page[-1][0], head)


def _is_backup(path: Path) -> bool:
    with path.open("rb") as file:
        if file.read(len(BACKUP_MAGIC)) == BACKUP_MAGIC:
            return True
        file.seek(0)
        return gzip_backup.opens(file)


class Source:
    """A backup or an archive that has been read to its end, and found whole. Any damage raises SetupError.

    An archive may be growing, so this keeps to the segments that it had at first.
    """

    def __init__(self, source: str | Path, progress: Progress = no_progress) -> None:
        self._path, self._archive = Path(source), None
        with self._reporting():
            if re.match(r"\w+:/", str(source)) or self._path.is_dir():
                destination = destination_at(str(source))
                self._archive = destination, _newest_in(destination)
            elif not _is_backup(self._path):
                raise SetupError(f"{source} is not a file that `craps backup` wrote", status=2)
            self.header = next(self._parts())[0]
        self.rows, self.identity, states = 0, Identity(), []
        for page in self.pages():
            self.rows += len(page)
            states += [row[4] for row in page if row[1] == STREAM]
            progress("Checking", page[-1][0], self.header.head)
        with suppress(DamageError):
            self.identity = Identity.read(states)
        if not (self.identity.epochs and self.identity.keys):
            raise SetupError(f"{source} is damaged: it names no epoch or no seed key", status=2)

    def __str__(self) -> str:
        return f"{self.rows:,} events and receipts, up to position {self.header.head}"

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
