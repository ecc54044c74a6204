"""What one caller may use: requests a second, and open feeds. A caller is a player, or else an address."""

import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Final

from .errors import Denial

MAX_CALLERS: Final = 100_000
MAX_FEEDS_EACH: Final = 32
BURST_SECONDS: Final = 4


class RateLimiter:
    """A token bucket for each caller. Past MAX_CALLERS the one that was quiet longest is forgotten."""

    def __init__(self, rate: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._rate, self._burst, self._clock = rate, rate * BURST_SECONDS, clock
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def spend(self, caller: str, cost: int = 1) -> None:
        now = self._clock()
        tokens, then = self._buckets.pop(caller, (self._burst, now))
        tokens = min(self._burst, tokens + (now - then) * self._rate)
        allowed = tokens >= 1  # A costly request may overdraw, so that it passes at any rate.
        self._buckets[caller] = tokens - cost if allowed else tokens, now
        if len(self._buckets) > MAX_CALLERS:
            self._buckets.popitem(last=False)
        if not allowed:
            message = f"the limit is {self._rate} requests a second: slow down"
            raise Denial("too_many_requests", message, {"limit": self._rate})


class FeedSlots:
    """Feeds may take three quarters of the connections and spectators half, so that players can still act."""

    def __init__(self, connections: int) -> None:
        self._most, self._most_for_spectators = connections * 3 // 4, connections // 2
        self._open = 0
        self._by_caller: Counter[str] = Counter()

    @contextmanager
    def taken(self, caller: str, *, spectator: bool) -> Iterator[None]:
        if self._by_caller[caller] >= MAX_FEEDS_EACH:
            message = f"one caller may have {MAX_FEEDS_EACH} feeds open"
            raise Denial("too_many_requests", message, {"limit": MAX_FEEDS_EACH})
        if self._open >= (self._most_for_spectators if spectator else self._most):
            raise Denial("busy", "this gateway has no room for another feed")
        self._open += 1
        self._by_caller[caller] += 1
        try:
            yield
        finally:
            self._open -= 1
            self._by_caller[caller] -= 1
            if not self._by_caller[caller]:
                del self._by_caller[caller]
