"""Writing a backup of a store that may be in use, and checking one."""

import os
import tempfile
from collections import OrderedDict
from pathlib import Path
from typing import IO, Final

from msgspec import Struct

from ...domain.clock import Time
from ..runtime.errors import SetupError
from ..runtime.files import sync_folder
from ..store import EventStore, identity
from ..store.event_store import RECEIPT_TOPIC, Entry
from ..store.hash_chain import NO_LINK, follows, link_of
from ..store.holds import refuse_if_held
from ..store.identity import Identity
from . import archive
from .log_copy import Progress, no_progress, pages, read_pulse

_MAX_LINKS: Final = 200_000
_MAX_BREAKS: Final = 20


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
    except ValueError:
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
    _check_target(path, overwrite)
    try:
        handle, name = tempfile.mkstemp(".partial", ".craps-backup-", path.parent)
    except OSError as error:
        raise SetupError(f"cannot write to {path.parent}: {error.strerror}", status=2) from None
    draft = Path(name)
    try:
        with os.fdopen(handle, "wb") as file:
            breaks = _write(store, file, now, progress)
        contents = inspect(draft, progress)
        _check_target(path, overwrite)
        draft.replace(path)
        sync_folder(path.parent)
    except OSError as error:
        raise SetupError(f"no backup was written to {path}: {error.strerror or error}") from None
    finally:
        draft.unlink(missing_ok=True)
    return contents, breaks


def _write(store: EventStore, file: IO[bytes], now: Time, progress: Progress) -> list[str]:
    head = store.head()
    writer, chains = archive.Writer(file, archive.Header(now, head, read_pulse(store))), _Chains(store)
    for page in pages(store, 0, head):
        chains.follow(page)
        writer.write(page)
        progress("Copying", page[-1][0], head)
    writer.finish()
    file.flush()
    os.fsync(file.fileno())
    return chains.breaks


def _check_target(path: Path, overwrite: bool) -> None:
    if not path.exists():
        return
    if not path.is_file():
        raise SetupError(f"{path} is not a file: give the name of the backup to write", status=2)
    if not overwrite:
        raise SetupError(f"{path} exists: choose another name, or replace an older backup with --overwrite")
    with archive.reading(path):  # A slip of the hand must not replace the store or its key.
        pass
