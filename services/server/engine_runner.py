"""The commands role: the engine behind its queue, and the watch on both."""

import asyncio
from typing import Final

from ...domain.errors import Refusal
from ...projections.requests import Ask
from ..bus.connection import Connection
from ..bus.membership import COMMITTED, Membership
from ..engine import Engine
from ..messages.requests import Reply, Request, Route
from ..runtime.jobs import Job, rest
from ..runtime.readiness import Readiness
from .queue import EngineQueue, QueuedRequest
from .responder import Responder

_WATCH_SECONDS: Final = 0.1
_HEALTH: Final = Request(Route("", "query", "health"), Ask())


class EngineRunner(Job):
    """The gate to the engine: it admits requests only while the store is known to be the right one."""

    name, role = "the engine", "commands"

    def __init__(
        self,
        engine: Engine,
        limit: int,
        responder: Responder,
        connection: Connection,
        membership: Membership,
        readiness: Readiness,
    ) -> None:
        self._responder, self._connection = responder, connection
        self._membership, self._readiness = membership, readiness
        on_batch = responder.counts.batch_size.observe
        self.queue = EngineQueue(engine, limit, self._deliver, on_batch, readiness.doubt)
        self._echoes = self._appends = 0

    @property
    def busy(self) -> bool:
        return self.queue.depth > 0

    def is_full(self) -> bool:
        return self.queue.is_full and not self.queue.stalled

    def submit(self, queued: QueuedRequest) -> None:
        """Raises Refusal if it cannot be taken."""
        if refusal := self._readiness.refusal:
            raise Refusal("unavailable", refusal)
        self.queue.submit(queued)

    def ask(self, request: Request) -> "asyncio.Future[Reply]":
        """Run a request of the worker's own. Raises Refusal if it cannot be taken."""
        future: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self.submit(QueuedRequest(request, then=lambda it: None if future.done() else future.set_result(it)))
        return future

    def _deliver(self, done: list[tuple[QueuedRequest, Reply]]) -> None:
        if (appends := self.queue.engine.counts.appends) != self._appends:
            self._appends = appends
            self._connection.tell(COMMITTED)
        self._responder.deliver(done)

    async def step(self) -> None:
        queue, readiness = self.queue, self._readiness
        await (asyncio.sleep(_WATCH_SECONDS) if self.busy or readiness.reason else rest(2))
        queue.check_for_stall()
        fault = "the database is not answering" if queue.stalled else queue.engine.trouble
        readiness.report(self.name, fault, stops=self.role)
        readiness.strained = queue.is_strained()
        # An idle engine writes the store's heartbeat only while NATS is seen to work: else it is an outage.
        echoed, self._echoes = self._membership.echoes > self._echoes, self._membership.echoes
        if echoed and not (queue.depth or queue.stalled or readiness.refusal):
            queue.submit(QueuedRequest(_HEALTH))
