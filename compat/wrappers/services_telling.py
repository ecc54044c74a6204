"""craps.services.telling, as released."""

from ...services.cli.output.events import colour_of, tell
from ...services.cli.output.grids import cell, columns, grid, moment

__all__ = ["cell", "colour_of", "columns", "grid", "moment", "tell"]
