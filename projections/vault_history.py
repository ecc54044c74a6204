"""How each vault and its liability moved, minute by minute, and the corrections made from it."""

import json
from collections.abc import Iterable
from datetime import datetime
from typing import Final

from msgspec import Struct

from ..domain import events as ev
from ..domain.clock import Time
from .days import Days, within
from .model import Batch, First, Key, Reader, ReadModel, Row, Total

MAX_POINTS: Final = 2000
# A step in seconds, and how much of a minute's text names it.
_STEPS: Final = ((60, 16), (600, 15), (3600, 13), (86_400, 10), (31 * 86_400, 7))
_FIRST_MINUTE: Final = "0000-01-01T00:00"


class VaultMinuteRow(Row):
    relation = "vault_minutes"
    minute: Key[str]
    table_name: Key[str]
    balance_change: Total = 0
    liability_change: Total = 0


class AdjustmentRow(Row):
    relation = "adjustments"
    day: Key[str]
    table_name: Key[str]
    version: Key[int]
    made_at: First[str]
    round: First[int]
    player: First[str]
    amount: First[int]
    reason: First[str]


class _Rows(dict[tuple[str, str], VaultMinuteRow]):
    def __missing__(self, key: tuple[str, str]) -> VaultMinuteRow:
        row = self[key] = VaultMinuteRow(*key)
        return row


def fold(batch: Batch) -> Iterable[Row]:
    rows = _Rows()
    for event in batch.events:
        if type(event) not in _READ:
            continue
        if type(event) is ev.BetPlaced:
            row = rows[event.at[:16], event.table]
            row.balance_change += event.amount + event.fee
            row.liability_change += event.liability_change
        elif type(event) is ev.BetSettled:
            row = rows[event.at[:16], event.table]
            row.balance_change -= event.payout
            row.liability_change += event.liability_change
        elif type(event) is ev.VaultFunded:
            rows[event.at[:16], event.table].balance_change += event.amount
        elif type(event) is ev.VaultSkimmed:
            rows[event.at[:16], event.table].balance_change -= event.amount
        elif type(event) is ev.PayoutAdjusted:
            rows[event.at[:16], event.table].balance_change -= event.amount
            key = event.at[:10], event.table, event.version
            yield AdjustmentRow(
                *key, event.at, event.round, event.player, event.amount, json.dumps(event.reason)
            )
    yield from rows.values()


_READ: Final = frozenset({ev.BetPlaced, ev.BetSettled, ev.VaultFunded, ev.VaultSkimmed, ev.PayoutAdjusted})


class VaultPoint(Struct, frozen=True):
    """The vault and its liability at the end of the step that starts at `minute`."""

    minute: str
    balance: int
    liability: int


def history(reader: Reader, table: str | None, days: Days = (None, None)) -> list[VaultPoint]:
    """One vault, or all together, in the finest steps that give no more than about MAX_POINTS."""
    start, end = days[0] or "", days[1] or "~"
    rows = "FROM vault_minutes WHERE minute >= ? AND minute < ?" + (" AND table_name = ?" if table else "")
    only = [table] if table else []
    first, last = reader.select(f"SELECT min(minute), max(minute) {rows}", start, end, *only)[0]
    if first is None:
        return []
    span = (datetime.fromisoformat(last) - datetime.fromisoformat(first)).total_seconds()
    width = next((width for seconds, width in _STEPS if span / seconds <= MAX_POINTS), _STEPS[-1][1])
    sums = "big_sum(balance_change), big_sum(liability_change)"
    balance, liability = (value or 0 for value in reader.select(f"SELECT {sums} {rows}", "", start, *only)[0])
    points = []
    sql = f"SELECT substr(minute, 1, {width}), {sums} {rows} GROUP BY 1 ORDER BY 1"
    for step, balance_change, liability_change in reader.select(sql, start, end, *only):
        balance += balance_change
        liability += liability_change
        points.append(VaultPoint(step + _FIRST_MINUTE[width:], balance, liability))
    return points


class Adjustment(Struct, frozen=True):
    at: Time
    table: str
    round: int
    player: str
    amount: int
    reason: str


def latest_adjustments(reader: Reader, table: str | None, days: Days, limit: int) -> list[Adjustment]:
    where, params = within(days, table_name=table)
    sql = f"""SELECT made_at, table_name, round, player, amount, reason FROM adjustments WHERE {where}
              ORDER BY day DESC, made_at DESC, table_name, version DESC LIMIT ?"""
    return [
        Adjustment(at, name, round, player, amount, json.loads(reason))
        for at, name, round, player, amount, reason in reader.select(sql, *params, limit)
    ]


MODEL = ReadModel("vault_history", 1, (VaultMinuteRow, AdjustmentRow), fold)
