"""The timers role: sends the scheduler's ticks to the workers that have the tables."""

import asyncio
from collections.abc import Callable
from typing import Final

import msgspec
from nats.errors import Error as NatsError

from ...domain.clock import Time
from ..bus.commits import Wakeup
from ..bus.connection import Connection
from ..bus.membership import Membership
from ..messages.requests import Tick
from ..runtime.clock import now
from ..runtime.jobs import Job, until_tick
from ..runtime.threads import Threads
from ..store import EventStore, ReadModelStore
from . import scheduler
from .dispatcher import TICKS

_RETRY_SECONDS: Final = 0.25
_PACE_SECONDS: Final = 0.1  # After a commit. No deadline is set less than a second ahead.
_IDLE_TICKS: Final = 3


class SchedulerRunner(Job):
    """Sleeps until the next deadline or a commit, and ticks what is due, while this worker leads the role."""

    name, role, stuck_seconds = "the timers", "timers", 30

    def __init__(
        self,
        store: EventStore,
        views: ReadModelStore,
        connection: Connection,
        peers: Membership,
        clock: Callable[[], Time] = now,
    ) -> None:
        self._connection, self._peers = connection, peers
        self._timers = scheduler.Scheduler(store, views, clock)
        self._thread = Threads(1, "timers")
        self._wakeup, self._was_woken = Wakeup(), True
        self._ticking: dict[str, asyncio.Task[None]] = {}  # So that a slow table delays no other.

    async def start(self) -> None:
        await self._wakeup.on_commit(self._connection)

    async def step(self) -> None:
        # Just after a commit, the read model may not have shown its deadline yet.
        quiet_seconds = until_tick(1 if self._was_woken else _IDLE_TICKS)
        if self._peers.leads("timers"):
            for table, ticks in (await self._thread.run(self._timers.due)).items():
                if table not in self._ticking:
                    self._ticking[table] = asyncio.create_task(self._tick(table, ticks))
            quiet_seconds = min(quiet_seconds, max(self._timers.quiet_seconds, scheduler.POLL_SECONDS))
        self._was_woken = await self._wakeup.wait(quiet_seconds)
        if self._was_woken:
            await asyncio.sleep(min(_PACE_SECONDS, quiet_seconds))

    async def _tick(self, table: str, ticks: list[Tick]) -> None:
        try:
            events = 0
            for tick in ticks:
                # By name: a queue group would go on offering it to a frozen worker.
                subject = f"{TICKS}{self._peers.owner('commands', table)}.{table}"
                reply = await self._connection.ask(subject, msgspec.json.encode(tick), 2)
                events += msgspec.json.decode(reply)["events"]
            if not events:
                self._timers.rest(table, ticks)
        except (NatsError, KeyError):  # No worker is serving, or it refused: the rounds stay due.
            await asyncio.sleep(_RETRY_SECONDS)
        finally:
            del self._ticking[table]
