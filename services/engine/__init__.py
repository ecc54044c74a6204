"""The command engine: decide everything that is waiting, append once, then reply."""

from .engine import Engine

__all__ = ["Engine"]
