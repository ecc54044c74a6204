"""craps.services.guard, as released."""

from ...services.relay.rollback_detector import RollbackDetector as Guard
from ...services.relay.rollback_detector import lag_seconds, log

__all__ = ["Guard", "lag_seconds", "log"]
