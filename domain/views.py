"""What callers are shown of a table and an account."""

from msgspec import Struct

from .account.state import PERIODS, Account
from .clock import Time
from .dice import Dice
from .events import DiceSource, LimitKind, Period, Seat
from .rulebooks.rules import Rules
from .table.state import Status, Table


class BetView(Struct, frozen=True, gc=False):
    player: str
    kind: str
    number: int | None
    dice: Dice | None
    stake: int
    working: bool | None


class LayoutView(Struct, frozen=True, gc=False):
    """A layout as of the table's `version`. With no round open, `round` is null."""

    version: int
    round: int | None
    rolls: int
    point: int | None
    shooter: str | None
    bets_closed: bool
    commitment: str | None
    deadline: Time | None
    bets: list[BetView]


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

    table: str
    status: Status
    rulebook: str
    rules: Rules
    labels: dict[str, str]
    dice_source: DiceSource
    min_bet: int
    max_bet: int
    vault: int
    seats: tuple[Seat, ...]
    layout: LayoutView | None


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

    kind: LimitKind
    period: Period
    amount: int
    used: int
    next_amount: int | None
    changes_at: Time | None


class ProtectionView(Struct, frozen=True):
    frozen: bool
    excluded_until: Time | None
    limits: list[LimitView]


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
