"""The life of a worker process: start its jobs in order, keep them running through failures, and drain."""

import asyncio
import signal
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Final

import structlog
from nats.errors import Error as NatsError

from ..bus.connection import Connection
from ..bus.membership import Membership
from ..runtime.jobs import Job
from ..runtime.readiness import EVERYTHING, STARTING, Readiness
from ..store.archive.destinations import ArchiveError

DRAIN_SECONDS: Final = 5
FINISH_SECONDS: Final = 2
_RETRY_SECONDS: Final = 0.25
_GRACE_SECONDS: Final = 1  # Shorter failures are normal, as when two relays overlap at a take-over.
_COMPLAIN_SECONDS: Final = 30

log = structlog.get_logger()


class Worker:
    """Runs the jobs that the bootstrap has wired. It knows what none of them does."""

    def __init__(self, connections: list[Connection], membership: Membership, readiness: Readiness) -> None:
        self._connections, self._membership, self._readiness = connections, membership, readiness
        self._jobs: list[Job] = []
        self._tasks: list[asyncio.Task[object]] = []
        readiness.report("worker", STARTING)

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
        """Until SIGINT or SIGTERM, which also end a start that is waiting for something."""
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        starting, stopped = asyncio.create_task(self.start(jobs)), asyncio.create_task(stop.wait())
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
        self._membership.announce(leaving=True)
        for connection in self._connections:
            with suppress(TimeoutError, NatsError, OSError):
                async with asyncio.timeout(1):
                    await connection.flush()
                    await connection.close()


async def supervise(job: Job, readiness: Readiness) -> None:
    """Repeat a job's step for ever. A failure is logged when it is new, and again while it lasts."""
    complaint, complained_at, worked_at = None, 0.0, time.monotonic()
    while True:
        if job.role:
            readiness.offer(job.role, job.able)
        try:
            await _step(job, readiness)
        except Exception as error:
            if str(error) != complaint or time.monotonic() - complained_at > _COMPLAIN_SECONDS:
                complaint, complained_at = str(error), time.monotonic()
                kind = type(error).__name__
                log.error(f"{job.name} failed, and will be tried again", reason=complaint, error=kind)
            # Play does not need the archive, so a follower that waits for it leaves the worker ready.
            is_vital = job.vital and not isinstance(error, ArchiveError)
            if is_vital and time.monotonic() - worked_at > _GRACE_SECONDS:
                readiness.report(job.name, f"{job.name} failed: {error}")
            await asyncio.sleep(_RETRY_SECONDS)
        else:
            worked_at = time.monotonic()
            if complaint is not None:
                complaint = None
                readiness.report(job.name, None)
                log.info(f"{job.name} recovered")


async def _step(job: Job, readiness: Readiness) -> None:
    """A frozen database raises nothing, so a watchdog reports a step that does not return."""
    if job.stuck_seconds is None:
        return await job.step()
    part = f"{job.name} is stuck"
    watchdog = asyncio.get_running_loop().call_later(job.stuck_seconds, readiness.report, part, part)
    try:
        return await job.step()
    finally:
        watchdog.cancel()
        readiness.report(part, None)
