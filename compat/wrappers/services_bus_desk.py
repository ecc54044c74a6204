"""craps.services.bus.desk, as released."""

from ...services.worker.dispatcher import QUEUE_GROUP, TICKS
from ...services.worker.dispatcher import Dispatcher as Desk

__all__ = ["QUEUE_GROUP", "TICKS", "Desk"]
