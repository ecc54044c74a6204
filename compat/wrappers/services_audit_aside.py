"""craps.services.audit.aside, as released."""

from ...services.audit.second_process import SecondProcess as Aside

__all__ = ["Aside"]
