"""The relay role: keeps the stream up to date."""

import asyncio
import time
from typing import Final

from ...bus.connection import Connection
from ...bus.membership import COMMITTED, Membership
from ...runtime.jobs import Job, Wakeup, rest, until_tick
from ...store import EventStore, ReadModelStore
from .outbox import EventStream, Relay

BOOKMARK: Final = "relay"
# The least time from one batch to the next. While commands are queueing, they get more of the machine.
_PACE_SECONDS: Final = 0.006
_STRAINED_PACE_SECONDS: Final = 0.03
_AWAITED_PACE_SECONDS: Final = 0.001  # With a wallet, every stake waits for the relay.
_IDLE_TICKS: Final = 3  # For a commit that nobody announced.
_RECHECK_SECONDS: Final = 3.0


class RelayRunner(Job):
    """Runs the outbox's relay after each commit, while this worker leads the role."""

    name, role, stuck_seconds = "the relay", "relay", 30

    def __init__(
        self,
        store: EventStore,
        read_models: ReadModelStore,
        stream: EventStream,
        peers: Membership,
        connection: Connection,
        is_awaited: bool = False,
    ) -> None:
        self._is_awaited = is_awaited
        self._read_models, self._membership, self._connection = read_models, peers, connection
        self._relay = Relay(store, stream, self.thread.run)
        self._wakeup = Wakeup()
        self._checked_at = 0.0
        self._marked = 0

    async def start(self) -> None:
        await self._connection.listen(COMMITTED, self._wakeup.set)

    async def step(self) -> None:
        if not self._membership.leads("relay"):
            self._relay.forget()
            await rest()
            return
        started = time.monotonic()
        published = await self._relay.step()
        if started - self._checked_at > _RECHECK_SECONDS:
            self._checked_at = started
            await self.thread.run(self._mark)
            if not published:
                self._relay.forget()  # An idle relay would not notice that the stream was lost.
        if not self._relay.is_behind:
            pace = _STRAINED_PACE_SECONDS if self._membership.strained else _PACE_SECONDS
            pace = _AWAITED_PACE_SECONDS if self._is_awaited else pace
            await asyncio.sleep(pace - (time.monotonic() - started) if published else 0)
            await self._wakeup.wait(until_tick(_IDLE_TICKS))

    def _mark(self) -> None:
        """Retention can empty the stream, which then cannot say how far it had come."""
        if self._relay.last_id and self._relay.position != self._marked:
            self._read_models.set_bookmark(BOOKMARK, self._relay.last_id)
            self._marked = self._relay.position

    async def finish(self) -> None:
        while self._membership.leads("relay") and await self._relay.step():
            pass
        await self.thread.run(self._mark)
