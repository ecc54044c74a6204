"""craps.services.store.views_file, as released."""

from ...services.store.read_models_file import DamagedReadModelsError as DamagedViewsError
from ...services.store.read_models_file import ReadModelsFile as ViewsFile
from ...services.store.read_models_file import discard

__all__ = ["DamagedViewsError", "ViewsFile", "discard"]
