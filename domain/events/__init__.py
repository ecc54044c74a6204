"""Everything that can happen at a table or to an account.

These are the stored and the published format. A field with a default is left out while it has that value.
"""

from functools import reduce
from operator import or_
from types import ModuleType
from typing import Any

from . import account, table, wallet
from .account import *
from .base import Cause, Event
from .table import *
from .wallet import *

__all__ = [
    "ACCOUNT_EVENTS", "EVENT_TYPES", "TABLE_EVENTS", "WALLET_EVENTS", "AccountEvent", "AccountFrozen",
    "AccountOpened", "AccountUnfrozen", "AnyEvent", "BankrollChanged", "BetEvent", "BetMoved", "BetPlaced",
    "BetSettled", "BetsClosed", "BetsOpened", "Cause", "ClockExtended", "ClockRestarted", "CreditDue",
    "CreditReason", "DebitReason", "DebitRefused", "DebitRequested", "DebitTaken", "Deposited", "DiceForced",
    "DicePassed", "DiceRolled", "DiceSource", "DrainStarted", "EndReason", "Event", "LabelsSet", "LimitKind",
    "LimitsSet", "PayoutAdjusted", "Period", "PlayerJoined", "PlayerLeft", "PlayerLimitSet", "RestartReason",
    "RollbackDue", "RollbackRefused", "RoundEnded", "RoundEvent", "RoundExpired", "RoundStarted", "Seat",
    "SelfExcluded", "StakesChanged", "TableClosed", "TableEvent", "TableOpened", "TablePaused",
    "TableReopened", "TableResumed", "TransferAccepted", "TransferEvent", "TransferFailed", "TransferVerb",
    "TransferWrittenOff", "VaultBusted", "VaultFunded", "VaultSkimmed", "Withdrawn", "WorkingSet",
    "bankroll_change", "round_of",
]  # fmt: skip


def _types_in(module: ModuleType) -> tuple[type[Any], ...]:
    """In the order of the file. A class that has subclasses only holds the fields that they share."""
    classes = [found for found in vars(module).values() if isinstance(found, type)]
    return tuple(kind for kind in classes if issubclass(kind, Event) and not kind.__subclasses__())


TABLE_EVENTS = _types_in(table)
WALLET_EVENTS = _types_in(wallet)
ACCOUNT_EVENTS = _types_in(account) + WALLET_EVENTS
EVENT_TYPES: tuple[type[Event], ...] = TABLE_EVENTS + ACCOUNT_EVENTS
AnyEvent: Any = reduce(or_, EVENT_TYPES)  # Their union, for decoders.


def round_of(event: Event) -> int | None:
    return getattr(event, "round", None)


def bankroll_change(event: Event) -> int:
    """What an event adds to its player's bankroll. A `BankrollChanged` only repeats its table's events."""
    from ..postings import postings  # It is made of these events, so it cannot be imported first.

    return sum(posting.bankroll for posting in postings(event))
