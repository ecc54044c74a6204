"""craps.services.guard, as released. It compares the stream's events with the store's, and claims nothing."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from ...services.relay.fence import log
from ...services.relay.outbox import EventStream, MismatchError, StreamError, lag_seconds, published_through
from ...services.store import EventStore

__all__ = ["Guard", "lag_seconds", "log"]


class Guard:
    def __init__(self, store: EventStore, stream: EventStream, close: Callable[[str | None], None]) -> None:
        self._store, self._stream, self._close = store, stream, close
        self._doubted, self._position = asyncio.Event(), 0
        self.mismatch: str | None = None
        self.relay_lag_seconds = 0.0

    def doubt(self, reason: str) -> None:
        self._close(self.mismatch or reason)
        self._doubted.set()

    async def check(self) -> bool:
        self._doubted.clear()
        asked = True
        try:
            tail = await self._stream.tail()
            self._position, self.mismatch = (
                await asyncio.to_thread(published_through, self._store, tail),
                None,
            )
        except StreamError:
            asked = False
        except MismatchError as error:
            self.mismatch = str(error)
        if not self._doubted.is_set():
            self._close(self.mismatch)
        self.relay_lag_seconds = await asyncio.to_thread(lag_seconds, self._store, self._position)
        return asked

    async def step(self) -> None:
        await self.check()
        await asyncio.sleep(0.1)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._doubted.wait(), 1)
