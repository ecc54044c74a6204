"""The transfers that an outside wallet has not settled. A row is deleted once it has."""

import json
from collections.abc import Iterable
from typing import Annotated, Final

from msgspec import Struct

from ..domain import events as ev
from ..domain.account.wallet import verb_of
from ..domain.clock import Time
from ..domain.meanings import PlayerName, TableName, means
from .model import Batch, First, Key, Latest, Query, Reader, ReadModel, Row
from .requests import AskPage, Keyset, NextPage, page

_STARTS: Final = (ev.DebitRequested, ev.CreditDue, ev.RollbackDue)
_ENDS = (ev.DebitTaken, ev.DebitRefused, ev.TransferAccepted, ev.RollbackRefused, ev.TransferWrittenOff)


class PendingRow(Row):
    relation = "wallet_pending"
    indexes = ("(since, player, version)",)
    player: Key[str]
    ref: Key[str]
    verb: Latest[str] = None  # A debit that does not stand becomes a rollback, under the same ref.
    amount: First[int] = None
    table_name: First[str] = None
    since: First[str] = None
    version: First[int] = None
    error: Latest[str] = None


class SettledRow(Row):
    relation, deletes = PendingRow.relation, True
    player: Key[str]
    ref: Key[str]


def fold(batch: Batch) -> Iterable[Row]:
    rows: dict[str, PendingRow] = {}
    fresh: set[str] = set()  # Not stored yet. Most end in the batch that they start in, and cost no write.
    for event in batch.of(*_STARTS, *_ENDS, ev.TransferFailed):
        if isinstance(event, _ENDS):
            rows.pop(event.ref, None)
            if event.ref not in fresh:
                yield SettledRow(event.player, event.ref)
        elif isinstance(event, ev.DebitRequested | ev.CreditDue):
            fresh.add(event.ref)
            what = verb_of(event), event.amount, event.table
            rows[event.ref] = PendingRow(event.player, event.ref, *what, event.at, event.version)
        elif isinstance(event, ev.TransferFailed):
            rows.setdefault(event.ref, PendingRow(event.player, event.ref)).error = json.dumps(event.error)
        else:
            rows.setdefault(event.ref, PendingRow(event.player, event.ref)).verb = "rollback"
    yield from rows.values()


class PendingTransfer(Struct, frozen=True):
    """Something that was asked of the wallet, or is about to be, and is not settled."""

    player: PlayerName
    ref: Annotated[str, means("The transfer's name at the wallet.")]
    verb: Annotated[ev.TransferVerb, means("What the wallet is asked.")]
    amount: Annotated[int, means("How much.")]
    table: TableName
    since: Annotated[Time, means("When it was stored; for a rollback, when its debit was.")]
    last_error: Annotated[str | None, means("Why the wallet has not settled it; null if not yet tried.")]


class WalletPending(Struct, frozen=True):
    """The transfers that the outside wallet has not settled."""

    pending: Annotated[list[PendingTransfer], means("Oldest first.")]
    next: NextPage


def wallet_pending(reader: Reader, ask: AskPage) -> WalletPending:
    keyset = Keyset(("since", "player", "version"), ask.after)
    sql = f"""SELECT player, ref, verb, amount, table_name, since, error, version FROM wallet_pending
              WHERE {keyset.condition} ORDER BY {keyset.order} LIMIT ?"""
    rows = reader.select(sql, *keyset.params, ask.limit + 1)
    rows, after = page(rows, ask.limit, lambda row: f"{row[5]}/{row[0]}/{row[7]}")
    found = [(*row[:6], row[6] and json.loads(row[6])) for row in rows]
    return WalletPending([PendingTransfer(*fields) for fields in found], after)


def waiting_players(reader: Reader, after: str, limit: int) -> list[tuple[str, Time]]:
    """Each player with anything unsettled, and since when."""
    sql = """SELECT player, min(since) FROM wallet_pending WHERE player > ?
             GROUP BY player ORDER BY player LIMIT ?"""
    return reader.select(sql, after, limit)


def backlog(reader: Reader) -> list[tuple[str, int, Time]]:
    """For each verb: how many are unsettled, and since when."""
    return reader.select("SELECT verb, count(*), min(since) FROM wallet_pending GROUP BY verb")


QUERY = Query("wallet_pending", (), AskPage, WalletPending, wallet_pending)
MODEL = ReadModel("wallet_pending", 1, (PendingRow,), fold, (QUERY,))
