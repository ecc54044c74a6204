"""The JetStream stream that the relay writes to."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Final

import msgspec
from msgspec import Struct
from nats.errors import Error as NatsError
from nats.js.api import StorageType, StreamConfig, StreamInfo
from nats.js.errors import APIError, NotFoundError

from ....domain.clock import as_time, parse_time
from ...bus.connection import Connection, frame
from ...messages.subjects import PREFIX, STREAM
from ...runtime.settings import StreamSettings
from ...store.codec import link_of
from .cloudevents import Message, fit
from .outbox import StreamError, StreamSetupError, Tail
from .published import Extent, parse

UNACKNOWLEDGED: Final = "JetStream did not acknowledge a batch"
_API_SECONDS: Final = 1.5
_PUBLISH_SECONDS: Final = 2.5
_READ_SECONDS: Final = 10
_NO_SUCH_MESSAGE: Final = 10037
_LOOK_BACK: Final = 1000  # Messages from others, at the stream's end, that are passed over.
# The expected predecessor keeps repeats out. A longer window would only fill the server's memory with ids.
_DUPLICATE_SECONDS: Final = 1
_HEADERS: Final = b"Content-Type: application/cloudevents+json\r\nNats-Msg-Id: %b\r\n%b\r\n"
_AFTER_SEQUENCE: Final = b"Nats-Expected-Last-Sequence: %d"
_AFTER_ID: Final = b"Nats-Expected-Last-Msg-Id: %b"
_HEADER_ROOM: Final = 512
_CLAIM: Final = re.compile(r" ?\[craps epoch ([0-9a-f]+-[0-9a-f]+-[0-9]+)\]")  # In the stream's description.
_NO_JETSTREAM: Final = (
    "enable JetStream for this account, give --nats-jetstream-domain if it is beyond a leaf node, "
    "or leave `relay` out of --roles"
)
_CURES: Final = {  # By the server's error code. None is "no responders".
    None: _NO_JETSTREAM,
    10039: _NO_JETSTREAM,
    10076: _NO_JETSTREAM,
    10047: "lower --stream-max-bytes, or raise the server's max_file_store",
    10052: "check the --stream flags",
    10065: "remove the other stream that takes these subjects, or use a --namespace",
    10074: "leave out --stream-replicas, or use a cluster",
    10113: "give --stream-max-bytes",
}


class _Stored(Struct, gc=False):
    data: bytes = b""
    time: str = ""


class _Error(Struct, frozen=True):
    err_code: int = 0
    description: str = "nothing answers"


class _Answer(Struct, gc=False):
    message: _Stored | None = None
    error: _Error = _Error()


_decode_answer: Final = msgspec.json.Decoder(_Answer).decode


def _claim_in(info: StreamInfo | None) -> str | None:
    found = _CLAIM.search(info.config.description or "") if info else None
    return found[1] if found else None


def _is_clustered(info: StreamInfo | None) -> bool:
    return bool(info and info.cluster and info.cluster.name)


def _limits(settings: StreamSettings, info: StreamInfo | None) -> dict[str, Any]:
    default = settings.default_max_bytes
    if default and info:  # What it holds stays, since a restore may need it.
        default = None if (info.config.max_bytes or 0) > 0 else max(default, info.state.bytes)
    wanted = {
        "num_replicas": settings.replicas,
        "max_age": None if settings.max_age_days is None else settings.max_age_days * 86_400,
        "max_bytes": default if settings.max_bytes is None else settings.max_bytes or -1,
    }
    return {name: value for name, value in wanted.items() if value is not None}


def _check_stored(ack: bytes, sequence: int) -> None:
    result = msgspec.json.decode(ack, type=dict)
    # A duplicate has our id, but after a failover it may be another event.
    if "error" in result or "duplicate" in result or result.get("seq") != sequence:
        why = result.get("error", {}).get("description", "the stream has moved on")
        raise StreamError(f"JetStream did not store a batch: {why}")


class JetStream:
    """The adapter from the relay's EventStream port to NATS. It needs only the stream's own API subjects."""

    def __init__(
        self,
        connection: Connection,
        settings: StreamSettings | None,
        bookmark: Callable[[], Awaitable[str | None]] | None = None,
    ) -> None:
        """With `settings` it keeps the stream to them. `bookmark` gives the last id published."""
        self._connection, self._settings, self._bookmark = connection, settings, bookmark
        self._manager = connection.jsm(prefix=connection.access.jetstream_api, timeout=_API_SECONDS)
        self.name = connection.access.stream(STREAM)
        self._configured = False
        self._is_lone = False  # Whether the stream is known to be on a server that has no cluster.
        self._acks = b""  # The subject for all acknowledgements but a batch's last.
        self._refusal = b""
        self.on_stored: Callable[[list[Message]], None] = lambda messages: None

    async def tail(self) -> Tail:
        info = await self.info()
        if self._settings and not (info and self._configured):
            info = await self._configure(info, {})
        self._is_lone = not (_is_clustered(info) or self._connection.is_clustered)
        return await self._tail_of(info)

    async def peek(self) -> Tail:
        """The tail, with nothing created or changed."""
        return await self._tail_of(await self.info())

    async def claim(self, epoch: str, replacing: str | None) -> None:
        """Write the claim, unless it is no longer `replacing`. Creating the stream with it is atomic."""
        info = await self.info()
        if _claim_in(info) == replacing:
            others = _CLAIM.sub("", (info and info.config.description) or "")
            await self._configure(info, {"description": f"{others} [craps epoch {epoch}]".lstrip()})

    async def info(self) -> StreamInfo | None:
        with self._translating("describe"):
            try:
                return await self._manager.stream_info(self.name)
            except NotFoundError:
                return None

    async def _configure(self, info: StreamInfo | None, changes: dict[str, Any]) -> StreamInfo:
        if not (info and self._configured):
            changes |= _limits(self._settings or StreamSettings(), info)
        if info is None:
            subjects = [self._connection.access.subject(f"{PREFIX}event.>")]
            config = StreamConfig(
                self.name, subjects=subjects, storage=StorageType.FILE, duplicate_window=_DUPLICATE_SECONDS
            )
            with self._translating("create"):
                info = await self._manager.add_stream(config.evolve(**changes))
        elif (config := info.config.evolve(**changes)) != info.config:
            if changes.get("num_replicas", 1) > 1 and not _is_clustered(info):
                # A lone server refuses this for a new stream, but for an update 2.9 only notes the number.
                raise StreamSetupError(
                    f"one NATS server cannot keep replicas of {self.name}: {_CURES[10074]}"
                )
            with self._translating("update"):
                info = await self._manager.update_stream(config)
        self._configured = True
        return info

    async def _tail_of(self, info: StreamInfo | None) -> Tail:
        if info is None:
            return Tail(0)
        last, claim = info.state.last_seq, _claim_in(info)
        claimant, foreign = (claim or "").partition("-")[0], None
        for sequence in range(last, max(info.state.first_seq, 1, last - _LOOK_BACK) - 1, -1):
            event = parse(sequence, *await self.read(sequence, sequence + 1, _API_SECONDS))
            if event and b'"link"' in event.state:
                tail = Tail(last, f"{event.epoch}:{event.position}", link_of(event.state), claim)
                if event.epoch.store.startswith(claimant):
                    return tail
                foreign = foreign or tail
        if foreign:  # Another store's events count only if the claimant has none here.
            return foreign
        if last and info.config.max_age and self._bookmark:  # Its events aged out, and should not come back.
            return Tail(last, await self._bookmark(), claim=claim)
        return Tail(last, claim=claim)

    async def extent(self) -> Extent | None:
        """A stream that was purged, and has had the log published again, counts as made when that began."""
        if (info := await self.info()) is None or info.created is None:
            return None
        first, created = max(info.state.first_seq, 1), as_time(info.created)
        (message,) = await self._get(first, first + 1, _API_SECONDS)
        if message and (event := parse(first, message.data)):
            # A log begins with two rows that are not published, so a first filling stays two ahead.
            is_refilled, stored = first > 1 and event.position < first + 2, parse_time(message.time)
            # Once a stream has been updated, 2.9 dates it from the server's start before that.
            created = stored if is_refilled else min(created, stored)
        return Extent(first, info.state.last_seq + 1, created)

    async def read(self, start: int, end: int, seconds: float = _READ_SECONDS) -> list[bytes | None]:
        return [message.data if message else None for message in await self._get(start, end, seconds)]

    async def _get(self, start: int, end: int, seconds: float) -> list[_Stored | None]:
        """All the requests go in one write: a task for each would cost more than replaying its event."""
        connection, answers, complete = self._connection, dict[int, _Answer](), asyncio.Event()
        subject = f"{connection.access.jetstream_api}.STREAM.MSG.GET.{self.name}".encode()

        def take(sequence: int, _subject: bytes, _reply: bytes, body: bytes, _headers: bytes) -> None:
            answers[sequence] = _decode_answer(body or b"{}")  # "No responders" has no body.
            if len(answers) == end - start:
                complete.set()

        replies = {n: connection.expect_reply(partial(take, n)) for n in range(start, end)}
        try:
            frames = (frame(subject, b'{"seq":%d}' % n, reply=to) for n, to in replies.items())
            connection.send(b"".join(frames))
            with self._translating("read"):
                await asyncio.wait_for(complete.wait(), seconds)
        finally:
            for reply in replies.values():
                connection.forget_reply(reply)
        for answer in answers.values():
            if answer.message is None and answer.error.err_code != _NO_SUCH_MESSAGE:
                raise StreamError(
                    f"JetStream cannot read the stream {self.name} ({answer.error.description})"
                )
        return [answers[sequence].message for sequence in replies]

    @contextmanager
    def _translating(self, verb: str) -> Iterator[None]:
        try:
            yield
        except APIError as error:
            text = (
                f"JetStream cannot {verb} the stream {self.name} ({error.description or 'it is not there'})"
            )
            if cure := _CURES.get(error.err_code):
                raise StreamSetupError(f"{text}: {cure}") from None
            raise StreamError(text) from None
        except (NatsError, TimeoutError, ValueError) as error:
            raise StreamError(
                f"JetStream does not answer ({str(error) or 'timeout'}): it may have no leader, "
                f"or this login may not {verb} the stream {self.name}"
            ) from None

    async def publish(self, messages: list[Message], after: int) -> None:
        """Each message names the one before it, so they need not wait for one another.

        A lone server checks that one's id, so only a chain's two ends are acknowledged. A replica that
        catches up loses track of the id, so a cluster checks the sequence number, and acknowledges each.
        The first goes alone: if the stream had moved on by one, the second would fit in its place.
        """
        if not self._acks:
            inbox = self._connection.new_inbox()
            await self._connection.listen_as_is(inbox, self._hear_ack)
            self._acks = inbox.encode()
        await self._send(messages[:1], after)
        if len(messages) > 1:
            await self._send(messages[1:], after + 1)

    def _hear_ack(self, _subject: bytes, _reply: bytes, body: bytes, _headers: bytes) -> None:
        """The last alone would not show that another's message took the place of one in the middle."""
        if b'"error"' in body or b'"duplicate"' in body:
            self._refusal = body

    async def _send(self, messages: list[Message], after: int) -> None:
        self._refusal = b""
        try:
            ack = await self._connection.exchange(partial(self._frames, messages, after), _PUBLISH_SECONDS)
        except NatsError as error:
            raise StreamError(f"{UNACKNOWLEDGED} ({error})") from None
        _check_stored(self._refusal or ack, after + len(messages))
        self.on_stored(messages)

    def _frames(self, messages: list[Message], after: int, reply: bytes) -> bytes:
        frames, last = [], messages[-1]
        prefix, room = self._connection.prefix, self._connection.max_payload - _HEADER_ROOM
        expected, acks = _AFTER_SEQUENCE % after, self._acks
        for sequence, message in enumerate(messages, after + 1):
            headers = _HEADERS % (message.id, expected)
            if message.traceparent:
                headers += b"traceparent: %b\r\n" % message.traceparent.encode()
            reply_to = reply if message is last else acks
            frames.append(frame(prefix + message.subject, fit(message.body, room), headers, reply_to))
            acks = b"" if self._is_lone else acks
            expected = _AFTER_ID % message.id if self._is_lone else _AFTER_SEQUENCE % sequence
        return b"".join(frames)
