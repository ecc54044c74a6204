"""The wallet is asked only for what the stream has, so a restore recovers all that the wallet has done.

Otherwise a win that was lost with the database could be paid again, and a lost debit never given back.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Final

import msgspec
from msgspec import Struct

from ....domain.clock import Time
from ....domain.events import TransferEvent
from ...bus.connection import Connection
from ...bus.membership import INTERNAL
from ...followers.relay.cloudevents import Message
from ...followers.relay.outbox import Relay, StreamSetupError, Tail, published_through
from ...followers.relay.runner import BOOKMARK
from ...runtime.jobs import Job
from ...store import EventStore
from ...store.codec import decode_event
from ...store.event_store import account_stream
from ...worker.wiring import Wiring

WAIT_SECONDS: Final = 2
_NOTICE_SECONDS: Final = 0.1  # After this long with no notice, ask the stream.
_NOTICES: Final = INTERNAL + "published"
_TRANSFERS: Final = (b".DebitRequested", b".CreditDue", b".RollbackDue")
_KEYS_IN_A_NOTICE: Final = 64
_MAX_REMEMBERED: Final = 20_000
_MAX_LOOKED_UP: Final = 256


class _Key(Struct, frozen=True, gc=False):
    """A lost history can have had the same ref at the same version, but not at the same time too."""

    ref: str
    version: int
    at: Time


class _Envelope(Struct, gc=False):
    data: _Key


_decode_envelope: Final = msgspec.json.Decoder(_Envelope).decode
_decode_notice: Final = msgspec.json.Decoder(list[_Key]).decode


def announce(connection: Connection, stored: list[Message]) -> None:
    """From the relay, to every worker."""
    keys = [_decode_envelope(one.body).data for one in stored if one.subject.endswith(_TRANSFERS)]
    for start in range(0, len(keys), _KEYS_IN_A_NOTICE):
        connection.tell(_NOTICES, msgspec.json.encode(keys[start : start + _KEYS_IN_A_NOTICE]))


def is_published(store: EventStore, event: TransferEvent, through: int) -> bool:
    stream, version = account_stream(event.player), event.version
    if store.positions(stream, [version]).get(version, through + 1) > through:
        return False
    return event in map(decode_event, store.pick(stream, [version]).values())  # A failover may replace it.


class Publication(Job):
    """The relay's notices are the fast path. Each step looks up the events of which none has come."""

    name, vital = "the wallet's watch on the stream", False

    def __init__(self, wiring: Wiring) -> None:
        self._wiring = wiring
        self._relay = Relay(wiring.store, wiring.stream, self.thread.run)
        self._published: OrderedDict[_Key, None] = OrderedDict()
        self._waiting: dict[_Key, tuple[TransferEvent, asyncio.Event]] = {}  # A lane waits for one at a time.
        self._wanted = asyncio.Event()

    async def start(self) -> None:
        listen = self._wiring.connection.listen
        await listen(_NOTICES, lambda _subject, _reply, body, _headers: self._release(_decode_notice(body)))

    async def wait_for(self, event: TransferEvent) -> bool:
        """Whether the stream has it, now or soon."""
        if (key := _Key(event.ref, event.version, event.at)) in self._published:
            return True
        self._waiting[key] = event, (released := asyncio.Event())
        self._wanted.set()
        with suppress(TimeoutError):
            async with asyncio.timeout(WAIT_SECONDS):
                await released.wait()
        self._waiting.pop(key, None)
        return released.is_set()

    def _release(self, keys: Iterable[_Key]) -> None:
        for key in keys:
            self._published[key] = None
            if waiting := self._waiting.pop(key, None):
                waiting[1].set()
        while len(self._published) > _MAX_REMEMBERED:
            self._published.popitem(last=False)

    async def step(self) -> None:
        if not self._waiting:
            self._wanted.clear()
            await self._wanted.wait()
        wiring, oldest = self._wiring, list(islice(self._waiting, _MAX_LOOKED_UP))
        has_relay = wiring.membership.is_served("relay") or wiring.membership.offers("relay")
        stands_in = not (has_relay or wiring.readiness.refusal)
        try:
            await (self._publish() if stands_in else asyncio.sleep(_NOTICE_SECONDS))
            if left := {key: self._waiting[key][0] for key in oldest if key in self._waiting}:
                tail = await wiring.stream.peek()
                self._release(await self.thread.run(self._look_up, left, tail))
        except StreamSetupError:
            last_published = await self.thread.run(wiring.read_models.bookmark, BOOKMARK)
            if has_relay or last_published:
                raise
            self._release(oldest)  # It has never had JetStream, so every restore is held for an operator.

    async def _publish(self) -> None:
        """Play with a wallet needs a relay, so stand in while no worker has that role."""
        self._relay.forget()
        if await self._relay.step():
            await self.thread.run(self._wiring.read_models.set_bookmark, BOOKMARK, self._relay.last_id or "")

    def _look_up(self, events: dict[_Key, TransferEvent], tail: Tail) -> list[_Key]:
        store = self._wiring.store
        through = published_through(store, tail)
        return [key for key, event in events.items() if is_published(store, event, through)]
