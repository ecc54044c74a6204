"""craps.services.worker, as released."""

from ...services.worker.worker import DRAIN_SECONDS, FINISH_SECONDS, Worker, log

__all__ = ["DRAIN_SECONDS", "FINISH_SECONDS", "Worker", "log"]
