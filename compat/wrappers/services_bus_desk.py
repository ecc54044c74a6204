"""craps.services.bus.desk, as released."""

import asyncio
from collections.abc import Callable

from ...services.bus.connection import Connection
from ...services.bus.membership import Membership
from ...services.engine import Engine
from ...services.queries.endpoint import Sources
from ...services.queries.handler import QueryHandler
from ...services.runtime.readiness import HISTORY, Readiness
from ...services.telemetry.counts import RequestCounts
from ...services.worker.dispatcher import QUEUE_GROUP, TICKS, Dispatcher
from ...services.worker.engine_runner import EngineRunner
from ...services.worker.responder import Responder

__all__ = ["QUEUE_GROUP", "TICKS", "Desk"]


class _Told(Readiness):
    def __init__(self, desk: "Desk") -> None:
        super().__init__()
        self._desk = desk

    def doubt(self, reason: str) -> None:
        self._desk.on_trouble(reason)


class Desk(Dispatcher):
    def __init__(
        self,
        connection: Connection,
        peers: Membership,
        engine: Engine,
        sources: Sources,
        tally: RequestCounts,
        limit: int,
    ) -> None:
        readiness, responder = _Told(self), Responder(connection, tally)
        self._runner = runner = EngineRunner(engine, limit, responder, connection, peers, readiness)
        self.queue, self.answerer = runner.queue, QueryHandler(sources, connection, runner.ask)
        self.on_trouble: Callable[[str], None] = lambda reason: None
        super().__init__(connection, peers, readiness, responder, runner, self.answerer, limit)

    @property
    def closed(self) -> str | None:
        return self._readiness.refusal

    @closed.setter
    def closed(self, reason: str | None) -> None:
        self._readiness.report(HISTORY, reason)

    @property
    def ready(self) -> bool:
        return not self.why_not_ready

    @property
    def why_not_ready(self) -> str:
        return self._readiness.reason or ""

    def pulse(self) -> None:
        """`watch` does this by itself."""

    async def watch(self) -> None:
        while True:
            await asyncio.gather(self.step(), self._runner.step())
