"""Copying the store's events to JetStream, in order. The stream's last message is the checkpoint."""

from collections.abc import Awaitable, Callable
from itertools import pairwise
from typing import Any, Final, Protocol

from msgspec import Struct

from ....domain.clock import Time, seconds_between
from ...runtime.clock import now
from ...store import EventStore
from ...store.codec import link_of
from ...store.event_store import Entry, decode_entry
from ...store.identity import Identity
from .cloudevents import Message, cloud_event
from .published import Extent, Published, PublishedLog, bisect, messages_in, place_of

BATCH_EVENTS: Final = 1000
BATCH_BYTES: Final = 4 * 2**20

OffLoop = Callable[[Callable[[], Any]], Awaitable[Any]]


class StreamError(Exception):
    """JetStream refused, or did not answer."""


class StreamSetupError(StreamError):
    """JetStream will not have the stream until an operator changes something."""


class MismatchError(Exception):
    """The stream holds events that the store does not. One that `is_behind` only ends sooner."""

    def __init__(self, message: str, *, is_behind: bool = False) -> None:
        super().__init__(message)
        self.is_behind = is_behind


class Tail(Struct, frozen=True):
    """The stream's last sequence number, and the id and link of its last event, if it has one."""

    sequence: int
    id: str | None = None
    link: bytes | None = None
    claim: str | None = None  # The epoch of the store that has claimed the deployment.


class EventStream(PublishedLog, Protocol):
    """The port through which the relay reaches the broker."""

    async def tail(self) -> Tail:
        """Creates the stream if it is missing."""

    async def publish(self, messages: list[Message], after: int) -> None:
        """Append these if the last sequence number is `after`. On StreamError, some may be stored."""


def published_through(store: EventStore, tail: Tail) -> int:
    """The position up to which the stream has this store's events. Read the tail first. Blocks."""
    if tail.id is None:
        return 0
    identity, (epoch, position) = store.identity(), place_of(tail.id)
    if not identity.epochs or epoch.store != identity.epoch.store:
        raise MismatchError(
            "the stream holds the events of another store: check --db and --data, or delete the stream"
        )
    ahead = (
        f"the stream is ahead of the store in {store.database.description}: check --db and --data first. "
        "If they are right, as after a restore from a backup, run `craps restore --in-place`"
    )
    if restores := [ours.base for ours in identity.epochs if ours.began_ms > epoch.began_ms]:
        # The store was restored since. What it has from before that is published; the rest is lost history.
        through = min(position if epoch in identity.epochs else epoch.base, *restores)
        if through < position and (recovery := identity.recoveries.get(identity.epoch)):
            seen, end = place_of(recovery.stream_end) if recovery.stream_end else (identity.epochs[0], 0)
            # Nobody has accepted the loss of an event past all that the last recovery saw.
            if not recovery.inherited and (epoch.began_ms, position) > (seen.began_ms, end):
                raise MismatchError(ahead)
        return through
    found = store.entries(position - 1, 1, position) if epoch == identity.epoch else []
    if not found or tail.link not in (None, link_of(found[0][4])):
        raise MismatchError(ahead, is_behind=epoch == identity.epoch and position > store.head())
    return position


async def shared_through(store: EventStore, stream: PublishedLog, extent: Extent, off_loop: OffLoop) -> int:
    """The store's head or, if it took commands after a failover, where it parts from the stream.

    The next epoch is based there. So those commands get new ids, and consumers undo the ones that were lost.
    """
    epoch, head = await off_loop(lambda: (store.identity().epoch, store.head()))

    async def is_shared(event: Published) -> bool:
        if event.epoch != epoch:
            return bool(event.epoch.began_ms < epoch.began_ms)
        found = await off_loop(lambda: store.links(event.position - 1, 1, event.position))
        return bool(found == [(event.position, link_of(event.state))])

    shared, lost = await bisect(stream, epoch.store, is_shared, extent.first, extent.end)
    if lost and lost.epoch == epoch and (shared or extent.first == 1 or lost.position <= head):
        parted = shared.position if shared and shared.epoch == epoch else epoch.base
        if await off_loop(lambda: store.entries(parted, 1)):
            return int(parted)
    return int(head)


def lag_seconds(store: EventStore, position: int, clock: Callable[[], Time] = now) -> float:
    """The age of the first event after this position."""
    waiting = store.entries(position, 1)
    return max(0.0, seconds_between(decode_entry(waiting[0]).at, clock())) if waiting else 0.0


class Relay:
    """The message relay of a transactional outbox, with the event store as the outbox.

    Two at once do no harm: the stream takes a batch only at the sequence number that it expects.
    """

    def __init__(self, store: EventStore, stream: EventStream, off_loop: OffLoop) -> None:
        self._store, self._stream, self._off_loop = store, stream, off_loop
        self._sequence: int | None = None
        self._whole_through = 0  # No event was displaced up to this sequence number.
        self._identity = Identity()
        self._last: list[Entry] = []  # The event that the next batch follows, if there is one.
        self.position = self._head = 0
        self.last_id: str | None = None

    @property
    def is_behind(self) -> bool:
        """Whether the last step left events that it knew of."""
        return self.position < self._head

    def forget(self) -> None:
        """Ask the stream again where it ends."""
        self._sequence = None

    async def step(self) -> int:
        """Publish the next batch, and return its size."""
        sequence, self._sequence = self._sequence, None  # After any error, resume from the stream.
        if sequence is None:
            sequence = await self._resume()
        batch = await self._off_loop(self._next_batch)
        if batch is None:
            return 0
        messages, last, position = batch
        if messages:
            await self._stream.publish(messages, sequence)
            self.last_id, self._last = messages[-1].id.decode(), last
        self._sequence = self._whole_through = sequence + len(messages)
        self.position = position
        return len(messages)

    async def _resume(self) -> int:
        """Find where to go on from. Gives the stream's last sequence number."""
        tail = await self._stream.tail()
        start = max(1, self._whole_through, tail.sequence - 2 * BATCH_EVENTS)
        end = tail.sequence + 1 if start < tail.sequence else start
        recent = [event async for event in messages_in(self._stream, start, end)]
        await self._off_loop(lambda: self._go_back_to(tail, recent))
        return tail.sequence

    def _go_back_to(self, tail: Tail, recent: list[Published | None]) -> None:
        """Another's message that lands inside a batch takes an event's place, so go on from before that."""
        store = self._store
        identity = self._identity = store.identity()
        self.position = published_through(store, tail)
        ours = [one if one and one.epoch == identity.epoch_at(one.position) else None for one in recent]
        stored = {event.position for event in ours if event}
        for event, following in pairwise(ours):
            if event and not following:
                due = store.entries(event.position, 1, self.position)
                if due and due[0][0] not in stored:
                    self.position = event.position
        self._last = store.entries(self.position - 1, 1, self.position)

    def _next_batch(self) -> tuple[list[Message], list[Entry], int] | None:
        """The messages, the last one's event and the position reached. None if we have to resume."""
        store = self._store
        head = self._head = store.head()
        if head == self.position:
            return [], [], head
        # In a new epoch, or after a failover, our position may mean something else. So start one event early.
        known = len(self._last)
        entries = store.entries(self._last[0][0] - 1 if known else self.position, known + BATCH_EVENTS, head)
        if head < self.position or entries[:known] != self._last:
            return None
        if store.identity_version() != self._identity.version:
            return None
        del entries[:known]
        current = self._identity.epoch
        name = str(current).encode()
        messages, size = [], 0
        for entry in entries:
            epoch = name if entry[0] > current.base else str(self._identity.epoch_at(entry[0])).encode()
            messages.append(cloud_event(entry, epoch))
            if (size := size + len(entry[4])) > BATCH_BYTES:
                return messages, [entry], entry[0]
        return messages, entries[-1:], entries[-1][0] if len(entries) == BATCH_EVENTS else head
