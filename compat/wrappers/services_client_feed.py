"""The names that craps.services.client.feed has lost."""

from ...services.client.deduplicator import Deduplicator as Repeats

__all__ = ["Repeats"]
