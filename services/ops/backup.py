"""Writing a backup of a store that may be in use."""

from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path
from typing import Final

from ...domain.clock import Time
from ..runtime.errors import SetupError
from ..runtime.files import FileKind, check_target, writing_file
from ..store import EventStore
from ..store.archive.segments import Header
from ..store.codec import NO_LINK, follows, link_of
from ..store.event_store import FORMAT, RECEIPT_TOPIC, Entry
from ..store.log_copy import Progress, no_progress, pages, read_pulse
from ..store.seed_secrets import read_secrets
from . import gzip_backup
from .sources import Contents, inspect, is_backup, write_backup

_MAX_LINKS: Final = 200_000
_MAX_BREAKS: Final = 20
_BACKUP: Final = FileKind("backup", is_backup)


def back_up(
    store: EventStore,
    path: Path,
    now: Time,
    *,
    data: Path | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> tuple[Contents, list[str]]:
    """Gives the contents, and where hash chains break: a damaged store is still worth a faithful copy.

    The file gets its name only once it is on disk and has been read back.
    """
    store.require_identity()  # A schedule that still names the old store must not seem to work.
    if path.is_file() and not overwrite:
        raise SetupError(f"{path} exists: choose another name, or replace an older backup with --overwrite")
    check_target(path, _BACKUP)  # A pipe could not be read back.
    head, breaks = store.head(), list[str]()
    store.check_format()  # After the head: nothing up to there is in a later format, or needs a later secret.
    header = Header(
        now, head, read_pulse(store), str(data.absolute()) if data else "", read_secrets(store.database)
    )
    with writing_file(path, _BACKUP, private=True) as file:
        log = _checked(store, head, breaks, progress)
        if store.format < FORMAT:
            gzip_backup.write(file, store.format, header, log)
        else:
            write_backup(file, header, [*map(str, store.identity().epochs)], log)
        file.flush()
        return inspect(Path(file.name), progress), breaks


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
