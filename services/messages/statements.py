"""The requests and replies of a player's statement and a vault's."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from ...domain.events import Event
from ...projections.meanings import NewestFirst, NextPage
from ...projections.requests import AskPeriod

_DETAIL = (
    "Also give the player's own table events: before each `BankrollChanged` its bets or its transfer, "
    "and in their places the forfeits and unpaid wins, which move no bankroll."
)
_MOVEMENTS = "Each event has two more fields: the vault's `change`, and its `balance` afterwards."
_EventWithBalance = Annotated[
    Any,
    Meta(extra_json_schema={"type": "object", "required": ["type", "version", "at", "change", "balance"]}),
]


class AskVaultStatement(AskPeriod, frozen=True):
    newest_first: NewestFirst = False


class AskStatement(AskVaultStatement, frozen=True):
    detail: Annotated[bool, Meta(description=_DETAIL)] = False


class VaultStatement(Struct, frozen=True):
    """Each event that moved a vault, and each change of its table's labels."""

    movements: Annotated[list[_EventWithBalance], Meta(description=_MOVEMENTS)]
    next: NextPage


class VaultMovement(Struct, frozen=True):
    """One of those, as the client gives it."""

    event: Event
    change: int
    balance: int
