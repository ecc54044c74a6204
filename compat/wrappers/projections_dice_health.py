"""craps.projections.dice_health, as released: its rows were by day."""

from ...projections.model import Appended, First, Key, Row, Total

__all__ = ["TapeRow", "ThrowRow"]


class ThrowRow(Row):
    relation = "throws"
    table_name: Key[str]
    day: Key[str]
    low: Key[int]
    high: Key[int]
    rolls: Total


class TapeRow(Row):
    """A word for each roll: its total as a hex digit, and at a solo table the player whose dice they were."""

    relation = "dice_tapes"
    indexes = ("(day, started_at)",)
    table_name: Key[str]
    day: Key[str]
    chunk: Key[int]
    started_at: First[str]
    rolls: Total
    tape: Appended
