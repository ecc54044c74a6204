"""What a worker shows on its HTTP port."""

import asyncio
import time
from collections.abc import Callable
from typing import Final

from ...domain.clock import Time
from ..bus.membership import Membership
from ..engine.engine import Counts
from ..engine.queue import EngineQueue
from ..relay.fence import Fence
from ..relay.outbox import lag_seconds
from ..runtime.jobs import Job
from ..runtime.readiness import Readiness
from ..runtime.threads import Threads
from ..store import EventStore, ReadModelStore
from ..telemetry.metrics import Vitals

_STUCK_SECONDS: Final = 10


class Monitor(Job):
    """Gathers the vitals ahead of time, so that a probe never waits for the database."""

    name, vital = "measuring lag", False

    def __init__(
        self,
        store: EventStore,
        views: ReadModelStore,
        membership: Membership,
        readiness: Readiness,
        fence: Fence,
        clock: Callable[[], Time],
        queue: EngineQueue | None,
    ) -> None:
        self._store, self._views, self._membership, self._readiness = store, views, membership, readiness
        self._fence, self._clock, self._queue = fence, clock, queue
        self._thread = Threads(1, "monitor")
        self._lag: dict[str, float] = {}
        self._relay_lag = 0.0

    async def step(self) -> None:
        await self._thread.run(self._measure)
        await asyncio.sleep(1)

    def _measure(self) -> None:
        positions = self._views.status(self._store).positions
        lags = {at: lag_seconds(self._store, at, self._clock) for at in set(positions.values())}
        self._lag = {name: lags[at] for name, at in positions.items()}
        self._relay_lag = lag_seconds(self._store, self._fence.published, self._clock)

    def vitals(self) -> Vitals:
        queue = self._queue
        return Vitals(
            live=time.monotonic() - self._membership.beaten_at < _STUCK_SECONDS,
            not_ready=self._readiness.reason,
            queue_depth=queue.depth if queue else 0,
            counts=queue.engine.counts if queue else Counts(),
            projection_lag_seconds=self._lag,
            relay_lag_seconds=self._relay_lag,
            stream_mismatch=self._fence.mismatch is not None,
        )
