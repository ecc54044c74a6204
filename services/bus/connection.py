"""nats-py's client, with a reader that no message can stop and a way in and out for whole batches.

This module and `access` use the client's private parts, which is why its minor version is pinned.
"""

import asyncio
import re
from collections.abc import Callable
from itertools import count
from typing import Any, Final

import structlog
from nats.aio.subscription import Subscription
from nats.errors import NoRespondersError, ProtocolError
from nats.errors import TimeoutError as NatsTimeoutError
from nats.protocol.parser import Parser

from ..runtime.settings import NatsAccess
from .access import LastingClient

Handler = Callable[[bytes, bytes, bytes, bytes], None]  # Subject, reply subject, body, header block.

MAX_UNSENT_BYTES: Final = 64 * 2**20
_MAX_LINE_BYTES: Final = 2**20
# The server does not check a reply subject, so a caller could aim our reply at the event stream.
_TOKEN: Final = rb"[!-)+\-/-=?-~]"  # Printable ASCII but for the dot, the comma and the wildcards.
_INBOX: Final = re.compile(rb"(?=.{1,1024}\Z)(?:_INBOX%b*|_R_(?=\.))(?:\.%b+)*" % (_TOKEN, _TOKEN))
is_inbox = _INBOX.fullmatch

log = structlog.get_logger()


def frame(subject: bytes, body: bytes, headers: bytes = b"", reply: bytes = b"") -> bytes:
    """A message as it is sent. `headers` are whole lines."""
    if not headers:
        return b"PUB %b %b %d\r\n%b\r\n" % (subject, reply, len(body), body)
    block = b"NATS/1.0\r\n%b\r\n" % headers
    return b"HPUB %b %b %d %d\r\n%b%b\r\n" % (subject, reply, len(block), len(block) + len(body), block, body)


class _Reader(Parser):
    """The stock parser ends for good on a subject that is not UTF-8, or on a short header block."""

    nc: "Connection"

    def reset(self) -> None:
        super().reset()
        self._chunks: list[bytes] = []
        self._awaited = 0

    async def parse(self, data: bytes = b"") -> None:
        self._chunks.append(data)
        self._awaited -= len(data)
        if self._awaited > 0:
            return
        data, self._chunks, self._awaited = b"".join(self._chunks), [], 0
        chunks, handlers, at = self._chunks, self.nc.handlers, 0
        while (end := data.find(b"\r\n", at)) >= 0:
            if not data.startswith((b"MSG ", b"HMSG "), at):
                await super().parse(data[at : end + 2].decode(errors="replace").encode())
                if self._chunks is not chunks:  # That line made the client reconnect.
                    return
                at = end + 2
                continue
            words = data[at:end].split(b" ")  # Only a space separates: a subject may hold other blanks.
            if b"" in words:
                words = [word for word in words if word]
            try:
                size = int(words.pop())
                header_size = int(words.pop()) if words[0] == b"HMSG" else 0
                subject, sid, reply = words[1], int(words[2]), words[3] if len(words) > 3 else b""
            except (ValueError, IndexError):
                raise ProtocolError from None
            if not 0 <= header_size <= size:
                raise ProtocolError
            start, stop = end + 2, end + 2 + size
            if stop + 2 > len(data):
                self._awaited = stop + 2 - len(data)
                break
            body, headers, at = data[start + header_size : stop], data[start : start + header_size], stop + 2
            try:
                if handler := handlers.get(sid):
                    handler(subject, reply, body, headers)
                else:
                    await self.nc._process_msg(sid, subject, reply, body, headers)
            except Exception:
                log.exception("a message was dropped", subject=subject[:200].decode("ascii", "replace"))
        if end < 0 and len(data) - at > _MAX_LINE_BYTES:
            raise ProtocolError
        chunks.append(data[at:])


class Connection(LastingClient):
    """A service's connection. Subjects in `listen`, `ask` and `tell` are put in its namespace here."""

    def __init__(self, access: NatsAccess = NatsAccess()) -> None:  # noqa: B008 - it is frozen
        super().__init__()
        self.access = access
        self.prefix = access.subject("").encode()  # For those who make their own frames.
        self.handlers: dict[int, Handler] = {}
        self._ps = _Reader(self)
        self._awaited_replies: dict[bytes, Handler] = {}
        self._inbox, self._reply_numbers = b"", count()

    async def connect(self, *args: Any, **options: Any) -> None:
        await super().connect(*args, **options)
        self._inbox = self.new_inbox().encode()
        await self.listen_as_is(f"{self._inbox.decode()}.*", self._replied)

    @property
    def is_clustered(self) -> bool:
        return "cluster" in self._server_info

    async def listen(self, subject: str, handler: Handler, queue: str = "") -> Subscription:
        """The handler is called as each message is read, with no queue between. It must not block."""
        skip = len(self.prefix)

        def within_namespace(subject: bytes, reply: bytes, body: bytes, headers: bytes) -> None:
            handler(subject[skip:], reply, body, headers)

        whole = self.access.subject(subject)
        return await self.listen_as_is(whole, within_namespace if skip else handler, queue)

    async def listen_as_is(self, subject: str, handler: Handler, queue: str = "") -> Subscription:
        """For subjects that belong to no namespace, such as an inbox."""
        self.handlers[self._sid + 1] = handler  # It stays, for what is on its way during an unsubscribe.
        return await self.subscribe(subject, queue)

    def expect_reply(self, handler: Handler) -> bytes:
        """A new reply subject. The handler gets its first message, unless `forget_reply` comes first."""
        subject = b"%b.%d" % (self._inbox, next(self._reply_numbers))
        self._awaited_replies[subject] = handler
        return subject

    def forget_reply(self, subject: bytes) -> None:
        self._awaited_replies.pop(subject, None)

    def _replied(self, subject: bytes, reply: bytes, body: bytes, headers: bytes) -> None:
        if handler := self._awaited_replies.pop(subject, None):
            handler(subject, reply, body, headers)

    async def exchange(self, frames: Callable[[bytes], bytes], seconds: float) -> bytes:
        """Send what `frames` makes of a reply subject, and give the answer's body.

        Raises nats-py's errors for a time-out or no responders. Its own `request` costs a task for each call.
        """
        answered: asyncio.Future[tuple[bytes, bytes]] = asyncio.get_running_loop().create_future()

        def take(_subject: bytes, _reply: bytes, body: bytes, headers: bytes) -> None:
            if not answered.done():
                answered.set_result((body, headers))

        reply = self.expect_reply(take)
        try:
            self.send(frames(reply))
            async with asyncio.timeout(seconds):
                body, headers = await answered
        except TimeoutError:
            raise NatsTimeoutError from None
        finally:
            self.forget_reply(reply)
        if headers.startswith(b"NATS/1.0 503"):
            raise NoRespondersError
        return body

    async def ask(self, subject: str, body: bytes, seconds: float) -> bytes:
        """The body of the first answer. Raises as `exchange` does."""
        whole = self.prefix + subject.encode()
        return await self.exchange(lambda reply: frame(whole, body, reply=reply), seconds)

    async def round_trip(self) -> None:
        """Return once the server has read all that was sent, subscriptions included."""
        for _ in range(2):  # nats-py writes a flush's ping ahead of what is still in its buffer.
            await self.flush(1)

    def tell(self, subject: str, body: bytes = b"") -> None:
        """Publish without waiting."""
        self.send(frame(self.prefix + subject.encode(), body))

    def send(self, frames: bytes) -> None:
        """Dropped while NATS is away or far behind: whoever waits for it asks again."""
        if not self.is_connected or self._pending_data_size > MAX_UNSENT_BYTES or self._flush_queue is None:
            return
        self._pending.append(frames)
        self._pending_data_size += len(frames)
        if self._flush_queue.empty():
            self._flush_queue.put_nowait(asyncio.get_running_loop().create_future())
