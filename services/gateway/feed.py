"""Fan-out: one NATS subscription for each watched table, and Server-Sent Events to everyone who watches it.

A table's versions have no gaps, so a missed event is noticed and read from the store. A cursor is an epoch
and a version, and means the same to every gateway.
"""

import asyncio
import re
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from itertools import islice
from typing import Final

import msgspec
from nats.aio.msg import Msg
from nats.errors import Error as NatsError

from ..client.feed import Envelope
from .backend import Backend
from .errors import Denial
from .redaction import EVERYONE, TABLE, Audience, Json, redact_event

MAX_BACKLOG_BYTES: Final = 512 * 1024
MAX_RESUMED_EVENTS: Final = 5_000
MAX_RECENT_EVENTS: Final = 2_000
HEARTBEAT_SECONDS: Final = 10
_GATHER_SECONDS: Final = 0.005  # A roll's events arrive one by one, and should leave as one message.
_RELAY_SECONDS: Final = 0.2  # How long a stored event gets to arrive by itself.


def _message(epoch: str, version: int, name: str | None = None, data: object = None) -> bytes:
    """Without a name it is a heartbeat, which only moves the cursor."""
    cursor = b"id: %b:%d\n" % (epoch.encode(), version)
    if name is None:
        return cursor + b"\n"
    return b"%bevent: %b\ndata: %b\n\n" % (cursor, name.encode(), msgspec.json.encode(data))


class Watcher:
    """One open feed's bounded queue. Whoever falls too far behind is hung up on, and resumes later."""

    def __init__(self, player: str | None, hang_up: Callable[[], None]) -> None:
        self.player, self._hang_up = player, hang_up
        self._queue = bytearray()
        self._ended = False
        self._changed = asyncio.Event()

    def put(self, message: bytes) -> None:
        if self._ended:
            return
        if len(self._queue) > MAX_BACKLOG_BYTES:
            self._queue.clear()
            self.end()
            self._hang_up()
        else:
            self._queue += message
            self._changed.set()

    def end(self) -> None:
        self._ended = True
        self._changed.set()

    async def take(self) -> bytes:
        """All that is queued; empty once the feed has ended."""
        if not self._ended:
            await self._changed.wait()
            self._changed.clear()
        taken, self._queue = bytes(self._queue), bytearray()
        return taken


class Channel:
    """One table's events, in order and once each, for all its watchers at this gateway."""

    def __init__(self, backend: Backend, table: str, labels: tuple[str, ...]) -> None:
        self._backend, self._table, self._labels = backend, table, labels
        self._epoch, self._version = "", 0
        self._stored = 0  # The highest version that is known to exist.
        self._recent: deque[Json] = deque(maxlen=MAX_RECENT_EVENTS)
        self._unsent: list[Json] = []
        self._watchers: dict[str | None, set[Watcher]] = {}
        self._audience = Audience(shared=False)
        self._behind = asyncio.Event()
        self._opened: asyncio.Future[Denial | None] = asyncio.get_running_loop().create_future()
        self.task = asyncio.create_task(self._run())
        self.users = 0

    def expect(self, version: int) -> None:
        """This version is stored. If it does not arrive soon, it is fetched."""
        self._stored = max(self._stored, version)
        if version > self._version:
            self._behind.set()

    async def _run(self) -> None:
        subscription, failure = None, _interrupted()
        try:
            subscription = await self._backend.subscribe(self._table, self._arrived)
            shared = (await self._query("table"))["rules"]["shared"]
            self._audience = Audience(shared=shared, labels=self._labels)
            head = await self._query("table_events")
            self._epoch, self._version = head["epoch"], head["version"]
            self._opened.set_result(None)
            await self._keep_up()
        except Denial as denial:
            failure = denial
        finally:
            if not self._opened.done():
                self._opened.set_result(failure)
            self._epoch = ""
            for watcher in self._everyone():
                watcher.end()
            with suppress(NatsError):
                if subscription:
                    await subscription.unsubscribe()

    async def _keep_up(self) -> None:
        """Returns after a restore. The heartbeat asks the store, so it also finds a lost last event."""
        clock = asyncio.get_running_loop().time
        beat = clock() + HEARTBEAT_SECONDS
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(beat):
                    await self._until_behind()
            if beating := clock() >= beat:
                beat = clock() + HEARTBEAT_SECONDS
            with suppress(Denial):
                if (stored := await self._fetch()) is None:
                    return
                self.expect(stored)
                self._send()
                if beating:
                    heartbeat = _message(self._epoch, self._version)
                    for watcher in self._everyone():
                        watcher.put(heartbeat)

    async def _fetch(self) -> int | None:
        """Takes the store's next page of events. Gives the table's version, or None after a restore."""
        page = await self._query("table_events", after=self._version)
        if page["epoch"] != self._epoch:
            return None
        for event in page["events"]:
            self._accept(event)
        return int(page["version"])

    async def _until_behind(self) -> None:
        while True:
            await self._behind.wait()
            self._behind.clear()
            awaited = self._stored
            await asyncio.sleep(_RELAY_SECONDS)
            if awaited > self._version:
                return

    async def _arrived(self, message: Msg) -> None:
        envelope = msgspec.json.decode(message.data, type=Envelope)
        if envelope.id.rpartition(":")[0] == self._epoch and not envelope.omitted:
            self._accept(envelope.data)
        else:  # The store knows whether there was a restore, and has the whole event.
            self.expect(max(self._version + 1, envelope.data["version"]))

    def _accept(self, event: Json) -> None:
        if event["version"] != self._version + 1:
            self.expect(event["version"])
            return
        self._version += 1
        self._recent.append(event)
        if not self._unsent:
            asyncio.get_running_loop().call_later(_GATHER_SECONDS, self._send)
        self._unsent.append(event)

    def _send(self) -> None:
        """Each event is redacted once, and each message is encoded once for all who get the same."""
        events, self._unsent = self._unsent, []
        public: list[Json] = []
        own: dict[str, list[Json]] = {}
        for event in events:
            audience = self._audience.of(event)
            if audience == EVERYONE:
                public.append(redact_event(event, self._labels))
            elif audience and audience in self._watchers:
                own.setdefault(audience, []).append(redact_event(event))
        common = _message(self._epoch, self._version, "events", public)
        for player in self._watchers if public else own:
            message = common
            if player in own:
                merged = sorted(public + own[player], key=lambda event: event["version"])
                message = _message(self._epoch, self._version, "events", merged)
            for watcher in self._watchers[player]:
                watcher.put(message)

    def _everyone(self) -> Iterable[Watcher]:
        return (watcher for watchers in self._watchers.values() for watcher in watchers)

    async def _query(self, name: str, **fields: object) -> Json:
        return await self._backend.query(f"{name}.{self._table}", **fields)

    async def join(self, watcher: Watcher, cursor: str) -> bytes:
        """The feed's opening: what was missed since the cursor, then a snapshot, then what came meanwhile."""
        if failure := await asyncio.shield(self._opened):
            raise Denial(failure.code, failure.message, status=failure.status)
        epoch, player = self._epoch, watcher.player
        version, table = await self._snapshot(player)
        missed = await self._missed(cursor, version)
        await self._reach(version)
        self._send()
        behind = self._version - version
        if not epoch or epoch != self._epoch or not 0 <= behind <= len(self._recent):
            raise _interrupted()
        later = list(islice(self._recent, len(self._recent) - behind, None))
        own_round = table["layout"] and table["layout"]["round"]
        view = self._audience.view(player, own_round, [*(missed or ()), *later])
        self._watchers.setdefault(player, set()).add(watcher)
        opening = []
        if seen := [event for event in view if event["version"] <= version]:
            opening.append(_message(epoch, version, "events", seen))
        opening.append(_message(epoch, version, "snapshot", {"table": table, "resumed": missed is not None}))
        if seen := [event for event in view if event["version"] > version]:
            opening.append(_message(epoch, self._version, "events", seen))
        return b"".join(opening)

    def leave(self, watcher: Watcher) -> None:
        watchers = self._watchers.get(watcher.player, set())
        watchers.discard(watcher)
        if not watchers:
            self._watchers.pop(watcher.player, None)

    async def _snapshot(self, player: str | None) -> tuple[int, Json]:
        """A solo table is read after its layout. Its own events only set values, so repeating one is safe."""
        version, layout = self._version, None
        if player and not self._audience.shared:
            try:
                layout = (await self._query(f"layout.{player}", allowed=False))["layout"]
            except Denial as denial:
                if denial.code != "unknown_player":  # Someone with no account yet may still look.
                    raise
        table = await self._query("table")
        if layout := layout or table["layout"]:
            version = layout["version"]
        return version, TABLE.keep(table | {"layout": layout}, self._labels)

    async def _missed(self, cursor: str, through: int) -> list[Json] | None:
        """None if the feed cannot go on from this cursor."""
        epoch, _, digits = cursor.rpartition(":")
        if epoch != self._epoch or not re.fullmatch(r"[0-9]{1,15}", digits):
            return None
        if not 0 <= through - (after := int(digits)) <= MAX_RESUMED_EVENTS:
            return None
        events: list[Json] = []
        while after + len(events) < through:
            page = await self._query("table_events", after=after + len(events))
            if page["epoch"] != epoch or not page["events"]:
                return None
            events += page["events"]
        return events[: through - after]

    async def _reach(self, version: int) -> None:
        """A snapshot can be ahead of the stream, or from after a restore that has not been noticed yet."""
        while (stored := await self._fetch()) is not None and stored >= version:
            if self._version >= version:
                return
        self.expect(self._version + 1)
        raise _interrupted()


def _interrupted() -> Denial:
    return Denial("unavailable", "the feed was interrupted: open it again")


class Hub:
    """The channels of the tables that someone is watching."""

    def __init__(self, backend: Backend, labels: tuple[str, ...] = ()) -> None:
        self._backend, self._labels = backend, labels
        self._channels: dict[str, Channel] = {}

    @asynccontextmanager
    async def watching(self, table: str, watcher: Watcher, cursor: str) -> AsyncIterator[bytes]:
        """Gives the feed's opening. From then on the watcher is sent what happens."""
        channel = self._channels.get(table)
        if channel is None or channel.task.done():
            channel = self._channels[table] = Channel(self._backend, table, self._labels)
        channel.users += 1
        try:
            yield await channel.join(watcher, cursor)
        finally:
            channel.leave(watcher)
            channel.users -= 1
            if not channel.users:
                channel.task.cancel()
                if self._channels.get(table) is channel:
                    del self._channels[table]

    def expect(self, table: str, version: int) -> None:
        if channel := self._channels.get(table):
            channel.expect(version)

    def close(self) -> None:
        for channel in self._channels.values():
            channel.task.cancel()
