"""What tables are searched by: their labels and their status."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, Final

from ..domain import events as ev
from ..domain.table.state import Status
from .model import Batch, Changes, Key, Latest, Reader, ReadModel, Row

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
    labelled_at: Latest[int] = None  # The version of the event that set its labels.
    closed: Latest[bool] = None
    busted: Latest[bool] = None
    paused: Latest[bool] = None


class LabelRow(Row):
    """A fold cannot delete, so a label counts only while `labelled_at` is still its table's."""

    relation = "labels"
    label: Key[str]
    table_name: Key[str]
    labelled_at: Latest[int]


def fold(batch: Batch) -> Iterable[Row]:
    rows = Changes(LobbyRow)
    labels: dict[tuple[str, str], int] = {}
    for opened in batch.of(ev.TableOpened):
        rows[opened.table] = LobbyRow(opened.table, closed=False, busted=False, paused=False)
    labelled: list[Any] = batch.of(ev.TableOpened, ev.LabelsSet)
    for event in labelled:
        rows[event.table].labelled_at = event.version
        labels |= {(json.dumps(label), event.table): event.version for label in event.labels.items()}
    for paused in batch.of(ev.TablePaused, ev.TableResumed):
        rows[paused.table].paused = type(paused) is ev.TablePaused
    for busted in batch.of(ev.VaultBusted, ev.TableReopened):
        rows[busted.table].busted = type(busted) is ev.VaultBusted
    for closed in batch.of(ev.TableClosed):
        rows[closed.table].closed = True
    return [*rows.values(), *(LabelRow(*key, version) for key, version in labels.items())]


def table_names(
    reader: Reader,
    after: str,
    limit: int,
    labels: Mapping[str, str] | None = None,
    status: Status | None = None,
) -> list[str]:
    """The tables that have all of these labels and this status, by name."""
    wanted = [json.dumps(label) for label in (labels or {}).items()]
    has_label = "l.label = ? AND l.table_name = t.table_name AND l.labelled_at = t.labelled_at"
    conditions = [_HAS_STATUS[status]] if status else []
    conditions += [f"EXISTS (SELECT 1 FROM labels l WHERE {has_label})"] * len(wanted[1:])
    # With a label, start from its tables, so that a page does not read the others.
    source, name = ("labels l CROSS JOIN lobby t", "l.table_name") if wanted else ("lobby t", "t.table_name")
    where = " AND ".join([f"{name} > ?", *[has_label] * bool(wanted), *conditions])
    sql = f"SELECT {name} FROM {source} WHERE {where} ORDER BY {name} LIMIT ?"
    return [found for (found,) in reader.select(sql, after, *wanted, limit)]


MODEL = ReadModel("lobby", 1, (LobbyRow, LabelRow), fold)
