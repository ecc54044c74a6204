"""Published events, read from the store, for a reader that the stream can no longer serve."""

from bisect import bisect_right
from typing import Final

from msgspec import Raw

from ....domain.errors import Refusal
from ....domain.table.state import unknown_table
from ...messages.event_ids import Epoch
from ...messages.feed import AskFeed, AskTableEvents, FeedPage, Published, TableEvents
from ...store import EventStore
from ...store.event_store import account_stream, table_stream
from .sources import Sources

_PAGE_OVERHEAD_BYTES: Final = 300
_EVENT_OVERHEAD_BYTES: Final = 100


def _resume(epochs: tuple[Epoch, ...], after: str | None) -> tuple[int, int | None]:
    """The position to read on from, and the least base of the restores since the reader's epoch."""
    if after is None:
        return 0, None
    name, _, position = after.rpartition(":")
    theirs = Epoch.parse(name)
    if theirs.store != epochs[-1].store:
        return 0, None
    bases = [epoch.base for epoch in epochs if epoch.began_ms > theirs.began_ms]
    if bases and theirs not in epochs:  # A later restore lost that whole epoch.
        bases.append(theirs.base)
    return min([int(position), *bases]), min(bases, default=None)


def _of_stream(store: EventStore, stream: str, after: int, limit: int) -> list[tuple[int, bytes]]:
    """Positions rise with versions, so a binary search finds the first version after a position."""
    versions = range(1, store.versions([stream]).get(stream, 0) + 1)
    seen = bisect_right(versions, after, key=lambda version: store.positions(stream, [version])[version])
    wanted = versions[seen : seen + limit]
    positions, states = store.positions(stream, wanted), store.pick(stream, wanted)
    return [(positions[version], states[version]) for version in wanted]


def feed(sources: Sources, ask: AskFeed) -> FeedPage:
    if ask.table and ask.player:
        raise Refusal("bad_request", "give `table` or `player`, and not both")
    store = sources.store
    identity, head = store.identity(), store.head()
    start, restored_to = _resume(identity.epochs, ask.after)
    stream = table_stream(ask.table) if ask.table else account_stream(ask.player) if ask.player else None
    if stream:
        found = _of_stream(store, stream, start, ask.limit + 1)
    else:
        found = [(position, state) for position, *_, state in store.entries(start, ask.limit + 1)]
    if store.identity_version() != identity.version:
        raise Refusal("unavailable", "the store's epochs changed during the query: ask again")
    events: list[Published] = []
    room = sources.max_reply_bytes - _PAGE_OVERHEAD_BYTES
    for position, state in found[: ask.limit]:
        if (room := room - len(state) - _EVENT_OVERHEAD_BYTES) < 0 and events:
            break
        events.append(Published(f"{identity.epoch_at(position)}:{position}", Raw(state)))
    more = events[-1].id if len(events) < len(found) else None
    return FeedPage(events, more, f"{identity.epoch}:{head}", restored_to)


def table_events(sources: Sources, ask: AskTableEvents, table: str) -> TableEvents:
    store, stream = sources.store, table_stream(table)
    version = store.versions([stream]).get(stream)
    if version is None:
        raise unknown_table(table)
    events: list[Raw] = []
    if ask.after is not None and ask.after < version:
        room = sources.max_reply_bytes - 200
        for state in store.read(stream, ask.after, min(ask.limit, version - ask.after)):
            if (room := room - len(state) - 1) < 0:
                break
            events.append(Raw(state))
    return TableEvents(events, version, str(store.identity().epoch))
