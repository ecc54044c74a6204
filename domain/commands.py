"""What callers may ask for. These Structs are the request bodies; who and where is in the subject."""

from typing import Annotated, Final

from msgspec import Meta, Struct

from .clock import parse_time
from .events import DiceSource, LimitKind, Period

MAX_AMOUNT: Final = 10**15
MAX_BET: Final = 10**12
MAX_SEATS: Final = 16
MAX_IDLE_SECONDS: Final = 86_400
MAX_ODDS_MULTIPLE: Final = 100

# "$" alone would let a final line break through.
NAME_PATTERN: Final = r"^[A-Za-z0-9_-]{1,64}$(?!\n)"
Name = Annotated[str, Meta(pattern=NAME_PATTERN)]
CommandId = Annotated[str, Meta(min_length=1, max_length=128, pattern=r"^[ -~]*$(?!\n)")]
Amount = Annotated[int, Meta(ge=1, le=MAX_AMOUNT)]
BetLimit = Annotated[int, Meta(ge=1, le=MAX_BET)]
RoundNumber = Annotated[int, Meta(ge=1, le=MAX_AMOUNT)]
Total = Annotated[int, Meta(ge=2, le=12)]
Face = Annotated[int, Meta(ge=1, le=6)]
Reason = Annotated[str, Meta(min_length=1, max_length=2000)]
Labels = Annotated[
    dict[Annotated[str, Meta(min_length=1, max_length=64)], Annotated[str, Meta(max_length=512)]],
    Meta(max_length=32),
]


# Defaults are left out when a request is hashed, so a new optional field changes no old receipt.
class Body(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    pass


class Command(Body, frozen=True, kw_only=True):
    id: CommandId
    actor: Annotated[str, Meta(max_length=256)] | None = None


class Deposit(Command, frozen=True):
    """Add to a bankroll. The first deposit creates the account."""

    amount: Amount


class Withdraw(Command, frozen=True):
    """Take an amount, or all, out of a bankroll."""

    amount: Amount | None = None
    all: bool = False

    def __post_init__(self) -> None:
        if self.all == (self.amount is not None):
            raise ValueError("give either `amount` or `all`: true")


class SetPlayerLimit(Command, frozen=True):
    """Limit deposits or losses in a UTC day, week or month; null lifts it. Loosening takes 24 hours."""

    kind: LimitKind
    period: Period
    amount: Annotated[int, Meta(ge=0, le=MAX_AMOUNT)] | None


class Exclude(Command, frozen=True):
    """Self-exclusion until a date or a time. It can be extended and never shortened."""

    until: Annotated[str, Meta(max_length=64)]

    def __post_init__(self) -> None:
        try:
            parse_time(self.until)
        except ValueError:
            raise ValueError("`until` must be a date (2030-01-31) or an RFC 3339 time") from None


class Freeze(Command, frozen=True):
    """Stop an account's deposits, withdrawals and new bets."""

    reason: Reason


class Unfreeze(Command, frozen=True):
    """Lift a freeze."""


class RuleChanges(Body, frozen=True):
    idle_seconds: Annotated[int, Meta(ge=1, le=MAX_IDLE_SECONDS)] | None = None
    betting_seconds: Annotated[int, Meta(ge=0, lt=MAX_IDLE_SECONDS)] | None = None
    cover_bets: bool | None = None
    take_down: bool | None = None
    odds_multiple: Annotated[int, Meta(ge=1, le=MAX_ODDS_MULTIPLE)] | None = None


def _check_limits(min_bet: int, max_bet: int) -> None:
    if min_bet > max_bet:
        raise ValueError(f"`min_bet` ({min_bet}) is above `max_bet` ({max_bet})")


class OpenTable(Command, frozen=True):
    """Open a table and fund its vault."""

    rulebook: Name
    vault: Amount
    min_bet: BetLimit = 1
    max_bet: BetLimit = 10_000
    dice_source: DiceSource = "fair"
    rules: RuleChanges | None = None
    labels: Labels = {}

    def __post_init__(self) -> None:
        _check_limits(self.min_bet, self.max_bet)


class Fund(Command, frozen=True):
    """Put money into the vault."""

    amount: Amount


class Skim(Command, frozen=True):
    """Take money out of the vault, down to its liability."""

    amount: Amount


class SetLimits(Command, frozen=True):
    """Set the limits for bets from now on."""

    min_bet: BetLimit
    max_bet: BetLimit

    def __post_init__(self) -> None:
        _check_limits(self.min_bet, self.max_bet)


class Pause(Command, frozen=True):
    """Stop bet changes, rolls and clocks."""


class Resume(Command, frozen=True):
    """End a pause. Every clock starts again in full."""


class Void(Command, frozen=True):
    """End an open round, returning or forfeiting its open bets."""

    round: RoundNumber
    reason: Reason
    refund: bool = True


class Adjust(Command, frozen=True):
    """Correct a round: from the vault to a bankroll, or back if the amount is negative."""

    player: Name
    round: RoundNumber
    amount: Annotated[int, Meta(ge=-MAX_AMOUNT, le=MAX_AMOUNT)]
    reason: Reason

    def __post_init__(self) -> None:
        if not self.amount:
            raise ValueError("`amount` must not be 0")


class Unseat(Command, frozen=True):
    """Remove a player, as if they had left."""

    player: Name


class CloseTable(Command, frozen=True):
    """Close the table for good. Its open rounds are then voided."""

    refund: bool = True


class Expect(Body, frozen=True):
    """The layout that the caller saw."""

    round: RoundNumber | None
    rolls: Annotated[int, Meta(ge=0, le=MAX_AMOUNT)]


class Play(Command, frozen=True, kw_only=True):
    """A player's or a dealer's command."""

    expect: Expect | None = None


class Wager(Body, frozen=True):
    kind: Name
    amount: Amount
    number: Total | None = None
    dice: tuple[Face, Face] | None = None


class PlaceBets(Play, frozen=True):
    """Place or raise bets: in order, all or none."""

    bets: Annotated[tuple[Wager, ...], Meta(min_length=1, max_length=100)]


class TakeDown(Play, frozen=True):
    """Take down a bet: all of it, unless an amount is given."""

    kind: Name
    number: Total | None = None
    dice: tuple[Face, Face] | None = None
    amount: Amount | None = None


class SetWorking(Play, frozen=True):
    """Call a bet on (true), off (false), or back to the rulebook's default (null)."""

    kind: Name
    working: bool | None
    number: Total | None = None


class RollDice(Play, frozen=True):
    """Roll fair dice. A fresh client seed proves that the house did not choose them."""

    client_seed: Annotated[str, Meta(max_length=64)] = ""


class Join(Play, frozen=True):
    """Sit down at a shared table: in this seat, or the lowest free one."""

    seat: Annotated[int, Meta(ge=1, le=MAX_SEATS)] | None = None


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

    dice: tuple[Face, Face]
    player: Name | None = None
