"""The bounded queue in front of the engine, and the thread that empties it one batch at a time."""

import asyncio
import threading
import time
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Final

import structlog
from msgspec import Struct

from ...domain.errors import Refusal
from ..messages.requests import Reply, Request, refuse
from .engine import Engine

MAX_BATCH: Final = 512
MAX_QUEUED_BYTES: Final = 32 * 2**20
MAX_WAIT_SECONDS: Final = 1.5
QUERY_SECONDS: Final = 2
STALL_SECONDS: Final = 3
BUSY: Final = refuse(Refusal("busy", "too many commands are waiting: send this one again"))
_STRAINED_BATCH: Final = 48
_TIMER_PLACES: Final = 1000
_TIDY_SECONDS: Final = 0.5
_STALLED: Final = refuse(Refusal("unavailable", "the database is not answering"))
_LATE: Final = refuse(Refusal("unavailable", f"the database did not answer within {QUERY_SECONDS} seconds"))
_BROKEN: Final = refuse(Refusal("internal", "the request failed; the log has the cause"))

log = structlog.get_logger()


class QueuedRequest(Struct, gc=False):
    """A request on its way. `then` gets the reply, as does `reply_to` if it is set."""

    request: Request
    reply_to: bytes = b""
    size: int = 0
    arrived: float = 0.0
    then: Callable[[Reply], None] | None = None
    answered: bool = False


Deliver = Callable[[list[tuple[QueuedRequest, Reply]]], None]


class EngineQueue:
    """Used from the event loop only. There is no timer to fill a batch: it is whatever has arrived."""

    def __init__(self, engine: Engine, limit: int, deliver: Deliver, on_batch: Callable[[int], None]) -> None:
        self.engine, self.limit = engine, limit
        self.depth = 0
        self.stalled = False
        self.on_trouble: Callable[[str], None] = lambda reason: None
        self._bytes = 0
        self._usual_batch = 0.0
        self._deliver, self._on_batch = deliver, on_batch
        self._waiting: SimpleQueue[QueuedRequest] = SimpleQueue()
        self._running: tuple[float, list[QueuedRequest]] | None = None
        self._loop = asyncio.get_running_loop()
        threading.Thread(target=self._work, name="engine", daemon=True).start()

    @property
    def is_full(self) -> bool:
        return self.depth >= self.limit or self._bytes > MAX_QUEUED_BYTES

    def is_strained(self) -> bool:
        """Batches grow only when commands arrive faster than they can be committed one by one."""
        return self.depth > 0 and self._usual_batch > _STRAINED_BATCH

    def submit(self, ticket: QueuedRequest) -> None:
        if self.stalled:
            raise Refusal("unavailable", _STALLED.message)
        # Timers are few, and clocks must run however busy the tables are.
        if self.is_full and (
            ticket.request.route.role != "timer" or self.depth >= self.limit + _TIMER_PLACES
        ):
            raise Refusal("busy", BUSY.message)
        self.depth += 1
        self._bytes += ticket.size
        self._waiting.put(ticket)
        if ticket.request.route.role == "query":
            self._loop.call_later(QUERY_SECONDS, self._finish, [ticket], [_LATE])

    def check_for_stall(self) -> None:
        """A frozen or slow database holds the thread up without an error, and callers need an answer."""
        running = self._running
        stalled = running is not None and time.monotonic() - running[0] > STALL_SECONDS
        if stalled and not self.stalled:
            log.error("commands are unavailable", reason=_STALLED.message)
        self.stalled = stalled
        if running and self.stalled:
            self._finish(running[1], [_STALLED] * len(running[1]))
            self._turn_away(_STALLED)
        elif running and running[1] and self.depth > 2 * MAX_BATCH:
            arrived = running[1][0].arrived
            if arrived and time.perf_counter() - arrived > MAX_WAIT_SECONDS:
                self._turn_away(BUSY)  # The backlog would outwait its callers.

    def _turn_away(self, reply: Reply) -> None:
        """Answer everything that is still undecided."""
        tickets = self._take([], self._waiting.qsize())
        self._finish(tickets, [reply] * len(tickets))

    def _fail(self, tickets: list[QueuedRequest], replies: list[Reply], seen: threading.Event) -> None:
        """What is waiting must not reach a database that may have changed before that has been checked."""
        try:
            self.on_trouble(replies[-1].message)
            self._finish(tickets, replies)
            self._turn_away(replies[-1])
        finally:
            seen.set()

    def _take(self, tickets: list[QueuedRequest], most: int) -> list[QueuedRequest]:
        try:
            while len(tickets) < most:
                tickets.append(self._waiting.get_nowait())
        except Empty:
            pass
        return tickets

    def _work(self) -> None:
        tidied = time.monotonic()
        while True:
            tickets = self._take([self._waiting.get()], MAX_BATCH)
            self._running = time.monotonic(), tickets
            try:
                replies = self.engine.run([ticket.request for ticket in tickets])
            except Exception:
                log.exception("a batch failed")
                replies = [_BROKEN] * len(tickets)
            if self._loop.is_closed():
                return
            if self.engine.trouble is not None:
                self._loop.call_soon_threadsafe(self._fail, tickets, replies, seen := threading.Event())
                seen.wait()
            else:
                self._loop.call_soon_threadsafe(self._finish, tickets, replies)
            if time.monotonic() - tidied > _TIDY_SECONDS and self.engine.trouble is None:
                self._running = time.monotonic(), []
                self.engine.tidy()
                tidied = time.monotonic()
            self._running = None

    def _finish(self, tickets: list[QueuedRequest], replies: list[Reply]) -> None:
        done = [pair for pair in zip(tickets, replies, strict=True) if not pair[0].answered]
        commands = 0
        for ticket, _ in done:
            ticket.answered = True
            self._bytes -= ticket.size
            commands += ticket.request.route.role not in ("query", "timer")
        self.depth -= len(done)
        if commands and replies[-1].code not in ("busy", "unavailable"):
            self._on_batch(commands)
        if done:
            self._usual_batch += (commands - self._usual_batch) / 8
        self._deliver(done)
