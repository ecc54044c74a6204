"""The replies that no read model defines. The engine, the client and the API's description share them."""

from typing import Annotated, Any, Final

from msgspec import Raw, Struct

from ...domain import commands as cmd
from ...domain.events import Event
from ...domain.meanings import means
from ...domain.table.betting import Allowed
from ...domain.table.state import Status
from ...domain.views import LayoutView, TableView
from ...projections.requests import Ask, AskPage, NextPage

MAX_BODY_BYTES: Final = 64 * 1024
MAX_REPLY_BYTES: Final = 1_000_000  # Leaves room for headers in NATS's default max_payload of 1 MiB.


def reply_room(max_payload: int) -> int:
    """How large a reply's body may be on a NATS server with this limit, which counts headers too."""
    return min(MAX_REPLY_BYTES, max_payload - 512)


Balance = Annotated[int, means("The player's bankroll afterwards.")]
Vault = Annotated[int, means("The vault's balance afterwards.")]
Layout = Annotated[LayoutView, means("The player's own at a solo table, else the shared one.")]
MoreBets = Annotated[int, means("How many of the layout's bets did not fit. The player's own go last.")]


class CommandReply(Struct, kw_only=True, omit_defaults=True):
    """A command was carried out, and is durably stored."""

    events: Annotated[
        list[Event],
        means("The table's events that the command caused, in order; for a cashier, the account's."),
    ]
    more_events: Annotated[
        int, means("How many further events did not fit. The stream and the `round` query have them.")
    ] = 0
    more_bets: MoreBets = 0


# What each role is told besides. A receipt keeps this part, and only the versions of the events.
class CashierReply(Struct, frozen=True, gc=False):
    balance: Balance


class OperatorReply(Struct, frozen=True, gc=False):
    vault: Vault


class PlayerReply(Struct, frozen=True, gc=False):
    balance: Balance
    vault: Vault
    layout: Layout


class DealerReply(Struct, frozen=True, gc=False):
    vault: Vault
    layout: Layout


RoleReply = CashierReply | OperatorReply | PlayerReply | DealerReply
ROLE_REPLIES: Final[dict[str, type[RoleReply]]] = {
    "cashier": CashierReply,
    "operator": OperatorReply,
    "player": PlayerReply,
    "dealer": DealerReply,
}


class Problem(Struct, frozen=True):
    """The `error` of a refusal."""

    code: Annotated[str, means("What a program should act on. Later releases may add codes.")]
    message: Annotated[str, means("The cause, for a person. Its wording may change.")]
    details: Annotated[dict[str, Any], means("Figures for a program, which depend on the code.")]


class Health(Struct, frozen=True, omit_defaults=True):
    """Commands can be served."""

    test: Annotated[bool, means("It is a test store, whose dice and clock can be forced.")] = False
    currency: Annotated[str | None, means("The store's currency, if it has been given one.")] = None
    decimals: Annotated[int | None, means("With a currency: 2 means that people see 1250 as 12.50.")] = None
    restored_at: Annotated[str | None, means("When the store was last restored, if it ever was.")] = None


class AskLayout(Ask, frozen=True):
    allowed: Annotated[bool, means("False skips the work of `allowed`, which is then empty.")] = True


class PlayerLayout(Struct, frozen=True):
    """The layout that a player sees, and the bets that they may place now."""

    layout: Layout
    allowed: Annotated[list[Allowed], means("The bets that the player may place now, each taken alone.")]


class AskTables(AskPage, frozen=True):
    labels: Annotated[cmd.Labels, means("Only the tables that have every one of these labels.")] = {}  # noqa: RUF012
    status: Annotated[Status | None, means("Only the tables with this status.")] = None
    brief: Annotated[bool, means("Leave out each table's `rules` and `layout`.")] = False


class Tables(Struct, frozen=True):
    """Tables, by name."""

    tables: Annotated[list[TableView], means("At most 100 a page, whatever the `limit`.")]
    next: NextPage


class AskReceipt(Ask, frozen=True):
    subject: Annotated[str, means("The command's subject, with or without `craps.v1.`.")]
    id: Annotated[cmd.CommandId, means("The command's id.")]


class Receipt(Struct, frozen=True):
    """The reply that a command was given."""

    reply: Annotated[Raw, means("The reply that the command was given, a refusal included.")]


class AskRollReceipt(Ask, frozen=True):
    id: Annotated[cmd.CommandId, means("The roll's id.")]
