"""Each player's balance and lifetime totals."""

from collections.abc import Iterable
from typing import Annotated

from msgspec import Struct
from msgspec.structs import replace

from ..domain.account.state import unknown_player
from ..domain.meanings import PlayerName, means
from .model import Batch, Changes, Key, Query, Reader, ReadModel, Row, Total
from .requests import Adjusted, Ask, AtStake, Net, Paid, Wagered


class BankrollRow(Row):
    relation = "bankrolls"
    player: Key[str]
    balance: Total = 0
    at_stake: Total = 0
    deposited: Total = 0
    withdrawn: Total = 0
    wagered: Total = 0
    paid: Total = 0
    decided: Total = 0
    net: Total = 0
    adjusted: Total = 0


def fold(batch: Batch) -> Iterable[Row]:
    rows = Changes(BankrollRow)
    for flow in batch.flows:
        if flow.player:
            row = rows[flow.player]
            row.balance += flow.booked
            row.at_stake += flow.at_stake
            row.deposited += flow.deposited
            row.withdrawn += flow.withdrawn
            row.wagered += flow.wagered
            row.paid += flow.paid
            row.decided += flow.decided
            row.net += flow.net
            row.adjusted += flow.adjusted
    return rows.values()


class Bankroll(Struct, frozen=True, omit_defaults=True):
    """A player's balance and lifetime totals. `net` is from play; corrections are in `adjusted`."""

    player: PlayerName
    balance: Annotated[int, means("The player's bankroll.")]
    at_stake: AtStake
    deposited: Annotated[int, means("All deposits.")]
    withdrawn: Annotated[int, means("All withdrawals.")]
    wagered: Wagered
    paid: Paid
    decided: Annotated[int, means("The stakes that were won, lost or pushed.")]
    net: Net
    adjusted: Adjusted
    owed: Annotated[
        int | None,
        means("Only with an outside wallet: what is on its way there, and is not in `balance` yet."),
    ] = None
    transferred: Annotated[int, means("Skims from vaults, less funding. Absent with an outside wallet.")] = 0


def bankroll(reader: Reader, _: Ask, player: str) -> Bankroll:
    found = reader.select("SELECT * FROM bankrolls WHERE player = ?", player)
    if not found:
        raise unknown_player(player)
    row = BankrollRow(*found[0])
    explained = row.deposited - row.withdrawn - row.wagered + row.paid + row.adjusted
    return replace(Bankroll(*found[0]), transferred=row.balance - explained)


QUERY = Query("bankroll", ("player",), Ask, Bankroll, bankroll)
MODEL = ReadModel("bankroll", 1, (BankrollRow,), fold, (QUERY,))
