"""Events as they are published: every one through a durable consumer, or live ones through a subscription."""

import asyncio
import logging
from collections import deque
from contextlib import suppress
from typing import Any, Final, Self

from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.errors import Error as NatsError

from ..messages.feed import AskFeed
from ..messages.subjects import PREFIX
from .consumer import EVERY_EVENT, Consumer
from .decoding import read
from .deduplicator import Deduplicator, Delivery, Envelope, follows
from .errors import ClientError, EventsLost, NotAllowed, Unreachable
from .fairness import DiceVerifier
from .refusals import Refused, refused
from .wire import Wire, body_of, cancellable, checked

MAX_WATCH_BACKLOG: Final = 10_000
_CLOSED_CHECK_SECONDS: Final = 1

log = logging.getLogger(__name__)


def subject_for(table: str | None, player: str | None) -> str:
    if table is not None and player is not None:
        raise refused("bad_request", "give a table or a player's account, and not both")
    if table is not None:
        return f"{PREFIX}event.table.{checked('table', table)}.*"
    return EVERY_EVENT if player is None else f"{PREFIX}event.account.{checked('player', player)}.*"


async def _from_store(wire: Wire, subject: str, after: str | None, limit: int = 500) -> dict[str, Any]:
    """A page of the stored events that `subject` covers."""
    kind, name = subject.split(".")[-3:-1]
    only = {} if subject == EVERY_EVENT else {"table" if kind == "table" else "player": name}
    return await wire.query("feed", body_of(AskFeed, {"after": after, "limit": limit, **only}))


class Feed:
    """Every event once, in order. One counts as handled when you ask for the next, or leave cleanly.

    It reads the stream. Where the stream has dropped events, and across a restore, it catches up from the
    store instead, and then passes over the stream's copies.
    """

    def __init__(self, consumer: Consumer, after: str | None, verifier: DiceVerifier) -> None:
        self._consumer, self._verifier = consumer, verifier
        self._deduplicator = Deduplicator(after, verifier)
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
        saved, after = await self._consumer.open(), self._deduplicator.last_id
        self._entered = True
        if after is None:
            self._deduplicator, self._handled_id = Deduplicator(saved, self._verifier), saved
        elif saved != after and not follows(after, saved):
            self._gap, self._consumer_was_at = range(0), saved
        return self

    async def __aexit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None:
            self._mark_handled()
        await self._consumer.acknowledge(self._handled)
        await self._save(at_once=True)
        await self._consumer.close([*self._current, *self._waiting])

    def __aiter__(self) -> Self:
        return self

    def _mark_handled(self) -> None:
        self._handled, self._current = self._handled + self._current, []
        self._handled_id = self._deduplicator.last_id

    async def _save(self, *, at_once: bool = False) -> None:
        """The bookmark never moves back, since the consumer does not."""
        if self._handled_id is None or follows(self._handled_id, self._consumer_was_at):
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
        delivery = self._deduplicator.deliver(self._stored[0])  # If this raises, the event still waits.
        self._stored.popleft()
        return delivery

    async def _fetch(self) -> None:
        await self._consumer.acknowledge(self._handled)
        self._handled = []
        await self._save()
        messages, self._gap = await self._consumer.next_batch()
        self._waiting.extend(messages)

    def _next_from_stream(self) -> Delivery | None:
        published = self._deduplicator.if_new(self._waiting[0].data)
        if published is None:
            self._handled.append(self._waiting.popleft())
        elif published.omitted:
            sequence = self._waiting[0].metadata.sequence.stream
            self._gap = range(sequence, sequence + 1)
        elif self._deduplicator.follows_a_restore(published) and published.id != self._asked_about:
            self._gap, self._asked_about = range(0), published.id
        else:
            delivery = self._deduplicator.deliver(published)  # If this raises, the event still waits.
            self._current.append(self._waiting.popleft())
            return delivery
        return None

    async def _catch_up(self, gap: range) -> range | None:
        """Take the store's next page. Gives the gap until it is filled. An empty one may go unchecked."""
        consumer, after = self._consumer, self._deduplicator.last_id
        if after is None and not consumer.from_the_start:
            if gap:
                cure = "To read them from the store, give the id of the last event that you have as `after`"
                raise EventsLost(consumer.name, gap, cure)
            return None
        try:
            page = await _from_store(consumer.wire, consumer.subject, after)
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
        self._deduplicator.restored_to = page["restored_to"]
        if page["next"]:
            return gap
        self._deduplicator.pass_over(page["head"])
        return None


class Watch:
    """Events from now on, with no JetStream rights. It misses what comes while you are away or behind."""

    def __init__(self, wire: Wire, subject: str, verifier: DiceVerifier) -> None:
        self._wire, self._subject, self._deduplicator = wire, subject, Deduplicator(None, verifier)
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

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Delivery:
        while self._next is None:
            if not self._subscription or self._wire.nats.is_closed:
                raise Unreachable("the watch is not connected: use it inside `async with`")
            with suppress(TimeoutError):
                async with asyncio.timeout(_CLOSED_CHECK_SECONDS):
                    message = await self._backlog.get()
                published = self._deduplicator.if_new(message.data)
                self._next = None if published and published.omitted else published
        if self._deduplicator.follows_a_restore(self._next):
            with suppress(ClientError):  # A login that may not ask has only the base in the event's id.
                page = await _from_store(self._wire, self._subject, self._deduplicator.last_id, limit=1)
                self._deduplicator.restored_to = page["restored_to"]
        published, self._next = self._next, None
        return self._deduplicator.deliver(published)
