"""craps.services.serve, as released."""

from ...services.runtime.files import prepare_folder
from ...services.worker.bootstrap import log, serve

__all__ = ["log", "prepare_folder", "serve"]
