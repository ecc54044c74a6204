"""The names that craps.services.client.client has lost."""

from ...services.client.queries import Moment, Movement

__all__ = ["Moment", "Movement"]
