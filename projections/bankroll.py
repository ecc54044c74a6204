"""Each player's balance and lifetime totals."""

from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta, Struct

from ..domain import events as ev
from ..domain.account.state import unknown_player
from .meanings import Adjusted, AtStake, Net, Paid, PlayerName, Wagered
from .model import Batch, Changes, Key, Query, Reader, ReadModel, Row, Total
from .requests import Ask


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
    for event in batch.events:
        if type(event) is ev.BetPlaced:
            row = rows[event.player]
            row.at_stake += event.amount
            row.wagered += event.amount + event.fee
        elif type(event) is ev.BetSettled:
            row = rows[event.player]
            row.paid += event.payout
            row.net += event.net
            if not event.stays:
                row.at_stake -= event.stake
            if event.outcome in ("won", "lost", "pushed"):
                row.decided += event.stake
        elif type(event) is ev.BankrollChanged:
            rows[event.player].balance += event.change
        elif type(event) is ev.Deposited:
            rows[event.player].balance += event.amount
            rows[event.player].deposited += event.amount
        elif type(event) is ev.Withdrawn:
            rows[event.player].balance -= event.amount
            rows[event.player].withdrawn += event.amount
        elif type(event) is ev.DebitTaken:
            rows[event.player].balance += event.amount
        elif type(event) is ev.CreditDue:
            rows[event.player].balance -= event.amount
        elif type(event) is ev.PayoutAdjusted:
            rows[event.player].adjusted += event.amount
    return rows.values()


class Bankroll(Struct, frozen=True, omit_defaults=True):
    """A player's balance and lifetime totals. `net` is from play; corrections are in `adjusted`."""

    player: PlayerName
    balance: Annotated[int, Meta(description="The player's bankroll.")]
    at_stake: AtStake
    deposited: Annotated[int, Meta(description="All deposits.")]
    withdrawn: Annotated[int, Meta(description="All withdrawals.")]
    wagered: Wagered
    paid: Paid
    decided: Annotated[int, Meta(description="The stakes that were won, lost or pushed.")]
    net: Net
    adjusted: Adjusted
    owed: Annotated[
        int | None,
        Meta(
            description="Only with an outside wallet: what is on its way there, and is not in `balance` yet."
        ),
    ] = None


def bankroll(reader: Reader, _: Ask, player: str) -> Bankroll:
    found = reader.select("SELECT * FROM bankrolls WHERE player = ?", player)
    if not found:
        raise unknown_player(player)
    return Bankroll(*found[0])


MODEL = ReadModel(
    "bankroll", 1, (BankrollRow,), fold, (Query("bankroll", ("player",), Ask, Bankroll, bankroll),)
)
