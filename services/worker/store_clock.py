"""The time that every worker on a store decides by."""

from collections.abc import Callable
from typing import Final

from ...domain.clock import Time, later
from ..runtime.clock import LEAP_SECONDS, SteadyClock, elapsed
from ..runtime.clock import now as wall_clock
from ..store import EventStore
from ..store.event_store import decode_entry

_LOOK_BACK: Final = (100, 10_000, 1_000_000)  # Positions: the log may end in a long run of receipts.


def last_event_time(store: EventStore) -> Time:
    """When the last event of a table or an account happened, or "" if there is none. Blocks."""
    head = store.head()
    for span in _LOOK_BACK:
        after, last = max(0, head - span), None
        while entries := store.entries(after, 1000, head):
            after, last = entries[-1][0], entries[-1]
        if last:
            return decode_entry(last).at
    return ""


class StoreClock:
    """A SteadyClock, anchored through the store's heartbeat. Its only I/O is on `store`, and blocks."""

    def __init__(
        self,
        store: EventStore,
        *,
        test: bool = False,
        wall: Callable[[], Time] = wall_clock,
        monotonic: Callable[[], float] = elapsed,
    ) -> None:
        self._store, self._test, self._wall, self._monotonic = store, test, wall, monotonic
        self.steady = SteadyClock(wall(), monotonic)  # For the event loop, which must not block.

    def start(self, peers_time: Time | None, *, reset: bool = False) -> None:
        """Take the time of the workers that are running. Only a cold start believes the wall clock.

        Even that starts no earlier than the last event, unless `reset`.
        """
        store = self._store
        if peers_time is None:
            start = max(self._reference(), "" if reset else last_event_time(store))
            if (reset or not self._test) and store.last_pulse() > later(start, LEAP_SECONDS):
                store.move_clock(start)  # A fast clock wrote that heartbeat.
        self.steady = SteadyClock(peers_time or start, self._monotonic)
        self._catch_up()

    def now(self) -> Time:
        if self._test:  # Any worker may just have advanced it.
            self._catch_up()
        return self.steady.now()

    def sync(self) -> float:
        """Call it every few seconds. Gives the seconds by which the wall clock is ahead."""
        self._catch_up()
        return 0 if self._test else self.steady.steer(self._reference())

    def advance(self, seconds: float) -> None:
        """For a test store: every worker's next decision is this much later, with no outage between."""
        self._store.move_clock(later(self.now(), seconds))
        self._catch_up()

    def _catch_up(self) -> None:
        if heartbeat := self._store.last_pulse():
            self.steady.observe(heartbeat)

    def _reference(self) -> Time:
        """Of two clocks, the earlier: time that is behind can catch up, but it can never go back."""
        database = self._store.database_time()
        return min(filter(None, (database, self._wall())))
