"""Keeping the workers' clocks together."""

from contextlib import suppress
from typing import Final

import structlog
from nats.errors import Error as NatsError

from ..bus.connection import Connection, frame, is_inbox
from ..bus.membership import INTERNAL
from ..runtime.clock import LEAP_SECONDS
from ..runtime.jobs import Job, rest
from ..runtime.readiness import Readiness
from ..runtime.threads import Threads
from ..store import EventStore
from .store_clock import StoreClock

_TIME: Final = INTERNAL + "time."
_ASK_SECONDS: Final = 1

log = structlog.get_logger()


class ClockRunner(Job):
    """Starts the clock from a running worker's, and then keeps it in step with the rest.

    The heartbeat alone would do, but it is a moment old when it is read, and a message is not.
    """

    name, stuck_seconds = "the clock", 10

    def __init__(
        self,
        clock: StoreClock,
        store: EventStore,
        connection: Connection,
        readiness: Readiness,
        *,
        reset: bool,
    ) -> None:
        self._clock, self._store, self._connection, self._reset = clock, store, connection, reset
        self._readiness = readiness
        self._thread = Threads(1, "clock")
        self._subject = ""
        self._is_off = False

    async def start(self) -> None:
        epochs = (await self._thread.run(self._store.identity)).epochs
        self._subject = _TIME + (epochs[-1].store if epochs else "new")
        told = None
        with suppress(NatsError):
            told = (await self._connection.ask(self._subject, b"", _ASK_SECONDS)).decode()
        await self._thread.run(lambda: self._clock.start(told, reset=self._reset))
        await self._connection.listen(self._subject, self._hear)

    def _hear(self, _subject: bytes, reply: bytes, body: bytes, _headers: bytes) -> None:
        if not is_inbox(reply):
            self._clock.steady.observe(body.decode())
        elif not self._readiness.halted:  # A stray worker's time is no more to be trusted than its store.
            self._connection.send(frame(reply, self._clock.steady.now().encode()))

    async def step(self) -> None:
        if not self._readiness.halted:
            self._connection.tell(self._subject, self._clock.steady.now().encode())
        gap = await self._thread.run(self._clock.sync)
        if self._is_off != (abs(gap) > LEAP_SECONDS):
            self._is_off = not self._is_off
            if self._is_off:
                log.warning(
                    "the wall clock is not the store's time: run `craps doctor`", ahead_seconds=round(gap)
                )
            else:
                log.info("the wall clock agrees with the store's time again")
        await rest(6)
