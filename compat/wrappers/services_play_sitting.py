"""craps.services.play.sitting, as released."""

from ...services.cli.play.session import MAX_STORY
from ...services.cli.play.session import Session as Sitting

__all__ = ["MAX_STORY", "Sitting"]
