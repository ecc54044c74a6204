"""The time that every worker on a store decides by, and how the workers keep it together."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Final

import structlog
from nats.errors import Error as NatsError

from ...domain.clock import Time, later, seconds_between
from ..bus.connection import Connection, frame, is_inbox
from ..bus.membership import INTERNAL
from ..runtime.clock import LEAP_SECONDS, MAX_LEAP_SECONDS, SteadyClock, elapsed
from ..runtime.clock import now as wall_clock
from ..runtime.jobs import Job, rest
from ..runtime.readiness import Readiness
from ..store import EventStore
from ..store.event_store import decode_entry

_TIME: Final = INTERNAL + "time."
_ASK_SECONDS: Final = 1

log = structlog.get_logger()


def last_event_time(store: EventStore) -> Time:
    """When the last event of a table or an account happened, or "" if there is none. Blocks."""
    last = store.last_event()
    return decode_entry(last).at if last else ""


@dataclass
class StoreClock:
    """A SteadyClock, anchored through the store's heartbeat. Its only I/O is on `store`, and blocks."""

    store: EventStore
    test: bool = False
    wall: Callable[[], Time] = wall_clock
    monotonic: Callable[[], float] = elapsed

    def __post_init__(self) -> None:
        self.steady = SteadyClock(self.wall(), self.monotonic)  # For the event loop, which must not block.

    def start(self, peers_time: Time | None, *, reset: bool = False) -> None:
        """Take the time of the workers that are running. Only a cold start believes the wall clock.

        Even that starts no earlier than the last event, unless `reset`, or a fast clock dated that event.
        """
        store = self.store
        if peers_time is None:
            wall = self._reference()
            start = wall if reset else max(wall, self._reached(wall))
            if (reset or not self.test) and store.last_pulse() > later(start, LEAP_SECONDS):
                store.move_clock(start)  # A fast clock wrote that heartbeat.
        self.steady = SteadyClock(peers_time or start, self.monotonic)
        self.catch_up()

    def _reached(self, wall: Time) -> Time:
        """The time that a cold start must not go back from."""
        last = last_event_time(self.store)
        if self.test or last <= later(wall, MAX_LEAP_SECONDS):
            return last
        outage, heartbeat = self.store.outage(), self.store.last_pulse()
        if outage.began <= wall < outage.ended:  # A start leapt from before now to days ahead.
            return wall
        is_put_right = heartbeat and later(heartbeat, MAX_LEAP_SECONDS) < last
        return heartbeat if is_put_right else last

    def roughly_now(self) -> Time:
        """For the event loop, which must not wait for the store."""
        return self.steady.now()

    def wall_if_behind(self) -> Time:
        """The machine's own time if the store's is ahead of it, and otherwise ""."""
        wall = self.wall()
        return wall if not self.test and seconds_between(wall, self.steady.now()) > LEAP_SECONDS else ""

    def now(self) -> Time:
        if self.test:  # Any worker may just have advanced it.
            self.catch_up()
        return self.steady.now()

    def sync(self) -> float:
        """Call it every few seconds. Gives the seconds by which the wall clock is ahead."""
        self.catch_up()
        return 0 if self.test else self.steady.steer(self._reference())

    def advance(self, seconds: float) -> None:
        """For a test store: every worker's next decision is this much later, with no outage between."""
        self.store.move_clock(later(self.now(), seconds))
        self.catch_up()

    def catch_up(self) -> None:
        """Call it after each beat. A later leap over our beat is an outage, but an earlier one is not."""
        if heartbeat := self.store.last_pulse():
            self.steady.observe(heartbeat)

    def _reference(self) -> Time:
        """Of two clocks, the earlier: time that is behind can catch up, but it can never go back."""
        database = self.store.database.server_time()
        return min(filter(None, (database, self.wall())))


@dataclass
class ClockRunner(Job):
    """Starts the clock from a running worker's, and then keeps it in step with the rest.

    The heartbeat alone would do, but it is a moment old when it is read, and a message is not.
    """

    name, stuck_seconds = "the clock", 10
    clock: StoreClock
    connection: Connection
    readiness: Readiness
    reset: bool
    _is_off: bool = False

    async def start(self) -> None:
        epochs = (await self.thread.run(self.clock.store.identity)).epochs
        self._subject = _TIME + (epochs[-1].store if epochs else "new")
        told = None
        with suppress(NatsError):
            told = (await self.connection.ask(self._subject, b"", _ASK_SECONDS)).decode()
        await self.thread.run(lambda: self.clock.start(told, reset=self.reset))
        await self.connection.listen(self._subject, self._hear)

    def _hear(self, _subject: bytes, reply: bytes, body: bytes, _headers: bytes) -> None:
        if not is_inbox(reply):
            self.clock.steady.observe(body.decode())
        elif not self.readiness.halted:  # A stray worker's time is no more to be trusted than its store.
            self.connection.send(frame(reply, self.clock.steady.now().encode()))

    async def step(self) -> None:
        if not self.readiness.halted:
            self.connection.tell(self._subject, self.clock.steady.now().encode())
        gap = await self.thread.run(self.clock.sync)
        was_off, self._is_off = self._is_off, abs(gap) > LEAP_SECONDS
        if self._is_off and not was_off:
            log.warning("the wall clock is not the store's time: run `craps doctor`", ahead_seconds=int(gap))
        elif was_off and not self._is_off:
            log.info("the wall clock agrees with the store's time again")
        await rest(6)
