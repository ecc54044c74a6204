"""The life of a worker process: start the jobs in order, run them until a signal, and drain."""

import asyncio
import signal
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Final

from nats.errors import Error as NatsError

from ..bus.connection import Connection
from ..bus.membership import Membership
from ..runtime.jobs import Job
from ..runtime.readiness import EVERYTHING, STARTING, Readiness
from .supervision import supervise

DRAIN_SECONDS: Final = 5
FINISH_SECONDS: Final = 2


class Worker:
    """Runs the jobs that the bootstrap has wired. It knows what none of them does."""

    def __init__(self, connection: Connection, membership: Membership, readiness: Readiness) -> None:
        self._connection, self._membership, self._readiness = connection, membership, readiness
        self._jobs: list[Job] = []
        self._tasks: list[asyncio.Task[object]] = []
        self._stop = asyncio.Event()
        readiness.report("worker", STARTING)

    def stop(self) -> None:
        self._stop.set()

    async def start(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            await job.start()
            self._jobs.append(job)
            if job.role:
                self._readiness.offer(job.role, job.able)
            self._tasks.append(asyncio.create_task(supervise(job, self._readiness)))
        self._readiness.report("worker", None)
        self._membership.announce()

    async def run(self, jobs: Iterable[Job], started: Callable[[], None] = lambda: None) -> None:
        """Until SIGINT, SIGTERM or `stop`, which also end a start that is waiting for something."""
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self.stop)
        starting, stopped = asyncio.create_task(self.start(jobs)), asyncio.create_task(self._stop.wait())
        self._tasks += starting, stopped
        try:
            await asyncio.wait([starting, stopped], return_when=asyncio.FIRST_COMPLETED)
            if starting.done():
                starting.result()
                started()
                await stopped
        finally:
            await self.shut_down()

    async def shut_down(self) -> None:
        self._readiness.report("worker", "draining", stops="commands")
        self._membership.announce()
        with suppress(TimeoutError, NatsError):
            await asyncio.wait_for(asyncio.gather(*(job.drain() for job in self._jobs)), DRAIN_SECONDS)
        # Repeated, because on Python 3.11 wait_for() can swallow a cancellation.
        while running := [task for task in self._tasks if task.cancel()]:
            await asyncio.wait(running, timeout=0.05)
        with suppress(TimeoutError):
            async with asyncio.timeout(FINISH_SECONDS):
                await asyncio.gather(*(job.finish() for job in self._jobs), return_exceptions=True)
        self._readiness.report("worker", "draining", stops=EVERYTHING)
        self._membership.leave()
        with suppress(TimeoutError, NatsError, OSError):
            async with asyncio.timeout(1):
                await self._connection.flush()
                await self._connection.close()
