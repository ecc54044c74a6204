"""Everything that can happen at a table or to an account.

These are the stored and the published format. A field with a default is left out while it has that value.
"""

# ruff: noqa: F403, F405 - callers write `events.BetPlaced`, whichever file it is in.
from typing import get_args

from .account import *
from .base import *
from .table import *
from .wallet import *

AnyAccountEvent = (
    Deposited
    | Withdrawn
    | BankrollChanged
    | StakesChanged
    | PlayerLimitSet
    | SelfExcluded
    | AccountFrozen
    | AccountUnfrozen
    | AnyWalletEvent
)
AnyEvent = AnyTableEvent | AnyAccountEvent
EVENT_TYPES: tuple[type[Event], ...] = get_args(AnyEvent)


def round_of(event: Event) -> int | None:
    return getattr(event, "round", None)


def bankroll_change(event: Event) -> int:
    """What a table event adds to its player's bankroll. The vault moves by the opposite."""
    if type(event) is BetPlaced:
        return -event.amount - event.fee
    if type(event) is BetSettled:
        return event.payout
    return event.amount if type(event) is PayoutAdjusted else 0
