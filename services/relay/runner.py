"""The relay role: keeps the stream up to date."""

import asyncio
import time
from typing import Final

from ..bus.membership import Membership
from ..runtime.jobs import Job
from ..runtime.threads import Threads
from ..store import EventStore, ReadModelStore
from . import outbox
from .outbox import EventStream, Relay

BOOKMARK: Final = "relay"
_RELAY_SECONDS: Final = 0.03
_RETRY_SECONDS: Final = 0.25
_RECHECK_SECONDS: Final = 1.0


class RelayRunner(Job):
    name, role = "the relay", "relay"

    def __init__(
        self, store: EventStore, views: ReadModelStore, stream: EventStream, peers: Membership
    ) -> None:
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
        if published < outbox.BATCH_EVENTS:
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
