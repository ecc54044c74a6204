"""A batch's postings, summed once for all the read models that keep money.

The domain says what an event does to money. Here each kind of posting only gets its column.
"""

from collections.abc import Iterable
from typing import Any, Final

from msgspec import Struct

from ..domain import events as ev
from ..domain.clock import Time
from ..domain.postings import Posting, postings

BLOCK_BITS: Final = 10  # A block is 1,024 versions of a table's stream.

# For each kind of posting: its column, and the sign that the bankroll's side has there.
_COLUMNS: Final = {
    "deposit": ("deposited", 1),
    "withdrawal": ("withdrawn", -1),
    "debit": ("debited", 1),
    "credit": ("credited", -1),
    "stake": ("wagered", -1),
    "payout": ("paid", 1),
    "refund": ("paid", 1),
    "adjustment": ("adjusted", 1),
}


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
    """In the order of their first events."""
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
            _count_bet(flow, event)
            for posting in postings(event):
                _post(flow, posting)
        else:
            for posting in postings(event):
                table = event.table if isinstance(event, ev.TableEvent) else ""
                where = table, ev.round_of(event) or 0, posting.player or ""
                key = event.at[:16], *where, event.version >> BLOCK_BITS
                flow = flows.get(key) or flows.setdefault(key, Flow(*key, event.at))
                _post(flow, posting)
                if not table:
                    flow.booked += posting.bankroll
    return list(flows.values())


def _count_bet(flow: Flow, event: ev.BetPlaced | ev.BetSettled) -> None:
    flow.liability += event.liability_change
    if isinstance(event, ev.BetPlaced):
        flow.at_stake += event.amount
        return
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
    if posting.kind == "funding":
        column, amount = "to_vault" if posting.player else "funded", posting.vault
    elif posting.kind == "skim":
        column, amount = "from_vault" if posting.player else "skimmed", -posting.vault
    else:
        column, sign = _COLUMNS[posting.kind]
        amount = sign * posting.bankroll
    setattr(flow, column, getattr(flow, column) + amount)
