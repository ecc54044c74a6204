"""The ledger: what moved in each account and each vault, by quarter of an hour, by day, and in all.

A row's movements come from the events that move the money, and its `balance` from the other side's record
of them. So the two can disagree, and `craps books` shows by how much.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any, Final

from msgspec.structs import replace

from ...domain import events as ev
from ...domain.clock import Time
from ..flows import BLOCK_BITS
from ..model import Batch, Changes, First, Key, Latest, Reader, ReadModel, Row, Total
from . import slots

LIFETIME: Final = ""  # The slot of a holder's totals.
ACCOUNT, TABLE = "a:", "t:"  # A holder is named as its stream is.
_AT_TABLES: Final = frozenset(ev.TABLE_EVENTS)
_STATING: Final = [kind for kind in ev.ACCOUNT_EVENTS if "balance" in kind.__struct_fields__]
_UNSETTLED: Final[dict[type[ev.TransferEvent], int]] = {
    **dict.fromkeys((ev.CreditDue, ev.RollbackDue), 1),
    **dict.fromkeys((ev.TransferAccepted, ev.RollbackRefused, ev.TransferWrittenOff), -1),
}


class LedgerRow(Row):
    """Each amount is as its holder sees it, but `wagered` to `shortfall` are always as the players do."""

    relation = "ledger"
    indexes = ("(holder) WHERE slot = ''",)
    holder: Key[str]
    slot: Key[str]
    first_version: First[int] = None  # Its stream's events of this slot are within these.
    last_version: Latest[int] = None
    stated_balance: Latest[int] = None  # What an account's last event says that it holds.
    balance: Total = 0
    cash_in: Total = 0
    cash_out: Total = 0
    transferred: Total = 0
    wagered: Total = 0
    paid: Total = 0
    adjusted: Total = 0
    net: Total = 0
    forfeited: Total = 0
    shortfall: Total = 0
    unsettled: Total = 0  # How many credits and rollbacks fell due, less those that ended.
    written_off: Total = 0


SUMS: Final = LedgerRow.__struct_fields__[5:]


class MinuteRow(Row):
    """The first and the last event of a minute, in the store's order, as "stream version"."""

    relation = "ledger_minutes"
    minute: Key[str]
    first_event: First[str]
    last_event: Latest[str]


class VaultBlockRow(Row):
    """Gives a vault's balance at any version, and how far it can have fallen, without reading its stream."""

    relation = "vault_blocks"
    table_name: Key[str]
    block: Key[int]
    day: Key[str]
    change: Total = 0
    outflow: Total = 0
    busts: Total = 0


class UnpaidRow(Row):
    """A forfeit, or a win that a bust left wholly unpaid: no event of the account shows it."""

    relation = "unpaid_bets"
    player: Key[str]
    settled_at: Key[str]
    table_name: Key[str]
    version: Key[int]


def fold(batch: Batch) -> Iterable[Row]:
    rows = Changes(LedgerRow)
    minutes = _note_versions(batch.events, rows)
    for flow in batch.flows:
        quarter, holders = slots.quarter_of(flow.minute), []
        if flow.player:
            holders.append(row := rows[ACCOUNT + flow.player, quarter])
            row.balance += flow.booked
            row.cash_in += flow.deposited + flow.debited
            row.cash_out += flow.withdrawn + flow.credited
            row.transferred += flow.from_vault - flow.to_vault
        if flow.table:
            holders.append(row := rows[TABLE + flow.table, quarter])
            row.balance += flow.funded - flow.skimmed - flow.booked
            row.cash_in += flow.funded
            row.cash_out += flow.skimmed
            row.transferred += flow.to_vault - flow.from_vault
        for row in holders:
            row.wagered += flow.wagered
            row.paid += flow.paid
            row.adjusted += flow.adjusted
            row.net += flow.net
            row.forfeited += flow.forfeited
            row.shortfall += flow.shortfall
    for event in batch.of(*_UNSETTLED):
        if getattr(event, "verb", None) != "debit":
            row = rows[ACCOUNT + event.player, slots.quarter_of(event.at)]
            row.unsettled += _UNSETTLED[type(event)]
            row.written_off += event.amount if type(event) is ev.TransferWrittenOff else 0
    wholes = _rolled_up(rows.values())
    for player, balance in {e.player: e.balance for e in batch.of(*_STATING)}.items():
        wholes[ACCOUNT + player, LIFETIME].stated_balance = balance
    unpaid = [UnpaidRow(e.player, e.at, e.table, e.version) for e in batch.of(ev.BetSettled) if is_unpaid(e)]
    return [*rows.values(), *wholes.values(), *minutes, *_vault_blocks(batch), *unpaid]


def _vault_blocks(batch: Batch) -> Iterable[VaultBlockRow]:
    blocks = Changes(VaultBlockRow)
    for flow in batch.flows:
        if flow.table:
            row = blocks[flow.table, flow.block, flow.minute[:10]]
            row.change += flow.vault
            row.outflow += flow.paid + flow.skimmed + flow.from_vault
    for bust in batch.of(ev.VaultBusted):
        blocks[bust.table, bust.version >> BLOCK_BITS, bust.at[:10]].busts += 1
    for made in batch.of(ev.PayoutAdjusted):
        blocks[made.table, made.version >> BLOCK_BITS, made.at[:10]].outflow += max(0, made.amount)
    return blocks.values()


def is_unpaid(bet: ev.BetSettled) -> bool:
    return not bet.payout and (bet.due > 0 or bet.outcome == "forfeited")


def _note_versions(events: Sequence[Any], rows: Changes[LedgerRow]) -> Iterable[MinuteRow]:
    """Where each slot's events are. Times can step back, so the slots of a stream can overlap."""
    minutes: dict[str, MinuteRow] = {}
    for minute, same in groupby(events, lambda event: event.at[:16]):
        run, quarter = list(same), slots.quarter_of(minute)
        minutes.setdefault(minute, MinuteRow(minute, _place_of(run[0]), None)).last_event = _place_of(run[-1])
        tables, accounts = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
        for event in run:
            versions = tables[event.table] if type(event) in _AT_TABLES else accounts[event.player]
            versions.append(event.version)
        for side, streams in ((TABLE, tables), (ACCOUNT, accounts)):
            for name, versions in streams.items():
                row = rows[side + name, quarter]
                row.first_version, row.last_version = row.first_version or versions[0], versions[-1]
    return minutes.values()


def _place_of(event: Any) -> str:
    return f"{TABLE + event.table if type(event) in _AT_TABLES else ACCOUNT + event.player} {event.version}"


def _rolled_up(quarters: Iterable[LedgerRow]) -> dict[tuple[str, str], LedgerRow]:
    """The rows of the days and the lifetimes that these quarters are part of."""
    wholes: dict[tuple[str, str], LedgerRow] = {}
    for part in sorted(quarters, key=lambda row: row.last_version or 0):
        for slot in (slots.day_of(part.slot), LIFETIME):
            whole = wholes.get((part.holder, slot))
            if whole is None:
                wholes[part.holder, slot] = replace(part, slot=slot)
                continue
            whole.first_version = min(filter(None, (whole.first_version, part.first_version)), default=None)
            whole.last_version = part.last_version
            slots.add(whole, part, SUMS)
    return wholes


def holders(reader: Reader, side: str, after: str, limit: int) -> list[str]:
    """The accounts or the tables, by name."""
    sql = "SELECT holder FROM ledger WHERE slot = '' AND holder > ? AND holder < ? ORDER BY holder LIMIT ?"
    return [holder for (holder,) in reader.select(sql, side + after, side + "\x7f", limit)]


def sums(
    reader: Reader, names: Sequence[str], periods: Sequence[Sequence[slots.Range]]
) -> Iterable[tuple[Any, ...]]:
    """Holder, the period's index, the stated balance and SUMS: several rows may be parts of one period.

    One statement, so that all of it is as of one moment.
    """
    columns = ", ".join(f"big_sum({column})" for column in SUMS)
    parts = [
        f"""SELECT holder, {index}, max(stated_balance), {columns} FROM ledger
            WHERE holder IN ({", ".join("?" * len(names))}) AND {slots.any_of([span])} GROUP BY holder"""
        for index, ranges in enumerate(periods)
        for span in ranges
    ]
    return reader.select(" UNION ALL ".join(parts), *[*names] * len(parts))


def versions_between(reader: Reader, holder: str, start: Time, end: Time) -> tuple[range, int]:
    """The versions among which a stream's events of the period are, and the last version that is known."""
    sql = "SELECT min(first_version), max(last_version) FROM ledger WHERE holder = ? AND {}"
    tests = ["slot = ''", *(slots.any_of([span]) for span in slots.cover(*slots.widened(start, end)))]
    parts = [sql.replace("SELECT", f"SELECT {index},").format(test) for index, test in enumerate(tests)]
    (_, _, known), *found = sorted(reader.select(" UNION ALL ".join(parts), *[holder] * len(parts)))
    bounds = [version for _, *pair in found for version in pair if version]
    return range(min(bounds, default=1), max(bounds, default=0) + 1), known or 0


def minutes_of_quarter(reader: Reader, at: Time) -> list[MinuteRow]:
    start = slots.quarter_start(at)[:16]
    sql = "SELECT * FROM ledger_minutes WHERE minute >= ? AND minute < ? ORDER BY minute"
    return [MinuteRow(*row) for row in reader.select(sql, start, f"{start[:14]}{int(start[14:]) + 15}")]


def vault_before(reader: Reader, table: str, block: int) -> int:
    sql = "SELECT big_sum(change) FROM vault_blocks WHERE table_name = ? AND block < ?"
    return reader.select(sql, table, block)[0][0] or 0


MODEL = ReadModel("books", 2, (LedgerRow, MinuteRow, VaultBlockRow, UnpaidRow), fold)
