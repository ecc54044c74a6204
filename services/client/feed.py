"""Events as they are published: every one through a durable consumer, or live ones through a subscription."""

import asyncio
import re
from collections import deque
from contextlib import suppress
from typing import Any, Final, Self

import msgspec
from msgspec import Struct
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.errors import Error as NatsError

from ...domain.events import Event
from ..messages.subjects import PREFIX
from .consumer import EVERY_EVENT, Consumer
from .decoding import read
from .errors import ClientError, Unreachable
from .fairness import DiceVerifier
from .refusals import refused
from .wire import Wire, cancellable, checked

MAX_WATCH_BACKLOG: Final = 10_000
_CLOSED_CHECK_SECONDS: Final = 1
_ID: Final = re.compile(r"([0-9a-f]+)-([0-9a-f]+)-([0-9]+):([0-9]{1,19})")


class Delivery(Struct, frozen=True):
    """`id` is what to store with your own data, and to give as `after`. `data` is the event's JSON."""

    id: str
    event: Event
    data: dict[str, Any]
    # Set on the first event after a restore from a backup: earlier ones with a higher position are undone.
    restored_to: int | None = None
    verified: bool = False  # It ends a round, whose seed and dice the client has checked.

    @property
    def position(self) -> int:
        return int(self.id.rpartition(":")[2])


class _Envelope(Struct):
    id: str
    data: dict[str, Any]


class _EventId(Struct, frozen=True):
    store: str
    began_ms: int
    base: int
    position: int

    @classmethod
    def of(cls, id: str) -> Self | None:
        found = _ID.fullmatch(id)
        return cls(found[1], int(found[2], 16), int(found[3]), int(found[4])) if found else None


class Deduplicator:
    """Turns at-least-once delivery into exactly once. Ids only rise, so it keeps just the last one."""

    def __init__(self, after: str | None = None) -> None:
        self._last = None if after is None else _EventId.of(after)
        if after is not None and self._last is None:
            raise refused("bad_request", f"`after` must be the id of an event, and not {after[:80]!a}", 400)
        self._verifier = DiceVerifier()

    def admit(self, body: bytes) -> Delivery | None:
        """None for a repeat, and for a message that is not one of the backend's events."""
        try:
            envelope = msgspec.json.decode(body, type=_Envelope)
        except (ValueError, RecursionError):
            return None
        place, last, restored_to = _EventId.of(envelope.id), self._last, None
        if place is None:
            return None
        if last and last.store == place.store:
            if (place.began_ms, place.position) <= (last.began_ms, last.position):
                return None
            restored_to = place.base if place.began_ms != last.began_ms else None
        if last and (last.store, last.began_ms) != (place.store, place.began_ms):
            self._verifier = DiceVerifier()  # Round numbers are about to be used again.
        event = read(Event, envelope.data)
        verified = bool(self._verifier.saw([event]))
        self._last = place
        return Delivery(envelope.id, event, envelope.data, restored_to, verified)


def subject_for(table: str | None, player: str | None) -> str:
    if table is not None and player is not None:
        raise refused("bad_request", "give a table or a player's account, and not both", 400)
    if table is not None:
        return f"{PREFIX}event.table.{checked('table', table)}.*"
    return EVERY_EVENT if player is None else f"{PREFIX}event.account.{checked('player', player)}.*"


class Feed:
    """Every event once, in order. One counts as handled when you ask for the next, or leave cleanly."""

    def __init__(self, consumer: Consumer, after: str | None) -> None:
        self._consumer, self._deduplicator = consumer, Deduplicator(after)
        self._waiting: deque[Msg] = deque()
        self._current: list[Msg] = []
        self._handled: list[Msg] = []
        self._entered = False

    async def __aenter__(self) -> Self:
        if self._entered:  # It would take the event that failed for a repeat.
            raise ClientError("a feed is used once: call `follow` again")
        await self._consumer.open()
        self._entered = True
        return self

    async def __aexit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None:
            self._handled, self._current = self._handled + self._current, []
        await self._consumer.acknowledge(self._handled)
        await self._consumer.close([*self._current, *self._waiting])

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Delivery:
        self._handled, self._current = self._handled + self._current, []
        while True:
            if not self._waiting:
                await self._consumer.acknowledge(self._handled)
                self._handled = []
                self._waiting.extend(await self._consumer.next_batch())
            delivery = self._deduplicator.admit(
                self._waiting[0].data
            )  # If this raises, the event still waits.
            (self._current if delivery else self._handled).append(self._waiting.popleft())
            if delivery:
                return delivery


class Watch:
    """Events from now on, with no JetStream rights. Those sent while you are away or behind are lost."""

    def __init__(self, wire: Wire, subject: str) -> None:
        self._wire, self._subject, self._deduplicator = wire, wire.access.subject(subject), Deduplicator()
        self._subscription: Subscription | None = None
        # nats-py's own `next_msg` can lose a message when it is cancelled.
        self._backlog: asyncio.Queue[Msg] = asyncio.Queue(MAX_WATCH_BACKLOG)

    async def _arrived(self, message: Msg) -> None:
        with suppress(asyncio.QueueFull):
            self._backlog.put_nowait(message)

    async def __aenter__(self) -> Self:
        nats = self._wire.nats
        try:
            self._subscription = await nats.subscribe(self._subject, cb=self._arrived)
            for _ in range(2):  # The first ping can overtake the subscription.
                with cancellable():
                    await nats.flush()
        except NatsError as error:
            raise Unreachable(f"cannot watch {self._subject}: {error}") from None
        self._wire.check_allowed(self._subject)
        return self

    async def __aexit__(self, *_: object) -> None:
        subscription, self._subscription = self._subscription, None
        with suppress(NatsError):
            if subscription:
                await subscription.unsubscribe()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Delivery:
        while self._subscription and not self._wire.nats.is_closed:
            with suppress(TimeoutError):
                async with asyncio.timeout(_CLOSED_CHECK_SECONDS):
                    message = await self._backlog.get()
                if delivery := self._deduplicator.admit(message.data):
                    return delivery
        raise Unreachable("the watch is not connected: use it inside `async with`")
