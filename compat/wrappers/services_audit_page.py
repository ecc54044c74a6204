"""What craps.services.audit.page has lost since its release."""

from msgspec import Struct

__all__ = ["Chip"]


class Chip(Struct, frozen=True):
    """`fate` is the outcome that a step gave the bet, or "" if it stands."""

    player: str
    name: str
    stake: int
    fate: str
