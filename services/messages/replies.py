"""The wire contract: each command's subject, and the bodies of the replies that no read model defines."""

from typing import Any, Final

from msgspec import Raw, Struct

from ...domain import commands as cmd
from ...domain.table.betting import Allowed
from ...domain.views import LayoutView, TableView
from ...projections.asking import Ask

MAX_BODY_BYTES: Final = 64 * 1024
MAX_REPLY_BYTES: Final = 1_000_000  # Leaves room for headers in NATS's default max_payload of 1 MiB.


def reply_room(max_payload: int) -> int:
    """How large a reply's body may be on a NATS server with this limit, which counts headers too."""
    return min(MAX_REPLY_BYTES, max_payload - 512)


class Standing(Struct, frozen=True, omit_defaults=True, gc=False):
    """What follows `ok` and `events` in a command's reply.

    `balance` is for a player or a cashier, `vault` for all but a cashier, `layout` for a player or a dealer.
    `more_events` counts the events that did not fit; they are in the stream and in the round's audit.
    """

    balance: int | None = None
    vault: int | None = None
    layout: LayoutView | None = None
    more_events: int = 0


class Problem(Struct, frozen=True):
    """The `error` of a refusal."""

    code: str
    message: str
    details: dict[str, Any]


class Health(Struct, frozen=True):
    """Commands can be served."""


class PlayerLayout(Struct, frozen=True):
    """The layout that a player sees, and the bets that they may place now."""

    layout: LayoutView
    allowed: list[Allowed]


class Tables(Struct, frozen=True):
    """Tables, by name."""

    tables: list[TableView]
    next: str | None


class Statement(Struct, frozen=True):
    """Each movement of a bankroll, oldest first: its Deposited, Withdrawn and BankrollChanged events."""

    movements: list[Raw]
    next: str | None


class AskReceipt(Ask, frozen=True):
    subject: str
    id: cmd.CommandId


class Receipt(Struct, frozen=True):
    """The reply that a command was given."""

    reply: Raw
