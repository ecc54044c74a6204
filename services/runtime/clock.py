"""The machine's wall clock, and a steady clock that no step of it can move."""

import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Final

from ...domain.clock import Time, as_time

PATIENCE_SECONDS: Final = 15 * 60  # How long the wall clock must disagree before it is believed.
LEAP_SECONDS: Final = 15  # A leap is longer than the shortest outage, so it gives every round its time back.
MAX_LEAP_SECONDS: Final = 86_400  # A leap cannot be undone, so a longer one is left to the operator.
_AGREED_SECONDS: Final = 0.2  # More than the slow rate loses between two calls of `steer`.
_SAME_GAP_SECONDS: Final = 2
_FAST: Final = 1.0005  # As NTP slews. A slow clock costs nobody a stake, so it may differ by more.
_SLOW: Final = 0.95


def now() -> Time:
    """By the wall clock, which can step. Decisions use a SteadyClock."""
    return as_time(datetime.now(UTC))


def elapsed() -> float:
    """Monotonic seconds. On Linux they go on while the machine is suspended."""
    return time.clock_gettime(time.CLOCK_BOOTTIME) if hasattr(time, "CLOCK_BOOTTIME") else time.monotonic()


class SteadyClock:
    """A hybrid clock: an anchor plus monotonic time. It never runs backwards, and does no I/O.

    As with a Lamport clock, workers agree by each adopting any later time that they hear of.
    """

    def __init__(self, start: Time, monotonic: Callable[[], float] = elapsed) -> None:
        self._monotonic, self._lock = monotonic, threading.Lock()
        self._anchor, self._anchored_at, self._rate = datetime.fromisoformat(start), monotonic(), 1.0
        self._gap, self._gap_since = 0.0, monotonic()

    def now(self) -> Time:
        with self._lock:
            return as_time(self._read(self._monotonic()))

    def observe(self, reached: Time) -> None:
        """Another worker's clock has shown this time."""
        moment = datetime.fromisoformat(reached)
        with self._lock:
            if moment > self._read(tick := self._monotonic()):
                self._anchor, self._anchored_at = moment, tick

    def steer(self, wall: Time) -> float:
        """Follow the wall clock, but only a difference that has lasted. Call it every few seconds.

        Gives the seconds by which the wall clock is ahead.
        """
        target = datetime.fromisoformat(wall)
        with self._lock:
            tick = self._monotonic()
            self._anchor, self._anchored_at, self._rate = self._read(tick), tick, 1.0
            gap = (target - self._anchor).total_seconds()
            if abs(gap) < _AGREED_SECONDS or abs(gap - self._gap) > _SAME_GAP_SECONDS or gap * self._gap < 0:
                self._gap_since = tick
            elif tick - self._gap_since >= PATIENCE_SECONDS:
                if gap < 0:
                    self._rate = _SLOW
                elif gap <= LEAP_SECONDS:
                    self._rate = _FAST
                elif gap <= MAX_LEAP_SECONDS:
                    self._anchor = target
            self._gap = gap
            return gap

    def _read(self, tick: float) -> datetime:
        return self._anchor + timedelta(seconds=(tick - self._anchored_at) * self._rate)
