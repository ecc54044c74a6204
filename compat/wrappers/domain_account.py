"""craps.domain.account, as released."""

from ...domain.account.state import (
    LOOSENING_SECONDS,
    PERIODS,
    Account,
    Limit,
    Tally,
    bankroll_changed,
    decide,
    evolve,
    movements,
    unknown_player,
)

__all__ = [
    "LOOSENING_SECONDS",
    "PERIODS",
    "Account",
    "Limit",
    "Tally",
    "bankroll_changed",
    "decide",
    "evolve",
    "movements",
    "unknown_player",
]
