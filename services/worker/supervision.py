"""Keeping jobs and child processes running through failures."""

import asyncio
import time
from typing import Final

import structlog

from ..bus.membership import Membership
from ..runtime.jobs import Job
from ..runtime.readiness import Readiness
from ..runtime.subprocesses import Child

_RETRY_SECONDS: Final = 0.25
_GRACE_SECONDS: Final = 1  # Shorter failures are normal, as when two relays overlap at a take-over.
_COMPLAIN_SECONDS: Final = 30

log = structlog.get_logger()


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
            if job.vital and time.monotonic() - worked_at > _GRACE_SECONDS:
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


class Supervisor(Job):
    """Restarts a child process. If that is a member too, its faults count as this worker's."""

    def __init__(self, child: Child, membership: Membership, readiness: Readiness, member: str = "") -> None:
        self.name = child.name
        self._child, self._membership, self._readiness, self._member = child, membership, readiness, member
        self._report()

    async def step(self) -> None:
        await self._child.keep_alive()
        self._report()

    def _report(self) -> None:
        if self._member:
            hello = self._membership.peers.get(self._member)
            fault = hello.fault if hello and self._child.running else f"{self.name} is not running"
            self._readiness.report(self.name, fault)
