"""Comparing the stream with the store. A stream that is ahead means that revealed seeds could roll again."""

import asyncio
import time
from contextlib import suppress
from typing import Final

import structlog

from ...domain.clock import seconds_between
from ..runtime.clock import now
from ..runtime.jobs import Job
from ..runtime.readiness import HISTORY, Readiness
from ..runtime.threads import Threads
from ..store import EventStore
from ..store.event_store import decode_entry
from .outbox import EventStream, MismatchError, StreamError, published_through

_CHECK_SECONDS: Final = 1.0
_FIRST_CHECK_SECONDS: Final = 5  # A new NATS cluster may still be choosing its leader.

log = structlog.get_logger()


def lag_seconds(store: EventStore, position: int) -> float:
    """The age of the first event after this position."""
    waiting = store.entries(position, 1)
    return max(0.0, seconds_between(decode_entry(waiting[0]).at, now())) if waiting else 0.0


class RollbackDetector(Job):
    """Refuses commands while the stream has events that the store lacks."""

    name = "the check of the stream"

    def __init__(self, store: EventStore, stream: EventStream, readiness: Readiness) -> None:
        self._store, self._stream, self._readiness = store, stream, readiness
        self._thread = Threads(1, "guard")
        self._doubted = readiness.doubted
        self._position: int | None = None
        self.mismatch: str | None = None
        self.relay_lag_seconds = 0.0

    async def start(self) -> None:
        deadline = time.monotonic() + _FIRST_CHECK_SECONDS
        while not await self.check() and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.2)

    async def check(self) -> bool:
        """False if JetStream could not be asked. It only carries copies, so that stops no commands."""
        self._doubted.clear()
        try:
            tail = await self._stream.tail()
            self._position = await self._thread.run(lambda: published_through(self._store, tail))
            self.mismatch, asked = None, True
        except StreamError:
            asked = False
        except MismatchError as error:
            if self.mismatch is None:
                log.error("commands are refused", reason=str(error))
            self.mismatch, asked = str(error), True
        if not self._doubted.is_set():
            self._readiness.report(HISTORY, self.mismatch, stops="commands")
        self.relay_lag_seconds = await self._thread.run(lambda: lag_seconds(self._store, self._position or 0))
        return asked

    async def step(self) -> None:
        await self.check()
        await asyncio.sleep(0.1)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._doubted.wait(), _CHECK_SECONDS)
