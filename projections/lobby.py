"""What tables are searched by: their labels, their status, and how well their vaults cover their limits."""

import json
from collections.abc import Iterable
from typing import Any, Final

from msgspec import Struct

from ..domain import events as ev
from ..domain.commands import MAX_LABELS
from ..domain.table.state import Status
from .model import Batch, Changes, Key, Latest, Reader, ReadModel, Row
from .vault import fold_status

_HAS_STATUS: Final = {
    "open": "NOT closed AND NOT busted AND NOT paused",
    "paused": "paused AND NOT busted AND NOT closed",
    "busted": "busted AND NOT closed",
    "closed": "closed",
}


class LobbyRow(Row):
    relation = "lobby"
    indexes = tuple(f"(table_name) WHERE {test}" for test in _HAS_STATUS.values())
    table_name: Key[str]
    max_bet: Latest[int] = None
    closed: Latest[bool] = None
    busted: Latest[bool] = None
    paused: Latest[bool] = None


class LabelRow(Row):
    """A fold cannot see the labels that it replaces, so a table's labels go in numbered places."""

    relation = "labels"
    indexes = ("(label, table_name)",)
    table_name: Key[str]
    place: Key[int]
    label: Latest[str]


class NoLabel(Row):
    relation, deletes = "labels", True
    table_name: Key[str]
    place: Key[int]


def fold(batch: Batch) -> Iterable[Row]:
    rows = Changes(LobbyRow)
    for opened in batch.of(ev.TableOpened):
        rows[opened.table] = LobbyRow(opened.table, closed=False, busted=False, paused=False)
    labelled: list[Any] = batch.of(ev.TableOpened, ev.LabelsSet)
    labels: list[Row] = []
    for event in {event.table: event for event in labelled}.values():
        labels += (LabelRow(event.table, n, json.dumps(one)) for n, one in enumerate(event.labels.items()))
        if type(event) is ev.LabelsSet:
            labels += (NoLabel(event.table, n) for n in range(len(event.labels), MAX_LABELS))
    limited: list[Any] = batch.of(ev.TableOpened, ev.LimitsSet)
    for event in limited:
        rows[event.table].max_bet = event.max_bet
    fold_status(batch, rows)
    return [*rows.values(), *labels]


def table_names(
    reader: Reader, after: str, limit: int, labels: dict[str, str] | None = None, status: Status | None = None
) -> list[str]:
    """The tables that have all of these labels and this status, by name."""
    wanted = [json.dumps(label) for label in (labels or {}).items()]
    has_label = "l.label = ? AND l.table_name = t.table_name"
    conditions = [_HAS_STATUS[status]] if status else []
    conditions += [f"EXISTS (SELECT 1 FROM labels l WHERE {has_label})"] * len(wanted[1:])
    # With a label, start from its tables, so that a page does not read the others.
    source, name = ("labels l CROSS JOIN lobby t", "l.table_name") if wanted else ("lobby t", "t.table_name")
    where = " AND ".join([f"{name} > ?", *[has_label] * bool(wanted), *conditions])
    sql = f"SELECT {name} FROM {source} WHERE {where} ORDER BY {name} LIMIT ?"
    return [found for (found,) in reader.select(sql, after, *wanted, limit)]


def labels_of(reader: Reader, table: str) -> dict[str, str]:
    sql = "SELECT label FROM labels WHERE table_name = ? ORDER BY 1"
    return dict(json.loads(label) for (label,) in reader.select(sql, table))


def max_bet_of(reader: Reader, table: str) -> int:
    return int(reader.select("SELECT max_bet FROM lobby WHERE table_name = ?", table)[0][0])


def counts(reader: Reader) -> dict[str, int]:
    """How many tables have each status."""
    sql = "SELECT count(*) FROM lobby WHERE "
    return {status: reader.select(sql + test)[0][0] for status, test in _HAS_STATUS.items()}


class Cover(Struct, frozen=True):
    table: str
    busted: bool
    balance: int
    liability: int
    max_bet: int

    @property
    def bets(self) -> float:
        """How many more maximum bets the vault could pay at even money, once all that stand have won."""
        return (self.balance - self.liability) / self.max_bet


def thinnest(reader: Reader, limit: int, table: str | None = None) -> list[Cover]:
    """The tables that are bust, and then those that are nearest to it. It also reads the model `vault`."""
    sql = """SELECT table_name, t.busted, balance, liability, max_bet
             FROM lobby t JOIN vaults USING (table_name)
             WHERE NOT t.closed AND table_name = coalesce(?, table_name)
             ORDER BY t.busted DESC, (balance - liability) * 1.0 / max_bet, table_name LIMIT ?"""
    return [Cover(*row) for row in reader.select(sql, table, limit)]


MODEL = ReadModel("lobby", 2, (LobbyRow, LabelRow), fold)
