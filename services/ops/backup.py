"""Writing a backup of a store that may be in use, and checking one."""

from collections import OrderedDict
from pathlib import Path
from typing import IO, Final

from msgspec import Struct

from ...domain.clock import Time
from ..runtime.errors import DamageError, SetupError
from ..runtime.files import FileKind, check_target, writing_file
from ..store import EventStore, identity
from ..store.event_store import RECEIPT_TOPIC, Entry
from ..store.hash_chain import NO_LINK, follows, link_of
from ..store.holds import refuse_if_held
from ..store.identity import Identity
from ..store.log_copy import Progress, no_progress, pages, read_pulse
from . import archive

_MAX_LINKS: Final = 200_000
_MAX_BREAKS: Final = 20
_BACKUP: Final = FileKind("backup", archive.is_backup)


class Contents(Struct, frozen=True):
    """What a whole backup was found to hold. `rows` counts receipts too."""

    taken_at: Time
    head: int
    rows: int
    identity: Identity


class _Chains:
    """Follows every stream's hash chain through the log, and notes the first few breaks."""

    def __init__(self, store: EventStore) -> None:
        self._store = store
        self._links: OrderedDict[str, bytes] = OrderedDict()
        self.breaks: list[str] = []

    def follow(self, page: list[Entry]) -> None:
        for _, stream, version, topic, state in page:
            if topic == RECEIPT_TOPIC:
                continue
            previous = self._links.pop(stream, None) or self._link_before(stream, version)
            if not follows(state, previous) and len(self.breaks) < _MAX_BREAKS:
                self.breaks.append(f"{stream} version {version}")
            self._links[stream] = link_of(state)
            if len(self._links) > _MAX_LINKS:
                self._links.popitem(last=False)

    def _link_before(self, stream: str, version: int) -> bytes:
        if version == 1:
            return NO_LINK
        return link_of(self._store.pick(stream, [version - 1]).get(version - 1, b""))


def inspect(path: Path, progress: Progress = no_progress) -> Contents:
    """Read a backup to its end. Raises SetupError unless it is whole."""
    rows, states = 0, []
    with archive.reading(path) as reader:
        for page in reader.pages():
            rows += len(page)
            states += [row[4] for row in page if row[1] == identity.STREAM]
            progress("Checking", page[-1][0], reader.header.head)
    try:
        found = Identity.read(states)
    except DamageError:
        found = Identity()
    if not found.epochs or not found.keys:
        raise SetupError(f"the backup {path} is damaged: it names no epoch or no seed key", status=2)
    return Contents(reader.header.taken_at, reader.header.head, rows, found)


def back_up(
    store: EventStore, path: Path, now: Time, *, overwrite: bool = False, progress: Progress = no_progress
) -> tuple[Contents, list[str]]:
    """Gives the contents, and where hash chains break: a damaged store is still worth a faithful copy.

    The file gets its name only once it is on disk and has been read back.
    """
    refuse_if_held(store.database)  # A schedule that still names the old store must not seem to work.
    if not store.identity_version():
        raise SetupError(f"there is no store in {store.database.description}", status=2)
    if path.is_file() and not overwrite:
        raise SetupError(f"{path} exists: choose another name, or replace an older backup with --overwrite")
    check_target(path, _BACKUP)  # A pipe could not be read back.
    with writing_file(path, _BACKUP, private=True) as file:
        breaks = _write(store, file, now, progress)
        return inspect(Path(file.name), progress), breaks


def _write(store: EventStore, file: IO[bytes], now: Time, progress: Progress) -> list[str]:
    head = store.head()
    store.check_format()  # After the head: nothing up to there is in a later format.
    writer = archive.Writer(file, archive.Header(now, head, read_pulse(store)), store.format)
    chains = _Chains(store)
    for page in pages(store, 0, head):
        chains.follow(page)
        writer.write(page)
        progress("Copying", page[-1][0], head)
    writer.finish()
    file.flush()
    return chains.breaks
