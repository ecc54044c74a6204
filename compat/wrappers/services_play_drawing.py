"""craps.services.play.drawing, as released."""

from rich.console import Console
from rich.text import Text

from ...domain.clock import Time
from ...services.cli.play import screen
from ...services.cli.play.session import Session

__all__ = ["draw"]


def draw(sitting: Session, typed: str, console: Console, now: Time) -> Text:
    return screen.draw(sitting, typed, console, now)
