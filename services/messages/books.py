"""The requests and replies of the books, and of a player's statement and a vault's."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Raw, Struct, field
from msgspec.json import schema_components

from ...domain.clock import Time
from ...domain.commands import ShortText
from ...domain.errors import Refusal
from ...domain.events import Event
from ...domain.meanings import PlayerName, TableName, means
from ...projections.requests import Adjusted, AskHistory, AskPeriod, NextPage, Paid, Wagered, span_in

Side = Literal["player", "table"]

_OpenAtStart = Annotated[int, means("The stakes on layouts at the start, commission included.")]
_OpenAtEnd = Annotated[int, means("The same at the end.")]
_Forfeited = Annotated[int, means("Stakes and commission lost without a roll. Part of `result`.")]
_Shortfall = Annotated[int, means("What busts left unpaid. It is not in `paid` or `result`.")]
_Difference = Annotated[int, means("`closing` less `opening` and the movements. Anything but 0 is a fault.")]


class AskBooks(AskPeriod, frozen=True):
    """Give `day`, `month`, or `from` and `to`. With none, the period is all time."""

    day: Annotated[ShortText | None, means("One day in `tz`, such as `2026-12-22`.")] = None
    month: Annotated[ShortText | None, means("One month in `tz`, such as `2026-12`.")] = None
    by: Annotated[Side, means("A row for each player, or for each table.")] = "player"

    def period(self) -> tuple[Time, Time]:
        units = {"day": self.day, "month": self.month}
        named = [(unit, text) for unit, text in units.items() if text is not None]
        if len(named) + (self.start is not None or self.end is not None) > 1:
            raise Refusal("bad_request", "give one period: `day`, `month`, or `from` and `to`")
        for unit, text in named:
            span = span_in(unit, text, self.tz)
            return span.start, span.end
        return super().period()


class PlayerBooks(Struct, frozen=True, kw_only=True):
    """`closing` = `opening` + `deposited` − `withdrawn` − `wagered` + `paid` + `adjusted` + `transferred`."""

    player: PlayerName
    opening: Annotated[int, means("The bankroll at the start.")]
    deposited: Annotated[int, means("Deposits, or debits of an outside wallet.")]
    withdrawn: Annotated[int, means("Withdrawals, or credits to an outside wallet.")]
    wagered: Wagered
    paid: Paid
    adjusted: Adjusted
    transferred: Annotated[int, means("Skimmed to the player, less what they funded vaults with.")]
    closing: Annotated[int, means("The bankroll at the end.")]
    open_at_start: _OpenAtStart
    open_at_end: _OpenAtEnd
    result: Annotated[int, means("The player's gain from bets settled in the period, without corrections.")]
    forfeited: _Forfeited
    shortfall: _Shortfall
    difference: _Difference
    owed: Annotated[int, means("Credits and rollbacks that the wallet had not settled at the end.")] = 0
    written_off: Annotated[int, means("Those that were written off in the period.")] = 0


class TableBooks(Struct, frozen=True, kw_only=True):
    """`closing` = `opening` + `funded` − `skimmed` + `wagered` − `paid` − `adjusted` + `transferred`."""

    table: TableName
    opening: Annotated[int, means("The vault at the start.")]
    funded: Annotated[int, means("Put in by the house, the opening amount included.")]
    skimmed: Annotated[int, means("Taken out by the house.")]
    wagered: Wagered
    paid: Paid
    adjusted: Adjusted
    transferred: Annotated[int, means("Funded from players' cash, less what was skimmed to it.")]
    closing: Annotated[int, means("The vault at the end.")]
    open_at_start: _OpenAtStart
    open_at_end: _OpenAtEnd
    result: Annotated[int, means("The house's gain from bets settled in the period, without corrections.")]
    forfeited: _Forfeited
    shortfall: _Shortfall
    difference: _Difference


BooksRow = PlayerBooks | TableBooks
# msgspec takes no union of Structs without a tag, so the API description is told of them this way.
_SHAPES = list(schema_components((PlayerBooks, TableBooks))[1].values())
_EitherRow = Annotated[Any, Meta(extra_json_schema={"anyOf": _SHAPES})]


class Books(Struct, frozen=True):
    """The books of exactly this period. A player or table with nothing but zeros in it has no row."""

    start: Annotated[Time | None, means("The period's start; null if it has none.")] = field(name="from")
    end: Annotated[Time | None, means("Its end, not part of it; null if it has none.")] = field(name="to")
    rows: Annotated[list[_EitherRow], means("By name.")]
    next: NextPage


_DETAIL = (
    "Also give the player's own table events: before each `BankrollChanged` its bets or its transfer, "
    "and in their places the forfeits and unpaid wins, which move no bankroll."
)
_MOVEMENTS = "Each event has two more fields: the vault's `change`, and its `balance` afterwards."
_EventWithBalance = Annotated[
    Any,
    Meta(extra_json_schema={"type": "object", "required": ["type", "version", "at", "change", "balance"]}),
]


class AskStatement(AskHistory, frozen=True):
    detail: Annotated[bool, means(_DETAIL)] = False


class Statement(Struct, frozen=True):
    """Each movement of a bankroll, oldest first: its Deposited, Withdrawn and BankrollChanged events.

    `statement` is for the player, and leaves out actors, staff's notes and ids, and other players' names.
    With an outside wallet, a `balance` is the player's cash there, and each write-off is listed too.
    An event that is changed in either way has a `link` of zeros.
    """

    movements: Annotated[list[Raw], means("A page can be short, or empty, and still have a `next`.")]
    next: NextPage


class VaultStatement(Struct, frozen=True):
    """Each event that moved a vault, and each change of its table's labels."""

    movements: Annotated[list[_EventWithBalance], means(_MOVEMENTS)]
    next: NextPage


class VaultMovement(Struct, frozen=True):
    """One of those, as the client gives it."""

    event: Event
    change: int
    balance: int
