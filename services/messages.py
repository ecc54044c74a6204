"""The wire contract: each command's subject, and the bodies of the replies that no read model defines."""

from typing import Any, Final

from msgspec import Raw, Struct

from ..domain import commands as cmd
from ..domain.betting import Allowed
from ..domain.views import LayoutView, TableView
from ..projections.asking import Ask

PREFIX: Final = "craps.v1."
STREAM: Final = "CRAPS_EVENTS"
MAX_BODY_BYTES: Final = 64 * 1024
MAX_REPLY_BYTES: Final = 1_000_000  # Leaves room for headers in NATS's default max_payload of 1 MiB.

# The names that follow each role in a subject, before the verb.
ROLE_PARAMS: Final = {
    "cashier": ("player",),
    "operator": ("table",),
    "player": ("player", "table"),
    "dealer": ("table",),
}
COMMANDS: Final[dict[str, dict[str, type[cmd.Command]]]] = {
    "cashier": {
        "deposit": cmd.Deposit,
        "withdraw": cmd.Withdraw,
        "set_limit": cmd.SetPlayerLimit,
        "exclude": cmd.Exclude,
        "freeze": cmd.Freeze,
        "unfreeze": cmd.Unfreeze,
    },
    "operator": {
        "open": cmd.OpenTable,
        "fund": cmd.Fund,
        "skim": cmd.Skim,
        "set_limits": cmd.SetLimits,
        "pause": cmd.Pause,
        "resume": cmd.Resume,
        "void": cmd.Void,
        "adjust": cmd.Adjust,
        "unseat": cmd.Unseat,
        "close": cmd.CloseTable,
    },
    "player": {
        "bet": cmd.PlaceBets,
        "take_down": cmd.TakeDown,
        "set_working": cmd.SetWorking,
        "roll": cmd.RollDice,
        "join": cmd.Join,
        "leave": cmd.Leave,
        "pass_dice": cmd.PassDice,
    },
    "dealer": {"close_bets": cmd.CloseBets, "open_bets": cmd.OpenBets, "roll": cmd.ReportRoll},
}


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
