"""craps.services.store.views, as released."""

from ...services.store.read_models import ReadModelStore as Views
from ...services.store.read_models import columns_of

__all__ = ["Views", "columns_of"]
