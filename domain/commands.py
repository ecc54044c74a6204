"""What callers may ask for. These Structs are the request bodies; who and where is in the subject."""

from typing import Annotated, Final

from msgspec import UNSET, Meta, Struct, UnsetType, field

from . import meanings
from .clock import parse_time
from .events import DiceSource, LimitKind, Period
from .meanings import Working, means

MAX_LABELS: Final = 32
MAX_AMOUNT: Final = 10**15
MAX_BET: Final = 10**12
MAX_SEATS: Final = 16
MAX_IDLE_SECONDS: Final = 86_400
MAX_ODDS_MULTIPLE: Final = 100
MAX_WAGERS: Final = 100
MAX_FORCED_THROWS: Final = 1000

# "$" alone would let a final line break through.
NAME_PATTERN: Final = r"^[A-Za-z0-9_-]{1,64}$(?!\n)"
Name = Annotated[str, Meta(pattern=NAME_PATTERN)]
CommandId = Annotated[str, Meta(min_length=1, max_length=128, pattern=r"^[ -~]*$(?!\n)")]
Amount = Annotated[int, Meta(ge=1, le=MAX_AMOUNT)]
BetLimit = Annotated[int, Meta(ge=1, le=MAX_BET)]
RoundNumber = Annotated[int, Meta(ge=1, le=MAX_AMOUNT)]
Total = Annotated[int, Meta(ge=2, le=12)]
Face = Annotated[int, Meta(ge=1, le=6)]
Actor = Annotated[str, Meta(max_length=256)]
Count = Annotated[int, Meta(ge=0, le=MAX_AMOUNT)]
ShortText = Annotated[str, Meta(max_length=64)]
Seconds = Annotated[int, Meta(ge=1, le=MAX_IDLE_SECONDS)]
Wait = Annotated[int, Meta(ge=0, lt=MAX_IDLE_SECONDS)]
Timeout = Annotated[int, Meta(ge=0, le=MAX_IDLE_SECONDS)]
OddsMultiple = Annotated[int, Meta(ge=1, le=MAX_ODDS_MULTIPLE)]
SignedAmount = Annotated[int, Meta(ge=-MAX_AMOUNT, le=MAX_AMOUNT)]
SeatNumber = Annotated[int, Meta(ge=1, le=MAX_SEATS)]
Throw = tuple[Face, Face]
BetNumber = Annotated[Total | None, means("The bet's number, if its kind takes one or it has moved to one.")]
Reason = Annotated[str, Meta(min_length=1, max_length=2000)]
Labels = Annotated[
    dict[Annotated[str, Meta(min_length=1, max_length=64)], Annotated[str, Meta(max_length=512)]],
    Meta(max_length=MAX_LABELS),
]


# Defaults are left out when a request is hashed, so a new optional field changes no old receipt.
class Body(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """A request, or a part of one."""


class Command(Body, frozen=True, kw_only=True):
    id: Annotated[CommandId, means("Your choice, in printable ASCII. One id on one subject has one outcome.")]
    actor: Annotated[Actor | None, means("Who is behind the command. Its events' `cause` keeps it.")] = None


class Deposit(Command, frozen=True):
    """Add to a bankroll. The first deposit creates the account."""

    amount: Annotated[Amount, means("How much to add.")]


def _check_amount_or_all(amount: int | None, all: bool) -> None:
    if all == (amount is not None):
        raise ValueError("give either `amount` or `all`: true")


class Withdraw(Command, frozen=True):
    """Take an amount, or all, out of a bankroll."""

    amount: Annotated[Amount | None, means("How much to take out. Give this or `all`.")] = None
    all: Annotated[bool, means("Take the whole balance. If it is 0, this succeeds with no event.")] = False

    def __post_init__(self) -> None:
        _check_amount_or_all(self.amount, self.all)


class SetPlayerLimit(Command, frozen=True):
    """Limit deposits or losses in a UTC day, week or month; null lifts it. Loosening takes 24 hours."""

    kind: Annotated[LimitKind, means("What to limit. A stake counts as lost until it comes back.")]
    period: Annotated[Period, means("A calendar day, week (from Monday) or month, in UTC.")]
    amount: Annotated[Count | None, means("The most in each period; null lifts the limit.")]


class Exclude(Command, frozen=True):
    """Self-exclusion until a date or a time. It can be extended and never shortened."""

    until: Annotated[ShortText, means("In the future: an RFC 3339 time, or a date for its start in UTC.")]

    def __post_init__(self) -> None:
        try:
            parse_time(self.until)
        except ValueError:
            raise ValueError("`until` must be a date (2030-01-31) or an RFC 3339 time") from None


class Freeze(Command, frozen=True):
    """Stop an account's deposits, withdrawals and new bets."""

    reason: Annotated[Reason, means("Why, in the caller's words.")]


class Unfreeze(Command, frozen=True):
    """Lift a freeze."""


class WriteOff(Command, frozen=True):
    """End a credit or a rollback that the outside wallet will not take. No money moves."""

    ref: Annotated[ShortText, means("The transfer's, from `wallet_pending`.")]
    reason: Annotated[Reason, means("Why, in the caller's words.")]


class RuleChanges(Body, frozen=True):
    """The rules that a table may set for itself. One that is left out is the rulebook's."""

    idle_seconds: Annotated[Seconds | None, means("How long a layout may go without a roll.")] = None
    betting_seconds: Annotated[
        Wait | None, means("How long the shooter must wait before each roll; less than `idle_seconds`.")
    ] = None
    cover_bets: Annotated[bool | None, means("Refuse a bet that the vault could not pay.")] = None
    take_down: Annotated[bool | None, means("Let players take bets down.")] = None
    odds_multiple: Annotated[
        OddsMultiple | None, means("The cap on odds, in times the flat bet. Only where the rulebook has one.")
    ] = None
    min_raise: Annotated[BetLimit | None, meanings.MIN_RAISE] = None
    unseat_seconds: Annotated[Timeout | None, meanings.UNSEAT_SECONDS] = None
    min_vault: Annotated[Count | None, meanings.MIN_VAULT] = None
    daily_adjust_limit: Annotated[Count | None, meanings.DAILY_ADJUST_LIMIT] = None


def _check_limits(min_bet: int, max_bet: int) -> None:
    if min_bet > max_bet:
        raise ValueError(f"`min_bet` ({min_bet}) is above `max_bet` ({max_bet})")


class OpenTable(Command, frozen=True):
    """Open a table and fund its vault."""

    rulebook: Annotated[Name, means("`vault`, `italian`, `american`, `crapless`, or one of your own.")]
    vault: Annotated[Amount, means("What the vault starts with.")]
    min_bet: Annotated[BetLimit, means("The least amount that may be placed.")] = 1
    max_bet: Annotated[BetLimit, means("The largest stake of one bet.")] = 10_000
    dice_source: Annotated[DiceSource, meanings.DICE_SOURCE] = "fair"
    rules: Annotated[RuleChanges | None, means("Changes to the rulebook, for this table.")] = None
    labels: Annotated[
        Labels, means("Up to 32 texts of your own, each of up to 512 characters under a key of up to 64.")
    ] = {}

    def __post_init__(self) -> None:
        _check_limits(self.min_bet, self.max_bet)


class Fund(Command, frozen=True):
    """Put money into the vault."""

    amount: Annotated[Amount, means("How much to put in.")]
    from_: Annotated[Name | None, means("A player, whose bankroll it comes from in the same append.")] = (
        field(default=None, name="from")
    )

    @property
    def player(self) -> str | None:
        return self.from_


class Skim(Command, frozen=True):
    """Take money out of the vault, down to its liability."""

    amount: Annotated[Amount | None, means("How much to take out. Give this or `all`.")] = None
    to: Annotated[Name | None, means("A player, whose bankroll it goes to in the same append.")] = None
    all: Annotated[bool, means("Take all that the vault can spare. If none, there is no event.")] = False

    def __post_init__(self) -> None:
        _check_amount_or_all(self.amount, self.all)

    @property
    def player(self) -> str | None:
        return self.to


class SetLabels(Command, frozen=True):
    """Replace the table's labels, as when it changes owner."""

    labels: Annotated[Labels, means("All of the new labels, within the same limits as for `open`.")]


class SetLimits(Command, frozen=True):
    """Set the limits for bets from now on."""

    min_bet: Annotated[BetLimit, means("The least amount that may be placed.")]
    max_bet: Annotated[BetLimit, means("The largest stake of one bet.")]

    def __post_init__(self) -> None:
        _check_limits(self.min_bet, self.max_bet)


class Pause(Command, frozen=True):
    """Stop bet changes, rolls and clocks; or drain the table, so that it can close with no bet voided."""

    drain: Annotated[
        bool, means("Only start no round on an idle layout. Rounds in play, and the bets they carry, go on.")
    ] = False


class Resume(Command, frozen=True):
    """End a pause or a drain. After a pause, every clock starts again in full."""


class Void(Command, frozen=True):
    """End an open round, returning or forfeiting its open bets."""

    round: Annotated[RoundNumber, means("The round's number. Each table counts from 1.")]
    reason: Annotated[Reason, means("Why, in the caller's words.")]
    refund: Annotated[bool, meanings.REFUND] = True


class Adjust(Command, frozen=True):
    """Correct a round: from the vault to a bankroll, or back if the amount is negative."""

    player: Annotated[Name, means("The player's name.")]
    round: Annotated[RoundNumber, means("The round that is corrected, open or ended.")]
    amount: Annotated[SignedAmount, means("What the player gains, or loses if negative. Not 0.")]
    reason: Annotated[Reason, means("Why, in the caller's words.")]

    def __post_init__(self) -> None:
        if not self.amount:
            raise ValueError("`amount` must not be 0")


class Unseat(Command, frozen=True):
    """Remove a player, as if they had left."""

    player: Annotated[Name, means("The player's name.")]


class CloseTable(Command, frozen=True):
    """Close the table for good. Its open rounds are then voided."""

    refund: Annotated[bool, meanings.REFUND] = True


class NextDice(Command, frozen=True):
    """On a test store only: choose what the next fair rolls at a table give, the house's included."""

    dice: Annotated[
        tuple[Throw, ...],
        Meta(max_length=MAX_FORCED_THROWS),
        means("The throws, in order. They replace any that are still waiting."),
    ]


class Expect(Body, frozen=True):
    """The layout that the caller saw: its `version`, or else its `round` and `rolls`."""

    round: Annotated[RoundNumber | UnsetType | None, means("The open `round`, or null if none is.")] = UNSET
    rolls: Annotated[Count | UnsetType, means("The layout's `rolls`.")] = UNSET
    version: Annotated[Count | UnsetType, means("As you saw it. Only a later roll spoils it.")] = UNSET

    def __post_init__(self) -> None:
        by_version = self.version is not UNSET
        if (self.round is UNSET) != by_version or (self.rolls is UNSET) != by_version:
            raise ValueError("give either `version`, or both `round` and `rolls`")


class Play(Command, frozen=True, kw_only=True):
    """A player's or a dealer's command."""

    expect: Annotated[
        Expect | None, means("Refuse with `layout_changed` unless the layout is still as you saw it.")
    ] = None


class Wager(Body, frozen=True):
    """One bet to place or raise."""

    kind: Annotated[Name, means("The kind of bet, such as `pass_line`.")]
    amount: Annotated[Amount, means("How much to place, or to add.")]
    number: Annotated[Total | None, means("For the kinds that take a number.")] = None
    dice: Annotated[Throw | None, means("The two faces of a `hop`, in either order.")] = None


class PlaceBets(Play, frozen=True):
    """Place or raise bets: in order, all or none."""

    bets: Annotated[
        Annotated[tuple[Wager, ...], Meta(min_length=1, max_length=MAX_WAGERS)],
        means("Placed in order. If one is refused none is placed, and `details.index` says which."),
    ]


class TakeDown(Play, frozen=True):
    """Take down one bet, whole or in part; or every bet that may come down; or all that is new."""

    kind: Annotated[Name | None, means("The kind of bet. Give this, `all` or `new`.")] = None
    number: BetNumber = None
    dice: Annotated[Throw | None, means("The two faces of a `hop`, in either order.")] = None
    amount: Annotated[Amount | None, means("How much of the stake. Leave it out for all.")] = None
    all: Annotated[bool, means("Every bet that may come down. With none, there is no event.")] = False
    new: Annotated[
        bool, means("All that you placed since the last roll, with its commission, even on contract bets.")
    ] = False

    def __post_init__(self) -> None:
        if (self.kind is not None) + self.all + self.new != 1:
            raise ValueError("give one of `kind`, `all`: true and `new`: true")
        if self.kind is None and (self.number or self.dice or self.amount):
            raise ValueError("`number`, `dice` and `amount` go only with `kind`")


class SetWorking(Play, frozen=True):
    """Call a bet on (true), off (false), or back to the rulebook's default (null)."""

    kind: Annotated[Name, means("The kind of bet, such as `pass_line`.")]
    working: Working
    number: BetNumber = None


class RollDice(Play, frozen=True):
    """Place any bets, and roll fair dice. A new client seed proves that the house did not choose them."""

    client_seed: Annotated[
        ShortText,
        means("Text of your choice that goes into the dice. Make it random, and new for each roll."),
    ] = ""
    bets: Annotated[
        tuple[Wager, ...],
        Meta(max_length=MAX_WAGERS),
        means("A tap: these are placed and the dice rolled in one append, all or none."),
    ] = ()
    ticket: Annotated[
        ShortText | None, means("From `layout.next`: start the round with that commitment, or refuse.")
    ] = None


class Join(Play, frozen=True):
    """Sit down at a shared table: in this seat, or the lowest free one."""

    seat: Annotated[SeatNumber | None, means("Leave it out for the lowest free one.")] = None


class Leave(Play, frozen=True):
    """Leave a shared table, taking down every bet that can be."""


class PassDice(Play, frozen=True):
    """Hand the dice to the next seat."""


class CloseBets(Play, frozen=True):
    """No more bets: the dice are about to be thrown at a live table."""


class OpenBets(Play, frozen=True):
    """Reopen the bets after a no-roll."""


class ReportRoll(Play, frozen=True):
    """Report a throw of dealer's dice. At a solo table, say whose it was."""

    dice: Annotated[Throw, means("The faces that were thrown.")]
    player: Annotated[
        Name | None, means("Whose roll it was. Needed at a solo table, and refused at a shared one.")
    ] = None
