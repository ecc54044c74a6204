"""craps.projections.stats, as released: its rows were by day."""

from ...projections.model import Key, Row, Total

__all__ = ["PlayerStatsRow", "TableStatsRow"]


class PlayerStatsRow(Row):
    relation = "player_stats"
    indexes = ("(player, day)",)
    day: Key[str]
    table_name: Key[str]
    player: Key[str]
    kind: Key[str]
    bets: Total = 0
    decided: Total = 0
    house: Total = 0
    expected: Total = 0
    forfeited: Total = 0
    expired: Total = 0
    shortfall: Total = 0
    adjusted: Total = 0
    variance: Total = 0  # Of this kind by itself.
    joint_variance: Total = 0  # This kind's share of the variance of all kinds together.


class TableStatsRow(PlayerStatsRow):
    """All players together: far fewer rows to read."""

    relation = "table_stats"
    indexes = ()  # type: ignore[assignment]
