"""The bounded queue in front of the engine, and the thread that empties it one batch at a time."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from queue import Empty, SimpleQueue
from typing import Any, Final

import structlog
from msgspec import Struct

from ...domain.errors import Refusal
from ..engine.engine import BROKEN, Engine
from ..messages.requests import Deferred, Reply, Request, refuse
from ..messages.subjects import BODIES
from .fair_shares import CHEAP_WORK, FairShares, is_internal, sender_of

# Work is counted in plain commands, such as one bet. It is estimated from a request's size, and from
# what its sender's last one took.
MAX_BATCH: Final = 512
MAX_SHARE: Final = 32
MAX_BACKLOG: Final = 2048
_REQUEST_BYTES_PER_WORK: Final = 128
_CROWDED_BYTES: Final = 2 * 2**20

MAX_QUEUED_BYTES: Final = 32 * 2**20
MAX_WAIT_SECONDS: Final = 1.5
QUERY_SECONDS: Final = 2
STALL_SECONDS: Final = 3
BUSY: Final = refuse(Refusal("busy", "too many requests are waiting: send this one again"))
_STRAINED_BATCH: Final = 48
_INTERNAL_PLACES: Final = 1000
_TIDY_SECONDS: Final = 0.5
_STALLED: Final = refuse(Refusal("unavailable", "the database is not answering"))
_LATE: Final = refuse(Refusal("unavailable", f"the database did not answer within {QUERY_SECONDS} seconds"))

log = structlog.get_logger()


class QueuedRequest(Struct, gc=False):
    """A request on its way. `then` gets the reply, as does `reply_to` if it is set."""

    request: Request
    reply_to: bytes = b""
    size: int = 0
    arrived: float = 0.0
    then: Callable[[Reply], None] | None = None
    if_deferred: Callable[[Any], None] | None = None  # Gets a Deferred, and then owes the caller a reply.
    answered: bool = False
    # The queue's own notes.
    sender: Hashable = None
    work: int = 1
    queued_at: float = 0.0
    released: bool = False


Deliver = Callable[[list[tuple[QueuedRequest, Reply]]], None]
OnBatch = Callable[[int], None]  # Hears how many commands were decided together.
OnTrouble = Callable[[str], None]


class RequestQueue:
    """Admission control and batching for group commit: a batch is whatever has arrived, in fair shares.

    It has no thread, and no time but `now`. Whoever drives it calls `take`, runs the batch, and calls
    `finish` or `fail`. `take` may be called from a second thread; nothing else may.
    """

    def __init__(
        self, limit: int, deliver: Deliver, on_batch: OnBatch, on_trouble: OnTrouble, now: Callable[[], float]
    ) -> None:
        self.limit, self.on_trouble = limit, on_trouble
        self._deliver, self._on_batch, self._clock = deliver, on_batch, now
        self.depth = 0
        self.stalled = False
        self._bytes = 0
        self._usual_batch = 0.0
        self._shares = FairShares[QueuedRequest](min(MAX_SHARE, limit // 4), MAX_BACKLOG)
        self._line: SimpleQueue[QueuedRequest] = SimpleQueue()
        self._queries: deque[QueuedRequest] = deque()
        self._running: tuple[float, list[QueuedRequest]] | None = None

    @property
    def is_full(self) -> bool:
        return self.depth >= self.limit or self._bytes > MAX_QUEUED_BYTES

    def is_strained(self) -> bool:
        """Batches grow only when commands arrive faster than they can be committed one by one."""
        return self.depth > 0 and self._usual_batch > _STRAINED_BATCH

    def submit(self, queued: QueuedRequest) -> None:
        """Raises Refusal if there is no room for it."""
        route = queued.request.route
        if self.stalled:
            raise Refusal("unavailable", _STALLED.message)
        # The worker's own requests are few, and clocks must run however busy the tables are.
        if self.is_full and (not is_internal(route) or self.depth >= self.limit + _INTERNAL_PLACES):
            raise Refusal("busy", BUSY.message)
        queued.sender, queued.queued_at = sender_of(route, queued.reply_to), self._clock()
        queued.work = 1 + queued.size // _REQUEST_BYTES_PER_WORK
        if route.role == "query" and getattr(queued.request.body, "allowed", False):
            queued.work += CHEAP_WORK // 2  # It tries every bet in the rulebook.
        crowded = 2 * self.depth >= self.limit or self._bytes >= _CROWDED_BYTES
        if self._shares.admit(queued, crowded=crowded):
            self._line.put(queued)
        self.depth += 1
        self._bytes += queued.size
        if route.role == "query":
            self._queries.append(queued)

    def take(self, *, wait: bool = False) -> list[QueuedRequest]:
        """The next batch."""
        batch = [self._line.get()] if wait else []
        work = sum(queued.work for queued in batch)
        while work < MAX_BATCH and (queued := self._next_in_line()):
            batch.append(queued)
            work += queued.work
        self._running = (self._clock(), batch) if batch else None
        return batch

    def finish(self, batch: list[QueuedRequest], replies: Sequence[Reply | Deferred]) -> None:
        commands = sum(queued.request.route.role in BODIES for queued in batch)
        if commands and replies[-1].code != "unavailable":
            self._on_batch(commands)
        self._usual_batch += (commands - self._usual_batch) / 8
        self._release(list(zip(batch, replies, strict=True)))

    def fail(self, batch: list[QueuedRequest], replies: Sequence[Reply | Deferred]) -> None:
        """The engine is in trouble. What waits must not reach a database that may have been replaced."""
        refusal = replies[-1]
        assert isinstance(refusal, Reply)
        self.on_trouble(refusal.message)
        self.finish(batch, replies)
        self._turn_away(refusal)

    def check_for_stall(self) -> None:
        """Call it often. A frozen database holds a batch up without an error, and callers need an answer."""
        now, running = self._clock(), self._running
        stalled = running is not None and now - running[0] > STALL_SECONDS
        if stalled and not self.stalled:
            log.error("commands are unavailable", reason=_STALLED.message)
        self.stalled = stalled
        if running and stalled:
            self._release([(queued, _STALLED) for queued in running[1]])
            self._turn_away(_STALLED)
        elif running and self._is_far_behind(running[1]):
            self._turn_away(BUSY)  # The backlog would outwait its callers.
        queries = self._queries
        while queries and (queries[0].answered or now - queries[0].queued_at > QUERY_SECONDS):
            # Behind one slow batch the database is the cause. Behind many quick ones, the load is.
            slow = running is not None and now - running[0] > QUERY_SECONDS / 2
            self._answer([(queries.popleft(), _LATE if slow else BUSY)])

    def _is_far_behind(self, batch: list[QueuedRequest]) -> bool:
        """Whether the batch in hand waited too long, and a long line is behind it."""
        if not batch or self._line.qsize() <= MAX_BATCH // 2:
            return False
        return self._clock() - max(queued.queued_at for queued in batch) > MAX_WAIT_SECONDS

    def _next_in_line(self) -> QueuedRequest | None:
        try:
            return self._line.get_nowait()
        except Empty:
            return None

    def _turn_away(self, reply: Reply) -> None:
        """Answer everything that is still undecided."""
        self._release([(queued, reply) for queued in iter(self._next_in_line, None)], held_get=reply)

    def _release(
        self, done: list[tuple[QueuedRequest, Reply | Deferred]], held_get: Reply | None = None
    ) -> None:
        """Answer these, and let their senders' next requests join the line."""
        now = self._clock()
        for queued, reply in done:  # It grows by the held requests that are turned away.
            if queued.released:  # By a stall, while its batch was still running.
                continue
            queued.released = True
            for held in self._shares.release(queued, reply.work):
                if held_get or reply.code == "unavailable":
                    done.append((held, held_get or reply))
                elif now - held.queued_at > MAX_WAIT_SECONDS:
                    done.append((held, BUSY))
                else:
                    self._line.put(held)
        self._answer(done)

    def _answer(self, done: list[tuple[QueuedRequest, Reply | Deferred]]) -> None:
        done = [pair for pair in done if not pair[0].answered]
        self.depth -= len(done)
        replies = []
        for queued, result in done:
            queued.answered = True
            self._bytes -= queued.size
            if isinstance(result, Reply):
                replies.append((queued, result))
            elif queued.if_deferred:
                queued.if_deferred(result)
        if done:
            self._deliver(replies)


class EngineQueue(RequestQueue):
    """A RequestQueue for the event loop, whose batches run on the engine's own thread."""

    def __init__(
        self, engine: Engine, limit: int, deliver: Deliver, on_batch: OnBatch, on_trouble: OnTrouble
    ) -> None:
        super().__init__(limit, deliver, on_batch, on_trouble, time.monotonic)
        self.engine = engine
        self._loop = asyncio.get_running_loop()
        self._handed_over: SimpleQueue[None] = SimpleQueue()
        threading.Thread(target=self._work, name="engine", daemon=True).start()

    def _work(self) -> None:
        tidied = time.monotonic()
        while True:
            batch = self.take(wait=True)
            try:
                replies = self.engine.run([queued.request for queued in batch])
            except Exception:
                log.exception("a batch failed")
                replies = [BROKEN] * len(batch)
            if self._loop.is_closed():
                return
            # Wait for the loop. The next batch would keep the interpreter's lock, and these replies with it.
            # And after a failure, nothing more may be taken until the loop has closed the gate.
            self._running = None
            self._loop.call_soon_threadsafe(self._hand_over, batch, replies)
            self._handed_over.get()
            if time.monotonic() - tidied > _TIDY_SECONDS and self.engine.trouble is None:
                self._running = time.monotonic(), []
                self.engine.tidy()
                self._running, tidied = None, time.monotonic()

    def _hand_over(self, batch: list[QueuedRequest], replies: Sequence[Reply | Deferred]) -> None:
        try:
            (self.finish if self.engine.trouble is None else self.fail)(batch, replies)
        finally:
            self._loop.call_soon(self._handed_over.put, None)  # After the connection has written them.
