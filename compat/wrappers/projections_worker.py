"""craps.projections.worker, as released."""

from collections.abc import Sequence

from ...projections import projector
from ...projections.model import ReadModel
from ...projections.projector import BATCH_EVENTS, Checkpoint, ProjectionError, all_models
from ...projections.projector import EventLog as Log
from ...projections.projector import ProjectionStore as Shelf

__all__ = ["BATCH_EVENTS", "Checkpoint", "Log", "ProjectionError", "Projector", "Shelf", "all_models"]


class Projector(projector.Projector):
    def __init__(self, log: Log, shelf: Shelf, models: Sequence[ReadModel]) -> None:
        super().__init__(log, shelf, models)
