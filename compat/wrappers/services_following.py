"""craps.services.following, as released."""

from ...services.relay.runner import BOOKMARK
from ...services.relay.runner import RelayRunner as Relaying
from ...services.worker.projection_runner import ProjectionRunner as Projections
from ...services.worker.scheduler_runner import SchedulerRunner as Timing
from ...services.worker.supervision import keep_running, log

__all__ = ["BOOKMARK", "Projections", "Relaying", "Timing", "keep_running", "log"]
