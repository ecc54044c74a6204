"""Moving an embedded store to PostgreSQL: the same positions, epoch, receipts and pulse.

The bulk is copied while workers may still be writing. Then the old store is fenced, the rest is copied, and
only then is the new one committed. So at no moment do both take commands, and none is left behind.
"""

from pathlib import Path

from ..followers.relay.runner import BOOKMARK
from ..runtime.errors import SetupError
from ..store import EventStore, ReadModelStore, opened
from ..store.holds import Hold, fence, hold_on
from ..store.log_copy import Progress, filling, no_progress, pages, read_pulse, read_secrets


def migrate(data: Path, db: str, progress: Progress = no_progress) -> tuple[str, str, int]:
    """Gives the two databases and the last position. After a crash, running it again finishes the move."""
    with opened(data, None) as (source, old_read_models):
        where, hold = source.database.description, hold_on(source.database)
        if hold and hold.state != "leaving":
            raise SetupError(hold.explain(where))
        if not hold:
            source.require_identity()
        with opened(data, db, create=True) as (target, read_models):
            destination = target.database.description
            if hold and hold.destination != destination:  # It may have arrived there, and been played on.
                raise SetupError(hold.explain(where))
            if not (hold and _has_arrived(source, target)):
                _move(source, target, progress)
            _carry_bookmark(old_read_models, target, read_models)
            fence(source.database, Hold("left", destination))
            progress("Building the read models", 0, 0)
            read_models.catch_up(target)
            return where, destination, source.head()


def _move(source: EventStore, target: EventStore, progress: Progress) -> None:
    with filling(target) as filler:
        bulk = source.head()
        filler.write_all(pages(source, 0, bulk), bulk, progress)
        fence(source.database, Hold("leaving", target.database.description))
        head = source.head()
        filler.write_all(pages(source, bulk, head), head, progress)
        filler.set_state(read_pulse(source), read_secrets(source.database))


def _has_arrived(source: EventStore, target: EventStore) -> bool:
    head = source.head()
    ours, theirs = (store.entries(head - 1, 1, head, everything=True) for store in (source, target))
    return ours == theirs


def _carry_bookmark(old_read_models: ReadModelStore, target: EventStore, read_models: ReadModelStore) -> None:
    """Copy the relay's place, or a stream that retention has emptied would be published again."""
    read_models.prepare(target)
    bookmark = old_read_models.bookmark(BOOKMARK) if old_read_models.database.has_table("bookmarks") else None
    if bookmark and not read_models.bookmark(BOOKMARK):
        read_models.set_bookmark(BOOKMARK, bookmark)
