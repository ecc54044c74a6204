"""The loops of the roles that follow the store: projections, relay and timers."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Final

import msgspec
import structlog
from nats.errors import Error as NatsError

from ..projections.worker import BATCH_EVENTS, ProjectionError, Projector
from . import relay, timers
from .answering import MAX_WAITING, NUDGE
from .bus.connection import Connection, frame, is_inbox
from .bus.desk import TICKS
from .bus.peers import Peers
from .relay import EventStream, Relay
from .requests import Tick
from .settings import now
from .store import Store, Views
from .threads import Threads

BOOKMARK: Final = "relay"
# Changes to one row within a batch are one write, so while commands are queueing a longer wait
# leaves them more of the machine. A query that is waiting cuts it short.
_PROJECT_SECONDS: Final = 0.04
_STRAINED_PROJECT_SECONDS: Final = 0.25
_RELAY_SECONDS: Final = 0.03
_RETRY_SECONDS: Final = 0.25
_RECHECK_SECONDS: Final = 1.0
_COMPLAIN_SECONDS: Final = 30

log = structlog.get_logger()


async def keep_running(name: str, step: Callable[[], Awaitable[None]]) -> None:
    """Run a step for ever. A failure is logged when it is new, and again while it lasts."""
    complaint, complained_at = None, 0.0
    while True:
        try:
            await step()
        except Exception as error:
            if str(error) != complaint or time.monotonic() - complained_at > _COMPLAIN_SECONDS:
                complaint, complained_at = str(error), time.monotonic()
                log.error(
                    f"{name} failed, and will be tried again", reason=complaint, error=type(error).__name__
                )
            await asyncio.sleep(_RETRY_SECONDS)
        else:
            if complaint is not None:
                complaint = None
                log.info(f"{name} recovered")


class Projections:
    def __init__(self, store: Store, views: Views, connection: Connection, peers: Peers) -> None:
        self._store, self._views, self._connection, self._peers = store, views, connection, peers
        self._projector = Projector(store, views, views.models)
        self._thread = Threads(1, "projections")
        self._nudged = asyncio.Event()
        self._waiting: list[bytes] = []
        self._checked_at = 0.0

    async def start(self) -> None:
        await self._connection.listen(NUDGE, self._nudge, "craps")

    def _nudge(self, _subject: bytes, reply: bytes, _body: bytes, _headers: bytes) -> None:
        if is_inbox(reply) and len(self._waiting) < MAX_WAITING:
            self._waiting.append(reply)
            self._nudged.set()

    async def step(self) -> None:
        started, waiting, self._waiting = time.monotonic(), self._waiting, []
        self._nudged.clear()
        interval = _STRAINED_PROJECT_SECONDS if self._peers.strained else _PROJECT_SECONDS
        if waiting or self._peers.leads("projections"):
            outcome = b""
            try:
                applied = await self._thread.run(self._project)
                outcome = b"done"
            finally:
                for reply in waiting:
                    self._connection.send(frame(reply, outcome))
            if applied >= BATCH_EVENTS:
                return
        with suppress(TimeoutError):
            async with asyncio.timeout(max(0.001, interval - (time.monotonic() - started))):
                await self._nudged.wait()

    def _project(self) -> int:
        if time.monotonic() - self._checked_at > _RECHECK_SECONDS:
            self._views.prepare(self._store)  # The store may have been restored under us.
            self._checked_at = time.monotonic()
        try:
            return self._projector.step()
        except ProjectionError as error:
            self._views.report_faults(error.faults)
            raise

    async def finish(self) -> None:
        await self._thread.run(self._projector.catch_up)


class Relaying:
    def __init__(self, store: Store, views: Views, stream: EventStream, peers: Peers) -> None:
        self._store, self._views, self._peers = store, views, peers
        self._thread = Threads(1, "relay")
        self._relay = Relay(store, stream, self._thread.run)
        self._checked_at = 0.0
        self._marked = 0

    async def step(self) -> None:
        if not self._peers.leads("relay"):
            self._relay.forget()
            await asyncio.sleep(_RETRY_SECONDS)
            return
        started = time.monotonic()
        published = await self._relay.step()
        if not published and started - self._checked_at > _RECHECK_SECONDS:
            self._checked_at = started
            await self._thread.run(self._mark)
            self._relay.forget()  # An idle relay would not notice that the stream was lost.
        if published < relay.BATCH_EVENTS:
            await asyncio.sleep(max(0.001, _RELAY_SECONDS - (time.monotonic() - started)))

    def _mark(self) -> None:
        """For when retention has emptied the stream, which then cannot say where it had got to."""
        if self._relay.last_id and self._relay.position != self._marked:
            self._views.set_bookmark(BOOKMARK, self._relay.last_id)
            self._marked = self._relay.position

    async def finish(self) -> None:
        while self._peers.leads("relay") and await self._relay.step():
            pass
        await self._thread.run(self._mark)


class Timing:
    def __init__(self, store: Store, views: Views, connection: Connection, peers: Peers) -> None:
        self._connection, self._peers = connection, peers
        self._timers = timers.Timers(store, views, now)
        self._thread = Threads(1, "timers")
        self._ticking: dict[str, asyncio.Task[None]] = {}  # So that a slow table delays no other.

    async def step(self) -> None:
        await asyncio.sleep(timers.POLL_SECONDS)
        if self._peers.leads("timers"):
            for table, ticks in (await self._thread.run(self._timers.due)).items():
                if table not in self._ticking:
                    self._ticking[table] = asyncio.create_task(self._tick(table, ticks))

    async def _tick(self, table: str, ticks: list[Tick]) -> None:
        try:
            events = 0
            for tick in ticks:
                # By name: a queue group would go on offering it to a frozen worker.
                subject = f"{TICKS}{self._peers.owner('commands', table)}.{table}"
                reply = await self._connection.request(subject, msgspec.json.encode(tick), 2)
                events += msgspec.json.decode(reply.data)["events"]
            if not events:
                self._timers.rest(table, ticks)
        except (NatsError, KeyError):  # No worker is serving, or it refused: the rounds stay due.
            await asyncio.sleep(_RETRY_SECONDS)
        finally:
            del self._ticking[table]
