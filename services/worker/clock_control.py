"""`test.clock.advance`: moving a test store's clock, and doing what falls due on the way."""

import asyncio
from dataclasses import dataclass
from typing import Final

import msgspec
import structlog

from ...domain.clock import Time, seconds_between
from ...domain.errors import Refusal
from ..engine.engine import BROKEN
from ..followers.timers import Scheduler
from ..messages.requests import Reply, Request, Tick, refuse, tick_request
from ..messages.subjects import AdvanceClock, ClockReply
from ..runtime.jobs import Threads
from ..server.engine_runner import EngineRunner
from ..server.freshness import Freshness
from ..server.ports import Commands
from ..server.queue import BUSY, QueuedRequest
from ..server.responder import Responder
from ..store import StoreError
from .clock import StoreClock

MAX_ADVANCES: Final = 100
_LEAST_STEP_SECONDS: Final = 1  # Deadlines that are closer together are met in one step.

log = structlog.get_logger()


@dataclass
class ClockControl:
    """A decorator for the worker's commands, which takes out those that advance the clock.

    The engine fixes the time to reach, in a receipt, so a repeated id goes to the same time and no further.
    The clock then steps from deadline to deadline, and a long advance does what a long wait would.
    """

    commands: Commands
    engine: EngineRunner
    responder: Responder
    clock: StoreClock
    scheduler: Scheduler
    freshness: Freshness

    def __post_init__(self) -> None:
        self._thread, self._turn = Threads(1, "test clock"), asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def busy(self) -> bool:
        return bool(self._tasks) or self.commands.busy

    def submit(self, queued: QueuedRequest) -> None:
        if type(queued.request.body) is not AdvanceClock:
            return self.commands.submit(queued)
        if len(self._tasks) >= MAX_ADVANCES:
            raise Refusal("busy", BUSY.message)
        task = asyncio.create_task(self._answer(queued))
        self._tasks.add(task)
        return task.add_done_callback(self._tasks.discard)

    async def _answer(self, queued: QueuedRequest) -> None:
        try:
            async with self._turn:
                reply = await self._advance(queued.request)
        except Refusal as refusal:
            reply = refuse(refusal)
        except StoreError:
            reply = refuse(Refusal("unavailable", "the database is unavailable"))
        except Exception:
            log.exception("the clock could not be advanced")
            reply = BROKEN
        self.responder.deliver([(queued, reply)])

    async def _advance(self, request: Request) -> Reply:
        reply = await self.engine.ask(request)
        if reply.code is None:
            target = msgspec.json.decode(reply.body, type=ClockReply).now
            await self._do_what_is_due()
            while await self._thread.run(self._step_towards, target):
                await self._do_what_is_due()
        return reply

    def _step_towards(self, target: Time) -> bool:
        left = seconds_between(self.clock.now(), target)
        if left > 0:
            self.clock.advance(min(left, max(self.scheduler.quiet_seconds, _LEAST_STEP_SECONDS)))
        return left > 0

    async def _do_what_is_due(self) -> None:
        while True:
            await self.freshness.wait(("rounds",))
            if not (due := await self._thread.run(self.scheduler.due)):
                return
            await asyncio.gather(*(self.scheduler.tick(table, due[table], self._ask) for table in due))

    async def _ask(self, table: str, tick: Tick) -> bytes:
        return (await self.engine.ask(tick_request(table, tick))).body
