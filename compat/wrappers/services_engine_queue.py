"""craps.services.engine.queue, as released."""

from ...services.engine.queue import QueuedRequest as Ticket

__all__ = ["Ticket"]
