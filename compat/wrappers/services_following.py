"""craps.services.following, as released."""

from collections.abc import Awaitable, Callable

from ...services.relay.runner import BOOKMARK
from ...services.relay.runner import RelayRunner as Relaying
from ...services.runtime.jobs import Job
from ...services.runtime.readiness import Readiness
from ...services.worker.projection_runner import ProjectionRunner as Projections
from ...services.worker.scheduler_runner import SchedulerRunner as Timing
from ...services.worker.supervision import log, supervise

__all__ = ["BOOKMARK", "Projections", "Relaying", "Timing", "keep_running", "log"]


async def keep_running(name: str, step: Callable[[], Awaitable[None]]) -> None:
    job = Job()
    vars(job).update(name=name, step=step)
    await supervise(job, Readiness())
