"""When each seat falls idle, at tables with `unseat_seconds`. It is part of the `rounds` read model."""

from collections.abc import Iterable

from ..domain import events as ev
from ..domain.clock import Time, later
from .model import Batch, Key, Latest, Reader, Row, Total


class SeatRow(Row):
    relation = "idle_seats"
    indexes = ("(due, table_name) WHERE seated",)
    table_name: Key[str]
    player: Key[str]
    seated: Latest[bool] = None
    stakes: Total = 0
    due: Latest[str] = None


def fold(batch: Batch) -> Iterable[Row]:
    rows: dict[tuple[str, str], SeatRow] = {}
    seconds: dict[str, int] = {}
    for event in batch.events:
        if isinstance(event, ev.BetPlaced | ev.BetSettled | ev.PlayerJoined | ev.PlayerLeft):
            if event.table not in seconds:
                rules = batch.rules_of(event.table)
                seconds[event.table] = rules.unseat_seconds if rules.shared else 0
            if seconds[event.table]:
                row = rows.setdefault((event.table, event.player), SeatRow(event.table, event.player))
                row.due = later(event.at, seconds[event.table])
                if isinstance(event, ev.BetPlaced):
                    row.stakes += event.amount
                elif isinstance(event, ev.BetSettled):
                    row.stakes -= 0 if event.stays else event.stake
                else:
                    row.seated = isinstance(event, ev.PlayerJoined)
    return rows.values()


def tables_with_idle_seats(reader: Reader, now: Time) -> list[str]:
    """After a pause it names a table early. The engine decides, so that costs only a spare tick."""
    sql = """SELECT DISTINCT s.table_name FROM idle_seats s JOIN clocks c ON c.table_name = s.table_name
             WHERE s.seated AND s.due <= ? AND s.stakes = 0 AND NOT (c.paused OR c.busted OR c.closed)"""
    return [table for (table,) in reader.select(sql, now)]
