"""The JetStream stream that the relay writes to."""

import asyncio
import base64
from collections.abc import Callable
from typing import Any, Final

import msgspec
from msgspec import Struct
from nats.errors import Error as NatsError

from ..bus.connection import Connection, frame
from ..messages.event_ids import Epoch
from ..messages.subjects import PREFIX, STREAM
from ..runtime.settings import StreamSettings
from .cloudevents import Message
from .outbox import StreamError, Tail

_API_SECONDS: Final = 1.5
_PUBLISH_SECONDS: Final = 2.5
_LOOK_BACK: Final = 1000  # Messages from others, at the stream's end, that are passed over.
_NO_STREAM, _NO_MESSAGE = 10059, 10037
_HEADERS: Final = (
    b"Content-Type: application/cloudevents+json\r\nNats-Msg-Id: %b\r\nNats-Expected-Last-Sequence: %d\r\n%b"
)
_CONFIG: Final = {
    "name": STREAM,
    "subjects": [f"{PREFIX}event.>"],
    "storage": "file",
    # Sequence numbers keep repeats out. A long window would only fill the server's memory with ids.
    "duplicate_window": 10**9,
}


class _Linked(Struct):
    link: str


class _CloudEvent(Struct):
    id: str
    data: _Linked


class JetStream:
    def __init__(
        self,
        connection: Connection,
        settings: StreamSettings | None,
        bookmark: Callable[[], Any] | None = None,
    ) -> None:
        """With `settings` it may create and update the stream. `bookmark` gives the last id published."""
        self._connection, self._settings, self._bookmark = connection, settings, bookmark
        self._configured = False
        self._acks: dict[bytes, asyncio.Future[bytes]] = {}
        self._inbox = ""
        self._batches = 0

    async def _api(self, call: str, body: object = None) -> tuple[dict[str, Any], int]:
        """The answer, and the error's code if it is one that the caller expects."""
        try:
            payload = b"" if body is None else msgspec.json.encode(body)
            reply = await self._connection.request(f"$JS.API.STREAM.{call}.{STREAM}", payload, _API_SECONDS)
            answer: dict[str, Any] = msgspec.json.decode(reply.data, type=dict)
        except (NatsError, ValueError) as error:
            raise StreamError(
                f"JetStream does not answer ({error}); is it enabled for this account?"
            ) from None
        fault = answer.get("error", {})
        if fault and fault.get("err_code") not in (_NO_STREAM, _NO_MESSAGE):
            raise StreamError(f"JetStream refused {call.lower()} of {STREAM}: {fault.get('description')}")
        return answer, fault.get("err_code", 0)

    async def _info(self) -> dict[str, Any] | None:
        info, missing = await self._api("INFO")
        if self._settings is None:
            return None if missing else info
        settings = self._settings
        wanted = {
            "num_replicas": settings.replicas,
            "max_age": None if settings.max_age_days is None else int(settings.max_age_days * 86_400 * 10**9),
            "max_bytes": None if settings.max_bytes is None else settings.max_bytes or -1,
        }
        changes = {name: value for name, value in wanted.items() if value is not None}
        if missing:
            info, missing = await self._api("CREATE", _CONFIG | changes)
        elif not self._configured and info["config"] | changes != info["config"]:
            await self._api("UPDATE", info["config"] | changes)
        self._configured = True
        return None if missing else info

    async def tail(self) -> Tail:
        info = await self._info()
        if info is None:
            return Tail(0)
        state = info["state"]
        last = state["last_seq"]
        for sequence in range(last, max(state["first_seq"], 1, last - _LOOK_BACK) - 1, -1):
            found, gone = await self._api("MSG.GET", {"seq": sequence})
            try:
                event = msgspec.json.decode(base64.b64decode(found["message"]["data"]), type=_CloudEvent)
                name, _, position = event.id.rpartition(":")
                Epoch.parse(name)
                if not gone and 0 < int(position) < 2**62:
                    return Tail(last, event.id, event.data.link)
            except (KeyError, ValueError, RecursionError):
                continue
        if last and info["config"].get("max_age") and self._bookmark:
            return Tail(last, await self._bookmark())  # Its events aged out, and should not come back.
        return Tail(last)

    async def publish(self, messages: list[Message], after: int) -> None:
        """Only the last is acknowledged: each one is refused unless the one before it was stored."""
        if not self._inbox:
            inbox = self._connection.new_inbox()
            await self._connection.listen(f"{inbox}.*", self._acknowledged)
            self._inbox = inbox
        self._batches += 1
        reply = f"{self._inbox}.{self._batches}".encode()
        frames, follows, last = [], b"", messages[-1]
        for sequence, message in enumerate(messages, after):
            if message.traceparent:
                follows += b"traceparent: %b\r\n" % message.traceparent.encode()
            headers = _HEADERS % (message.id, sequence, follows)
            frames.append(frame(message.subject, message.body, headers, reply if message is last else b""))
            follows = b"Nats-Expected-Last-Msg-Id: %b\r\n" % message.id
        ack = self._acks[reply] = asyncio.get_running_loop().create_future()
        try:
            self._connection.send(b"".join(frames))
            answer = await asyncio.wait_for(ack, _PUBLISH_SECONDS)
        except TimeoutError:
            raise StreamError("JetStream did not acknowledge a batch") from None
        finally:
            del self._acks[reply]
        result = msgspec.json.decode(answer or b"{}", type=dict)
        if "error" in result or result.get("seq") != after + len(messages):
            raise StreamError(
                f"JetStream did not store a batch: {result.get('error', {}).get('description')}"
            )

    def _acknowledged(self, subject: bytes, _reply: bytes, body: bytes, _headers: bytes) -> None:
        if (ack := self._acks.get(subject)) and not ack.done():
            ack.set_result(body)
