"""Reading the stream back by sequence number, which is all that the workers' login may do."""

from collections.abc import AsyncIterator, Awaitable, Callable
from functools import lru_cache
from typing import Final, Protocol

import msgspec
from msgspec import Raw, Struct

from ....domain.clock import Time
from ...messages.event_ids import Epoch

READS_AT_ONCE: Final = 500


class Extent(Struct, frozen=True):
    """The sequence numbers that a stream still has, and when it began to fill, by its server's clock."""

    first: int
    end: int  # One past the last.
    created: Time


class Published(Struct, frozen=True, gc=False):
    """An event in the stream. `state` is its JSON, as it was stored."""

    sequence: int
    epoch: Epoch
    position: int
    state: bytes

    def __str__(self) -> str:
        return f"event {self.epoch}:{self.position} (message {self.sequence})"


class PublishedLog(Protocol):
    """The port through which the stream is read. Both calls raise StreamError."""

    async def extent(self) -> Extent | None:
        """None if there is no stream."""

    async def read(self, start: int, end: int) -> list[bytes | None]:
        """The bodies of these messages, with None for each that is gone."""


class _Envelope(Struct, gc=False):
    id: str
    data: Raw


_decode_envelope: Final = msgspec.json.Decoder(_Envelope).decode
_parse_epoch: Final = lru_cache(maxsize=64)(Epoch.parse)


def place_of(id: str) -> tuple[Epoch, int]:
    """The epoch and the position in an event's id. Raises ValueError."""
    name, _, number = id.rpartition(":")
    if not 0 < (position := int(number)) < 2**62:
        raise ValueError("no such position")
    return _parse_epoch(name), position


def parse(sequence: int, body: bytes | None) -> Published | None:
    """None if the message is gone, or is no event."""
    try:
        envelope = _decode_envelope(body or b"")
        return Published(sequence, *place_of(envelope.id), bytes(envelope.data))
    except (ValueError, RecursionError):
        return None


async def messages_in(log: PublishedLog, start: int, end: int) -> AsyncIterator[Published | None]:
    """With None for each that is no event. It reads little at first, as most callers want only one."""
    size = 1
    while start < end:
        for sequence, body in enumerate(await log.read(start, min(start + size, end)), start):
            if body is not None:
                yield parse(sequence, body)
        start, size = start + size, min(8 * size, READS_AT_ONCE)


def events_in(log: PublishedLog, store: str, start: int, end: int) -> AsyncIterator[Published]:
    """Those of the store with this id."""
    return (event async for event in messages_in(log, start, end) if event and event.epoch.store == store)


async def bisect(
    log: PublishedLog, store: str, is_before: Callable[[Published], Awaitable[bool]], start: int, end: int
) -> tuple[Published | None, Published | None]:
    """The last event that `is_before` holds for, and the one after it."""
    before = after = None
    while start < end:
        middle = (start + end) // 2
        event = await anext(events_in(log, store, middle, end), None)
        if event and await is_before(event):
            before, start = event, event.sequence + 1
        else:
            after, end = event or after, middle
    return before, after


async def seek(log: PublishedLog, store: str, at: tuple[int, int], start: int, end: int) -> Published | None:
    """The first event at or after an epoch's start time and a position. That pair rises along the stream."""

    async def is_before(event: Published) -> bool:
        return (event.epoch.began_ms, event.position) < at

    return (await bisect(log, store, is_before, start, end))[1]
