"""craps.services.engine.batch, as released."""

from ...services.engine.unit_of_work import MAX_APPEND_BYTES, Ticked, player_of
from ...services.engine.unit_of_work import UnitOfWork as Batch

__all__ = ["MAX_APPEND_BYTES", "Batch", "Ticked", "player_of"]
