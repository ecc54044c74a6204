"""The timers role: finding the clocks that have run out, and ticking their tables."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from typing import Final

import msgspec
from nats.errors import Error as NatsError

from ...domain.clock import Time, later, seconds_between
from ...domain.errors import Refusal
from ...domain.table.upkeep import ROUNDS_PER_SWEEP
from ...projections import rounds
from ..bus.connection import Connection
from ..bus.membership import COMMITTED, TICKS, Membership
from ..messages.requests import Tick
from ..runtime.jobs import Job, Wakeup, until_tick
from ..store import EventStore, ReadModelStore

POLL_SECONDS: Final = 0.05
_SWEEPS_PER_POLL: Final = 5
_TABLES_PER_POLL: Final = 500
_REST_SECONDS: Final = 1.0
_OUTAGE_NEWS_SECONDS: Final = 60  # Later than this, a table hears of an outage when it is next touched.
_RETRY_SECONDS: Final = 0.25
_PACE_SECONDS: Final = 0.1  # After a commit. No deadline is set less than a second ahead.
_IDLE_TICKS: Final = 3


class Scheduler:
    """Finds overdue rounds in a read model. The engine decides what happens, so a spare tick is harmless."""

    def __init__(self, store: EventStore, read_models: ReadModelStore, clock: Callable[[], Time]) -> None:
        self._store, self._read_models, self._clock = store, read_models, clock
        self.quiet_seconds = 0.0  # After the last `due`, nothing more falls due for this long.
        self._now = self._outage_ended = ""
        self._untold: list[str] = []
        self._resting: dict[str, tuple[list[Tick], Time]] = {}

    def due(self) -> dict[str, list[Tick]]:
        """For each table, the ticks to send to it one after another. Blocks."""
        now, outage = self._clock(), self._store.outage()
        self._now = now
        with self._read_models.reading() as reader:
            if outage.ended != self._outage_ended:
                if outage.ended > later(now, -_OUTAGE_NEWS_SECONDS):
                    self._untold = rounds.tables_in_play(reader)
                self._outage_ended = outage.ended
            overdue = rounds.overdue(reader, now, ROUNDS_PER_SWEEP * _SWEEPS_PER_POLL)
            for table in rounds.tables_with_idle_seats(reader, now):
                overdue.setdefault(table, [])
            deadline = rounds.next_deadline(reader, now)
        self._resting = {
            t: rest for t, rest in self._resting.items() if now < rest[1] <= later(now, _REST_SECONDS)
        }
        due: dict[str, list[Tick]] = {}
        for table, numbers in overdue.items():
            ticks = [
                Tick(numbers[i : i + ROUNDS_PER_SWEEP]) for i in range(0, len(numbers) or 1, ROUNDS_PER_SWEEP)
            ]
            if len(due) < _TABLES_PER_POLL and ticks != self._resting.get(table, (None,))[0]:
                due[table] = ticks
        while self._untold and len(due) < _TABLES_PER_POLL:
            due.setdefault(self._untold.pop(), [Tick()])
        self.quiet_seconds = 0 if due else seconds_between(now, deadline) if deadline else math.inf
        return due

    async def tick(self, table: str, ticks: list[Tick], ask: Callable[[str, Tick], Awaitable[bytes]]) -> None:
        """If they do nothing, as when a vault cannot refund, they are left for a while."""
        events = 0
        for tick in ticks:
            reply = msgspec.json.decode(await ask(table, tick))
            if (error := reply.get("error")) and error["code"] in ("busy", "unavailable"):
                raise Refusal(error["code"], error["message"])
            events += reply.get("events", 0)
        if not events:
            self._resting[table] = ticks, later(self._now, _REST_SECONDS)


class SchedulerRunner(Job):
    """Sleeps until the next deadline or a commit, and ticks what is due, while this worker leads the role."""

    name, role, stuck_seconds = "the timers", "timers", 30

    def __init__(self, timers: Scheduler, connection: Connection, peers: Membership) -> None:
        self._timers, self._connection, self._peers = timers, connection, peers
        self._wakeup, self._was_woken = Wakeup(), True
        self._ticking: dict[str, asyncio.Task[None]] = {}  # So that a slow table delays no other.

    async def start(self) -> None:
        await self._connection.listen(COMMITTED, self._wakeup.set)

    async def step(self) -> None:
        # Just after a commit, the read model may not have shown its deadline yet.
        quiet_seconds = until_tick(1 if self._was_woken else _IDLE_TICKS)
        if self._peers.leads("timers"):
            for table, ticks in (await self.thread.run(self._timers.due)).items():
                if table not in self._ticking:
                    self._ticking[table] = asyncio.create_task(self._tick(table, ticks))
            quiet_seconds = min(quiet_seconds, max(self._timers.quiet_seconds, POLL_SECONDS))
        self._was_woken = await self._wakeup.wait(quiet_seconds)
        if self._was_woken:
            await asyncio.sleep(min(_PACE_SECONDS, quiet_seconds))

    async def _tick(self, table: str, ticks: list[Tick]) -> None:
        try:
            await self._timers.tick(table, ticks, self._ask)
        except (NatsError, Refusal):  # No worker is serving, or it refused: the rounds stay due.
            await asyncio.sleep(_RETRY_SECONDS)
        finally:
            del self._ticking[table]

    async def _ask(self, table: str, tick: Tick) -> bytes:
        # By name: a queue group would go on offering it to a frozen worker.
        subject = f"{TICKS}{self._peers.owner('commands', table)}.{table}"
        return await self._connection.ask(subject, msgspec.json.encode(tick), 2)
