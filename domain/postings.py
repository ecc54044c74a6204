"""What each event does to money. Bankrolls, read models, the books and exports all ask here."""

from collections.abc import Callable, Iterable
from typing import Any, Final, Literal

from msgspec import Struct

from . import events as ev
from .account.state import Account

Kind = Literal[
    "deposit", "withdrawal", "debit", "credit", "funding", "skim", "stake", "payout", "refund", "adjustment"
]


class Posting(Struct, frozen=True, gc=False):
    """One movement: what it adds to the bankroll of `player`, and to the vault of the event's table.

    The two add up to the money that came into the house, so to 0 unless it crossed the cashier's counter.
    """

    kind: Kind
    player: str | None
    bankroll: int
    vault: int


def _between(kind: Kind, player: str, to_player: int) -> tuple[Posting, ...]:
    return (Posting(kind, player, to_player, -to_player),) if to_player else ()


POSTINGS: Final[dict[type[ev.Event], Callable[[Any], tuple[Posting, ...]]]] = {
    ev.Deposited: lambda e: (Posting("deposit", e.player, e.amount, 0),),
    ev.Withdrawn: lambda e: (Posting("withdrawal", e.player, -e.amount, 0),),
    ev.DebitTaken: lambda e: (Posting("debit", e.player, e.amount, 0),),
    ev.CreditDue: lambda e: (Posting("credit", e.player, -e.amount, 0),) if e.amount else (),
    ev.VaultFunded: lambda e: (Posting("funding", e.player, -e.amount if e.player else 0, e.amount),),
    ev.VaultSkimmed: lambda e: (Posting("skim", e.player, e.amount if e.player else 0, -e.amount),),
    ev.BetPlaced: lambda e: _between("stake", e.player, -e.amount - e.fee),
    ev.BetSettled: lambda e: _between("refund" if e.outcome == "returned" else "payout", e.player, e.payout),
    ev.PayoutAdjusted: lambda e: _between("adjustment", e.player, e.amount),
}


def postings(event: ev.Event) -> tuple[Posting, ...]:
    """`BankrollChanged` has none: it is the account's copy of what its table's events have posted."""
    post = POSTINGS.get(type(event))
    return post(event) if post else ()


class Movement(Struct, gc=False):
    """The sum of what one step at a table does to one player's account."""

    change: int = 0
    round: int = 0  # 0 for a transfer to or from the vault.
    ticket: bool = False


def movements(step: Iterable[Any]) -> dict[str, Movement]:
    """By player, for the table events of one command or one act of the house."""
    moved: dict[str, Movement] = {}
    for event in step:
        kind = type(event)
        if kind in POSTINGS:
            for posting in POSTINGS[kind](event):
                if posting.player in moved:
                    moved[posting.player].change += posting.bankroll
                elif posting.player:
                    moved[posting.player] = Movement(posting.bankroll, getattr(event, "round", 0))
        elif kind is ev.RoundStarted and event.seed_origin and (holder := event.seed_origin.ticket_holder):
            moved[holder] = Movement(round=event.round, ticket=True)
    return moved


def bankroll_changed(account: Account, movement: Movement, last: ev.TableEvent) -> ev.BankrollChanged:
    """The account's side of a step whose last table event is `last`."""
    stamp = account.version + 1, last.at, last.cause, account.player
    where = last.table, movement.round, last.version
    change, transfer = movement.change, not movement.round
    return ev.BankrollChanged(*stamp, *where, change, account.balance + change, transfer, movement.ticket)
