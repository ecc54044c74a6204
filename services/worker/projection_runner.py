"""The projections role: keeps the read models up to date."""

import asyncio
import time
from contextlib import suppress
from typing import Final

from ...projections.projector import BATCH_EVENTS, ProjectionError, Projector
from ..bus.connection import Connection, frame, is_inbox
from ..bus.membership import Membership
from ..queries.handler import MAX_WAITING, NUDGE
from ..runtime.jobs import Job
from ..runtime.threads import Threads
from ..store import EventStore, ReadModelStore

# Changes to one row within a batch are one write, so while commands are queueing a longer wait
# leaves them more of the machine. A query that is waiting cuts it short.
_PROJECT_SECONDS: Final = 0.04
_STRAINED_PROJECT_SECONDS: Final = 0.25
_RECHECK_SECONDS: Final = 1.0


class ProjectionRunner(Job):
    name, role = "a projection", "projections"

    def __init__(
        self, store: EventStore, views: ReadModelStore, connection: Connection, peers: Membership
    ) -> None:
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
