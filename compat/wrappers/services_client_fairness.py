"""The names that craps.services.client.fairness has lost."""

from ...services.client.fairness import DiceVerifier as Witness

__all__ = ["Witness"]
