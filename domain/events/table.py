"""Everything that can happen at a table."""

from typing import Annotated, Literal

from msgspec import Struct

from .. import meanings
from ..bets.bet import NEW_HAND, Bet, Hand, Outcome
from ..clock import Time
from ..dice import Dice, SeedOrigin, throw
from ..meanings import means
from ..rulebooks.rules import Rules
from .base import Event

DiceSource = Literal["fair", "dealer"]
EndReason = Literal["decided", "cleared", "expired", "voided", "reseeded"]
RestartReason = Literal["resumed", "reopened", "outage"]


class Seat(Struct, frozen=True, omit_defaults=True, gc=False):
    """A taken seat. `away`: the player has left, and their bets hold it."""

    seat: meanings.SeatNumber
    player: meanings.PlayerName
    away: Annotated[bool, means("The player has left, and their bets hold the seat.")] = False


class TableEvent(Event, frozen=True):
    table: meanings.TableName


class RoundEvent(TableEvent, frozen=True):
    round: meanings.Round


class BetEvent(RoundEvent, frozen=True):
    player: meanings.PlayerName
    kind: meanings.Kind
    number: meanings.Number
    dice: meanings.HopDice
    bet_id: meanings.BetId


class TableOpened(TableEvent, frozen=True):
    """A table opened, with all the rules that it keeps for life."""

    rulebook: meanings.RulebookName
    rules: Annotated[Rules, means("All of the table's rules.")]
    min_bet: meanings.MinBet
    max_bet: meanings.MaxBet
    dice_source: Annotated[DiceSource, meanings.DICE_SOURCE]
    labels: meanings.TableLabels


class VaultFunded(TableEvent, frozen=True):
    """The operator put money into the vault."""

    amount: Annotated[int, means("How much went in.")]
    player: Annotated[str | None, means("Whose bankroll it came from, if not from outside.")] = None


class VaultSkimmed(TableEvent, frozen=True):
    """The operator took money out of the vault."""

    amount: Annotated[int, means("How much came out.")]
    player: Annotated[str | None, means("Whose bankroll it went to, if not to the outside.")] = None


class LimitsSet(TableEvent, frozen=True):
    """New limits, for bets from now on."""

    min_bet: meanings.MinBet
    max_bet: meanings.MaxBet


class LabelsSet(TableEvent, frozen=True):
    """The labels were replaced. With the vault's balance, this is the record of a sale."""

    labels: meanings.TableLabels
    vault: meanings.Vault


class DiceForced(TableEvent, frozen=True):
    """A test chose what the next fair rolls give. Only a test store has this event."""

    dice: Annotated[tuple[Dice, ...], means("The throws, in order.")]


class TablePaused(TableEvent, frozen=True):
    """No bet changes and no rolls until the table resumes."""


class DrainStarted(TableEvent, frozen=True):
    """No round starts on an idle layout until the table resumes. Rounds in play go on."""


class TableResumed(TableEvent, frozen=True):
    """The pause or the drain is over."""


class TableReopened(TableEvent, frozen=True):
    """The vault covers the stakes again after a bust."""


class TableClosed(TableEvent, frozen=True):
    """The table closed for good. Its open rounds are voided next, with or without a refund."""

    refund: Annotated[bool, meanings.REFUND]


class ClockRestarted(TableEvent, frozen=True):
    """Every clock that had not run out by `stopped_at` now runs to `deadline`."""

    deadline: Annotated[Time, means("The new deadline.")]
    stopped_at: Annotated[Time, means("When play stopped.")]
    reason: Annotated[RestartReason, means("What had stopped it: a pause, a bust, or no worker serving.")]


class PlayerJoined(TableEvent, frozen=True):
    """A player sat down, came back, or changed seats."""

    player: meanings.PlayerName
    seat: meanings.SeatNumber
    round: Annotated[int | None, means("The open round, if there is one.")] = None


class PlayerLeft(TableEvent, frozen=True):
    """A player left. With `holds_seat`, the seat is free once their last bet is settled."""

    player: meanings.PlayerName
    seat: meanings.SeatNumber
    holds_seat: Annotated[bool, means("They still have bets on the layout.")]
    round: Annotated[int | None, means("The open round, if there is one.")] = None


class DicePassed(TableEvent, frozen=True):
    """The shooter changed. With a `deadline`, the house passed the dice and restarted the clock."""

    previous: Annotated[str | None, means("Who held the dice; null if nobody did.")]
    shooter: Annotated[str | None, means("Who holds them now; null if nobody is left.")]
    round: Annotated[int | None, means("The open round, if there is one.")] = None
    deadline: Annotated[Time | None, means("The new deadline, if the house passed the dice.")] = None


class RoundStarted(RoundEvent, frozen=True):
    """A round started, with everything that it inherits. `held`: the dealer started it by closing bets."""

    player: Annotated[str | None, means("Whose round it is; null at a shared table.")]
    previous_round: Annotated[int | None, means("The round that it goes on from; null on an idle layout.")]
    carried: Annotated[tuple[Bet, ...], means("The bets that it inherits.")]
    point: meanings.Point
    shooter: meanings.Shooter
    min_bet: meanings.MinBet
    max_bet: meanings.MaxBet
    commitment: Annotated[str | None, means("SHA-256 of the round's secret seed. Null with dealer's dice.")]
    deadline: meanings.Deadline
    seed_origin: Annotated[
        SeedOrigin | None,
        means("What the seed is derived from, besides the key and the secret. Null with dealer's dice."),
    ]
    seats: Annotated[tuple[Seat, ...], means("The taken seats of a shared table.")] = ()
    hand: Annotated[Hand, means("The hand so far, where a bet depends on it.")] = NEW_HAND
    held: Annotated[bool, means("The dealer started it by closing bets, so it stays open without any.")] = (
        False
    )
    rules_version: Annotated[int, means("The version of the rules' code that plays and replays it.")] = 1


class BetPlaced(BetEvent, frozen=True):
    """A bet was placed or raised. `limits` is the table's minimum and maximum, if not the round's first."""

    amount: Annotated[int, means("What was added to the stake.")]
    fee: Annotated[int, means("The commission paid on top.")]
    liability_change: meanings.LiabilityChange
    limits: meanings.ChangedLimits = None


class WorkingSet(BetEvent, frozen=True):
    """A bet was called on, off, or back to the rulebook's default."""

    working: meanings.Working


class BetsClosed(RoundEvent, frozen=True):
    """The dealer closed the bets."""


class BetsOpened(RoundEvent, frozen=True):
    """The dealer reopened the bets after a no-roll."""


class DiceRolled(RoundEvent, frozen=True):
    """The dice were thrown. `vault` is the balance before anything was paid."""

    roll: Annotated[int, means("Its number in the round, from 1.")]
    dice: Annotated[Dice, means("The faces, as thrown.")]
    total: Annotated[int, means("Their sum.")]
    point_before: Annotated[int | None, means("The puck before the roll; null is off.")]
    point_after: Annotated[int | None, means("The puck after it. Null ends the round.")]
    shooter: meanings.Shooter
    client_seed: Annotated[
        str | None, means("What the shooter sent. Empty when the house rolled, and null with dealer's dice.")
    ]
    vault: Annotated[int, means("The vault's balance before anything was paid.")]
    deadline: meanings.Deadline
    forced: Annotated[bool, means("A test chose these dice, so they do not follow from the seed.")] = False
    ticketed: Annotated[
        bool, means("The first roll of a tap with a ticket. Its dice take 0 for the round's number.")
    ] = False

    def dice_from(self, seed: bytes) -> Dice:
        """What the round's revealed seed gives for this roll."""
        return throw(seed, self.table, 0 if self.ticketed else self.round, self.roll, self.client_seed or "")


class BetSettled(BetEvent, frozen=True):
    """A bet, or the part of it that was taken down, was settled.

    `point` is the table's, for a line bet or odds that rode on it. `put` is the part of the stake that was
    placed with its number already set. `limits` is as in `BetPlaced`, for a take-down.
    """

    stake: Annotated[int, means("The stake that was settled: in a partial take-down, the part taken.")]
    outcome: Annotated[Outcome, means("`returned`: taken down or refunded. `forfeited`: lost with no roll.")]
    roll: Annotated[int | None, means("The roll that settled it; null if none did.")]
    due: Annotated[int, means("What the player was owed.")]
    payout: Annotated[int, means("All that went to the bankroll. It is less than `due` only in a bust.")]
    stays: Annotated[bool, means("The bet stays on the layout, and only its profit was paid.")]
    fee: Annotated[int, means("The commission kept: a `buy`'s from its placing, a `lay`'s from its win.")]
    net: Annotated[int, means("The player's gain, commission included. The house's result is the opposite.")]
    liability_change: meanings.LiabilityChange
    point: Annotated[int | None, means("The table's point, for a line bet or odds that rode on it.")] = None
    put: Annotated[int, means("The part of the stake that was placed with its number already set.")] = 0
    limits: meanings.ChangedLimits = None
    undone: Annotated[bool, means("It was taken down as new money, which no roll had seen.")] = False


class BetMoved(BetEvent, frozen=True):
    """A come or don't come bet moved to `number`."""

    number: Annotated[int | None, means("Where it went.")]


class VaultBusted(RoundEvent, frozen=True):
    """A roll owed more than the vault held, and the whole vault was paid out."""

    due: Annotated[int, means("What the roll owed.")]
    paid: Annotated[int, means("What the vault held, and paid.")]
    shortfall: Annotated[int, means("The difference. It is recorded, and not owed.")]


class ClockExtended(RoundEvent, frozen=True):
    """The service was too busy for this player, or unavailable, so their clock starts again in full."""

    player: meanings.PlayerName
    deadline: Annotated[Time, means("The new deadline.")]


class RoundExpired(RoundEvent, frozen=True):
    """The clock ran out, and the stakes were forfeited."""

    player: Annotated[str | None, means("Whose round it was; null at a shared table.")]
    forfeited: Annotated[int, means("The sum of the stakes lost.")]


class RoundEnded(RoundEvent, frozen=True):
    """The round's play is over, and its seed is revealed."""

    reason: Annotated[
        EndReason,
        means(
            "`decided`: a roll left the puck off. `cleared`: no bet is left. "
            "`reseeded`: its seed was old, or spent by a restore or a retired key. A new round goes on."
        ),
    ]
    note: Annotated[str | None, means("A void's reason.")]
    server_seed: Annotated[str | None, means("The committed seed. Null with dealer's dice or a lost key.")]


class PayoutAdjusted(RoundEvent, frozen=True):
    """An operator's correction: from the vault to a bankroll, or back if `amount` is negative."""

    player: meanings.PlayerName
    amount: Annotated[int, means("What the player gained, or lost if negative.")]
    reason: meanings.Why
