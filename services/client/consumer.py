"""A durable pull consumer that gives out messages strictly in the stream's order.

After a crash or a lost connection, JetStream sends newer messages ahead of those that were never
acknowledged. So nothing is given out until every unacknowledged message is in hand.

JetStream also moves a consumer past dropped messages without a word. So the reader's own place is kept in
the consumer's description, and compared with where the stream starts.
"""

import asyncio
import re
from contextlib import suppress
from typing import Any, Final

import msgspec
from msgspec import Struct
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.errors import Error as NatsError

from ..messages.subjects import PREFIX, STREAM
from .errors import ClientError, Unreachable
from .wire import Wire, cancellable

EVERY_EVENT: Final = f"{PREFIX}event.>"
BATCH: Final = 256
_ACK_WAIT_SECONDS: Final = 2  # Messages come again only when we pull, so a slow reader loses nothing by it.
_PULL_SECONDS: Final = 1
_RETRY_SECONDS: Final = 0.2
_SAVE_SECONDS: Final = 5
_NO_STREAM, _NO_CONSUMER = 10059, 10014
_SETTINGS: Final = {
    "deliver_policy": "all",
    "ack_policy": "explicit",
    "ack_wait": _ACK_WAIT_SECONDS * 10**9,
    "max_ack_pending": BATCH,
}
_DESCRIPTION: Final = re.compile(
    r"craps: read through (?:nothing|([0-9a-f]+-[0-9a-f]+-\d+:\d+)), sequence (\d+)"
)

# Messages in the stream's order, and the sequence numbers that left the stream unread before them. That range
# is None if none did, and empty if only the store can tell.
Pulled = tuple[list[Msg], range | None]


class _NotYetError(Exception):
    pass


class Bookmark(Struct, frozen=True):
    """The last event handled, and a sequence number of the stream up to which nothing was missed."""

    id: str | None = None
    sequence: int = 0

    def __str__(self) -> str:
        return f"craps: read through {self.id or 'nothing'}, sequence {self.sequence}"


class Consumer:
    """The JetStream side of a `Feed`: it pulls batches, acknowledges them, and notices gaps."""

    def __init__(self, wire: Wire, name: str, subject: str, api_prefix: str) -> None:
        self.wire, self.name, self.subject, self._api_prefix = wire, name, subject, api_prefix
        self._covered = 0  # Every message up to this sequence number was given out, or reported as dropped.
        self._settled = 0  # The same, and the reader has dealt with them.
        self.from_the_start = False  # A reader that has no event yet wants the store's very first.
        self._stream = wire.access.stream(STREAM)
        self._held: dict[int, Msg] = {}  # By sequence number; at most the consumer's max_ack_pending.
        self._created = ""
        self._inbox: Subscription | None = None
        self._pulls = 0
        self._may_save = False  # A consumer that an administrator made is not ours to change.
        self._saved, self._saved_at = Bookmark(), 0.0
        self._state: dict[str, Any] = {}  # The stream's, when it was last asked.
        self._trusts_jetstream = False  # There was no bookmark, so `covered` came from the consumer.

    def _api(self, call: str) -> str:
        return f"{self._api_prefix}.CONSUMER.{call}.{self._stream}.{self.name}"

    async def _call(self, subject: str, body: object = None) -> dict[str, Any] | None:
        """None if there is no such consumer."""
        payload = b"" if body is None else msgspec.json.encode(body)
        try:
            with cancellable():
                reply = await self.wire.nats.request(subject, payload, self.wire.timeout_seconds)
        except NatsError as error:
            self.wire.check_allowed(subject)
            raise _NotYetError(f"JetStream does not answer this login ({error})") from None
        answer = msgspec.json.decode(reply.data, type=dict[str, Any])
        if not (fault := answer.get("error")):
            return answer
        if fault.get("err_code") == _NO_CONSUMER:
            return None
        if fault.get("err_code") == _NO_STREAM or fault.get("code", 500) >= 500:
            raise _NotYetError(fault.get("description"))
        raise ClientError(f"JetStream refused the consumer {self.name}: {fault.get('description')}")

    async def _put(self, config: dict[str, Any], bookmark: Bookmark) -> dict[str, Any] | None:
        """Creates the consumer, or changes its description."""
        body = {"stream_name": self._stream, "config": config | {"description": str(bookmark)}}
        return await self._call(self._api("DURABLE.CREATE"), body)

    async def _info(self) -> dict[str, Any]:
        ours = self.wire.access.subject(self.subject)
        # nats-server 2.9 ignores `filter_subjects`.
        config = {"durable_name": self.name, "filter_subject": ours, **_SETTINGS}
        info = await self._call(self._api("INFO")) or await self._put(config, Bookmark(self._saved.id))
        if info is None:
            raise _NotYetError("the consumer was not created")
        config = info["config"]
        if (theirs := config.get("filter_subject") or self.wire.access.subject(EVERY_EVENT)) != ours:
            raise ClientError(f"the consumer {self.name} follows {theirs}: choose another name")
        if "deliver_subject" in config or config["ack_policy"] == "none":
            raise ClientError(f"the consumer {self.name} must be a pull consumer with acknowledgements")
        if info["created"] != self._created:  # In a new stream, the same numbers are other messages.
            self._held, self._created, self._state = {}, info["created"], {}
            self._find_place(info)
        return info

    def _find_place(self, info: dict[str, Any]) -> None:
        config, delivered = info["config"], info["delivered"]
        found = _DESCRIPTION.fullmatch(config.get("description", ""))
        self._may_save = bool(found) or (config | _SETTINGS == config and not config.get("description"))
        is_new = config["deliver_policy"] == "all" and not delivered["consumer_seq"]
        self.from_the_start, self._trusts_jetstream = bool(found or is_new), not (found or is_new)
        if found:
            self._saved = Bookmark(found[1], int(found[2]))
        elif is_new:
            self._saved = Bookmark()
        else:
            place = info["ack_floor"] if info["num_ack_pending"] else delivered
            self._saved = Bookmark(None, place["stream_seq"])
        self._covered = self._settled = self._saved.sequence

    async def open(self) -> str | None:
        """The id of the last event that an earlier reader handled, if it is known."""
        self.wire = await self.wire.for_streams()
        deadline = asyncio.get_running_loop().time() + self.wire.patience_seconds
        while True:
            try:
                await self._info()
                break
            except _NotYetError as error:
                if asyncio.get_running_loop().time() > deadline:
                    raise Unreachable(f"cannot follow {self._stream}: {error}") from None
                await asyncio.sleep(_RETRY_SECONDS)
        self._inbox = await self.wire.nats.subscribe(f"{self.wire.nats.new_inbox()}.*")
        return self._saved.id

    async def save(self, handled: str | None, *, at_once: bool = False) -> None:
        """A bookmark that is behind costs a look at the store, and at worst some repeats."""
        bookmark, now = Bookmark(handled, self._settled), asyncio.get_running_loop().time()
        if not self._may_save or bookmark == self._saved or not (handled or self.from_the_start):
            return
        if at_once or now >= self._saved_at + _SAVE_SECONDS:
            self._saved_at = now
            try:
                # Only while it is the same consumer, since in a new stream the sequence would be wrong.
                info = await self._call(self._api("INFO"))
                if info and info["created"] == self._created:
                    await self._put(info["config"], bookmark)
                    self._saved = bookmark
            except _NotYetError:
                pass
            except ClientError:
                self._may_save = False

    async def next_batch(self) -> Pulled:
        """Acknowledge the last batch first. It is empty after an idle second, or to report a gap at once.

        Waits for as long as NATS or the stream is away.
        """
        self._settled, pulled = self._covered, False
        while self._inbox and not self.wire.nats.is_closed:
            try:
                info = await self._info()
                if not self._state:
                    return await self._checked([], idle=False)
                floor = info["ack_floor"]["stream_seq"]
                missing = info["num_ack_pending"] - sum(place > floor for place in self._held)
                if self._held and missing <= 0:
                    return await self._checked(sorted(self._held), idle=False)
                if pulled and not (info["num_pending"] or info["num_ack_pending"]):
                    return await self._checked([], idle=True)
                most = min(BATCH, info["config"].get("max_ack_pending", BATCH))
                await self._pull(self._inbox, max(1, min(most, missing or info["num_pending"])))
                pulled = True
            except (_NotYetError, NatsError):
                await asyncio.sleep(_RETRY_SECONDS)
        raise Unreachable("the feed is not connected: use it inside `async with`")

    async def _checked(self, places: list[int], *, idle: bool) -> Pulled:
        """Hand over the held messages at `places`, with word of any that the stream dropped before them."""
        dropped, in_doubt, before = range(0), False, self._state
        new = [place for place in places if place > self._covered]
        if not places or (new and new[-1] != self._covered + len(new)):
            info = await self._call(f"{self._api_prefix}.STREAM.INFO.{self._stream}")
            self._state = state = (info or {})["state"]
            dropped = range(self._covered + 1, state["first_seq"])
            in_doubt = state.get("num_deleted", 0) > before.get("num_deleted", 0)  # From the middle.
            in_doubt |= self._trusts_jetstream and not before and state["first_seq"] > 1
            if dropped:  # The store has at least all that the stream has.
                self._covered = state["last_seq"]
            elif idle:  # Nothing that was there at the last look is still to come.
                self._covered = max(self._covered, before["last_seq"])
        self._covered = max([self._covered, *new])
        return [self._held.pop(place) for place in places], dropped if dropped or in_doubt else None

    async def _pull(self, inbox: Subscription, count: int) -> None:
        self._pulls += 1
        reply = f"{inbox.subject[:-1]}{self._pulls}"
        request = msgspec.json.encode({"batch": count, "expires": _PULL_SECONDS * 10**9})
        await self.wire.nats.publish(self._api("MSG.NEXT"), request, reply)
        while count:
            with cancellable():
                message = await inbox.next_msg(_PULL_SECONDS + 1)
                if message.reply:
                    self._held[message.metadata.sequence.stream] = message
                    count -= 1
            if message.subject == reply:  # A status: this pull is over.
                if (message.headers or {}).get("Status") != "408":
                    await asyncio.sleep(_RETRY_SECONDS)
                return

    async def acknowledge(self, messages: list[Msg]) -> None:
        """If it fails, they come again."""
        with suppress(NatsError), cancellable():
            for message in messages[:-1]:
                await self.wire.nats.publish(message.reply, b"+ACK")
            if messages:
                await self.wire.nats.request(messages[-1].reply, b"+ACK", self.wire.timeout_seconds)

    async def close(self, unhandled: list[Msg]) -> None:
        """Hand back what was not handled, so that the next reader need not wait for it."""
        inbox, self._inbox = self._inbox, None
        with suppress(NatsError):
            if inbox:
                await inbox.unsubscribe()
            for message in (*unhandled, *self._held.values()):
                await self.wire.nats.publish(message.reply, b"-NAK")
        self._held = {}
