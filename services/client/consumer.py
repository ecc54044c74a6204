"""A durable pull consumer that gives out messages strictly in the stream's order.

After a crash or a lost connection, JetStream sends newer messages ahead of those that were never
acknowledged. So nothing is given out until every unacknowledged message is in hand.
"""

import asyncio
from contextlib import suppress
from typing import Any, Final

import msgspec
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
_NO_STREAM, _NO_CONSUMER = 10059, 10014


class _NotYetError(Exception):
    pass


class Consumer:
    """The JetStream side of a `Feed`: it pulls batches and acknowledges them."""

    def __init__(self, wire: Wire, name: str, subject: str, api_prefix: str) -> None:
        self._wire, self._name, self._api_prefix = wire, name, api_prefix
        self._stream, self._subject = wire.access.stream(STREAM), wire.access.subject(subject)
        self._held: dict[int, Msg] = {}  # By place in the stream; at most the consumer's max_ack_pending.
        self._created = ""
        self._inbox: Subscription | None = None
        self._pulls = 0

    def _api(self, call: str) -> str:
        return f"{self._api_prefix}.CONSUMER.{call}.{self._stream}.{self._name}"

    async def _call(self, call: str, body: object = None) -> dict[str, Any] | None:
        """None if there is no such consumer."""
        payload = b"" if body is None else msgspec.json.encode(body)
        try:
            with cancellable():
                reply = await self._wire.nats.request(self._api(call), payload, self._wire.timeout_seconds)
        except NatsError as error:
            self._wire.check_allowed(self._api(call))
            raise _NotYetError(f"JetStream does not answer this login ({error})") from None
        answer = msgspec.json.decode(reply.data, type=dict[str, Any])
        if not (fault := answer.get("error")):
            return answer
        if fault.get("err_code") == _NO_CONSUMER:
            return None
        if fault.get("err_code") == _NO_STREAM or fault.get("code", 500) >= 500:
            raise _NotYetError(fault.get("description"))
        raise ClientError(f"JetStream refused the consumer {self._name}: {fault.get('description')}")

    async def _info(self) -> dict[str, Any]:
        config = {
            "durable_name": self._name,
            "filter_subject": self._subject,  # nats-server 2.9 ignores `filter_subjects`.
            "deliver_policy": "all",
            "ack_policy": "explicit",
            "ack_wait": _ACK_WAIT_SECONDS * 10**9,
            "max_ack_pending": BATCH,
        }
        info = await self._call("INFO") or await self._call(
            "DURABLE.CREATE", {"stream_name": self._stream, "config": config}
        )
        if info is None:
            raise _NotYetError("the consumer was not created")
        theirs = info["config"].get("filter_subject") or self._wire.access.subject(EVERY_EVENT)
        if theirs != self._subject:
            raise ClientError(f"the consumer {self._name} follows {theirs}: choose another name")
        if "deliver_subject" in info["config"] or info["config"]["ack_policy"] == "none":
            raise ClientError(f"the consumer {self._name} must be a pull consumer with acknowledgements")
        if info["created"] != self._created:  # In a new stream, the same numbers are other messages.
            self._held, self._created = {}, info["created"]
        return info

    async def open(self) -> None:
        deadline = asyncio.get_running_loop().time() + self._wire.patience_seconds
        while True:
            try:
                await self._info()
                break
            except _NotYetError as error:
                if asyncio.get_running_loop().time() > deadline:
                    raise Unreachable(f"cannot follow {self._stream}: {error}") from None
                await asyncio.sleep(_RETRY_SECONDS)
        self._inbox = await self._wire.nats.subscribe(f"{self._wire.nats.new_inbox()}.*")

    async def next_batch(self) -> list[Msg]:
        """Acknowledge the last batch first. Waits for as long as NATS or the stream is away."""
        while self._inbox and not self._wire.nats.is_closed:
            try:
                info = await self._info()
                floor = info["ack_floor"]["stream_seq"]
                self._held = {place: message for place, message in self._held.items() if place > floor}
                missing = info["num_ack_pending"] - len(self._held)
                if self._held and missing <= 0:
                    held, self._held = self._held, {}
                    return [held[place] for place in sorted(held)]
                most = min(BATCH, info["config"].get("max_ack_pending", BATCH))
                await self._pull(self._inbox, max(1, min(most, missing or info["num_pending"])))
            except (_NotYetError, NatsError):
                await asyncio.sleep(_RETRY_SECONDS)
        raise Unreachable("the feed is not connected: use it inside `async with`")

    async def _pull(self, inbox: Subscription, count: int) -> None:
        self._pulls += 1
        reply = f"{inbox.subject[:-1]}{self._pulls}"
        request = msgspec.json.encode({"batch": count, "expires": _PULL_SECONDS * 10**9})
        await self._wire.nats.publish(self._api("MSG.NEXT"), request, reply)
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
                await self._wire.nats.publish(message.reply, b"+ACK")
            if messages:
                await self._wire.nats.request(messages[-1].reply, b"+ACK", self._wire.timeout_seconds)

    async def close(self, unhandled: list[Msg]) -> None:
        """Hand back what was not handled, so that the next reader need not wait for it."""
        inbox, self._inbox = self._inbox, None
        with suppress(NatsError):
            if inbox:
                await inbox.unsubscribe()
            for message in (*unhandled, *self._held.values()):
                await self._wire.nats.publish(message.reply, b"-NAK")
        self._held = {}
