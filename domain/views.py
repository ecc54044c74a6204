"""What callers are shown of a table and an account."""

from typing import Annotated

from msgspec import Struct
from msgspec.structs import astuple, replace

from . import meanings
from .account.limits import PERIODS
from .account.state import Account
from .bets.bet import Bet
from .bets.bet import Progress as Progress
from .clock import Time
from .dice import Dice
from .dice import NextRound as NextRound
from .events import DiceSource, LimitKind, Period, Seat
from .meanings import means
from .rulebooks.rules import Rules
from .table.layout import Layout
from .table.state import Status, Table

TableStatus = Annotated[Status, means("Bets and rolls are taken only while it is `open`.")]


class BetView(Struct, frozen=True, gc=False):
    """A bet on a layout."""

    player: meanings.PlayerName
    kind: meanings.Kind
    number: meanings.Number
    dice: meanings.HopDice
    stake: meanings.Stake
    working: meanings.Working
    removable: Annotated[bool, means("Whether the rules let it be taken down now.")] = False
    off: Annotated[bool, means("Whether the next roll can neither win nor lose it.")] = False
    progress: Annotated[Progress | None, means("For a side bet that spans rolls; otherwise null.")] = None


class LayoutView(Struct, frozen=True, gc=False):
    """A layout as of the table's `version`. With no round open, `round` is null."""

    version: Annotated[int, means("The table's version that this shows. Later events have higher ones.")]
    round: Annotated[int | None, means("The open round; null if there is none.")]
    rolls: Annotated[int, means("How many rolls the round has had.")]
    point: meanings.Point
    shooter: meanings.Shooter
    bets_closed: Annotated[bool, means("The dealer has closed the bets.")]
    commitment: Annotated[
        str | None,
        means("SHA-256 of the round's secret seed. Null with dealer's dice, or with no round open."),
    ]
    deadline: meanings.Deadline
    bets: Annotated[list[BetView], means("Every bet on it.")]
    now: Annotated[Time | None, means("The server's time, to count down by.")] = None
    rollable_at: Annotated[
        Time | None, means("When the betting time ends and the shooter may roll; null if there is no wait.")
    ] = None
    next: Annotated[NextRound | None, means("For a player, with fair dice and no round open.")] = None
    throws: Annotated[
        tuple[Dice, ...] | None, means("In a query at a shared table: its last 20 throws, oldest first.")
    ] = None


def bet_view(table: Table, layout: Layout, bet: Bet) -> BetView:
    """It depends only on the bet, the puck, the hand, and whether bets are taken."""
    rules = table.rules
    way = rules.bets[bet.kind].way
    may_change = rules.take_down and table.stopped_at is None and not layout.bets_closed
    removable = may_change and not way.is_contract(bet, layout.point, layout.hand)
    off, progress = way.is_off(rules, bet, layout.point), way.progress(bet, layout.hand)
    return BetView(
        bet.player, bet.kind, bet.number, bet.dice, bet.stake, bet.working, removable, off, progress
    )


def layout_view(
    table: Table, player: str | None, now: Time | None = None, bets: list[BetView] | None = None
) -> LayoutView:
    """`bets` is for a caller that keeps the views of bets, which are most of the work."""
    layout, shooter = table.layout_of(player), table.shooter if table.rules.shared else player
    if layout is None:
        return LayoutView(table.version, None, 0, None, shooter, False, None, None, [], now)
    return LayoutView(
        version=table.version,
        round=layout.round,
        rolls=layout.rolls,
        point=layout.point,
        shooter=shooter,
        bets_closed=layout.bets_closed,
        commitment=layout.commitment,
        deadline=table.deadline(layout),
        bets=[bet_view(table, layout, bet) for bet in layout.bets.values()] if bets is None else bets,
        now=now,
        rollable_at=table.rollable_at(layout),
    )


def with_throws(view: LayoutView, table: Table) -> LayoutView:
    return replace(view, throws=table.throws) if table.rules.shared else view


class TableBrief(Struct, frozen=True):
    """A table without its rules and its layout."""

    table: meanings.TableName
    status: TableStatus
    rulebook: meanings.RulebookName
    labels: meanings.TableLabels
    dice_source: Annotated[DiceSource, meanings.DICE_SOURCE]
    min_bet: meanings.MinBet
    max_bet: meanings.MaxBet
    vault: meanings.Vault
    seats: Annotated[tuple[Seat, ...], means("The taken seats of a shared table.")]
    draining: Annotated[bool, means("It starts no new round, while those in play go on.")] = False


class TableView(TableBrief, frozen=True, kw_only=True):
    """`layout` is null at a solo table, where each player has their own."""

    rules: Annotated[Rules, means("All of the table's rules.")]
    layout: Annotated[LayoutView | None, means("The shared layout; null at a solo table.")]


def table_brief(table: Table) -> TableBrief:
    terms = table.rulebook, table.labels, table.dice_source, table.min_bet, table.max_bet
    return TableBrief(table.name, table.status, *terms, table.vault, table.seats, table.draining)


def table_view(table: Table, now: Time) -> TableView:
    layout = with_throws(layout_view(table, None, now), table) if table.rules.shared else None
    return TableView(*astuple(table_brief(table)), rules=table.rules, layout=layout)


class LimitView(Struct, frozen=True):
    """`amount` holds now. A looser `next_amount` (null: no limit) takes over at `changes_at`, if set."""

    kind: Annotated[LimitKind, means("What is limited.")]
    period: Annotated[Period, means("A calendar day, week (from Monday) or month, in UTC.")]
    amount: Annotated[int, means("The limit that holds now.")]
    used: Annotated[int, means("How much counts against it in this period. Winnings are a negative loss.")]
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
