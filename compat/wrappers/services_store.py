"""craps.services.store, as released."""

from ...services.store.event_store import EventStore as Store
from ...services.store.read_models import ReadModelStore as Views

__all__ = ["Store", "Views"]
