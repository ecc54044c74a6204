"""craps.services.engine.engine, as released."""

from ...services.engine.monitor import PULSE_SECONDS

__all__ = ["PULSE_SECONDS"]
