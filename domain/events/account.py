"""Everything that can happen to an account, wherever its cash is kept."""

from typing import Annotated, Literal

from ..clock import Time
from ..meanings import PlayerName, Round, TableName, Why, means
from .base import Event

LimitKind = Literal["deposit", "loss"]
Period = Literal["day", "week", "month"]


class AccountEvent(Event, frozen=True):
    player: PlayerName


class Deposited(AccountEvent, frozen=True):
    """Money came into a bankroll. The first deposit creates the account."""

    amount: Annotated[int, means("How much came in.")]
    balance: Annotated[int, means("The bankroll afterwards.")]


class Withdrawn(AccountEvent, frozen=True):
    """Money left a bankroll."""

    amount: Annotated[int, means("How much went out.")]
    balance: Annotated[int, means("The bankroll afterwards.")]


class BankrollChanged(AccountEvent, frozen=True):
    """A table moved a bankroll. `table_version` is the last table event of the command that did it."""

    table: TableName
    round: Round
    table_version: Annotated[int, means("The version of the command's last event at that table.")]
    change: Annotated[int, means("The sum of what the command took and paid. Only in a tap can it be 0.")]
    balance: Annotated[int, means("The bankroll afterwards.")]
    transfer: Annotated[bool, means("It funded the vault or was skimmed from it. `round` is then 0.")] = False
    ticket: Annotated[bool, means("The command used up the player's ticket at that table.")] = False


class StakesChanged(AccountEvent, frozen=True):
    """What a player has on a table changed. It is stored only where a loss limit or a wallet needs it."""

    table: TableName
    change: Annotated[int, means("By how much. No money moves by this event.")]
    at_stake: Annotated[int, means("What taking every bet there down would give back, commission included.")]
    carried: Annotated[
        tuple[int, int, int] | None,
        means("Stakes not counted yet, from before this day, this week and this month. They count as lost."),
    ] = None


class PlayerLimitSet(AccountEvent, frozen=True):
    """A deposit or loss limit holds from `effective_at`. An `amount` of null lifts it."""

    kind: Annotated[LimitKind, means("What is limited.")]
    period: Annotated[Period, means("A calendar day, week (from Monday) or month, in UTC.")]
    amount: Annotated[int | None, means("The most in each period; null lifts the limit.")]
    effective_at: Annotated[Time, means("At once for a tighter limit, and 24 hours on for a looser one.")]


class SelfExcluded(AccountEvent, frozen=True):
    """The player may not deposit, sit down or bet before `until`."""

    until: Annotated[Time, means("When the exclusion ends.")]


class AccountFrozen(AccountEvent, frozen=True):
    """The player may not deposit, withdraw, sit down or bet."""

    reason: Why


class AccountUnfrozen(AccountEvent, frozen=True):
    """The freeze is lifted."""
