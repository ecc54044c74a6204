"""Everything that can happen at a table or to an account.

These are the stored and the published format. A field with a default is left out while it has that value.
"""

from typing import Literal, get_args

from msgspec import Struct

from .bets.bet import NEW_HAND, Bet, Hand, Outcome
from .clock import Time
from .dice import Dice, SeedOrigin
from .rulebooks.rules import Rules

DiceSource = Literal["fair", "dealer"]
EndReason = Literal["decided", "cleared", "expired", "voided", "reseeded"]
LimitKind = Literal["deposit", "loss"]
Period = Literal["day", "week", "month"]


class Cause(Struct, frozen=True, omit_defaults=True, gc=False):
    """The command behind an event."""

    subject: str
    id: str
    actor: str | None
    traceparent: str | None = None


class Seat(Struct, frozen=True, omit_defaults=True, gc=False):
    """A taken seat. `away`: the player has left, and their bets hold it."""

    seat: int
    player: str
    away: bool = False


class Event(Struct, frozen=True, omit_defaults=True, tag=True, tag_field="type", gc=False):
    version: int
    at: Time
    cause: Cause | None  # None for a timer.


class TableEvent(Event, frozen=True):
    table: str


class RoundEvent(TableEvent, frozen=True):
    round: int


class BetEvent(RoundEvent, frozen=True):
    player: str
    kind: str
    number: int | None
    dice: Dice | None
    bet_id: int


class TableOpened(TableEvent, frozen=True):
    """A table opened, with all the rules that it keeps for life."""

    rulebook: str
    rules: Rules
    min_bet: int
    max_bet: int
    dice_source: DiceSource
    labels: dict[str, str]


class VaultFunded(TableEvent, frozen=True):
    """The operator put money into the vault."""

    amount: int


class VaultSkimmed(TableEvent, frozen=True):
    """The operator took money out of the vault."""

    amount: int


class LimitsSet(TableEvent, frozen=True):
    """New limits, for bets from now on."""

    min_bet: int
    max_bet: int


class TablePaused(TableEvent, frozen=True):
    """No bet changes and no rolls until the table resumes."""


class TableResumed(TableEvent, frozen=True):
    """The pause is over."""


class TableReopened(TableEvent, frozen=True):
    """The vault covers the stakes again after a bust."""


class TableClosed(TableEvent, frozen=True):
    """The table closed for good. Its open rounds are voided next, with or without a refund."""

    refund: bool


class ClockRestarted(TableEvent, frozen=True):
    """Every clock that had not run out by `stopped_at` now runs to `deadline`."""

    deadline: Time
    stopped_at: Time
    reason: Literal["resumed", "reopened", "outage"]


class PlayerJoined(TableEvent, frozen=True):
    """A player sat down, came back, or changed seats."""

    player: str
    seat: int
    round: int | None = None


class PlayerLeft(TableEvent, frozen=True):
    """A player left. With `holds_seat`, the seat is free once their last bet is settled."""

    player: str
    seat: int
    holds_seat: bool
    round: int | None = None


class DicePassed(TableEvent, frozen=True):
    """The shooter changed. With a `deadline`, the house passed the dice and restarted the clock."""

    previous: str | None
    shooter: str | None
    round: int | None = None
    deadline: Time | None = None


class RoundStarted(RoundEvent, frozen=True):
    """A round started, with everything that it inherits. `held`: the dealer started it by closing bets."""

    player: str | None
    previous_round: int | None
    carried: tuple[Bet, ...]
    point: int | None
    shooter: str | None
    min_bet: int
    max_bet: int
    commitment: str | None
    deadline: Time | None
    seed_origin: SeedOrigin | None
    seats: tuple[Seat, ...] = ()
    hand: Hand = NEW_HAND
    held: bool = False


class BetPlaced(BetEvent, frozen=True):
    """A bet was placed or raised. `limits` is the table's minimum and maximum, if not the round's first."""

    amount: int
    fee: int
    liability_change: int
    limits: tuple[int, int] | None = None


class WorkingSet(BetEvent, frozen=True):
    """A bet was called on, off, or back to the rulebook's default."""

    working: bool | None


class BetsClosed(RoundEvent, frozen=True):
    """The dealer closed the bets."""


class BetsOpened(RoundEvent, frozen=True):
    """The dealer reopened the bets after a no-roll."""


class DiceRolled(RoundEvent, frozen=True):
    """The dice were thrown. `vault` is the balance before anything was paid."""

    roll: int
    dice: Dice
    total: int
    point_before: int | None
    point_after: int | None
    shooter: str | None
    client_seed: str | None
    vault: int
    deadline: Time | None


class BetSettled(BetEvent, frozen=True):
    """A bet, or the part of it that was taken down, was settled.

    `point` is the table's, for a line bet or odds that rode on it. `put` is the part of the stake that was
    placed with its number already set. `limits` is as in `BetPlaced`, for a take-down.
    """

    stake: int
    outcome: Outcome
    roll: int | None
    due: int
    payout: int
    stays: bool
    fee: int
    net: int
    liability_change: int
    point: int | None = None
    put: int = 0
    limits: tuple[int, int] | None = None


class BetMoved(BetEvent, frozen=True):
    """A come or don't come bet moved to `number`."""


class VaultBusted(RoundEvent, frozen=True):
    """A roll owed more than the vault held, and the whole vault was paid out."""

    due: int
    paid: int
    shortfall: int


class RoundExpired(RoundEvent, frozen=True):
    """The clock ran out, and the stakes were forfeited."""

    player: str | None
    forfeited: int


class RoundEnded(RoundEvent, frozen=True):
    """The round's play is over, and its seed is revealed."""

    reason: EndReason
    note: str | None
    server_seed: str | None


class PayoutAdjusted(RoundEvent, frozen=True):
    """An operator's correction: from the vault to a bankroll, or back if `amount` is negative."""

    player: str
    amount: int
    reason: str


class AccountEvent(Event, frozen=True):
    player: str


class Deposited(AccountEvent, frozen=True):
    """Money came into a bankroll. The first deposit creates the account."""

    amount: int
    balance: int


class Withdrawn(AccountEvent, frozen=True):
    """Money left a bankroll."""

    amount: int
    balance: int


class BankrollChanged(AccountEvent, frozen=True):
    """A table moved a bankroll. `table_version` is the last table event of the command that did it."""

    table: str
    round: int
    table_version: int
    change: int
    balance: int


class PlayerLimitSet(AccountEvent, frozen=True):
    """A deposit or loss limit holds from `effective_at`. An `amount` of null lifts it."""

    kind: LimitKind
    period: Period
    amount: int | None
    effective_at: Time


class SelfExcluded(AccountEvent, frozen=True):
    """The player may not deposit, sit down or bet before `until`."""

    until: Time


class AccountFrozen(AccountEvent, frozen=True):
    """The player may not deposit, withdraw, sit down or bet."""

    reason: str


class AccountUnfrozen(AccountEvent, frozen=True):
    """The freeze is lifted."""


AnyTableEvent = (
    TableOpened
    | VaultFunded
    | VaultSkimmed
    | LimitsSet
    | TablePaused
    | TableResumed
    | TableReopened
    | TableClosed
    | ClockRestarted
    | PlayerJoined
    | PlayerLeft
    | DicePassed
    | RoundStarted
    | BetPlaced
    | WorkingSet
    | BetsClosed
    | BetsOpened
    | DiceRolled
    | BetSettled
    | BetMoved
    | VaultBusted
    | RoundExpired
    | RoundEnded
    | PayoutAdjusted
)
AnyAccountEvent = (
    Deposited | Withdrawn | BankrollChanged | PlayerLimitSet | SelfExcluded | AccountFrozen | AccountUnfrozen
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
