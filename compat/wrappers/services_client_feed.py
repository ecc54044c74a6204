"""The names that craps.services.client.feed has lost."""

from ...services.client.feed import Deduplicator as Repeats

__all__ = ["Repeats"]
