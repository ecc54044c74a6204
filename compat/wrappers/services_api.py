"""craps.services.api, as released."""

from ...services.cli.api import files

__all__ = ["files"]
__path__: list[str] = []  # It was a package.
