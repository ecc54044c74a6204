"""What callers are shown of a table and an account."""

from typing import Annotated

from msgspec import Struct

from .account.state import PERIODS, Account
from .clock import Time
from .events import DiceSource, LimitKind, Period, Seat
from .meanings import (
    Deadline,
    HopDice,
    Kind,
    MaxBet,
    MinBet,
    Number,
    PlayerName,
    Point,
    RulebookName,
    Shooter,
    Stake,
    TableLabels,
    TableName,
    Vault,
    Working,
    means,
)
from .rulebooks.rules import Rules
from .table.state import Status, Table


class BetView(Struct, frozen=True, gc=False):
    """A bet on a layout."""

    player: PlayerName
    kind: Kind
    number: Number
    dice: HopDice
    stake: Stake
    working: Working


class LayoutView(Struct, frozen=True, gc=False):
    """A layout as of the table's `version`. With no round open, `round` is null."""

    version: Annotated[
        int, means("The table's version that this shows. Events with a higher one come after it.")
    ]
    round: Annotated[int | None, means("The open round; null if there is none.")]
    rolls: Annotated[int, means("How many rolls the round has had.")]
    point: Point
    shooter: Shooter
    bets_closed: Annotated[bool, means("The dealer has closed the bets.")]
    commitment: Annotated[
        str | None,
        means("SHA-256 of the round's secret seed. Null with dealer's dice, or with no round open."),
    ]
    deadline: Deadline
    bets: Annotated[list[BetView], means("Every bet on it.")]


def layout_view(table: Table, player: str | None) -> LayoutView:
    layout = table.layout_of(player)
    shooter = table.shooter if table.rules.shared else player
    if layout is None:
        return LayoutView(table.version, None, 0, None, shooter, False, None, None, [])
    return LayoutView(
        table.version,
        layout.round,
        layout.rolls,
        layout.point,
        shooter,
        layout.bets_closed,
        layout.commitment,
        table.deadline(layout),
        [BetView(b.player, b.kind, b.number, b.dice, b.stake, b.working) for b in layout.bets.values()],
    )


class TableView(Struct, frozen=True):
    """`layout` is null at a solo table, where each player has their own."""

    table: TableName
    status: Annotated[Status, means("Bets and rolls are taken only while it is `open`.")]
    rulebook: RulebookName
    rules: Annotated[Rules, means("All of the table's rules.")]
    labels: TableLabels
    dice_source: Annotated[
        DiceSource,
        means("Who makes the dice: the service from a committed seed, or a dealer who reports them."),
    ]
    min_bet: MinBet
    max_bet: MaxBet
    vault: Vault
    seats: Annotated[tuple[Seat, ...], means("The taken seats of a shared table.")]
    layout: Annotated[
        LayoutView | None, means("The shared layout; null at a solo table, where each player has their own.")
    ]


def table_view(table: Table) -> TableView:
    return TableView(
        table.name,
        table.status,
        table.rulebook,
        table.rules,
        table.labels,
        table.dice_source,
        table.min_bet,
        table.max_bet,
        table.vault,
        table.seats,
        layout_view(table, None) if table.rules.shared else None,
    )


class LimitView(Struct, frozen=True):
    """`amount` holds now. A looser `next_amount` (null: no limit) takes over at `changes_at`, if set."""

    kind: Annotated[LimitKind, means("What is limited.")]
    period: Annotated[Period, means("A calendar day, week (from Monday) or month, in UTC.")]
    amount: Annotated[int, means("The limit that holds now.")]
    used: Annotated[
        int, means("How much counts against it in this period. A player who is ahead has a negative loss.")
    ]
    next_amount: Annotated[
        int | None, means("The looser limit that is coming; null if it is being lifted, or nothing changes.")
    ]
    changes_at: Annotated[Time | None, means("When that takes over; null if nothing changes.")]


class ProtectionView(Struct, frozen=True):
    """A player's limits, exclusion and freeze."""

    frozen: Annotated[bool, means("Whether the account is frozen.")]
    excluded_until: Annotated[Time | None, means("When the self-exclusion ends; null if none holds.")]
    limits: Annotated[list[LimitView], means("The limits that hold now.")]


def protection_view(account: Account, now: Time) -> ProtectionView:
    limits = []
    for limit in account.limits:
        amount = limit.at(now)
        if amount is not None:
            used = account.used(limit.kind, now)[PERIODS.index(limit.period)]
            change = (limit.amount, limit.effective_at) if now < limit.effective_at else (None, None)
            limits.append(LimitView(limit.kind, limit.period, amount, used, *change))
    until = account.excluded_until if now < account.excluded_until else None
    return ProtectionView(account.frozen, until, limits)
