"""craps.services.store.identity, as released."""

from ...services.messages.event_ids import Epoch

__all__ = ["Epoch"]
