"""A batch's postings, summed once for all the read models that keep money.

The domain says what an event does to money. Here each kind of posting only gets its column.
"""

from collections.abc import Iterable
from typing import Any, Final

from msgspec import Struct

from ..domain import events as ev
from ..domain.clock import Time
from ..domain.postings import POSTINGS, Posting

BLOCK_BITS: Final = 10  # A block is 1,024 versions of a table's stream.
MOVING: Final[list[type[ev.Event]]] = [*POSTINGS, ev.BankrollChanged]  # What flows are made of.


class Flow(Struct, gc=False):
    """What moved for one player, in one round, within one minute. What does not apply is "" or 0."""

    minute: str
    table: str
    round: int
    player: str
    block: int
    at: Time  # Of the first event.
    booked: int = 0  # To the bankroll, by the account's own events.
    vault: int = 0  # To the vault, by the table's own events.
    deposited: int = 0
    withdrawn: int = 0
    debited: int = 0  # From an outside wallet.
    credited: int = 0
    funded: int = 0  # By the house.
    skimmed: int = 0
    to_vault: int = 0  # From the player's own cash.
    from_vault: int = 0
    wagered: int = 0
    paid: int = 0
    adjusted: int = 0
    at_stake: int = 0
    liability: int = 0
    decided: int = 0
    net: int = 0
    forfeited: int = 0
    shortfall: int = 0


def flows_of(events: Iterable[Any]) -> list[Flow]:
    """Of events that are `MOVING`, in the order of their first events."""
    flows: dict[tuple[str, str, int, str, int], Flow] = {}
    for event in events:
        kind = type(event)
        if kind is ev.BankrollChanged:
            key = event.at[:16], event.table, event.round, event.player, event.table_version >> BLOCK_BITS
            flow = flows.get(key) or flows.setdefault(key, Flow(*key, event.at))
            flow.booked += event.change
        elif kind is ev.BetPlaced or kind is ev.BetSettled:
            key = event.at[:16], event.table, event.round, event.player, event.version >> BLOCK_BITS
            flow = flows.get(key) or flows.setdefault(key, Flow(*key, event.at))
            for posting in POSTINGS[kind](event):
                _post(flow, posting)
            flow.liability += event.liability_change
            if kind is ev.BetPlaced:
                flow.at_stake += event.amount
            else:
                _settle(flow, event)
        else:
            for posting in POSTINGS[kind](event):
                table = event.table if isinstance(event, ev.TableEvent) else ""
                where = table, ev.round_of(event) or 0, posting.player or ""
                key = event.at[:16], *where, event.version >> BLOCK_BITS
                flow = flows.get(key) or flows.setdefault(key, Flow(*key, event.at))
                _post(flow, posting)
                if not table:
                    flow.booked += posting.bankroll
    return list(flows.values())


def _settle(flow: Flow, event: ev.BetSettled) -> None:
    flow.net += event.net
    if not event.stays:
        flow.at_stake -= event.stake
    if event.outcome == "forfeited":
        flow.forfeited -= event.net
    elif event.outcome != "returned":
        flow.decided += event.stake
        flow.shortfall += event.due - event.payout


def _post(flow: Flow, posting: Posting) -> None:
    flow.vault += posting.vault
    match posting.kind:
        case "stake":
            flow.wagered -= posting.bankroll
        case "payout" | "refund":
            flow.paid += posting.bankroll
        case "debit":
            flow.debited += posting.bankroll
        case "credit":
            flow.credited -= posting.bankroll
        case "deposit":
            flow.deposited += posting.bankroll
        case "withdrawal":
            flow.withdrawn -= posting.bankroll
        case "adjustment":
            flow.adjusted += posting.bankroll
        case "funding" if posting.player:
            flow.to_vault += posting.vault
        case "funding":
            flow.funded += posting.vault
        case "skim" if posting.player:
            flow.from_vault -= posting.vault
        case "skim":
            flow.skimmed -= posting.vault
