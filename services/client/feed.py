"""Events as they are published: every one through a durable consumer, or live ones through a subscription."""

import asyncio
import logging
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
from ..messages.event_ids import Epoch
from ..messages.feed import EVENT_ID_PATTERN, AskFeed
from ..messages.subjects import PREFIX
from .consumer import EVERY_EVENT, Consumer
from .decoding import read
from .errors import ClientError, EventsLost, NotAllowed, Unreachable
from .fairness import DiceVerifier
from .refusals import Refused, refused
from .wire import Wire, body_of, cancellable, checked

_is_id: Final = re.compile(EVENT_ID_PATTERN).match
MAX_WATCH_BACKLOG: Final = 10_000
_CLOSED_CHECK_SECONDS: Final = 1

log = logging.getLogger(__name__)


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
        return _position(self.id)


class Envelope(Struct, frozen=True):
    """What a CloudEvent and an item of the `feed` query have in common."""

    id: str
    data: dict[str, Any]
    omitted: str = ""  # The fields that were left out, for the event to fit in one message.


def subject_for(table: str | None, player: str | None) -> str:
    if table is not None and player is not None:
        raise refused("bad_request", "give a table or a player's account, and not both")
    if table is not None:
        return f"{PREFIX}event.table.{checked('table', table)}.*"
    return EVERY_EVENT if player is None else f"{PREFIX}event.account.{checked('player', player)}.*"


def _epoch(id: str) -> Epoch:
    return Epoch.parse(id.rpartition(":")[0])


def _position(id: str) -> int:
    return int(id.rpartition(":")[2])


def _follows(id: str, other: str | None) -> bool:
    """Another store's ids cannot be compared with ours, so they count as new."""
    if other is None or (epoch := _epoch(id)).store != (its := _epoch(other)).store:
        return True
    return (epoch.began_ms, _position(id)) > (its.began_ms, _position(other))


class Reader:
    """The idempotent receiver: it gives each event once. Ids only rise, so it keeps just the highest."""

    def __init__(self, subject: str, after: str | None, verifier: DiceVerifier) -> None:
        if after is not None and not _is_id(after):
            raise refused("bad_request", f"`after` must be the id of an event, and not {after[:80]!a}")
        self._last_id = self._highest = after
        self._restored_to: int | None = None  # What the store has said of restores since `_last_id`.
        self._subject, self._verifier = subject, verifier

    def __aiter__(self) -> Self:
        return self

    async def _from_store(self, wire: Wire, limit: int) -> dict[str, Any]:
        """The store's page of the events after the last."""
        kind, name = self._subject.split(".")[-3:-1]
        only = {} if self._subject == EVERY_EVENT else {"table" if kind == "table" else "player": name}
        page = await wire.query("feed", body_of(AskFeed, {"after": self._last_id, "limit": limit, **only}))
        self._restored_to = page["restored_to"]
        return page

    def _if_new(self, body: bytes) -> Envelope | None:
        """None for a repeat, and for a message that is not one of the backend's events."""
        try:
            published = msgspec.json.decode(body, type=Envelope)
        except (ValueError, RecursionError):
            return None
        return published if _is_id(published.id) and _follows(published.id, self._highest) else None

    def _follows_a_restore(self, published: Envelope) -> bool:
        """Its id has the last restore's base, and only the store knows whether there were others before."""
        epoch, last = _epoch(published.id), _epoch(self._last_id or published.id)
        return epoch != last and epoch.store == last.store

    def _pass_over(self, through: str) -> None:
        """The store has given all that is part of its history up to this id."""
        if _follows(through, self._highest):
            self._highest = through

    def _deliver(self, published: Envelope) -> Delivery:
        epoch, restored_to = _epoch(published.id), None
        if self._last_id and _epoch(self._last_id) != epoch:
            self._verifier.forget()  # Round numbers are about to be used again.
            if self._follows_a_restore(published):
                restored_to = epoch.base if self._restored_to is None else self._restored_to
        event = read(Event, published.data)
        verified = self._verifier.saw(event)
        if restored_to is not None:
            self._restored_to = None
        self._last_id = published.id
        self._pass_over(published.id)
        return Delivery(published.id, event, published.data, restored_to, verified)


class Feed(Reader):
    """Every event once, in order. One counts as handled when you ask for the next, or leave cleanly.

    It reads the stream. Where the stream has dropped events, and across a restore, it catches up from the
    store instead, and then passes over the stream's copies.
    """

    def __init__(self, consumer: Consumer, after: str | None, verifier: DiceVerifier) -> None:
        super().__init__(consumer.subject, after, verifier)
        self._consumer = consumer
        self._waiting: deque[Msg] = deque()
        self._current: list[Msg] = []
        self._handled: list[Msg] = []
        self._handled_id = after
        self._consumer_was_at: str | None = None  # If that is ahead of `after`.
        self._gap: range | None = None  # While it catches up: the sequence numbers that it is sure to miss.
        self._stored: deque[Envelope] = deque()
        self._asked_about: str | None = None  # The first event after a restore.
        self._entered = False

    async def __aenter__(self) -> Self:
        if self._entered:  # It would take the event that failed for a repeat.
            raise ClientError("a feed is used once: call `follow` again")
        saved, after = await self._consumer.open(), self._last_id
        self._entered = True
        if after is None:
            self._last_id = self._highest = self._handled_id = saved
        elif saved != after and not _follows(after, saved):
            self._gap, self._consumer_was_at = range(0), saved
        return self

    async def __aexit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None:
            self._mark_handled()
        await self._consumer.acknowledge(self._handled)
        await self._save(at_once=True)
        await self._consumer.close([*self._current, *self._waiting])

    def _mark_handled(self) -> None:
        self._handled, self._current = self._handled + self._current, []
        self._handled_id = self._last_id

    async def _save(self, *, at_once: bool = False) -> None:
        """The bookmark never moves back, since the consumer does not."""
        if self._handled_id is None or _follows(self._handled_id, self._consumer_was_at):
            await self._consumer.save(self._handled_id, at_once=at_once)

    async def __anext__(self) -> Delivery:
        self._mark_handled()
        while not self._stored:
            if self._gap is not None:
                self._gap = await self._catch_up(self._gap)
            elif not self._waiting:
                await self._fetch()
            elif delivery := self._next_from_stream():
                return delivery
        delivery = self._deliver(self._stored[0])  # If this raises, the event still waits.
        self._stored.popleft()
        return delivery

    async def _fetch(self) -> None:
        await self._consumer.acknowledge(self._handled)
        self._handled = []
        await self._save()
        messages, self._gap = await self._consumer.next_batch()
        self._waiting.extend(messages)

    def _next_from_stream(self) -> Delivery | None:
        published = self._if_new(self._waiting[0].data)
        if published is None:
            self._handled.append(self._waiting.popleft())
        elif published.omitted:
            sequence = self._waiting[0].metadata.sequence.stream
            self._gap = range(sequence, sequence + 1)
        elif self._follows_a_restore(published) and published.id != self._asked_about:
            self._gap, self._asked_about = range(0), published.id
        else:
            delivery = self._deliver(published)  # If this raises, the event still waits.
            self._current.append(self._waiting.popleft())
            return delivery
        return None

    async def _catch_up(self, gap: range) -> range | None:
        """Take the store's next page. Gives the gap until it is filled. An empty one may go unchecked."""
        consumer = self._consumer
        if self._last_id is None and not consumer.from_the_start:
            if gap:
                cure = "To read them from the store, give the id of the last event that you have as `after`"
                raise EventsLost(consumer.name, gap, cure)
            return None
        try:
            page = await self._from_store(consumer.wire, 500)
        except Unreachable as error:
            if consumer.wire.nats.is_closed:
                raise
            log.warning("the feed %s is waiting for the store: %s", consumer.name, error)
            await asyncio.sleep(_CLOSED_CHECK_SECONDS)
            return gap
        except (NotAllowed, Refused) as error:
            if gap:
                raise EventsLost(consumer.name, gap, f"The store has them, but {error}") from error
            log.warning("the feed %s cannot check itself against the store: %s", consumer.name, error)
            return None
        self._stored += [read(Envelope, published) for published in page["events"]]
        if page["next"]:
            return gap
        self._pass_over(page["head"])
        return None


class Watch(Reader):
    """Events from now on, with no JetStream rights. It misses what comes while you are away or behind."""

    def __init__(self, wire: Wire, subject: str, verifier: DiceVerifier) -> None:
        super().__init__(subject, None, verifier)
        self._wire = wire
        self._subscription: Subscription | None = None
        # nats-py's own `next_msg` can lose a message when it is cancelled.
        self._backlog: asyncio.Queue[Msg] = asyncio.Queue(MAX_WATCH_BACKLOG)
        self._next: Envelope | None = None

    async def _arrived(self, message: Msg) -> None:
        with suppress(asyncio.QueueFull):
            self._backlog.put_nowait(message)

    async def __aenter__(self) -> Self:
        nats, subject = self._wire.nats, self._wire.access.subject(self._subject)
        try:
            self._subscription = await nats.subscribe(subject, cb=self._arrived)
            for _ in range(2):  # The first ping can overtake the subscription.
                with cancellable():
                    await nats.flush()
        except NatsError as error:
            raise Unreachable(f"cannot watch {subject}: {error}") from None
        self._wire.check_allowed(subject)
        return self

    async def __aexit__(self, *_: object) -> None:
        subscription, self._subscription = self._subscription, None
        with suppress(NatsError):
            if subscription:
                await subscription.unsubscribe()

    async def __anext__(self) -> Delivery:
        while self._next is None:
            if not self._subscription or self._wire.nats.is_closed:
                raise Unreachable("the watch is not connected: use it inside `async with`")
            with suppress(TimeoutError):
                async with asyncio.timeout(_CLOSED_CHECK_SECONDS):
                    message = await self._backlog.get()
                published = self._if_new(message.data)
                self._next = None if published and published.omitted else published
        if self._follows_a_restore(self._next):
            with suppress(ClientError):  # A login that may not ask has only the base in the event's id.
                await self._from_store(self._wire, 1)
        published, self._next = self._next, None
        return self._deliver(published)
