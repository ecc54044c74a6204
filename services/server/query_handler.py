"""Answering queries from the database, off the event loop, in fair shares."""

import asyncio
import time
from collections.abc import Callable, Hashable
from inspect import iscoroutinefunction
from typing import Any, Final

import structlog
from msgspec import Struct
from msgspec.structs import replace

from ...domain.errors import Refusal
from ...domain.subjects import tokens_of
from ...projections.requests import AskPage
from ..messages.queries import QUERIES, Endpoint, models_read
from ..messages.replies import reply_room
from ..messages.requests import Reply, Request, answer, refuse
from ..runtime.jobs import Threads
from ..store import DamageError, StoreError
from .fair_shares import FairShares, sender_of
from .freshness import Freshness
from .queries.answers import answers
from .queries.sources import AsyncSources

MAX_WAITING: Final = 2000
MAX_COSTLY_WAITING: Final = 500
MAX_SENDER_WAITING: Final = 500
MAX_SENDER_COSTLY_WAITING: Final = 64
MAX_TURN_SECONDS: Final = 5
ANSWER_SECONDS: Final = 20
_BUSY: Final = "too many queries are waiting: send this one again"

log = structlog.get_logger()


class _Query(Struct, gc=False):
    request: Request
    endpoint: Endpoint
    read: Callable[..., Any]
    then: Callable[[Reply], None]
    arrived: float
    sender: Hashable
    work: int = 1


class _Lane:
    """A bulkhead: one class of query has its own threads and queue, so the costly cannot starve the cheap."""

    def __init__(self, name: str, limit: int, share: int, backlog: int) -> None:
        self.threads, self.turns = Threads(2, name), asyncio.Semaphore(2)
        self.shares = FairShares[_Query](share, backlog)
        self.limit, self.depth = limit, 0


class QueryHandler:
    """The read side of CQRS: waits for a query's read models, runs its endpoint, and gives the reply."""

    def __init__(self, sources: AsyncSources, *, may_project: bool) -> None:
        self._sources, self.freshness = sources, Freshness(sources, may_project=may_project)
        self._cheap = _Lane("query", MAX_WAITING, 16, MAX_SENDER_WAITING)
        self._costly = _Lane("costly query", MAX_COSTLY_WAITING, 1, MAX_SENDER_COSTLY_WAITING)
        self._answers = answers(sources.read_models.models)
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def busy(self) -> bool:
        return bool(self._cheap.depth or self._costly.depth)

    def submit(self, request: Request, then: Callable[[Reply], None], reply_to: bytes = b"") -> None:
        """Raises Refusal if there is no room for it."""
        endpoint, read = QUERIES[request.route.verb], self._answers.get(request.route.verb)
        if read is None:
            raise Refusal("not_offered", f"this backend was built without the query {endpoint.name}")
        lane = self._costly if endpoint.costly else self._cheap
        if lane.depth >= lane.limit:
            raise Refusal("busy", _BUSY, limit=lane.limit)
        query = _Query(request, endpoint, read, then, time.monotonic(), sender_of(request.route, reply_to))
        if lane.shares.admit(query, crowded=2 * lane.depth >= lane.limit):
            self._start(query, lane)
        lane.depth += 1

    def _start(self, query: _Query, lane: _Lane) -> None:
        task = asyncio.create_task(self._run(query, lane))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _run(self, query: _Query, lane: _Lane) -> None:
        subject = query.request.route.subject
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                reply = await self._in_turn(query, lane)
        except Refusal as refusal:
            reply = refuse(refusal)
        except TimeoutError:
            reply = refuse(Refusal("unavailable", f"no answer within {ANSWER_SECONDS} seconds"))
        except StoreError as error:
            log.warning("a query could not be answered", subject=subject, reason=str(error))
            reply = refuse(Refusal("unavailable", error.public))
        except Exception as error:
            log.exception("a query failed", subject=subject)
            why = str(error) if isinstance(error, DamageError) else "the query failed; the log has the cause"
            reply = refuse(Refusal("internal", why))
        lane.depth -= 1
        for held in lane.shares.release(query):
            self._start(held, lane)
        query.then(reply)

    async def _in_turn(self, query: _Query, lane: _Lane) -> Reply:
        deadline = query.arrived + MAX_TURN_SECONDS
        if time.monotonic() > deadline:
            raise Refusal("busy", _BUSY)
        if not query.request.body.stale:
            await self.freshness.wait(models_read(query.endpoint, query.request.body))
        if iscoroutinefunction(query.read):  # It waits for others, and must not hold a turn then.
            return await self._page(query, lane.threads)
        try:
            async with asyncio.timeout(deadline - time.monotonic()):
                await lane.turns.acquire()
        except TimeoutError:
            raise Refusal("busy", _BUSY) from None
        try:
            return await self._page(query, lane.threads)
        finally:
            lane.turns.release()

    async def _page(self, query: _Query, threads: Threads) -> Reply:
        """A page that does not fit in a message is read again, with fewer items."""
        room, ask, read = reply_room(self._sources.nats.max_payload), query.request.body, query.read
        sources = replace(self._sources, max_reply_bytes=room, in_thread=threads.run)
        _, _, *names = tokens_of(query.request.route.subject)

        def encoded() -> Reply:
            return answer(read(sources, ask, *names))

        while True:
            if iscoroutinefunction(read):
                reply = answer(await read(sources, ask, *names))
            else:
                reply = await threads.run(encoded)
            if len(reply.body) <= room or not isinstance(ask, AskPage) or ask.limit == 1:
                return reply
            ask = replace(ask, limit=max(1, int(0.9 * ask.limit * room / len(reply.body))))
