"""What craps.services.audit.story has lost since its release."""

from ...domain.narration import bet_name

__all__ = ["bet_name"]
