"""The one place where a worker is wired together, started and drained."""

import asyncio
import signal
import time
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from contextlib import suppress
from typing import Any, Final

import structlog
from nats.errors import Error as NatsError

from ...domain.rulebooks.rules import Rules
from ..bus.access import connect
from ..bus.connection import Connection
from ..bus.membership import Membership
from ..engine import Engine
from ..engine.engine import Counts
from ..queries.registry import Sources
from ..relay.jetstream import JetStream
from ..relay.outbox import StreamError
from ..relay.rollback_detector import RollbackDetector, lag_seconds
from ..relay.runner import BOOKMARK, RelayRunner
from ..runtime.clock import now
from ..runtime.settings import Role, Settings
from ..runtime.subprocesses import Child
from ..runtime.threads import Threads
from ..store import EventStore, ReadModelStore
from ..store.keyring import Keyring
from ..telemetry.counts import RequestCounts
from .discovery import advertise
from .dispatcher import Dispatcher
from .projection_runner import ProjectionRunner
from .scheduler_runner import SchedulerRunner
from .supervision import keep_running

DRAIN_SECONDS: Final = 5
FINISH_SECONDS: Final = 2
_FIRST_CHECK_SECONDS: Final = 5  # A new NATS cluster may still be choosing its leader.
_STUCK_SECONDS: Final = 10

log = structlog.get_logger()


class Worker:
    """Runs `roles` in this process. `settings.roles` also has those that it left to a child."""

    def __init__(
        self, settings: Settings, roles: tuple[Role, ...], store: EventStore, views: ReadModelStore
    ) -> None:
        self._settings, self._roles, self._store, self._views = settings, roles, store, views
        self._connection = Connection()
        self._peers = Membership(self._connection)
        self._peers.roles = self._serving
        self._tally = RequestCounts()
        self._thread = Threads(1, "worker")
        self._desk: Dispatcher | None = None
        self._guard: RollbackDetector | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._last_steps: list[Callable[[], Awaitable[None]]] = []
        self._lag: dict[str, float] = {}
        self._phase: str | None = "starting"
        self._turned_at = time.monotonic()
        self._complaint = ""
        self._stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self._stop.set)

    async def connect(self) -> None:
        await connect(self._connection, self._settings.nats, "craps", on_error=self._nats_error)
        await self._peers.start()

    def _nats_error(self, error: Exception) -> None:
        if repr(error) != self._complaint:
            self._complaint = repr(error)
            log.warning("NATS reported an error", reason=str(error)[:300] or type(error).__name__)

    def _spawn(self, job: Coroutine[Any, Any, None]) -> None:
        self._tasks.append(asyncio.create_task(job))

    def _stream(self) -> JetStream:
        settings = self._settings.stream if "relay" in self._settings.roles else None
        return JetStream(
            self._connection, settings, lambda: self._thread.run(lambda: self._views.bookmark(BOOKMARK))
        )

    def supervise(self, child: Child) -> None:
        self._spawn(child.supervise())

    async def take_commands(self, rulebooks: Mapping[str, Rules], keyring: Keyring) -> None:
        engine = Engine(self._store, rulebooks, keyring.read, now)
        sources = Sources(self._store, self._views)
        desk = Dispatcher(
            self._connection, self._peers, engine, sources, self._tally, self._settings.queue_limit
        )
        guard = RollbackDetector(self._store, self._stream(), lambda reason: setattr(desk, "closed", reason))
        self._desk, self._guard = desk, guard
        desk.answerer.may_project = "projections" in self._settings.roles
        deadline = time.monotonic() + _FIRST_CHECK_SECONDS
        while not await guard.check() and time.monotonic() < deadline and not self._stop.is_set():  # noqa: ASYNC110
            await asyncio.sleep(0.2)
        desk.on_trouble, self._peers.on_echo = guard.doubt, desk.pulse
        self._peers.is_strained = desk.queue.is_strained
        await desk.start()
        self._spawn(desk.watch())
        self._spawn(keep_running("the check of the stream", guard.step))

    async def follow(self) -> None:
        store, views, connection, peers = self._store, self._views, self._connection, self._peers
        if "projections" in self._roles:
            projections = ProjectionRunner(store, views, connection, peers)
            await projections.start()
            self._spawn(keep_running("a projection", projections.step))
            self._last_steps.append(projections.finish)
        if "relay" in self._roles:
            relaying = RelayRunner(store, views, self._stream(), peers)
            self._spawn(keep_running("the relay", relaying.step))
            self._last_steps.append(relaying.finish)
        if "timers" in self._roles:
            self._spawn(keep_running("the timers", SchedulerRunner(store, views, connection, peers).step))

    async def show_itself(self) -> None:
        """To service discovery, and on the HTTP port if there is one."""
        await advertise(self._connection, self._peers.id, self._settings.roles, self._tally)
        if self._settings.http_port is None:
            return
        from ..telemetry.metrics import Vitals, serve_http  # Its imports are slow, and few need them.

        if self._guard is None:
            self._guard = RollbackDetector(self._store, self._stream(), lambda reason: None)
            self._spawn(keep_running("the check of the stream", self._guard.step))
        guard, desk = self._guard, self._desk

        def vitals() -> Vitals:
            live = time.monotonic() - self._turned_at < _STUCK_SECONDS
            depth, counts = (desk.queue.depth, desk.queue.engine.counts) if desk else (0, Counts())
            mismatch = guard.mismatch is not None
            return Vitals(
                live, self._not_ready(), depth, counts, self._lag, guard.relay_lag_seconds, mismatch
            )

        serve_http(self._settings.http_host, self._settings.http_port, self._tally, vitals)
        self._spawn(keep_running("measuring lag", self._measure_lag))

    async def _measure_lag(self) -> None:
        def measure() -> dict[str, float]:
            return {
                name: lag_seconds(self._store, at.position) for name, at in self._views.checkpoints().items()
            }

        self._lag = await self._thread.run(measure)
        await asyncio.sleep(1)

    def _not_ready(self) -> str | None:
        if self._phase or not self._peers.connected:
            return self._phase or "NATS is unavailable"
        if self._desk and not self._desk.ready:
            return self._desk.why_not_ready or "the database is unavailable"
        return None

    def _serving(self) -> frozenset[str]:
        self._turned_at = time.monotonic()
        if self._phase == "draining":
            return frozenset()
        return frozenset(self._roles) - ({"commands"} if self._desk and not self._desk.ready else set())

    async def run(self) -> None:
        """Until a signal, then drain."""
        self._phase = None
        self._spawn(self._peers.run())
        stopped = asyncio.create_task(self._stop.wait())
        done, _ = await asyncio.wait([stopped, *self._tasks], return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()  # None of the others ends, unless by a fault that must not pass unseen.
        if self._desk:
            self._phase, self._peers.on_echo = "draining", lambda: None
            self._peers.announce()
            with suppress(TimeoutError, NatsError):
                await asyncio.wait_for(self._desk.drain(), DRAIN_SECONDS)
        # Again and again: on Python 3.11, wait_for() can swallow a cancellation.
        while running := [task for task in self._tasks if task.cancel()]:
            await asyncio.wait(running, timeout=0.05)
        # Whatever is left undone, the next worker does.
        with suppress(TimeoutError, OSError, StreamError):
            async with asyncio.timeout(FINISH_SECONDS):
                await asyncio.gather(*(step() for step in self._last_steps), return_exceptions=True)
        self._phase = "draining"
        self._peers.announce()
        with suppress(TimeoutError, NatsError, OSError):
            async with asyncio.timeout(1):
                await self._connection.flush()
                await self._connection.close()
