"""Each table's status, vault and lifetime totals."""

from collections.abc import Iterable
from typing import Annotated, Any

from msgspec import Struct

from ..domain import events as ev
from ..domain.meanings import TableName, means
from ..domain.table.state import status_of, unknown_table
from ..domain.views import TableStatus
from .model import Batch, Changes, Key, Latest, Query, Reader, ReadModel, Row, Total
from .requests import Adjusted, Ask, AtStake, Paid, Wagered


class VaultRow(Row):
    relation = "vaults"
    table_name: Key[str]
    closed: Latest[bool] = None
    busted: Latest[bool] = None
    paused: Latest[bool] = None
    balance: Total = 0
    at_stake: Total = 0
    liability: Total = 0
    funded: Total = 0
    skimmed: Total = 0
    wagered: Total = 0
    paid: Total = 0
    adjusted: Total = 0
    busts: Total = 0


def fold(batch: Batch) -> Iterable[Row]:
    rows = Changes(VaultRow)
    for flow in batch.flows:
        if flow.table:
            row = rows[flow.table]
            row.balance += flow.vault
            row.at_stake += flow.at_stake
            row.liability += flow.liability
            row.funded += flow.funded + flow.to_vault
            row.skimmed += flow.skimmed + flow.from_vault
            row.wagered += flow.wagered
            row.paid += flow.paid
            row.adjusted += flow.adjusted
    for bust in batch.of(ev.VaultBusted):
        rows[bust.table].busts += 1
    fold_status(batch, rows)
    return rows.values()


def fold_status(batch: Batch, rows: Changes[Any]) -> None:
    """Set `paused`, `busted` and `closed` in rows that are keyed by table."""
    for paused in batch.of(ev.TablePaused, ev.TableResumed):
        rows[paused.table].paused = type(paused) is ev.TablePaused
    for busted in batch.of(ev.VaultBusted, ev.TableReopened):
        rows[busted.table].busted = type(busted) is ev.VaultBusted
    for closed in batch.of(ev.TableClosed):
        rows[closed.table].closed = True


class Vault(Struct, frozen=True):
    """A table's status, vault and lifetime totals. `adjusted` is what corrections paid out."""

    table: TableName
    status: TableStatus
    balance: Annotated[int, means("What the vault holds.")]
    at_stake: AtStake
    liability: Annotated[int, means("What it would pay, stakes too, if each bet won once at its best price.")]
    funded: Annotated[int, means("All funding, the opening amount and players' included.")]
    skimmed: Annotated[int, means("All that was skimmed.")]
    wagered: Wagered
    paid: Paid
    adjusted: Adjusted
    busts: Annotated[int, means("How often the table has gone bust.")]


def vault(reader: Reader, _: Ask, table: str) -> Vault:
    found = reader.select("SELECT * FROM vaults WHERE table_name = ?", table)
    if not found:
        raise unknown_table(table)
    _name, closed, busted, paused, *totals = found[0]
    return Vault(table, status_of(closed, busted, paused), *totals)


MODEL = ReadModel("vault", 1, (VaultRow,), fold, (Query("vault", ("table",), Ask, Vault, vault),))
