"""craps.domain.betting, as released."""

from ...domain.bets.side import SideBet
from ...domain.rulebooks.rules import BetRule
from ...domain.table.betting import Allowed, allowed, check_multiple, describe, look_up, place_bets
from ...domain.table.layout import Layout

__all__ = ["Allowed", "allowed", "check_multiple", "describe", "is_past_its_start", "look_up", "place_bets"]


def is_past_its_start(rule: BetRule, layout: Layout) -> bool:
    return isinstance(rule.way, SideBet) and rule.way.has_started(layout.hand)
