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
from ..runtime.jobs import Job
from ..runtime.threads import Threads
from ..store import EventStore, ReadModelStore
from . import scheduler
from .dispatcher import TICKS

_RETRY_SECONDS: Final = 0.25
_IDLE_SECONDS: Final = 0.5  # No deadline is set less than a second ahead.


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
        self._wakeup = Wakeup()
        self._ticking: dict[str, asyncio.Task[None]] = {}  # So that a slow table delays no other.

    async def start(self) -> None:
        await self._wakeup.on_commit(self._connection)

    async def step(self) -> None:
        quiet_seconds = _IDLE_SECONDS
        if self._peers.leads("timers"):
            for table, ticks in (await self._thread.run(self._timers.due)).items():
                if table not in self._ticking:
                    self._ticking[table] = asyncio.create_task(self._tick(table, ticks))
            quiet_seconds = min(quiet_seconds, self._timers.quiet_seconds)
        await self._wakeup.wait(quiet_seconds - scheduler.POLL_SECONDS)
        await asyncio.sleep(scheduler.POLL_SECONDS)  # It sets the pace, and lets the read model catch up.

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
