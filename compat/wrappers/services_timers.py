"""craps.services.timers, as released."""

from ...services.worker.scheduler import POLL_SECONDS
from ...services.worker.scheduler import Scheduler as Timers

__all__ = ["POLL_SECONDS", "Timers"]
