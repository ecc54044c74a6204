"""craps.services.bus.peers, as released."""

from ...services.bus.membership import BEAT_SECONDS, INTERNAL, log
from ...services.bus.membership import Membership as Peers

__all__ = ["BEAT_SECONDS", "INTERNAL", "Peers", "log"]
