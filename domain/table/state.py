"""The Table aggregate: its state, and how each event changes it. Nothing is decided here."""

from collections.abc import Callable
from typing import Any, Final, Literal

from msgspec import Struct

from .. import events as ev
from ..account.limits import Totals, turned
from ..bets.bet import NEW_HAND, Hand
from ..clock import Time, later
from ..dice import Dice
from ..errors import Refusal
from ..events import DiceSource, Seat, TableEvent
from ..rulebooks.rules import BetRule, Rules
from .layout import Layout

MAX_THROWS_SHOWN: Final = 20
MAX_EXPIRIES_REMEMBERED: Final = 1000

Status = Literal["open", "paused", "busted", "closed"]


def status_of(closed: bool, busted: bool, paused: bool) -> Status:
    return "closed" if closed else "busted" if busted else "paused" if paused else "open"


def unknown_table(table: str) -> Refusal:
    return Refusal("unknown_table", f"there is no table {table}")


class Table(Struct):
    """An aggregate's state. `evolve` changes it in place, as a copy costs as much as it has players.

    Only `layouts` and `playing` are mutated. Other collections are replaced, so a shallow copy keeps them.
    """

    name: str
    rulebook: str
    rules: Rules
    min_bet: int
    max_bet: int
    dice_source: DiceSource
    labels: dict[str, str]
    version: int
    last_at: Time
    vault: int = 0
    at_stake: int = 0
    fees_held: int = 0  # Commission that goes back with its bet if that is returned.
    liability: int = 0
    paused: bool = False
    busted: bool = False
    closed: bool = False
    refund_on_close: bool = True
    stopped_at: Time | None = None  # When a pause, a bust or closing stopped play.
    # A restart moves every clock at once: deadlines after `lapsed_by` run to `restarted_to` at least.
    restarted_to: Time = ""
    lapsed_by: Time = ""
    rounds: int = 0
    layouts: dict[int, Layout] = {}  # The open rounds, by number.
    playing: dict[str, int] = {}  # The open round of each player; "" is a shared table's.
    seats: tuple[Seat, ...] = ()
    shooter: str | None = None
    hand: Hand = NEW_HAND  # A shared table's, between rounds.
    last_roll: int = 0  # `Layout.last_roll` of the round that ended last.
    throws: tuple[Dice, ...] = ()  # A shared table's latest.
    forced: tuple[Dice, ...] = ()  # What a test chose for the next rolls.
    idle_since: dict[str, Time] = {}  # With `unseat_seconds`: when each seated player last had a bet.
    expired: dict[str, int] = {}  # The players whose last round expired, and that round.
    adjusted: tuple[str, int] = ("", 0)  # A UTC date, and what corrections moved on it.
    draining: bool = False
    day: str = ""  # The UTC date of the last event.
    period_starts: Totals = (0, 0, 0)  # The first version of that day, of its week and of its month.

    @classmethod
    def opened(cls, event: ev.TableOpened) -> "Table":
        terms = event.rulebook, event.rules, event.min_bet, event.max_bet, event.dice_source, event.labels
        return cls(event.table, *terms, event.version, event.at, day=event.at[:10])

    @property
    def status(self) -> Status:
        return status_of(self.closed, self.busted, self.paused)

    @property
    def is_live(self) -> bool:
        """A shared table that follows a physical game. It has no clock."""
        return self.rules.shared and self.dice_source == "dealer"

    def layout_of(self, player: str | None) -> Layout | None:
        number = self.playing.get("" if self.rules.shared else player or "")
        return self.layouts[number] if number else None

    def deadline(self, layout: Layout) -> Time | None:
        own = layout.deadline
        return own if own is None or own > self.restarted_to or own <= self.lapsed_by else self.restarted_to

    def min_bet_of(self, rule: BetRule) -> int:
        return rule.min_bet or self.min_bet

    def rollable_at(self, layout: Layout) -> Time | None:
        """When the betting time is over, if the table has one."""
        deadline = self.deadline(layout) if self.rules.betting_seconds else None
        return later(deadline, self.rules.betting_seconds - self.rules.idle_seconds) if deadline else None

    def adjusted_on(self, now: Time) -> int:
        return self.adjusted[1] if self.adjusted[0] == now[:10] else 0

    def period_starts_on(self, today: str) -> Totals:
        if today <= self.day or not self.day:
            return self.period_starts
        return turned(self.period_starts, self.day, today, self.version + 1)

    def seat_of(self, player: str | None) -> Seat | None:
        for seat in self.seats:
            if seat.player == player:
                return seat
        return None


def evolve(table: Table | None, event: TableEvent) -> Table:
    if table is None:
        assert type(event) is ev.TableOpened
        return Table.opened(event)
    if event.at is not table.last_at and event.at[:10] > table.day:
        table.period_starts, table.day = table.period_starts_on(event.at[:10]), event.at[:10]
    table.version = event.version
    table.last_at = event.at
    _EVOLVE[type(event)](table, event)
    return table


def _on_layout(table: Table, event: ev.RoundEvent) -> None:
    table.layouts[event.round].evolve(table.rules, event)


def _dice_rolled(table: Table, event: ev.DiceRolled) -> None:
    table.layouts[event.round].rolled(table.rules, event)
    if table.rules.shared:
        table.throws = (*table.throws[1 - MAX_THROWS_SHOWN :], event.dice)
    if event.forced:
        table.forced = table.forced[1:]


def _round_started(table: Table, event: ev.RoundStarted) -> None:
    table.rounds = event.round
    layout = table.layouts[event.round] = Layout.start(event)
    table.playing[event.player or ""] = event.round
    if event.previous_round or event.player is None:
        layout.last_roll = table.last_roll
    if event.player in table.expired:
        table.expired = _without(table.expired, event.player)


def _round_expired(table: Table, event: ev.RoundExpired) -> None:
    table.expired = table.expired | {event.player or "": event.round}
    if len(table.expired) > MAX_EXPIRIES_REMEMBERED:
        del table.expired[next(iter(table.expired))]


def _without(mapping: dict[str, Any], key: str) -> dict[str, Any]:
    rest = mapping.copy()
    rest.pop(key, None)
    return rest


def _round_ended(table: Table, event: ev.RoundEnded) -> None:
    layout = table.layouts.pop(event.round)
    del table.playing[layout.player or ""]
    table.last_roll = layout.last_roll
    if layout.player is None:
        table.hand = layout.hand


def _bet_placed(table: Table, event: ev.BetPlaced) -> None:
    table.vault += event.amount + event.fee
    table.at_stake += event.amount
    table.fees_held += event.fee
    table.liability += event.liability_change
    table.layouts[event.round].placed(table.rules, event)


def _bet_settled(table: Table, event: ev.BetSettled) -> None:
    table.vault -= event.payout
    table.liability += event.liability_change
    layout = table.layouts[event.round]
    if not event.stays:
        table.at_stake -= event.stake
        if table.fees_held:
            returned = event.outcome == "returned"
            table.fees_held -= event.due - event.stake if returned else layout.bets[event.bet_id].fee
    layout.settled(event)
    if table.seats:
        seat = table.seat_of(event.player)
        if seat and seat.away and not layout.bets_of(event.player):
            _reseat(table, event.player, None)
        elif event.player in table.idle_since:
            table.idle_since = table.idle_since | {event.player: event.at}


def _reseat(table: Table, player: str, seat: Seat | None) -> None:
    others = [taken for taken in table.seats if taken.player != player]
    table.seats = tuple(sorted([*others, seat] if seat else others, key=lambda taken: taken.seat))


def _player_joined(table: Table, event: ev.PlayerJoined) -> None:
    _reseat(table, event.player, Seat(event.seat, event.player))
    if table.rules.unseat_seconds:
        table.idle_since = table.idle_since | {event.player: event.at}
    if event.round is not None:
        table.layouts[event.round].count_change(event.player)


def _player_left(table: Table, event: ev.PlayerLeft) -> None:
    _reseat(table, event.player, Seat(event.seat, event.player, away=True) if event.holds_seat else None)
    table.idle_since = _without(table.idle_since, event.player)


def _dice_passed(table: Table, event: ev.DicePassed) -> None:
    table.shooter = event.shooter
    if event.round is not None:
        table.layouts[event.round].evolve(table.rules, event)
        table.layouts[event.round].count_change(event.previous or "")


def _operated(table: Table, event: TableEvent) -> None:
    match event:
        case ev.VaultFunded():
            table.vault += event.amount
        case ev.VaultSkimmed():
            table.vault -= event.amount
        case ev.PayoutAdjusted():
            table.vault -= event.amount
            table.adjusted = event.at[:10], table.adjusted_on(event.at) + abs(event.amount)
        case ev.LabelsSet():
            table.labels = event.labels
        case ev.LimitsSet():
            table.min_bet, table.max_bet = event.min_bet, event.max_bet
        case ev.DrainStarted():
            table.draining = True
        case ev.DiceForced():
            table.forced = event.dice


def _status_changed(table: Table, event: TableEvent) -> None:
    if isinstance(event, ev.TableClosed):
        table.closed, table.refund_on_close = True, event.refund
    elif isinstance(event, ev.TablePaused | ev.TableResumed):
        table.paused = isinstance(event, ev.TablePaused)
        table.draining &= table.paused
    else:
        table.busted = isinstance(event, ev.VaultBusted)
    table.stopped_at = None if table.status == "open" else table.stopped_at or event.at
    table.idle_since = dict.fromkeys(table.idle_since, event.at)


def _clock_restarted(table: Table, event: ev.ClockRestarted) -> None:
    table.lapsed_by, table.restarted_to = event.stopped_at, event.deadline
    table.idle_since = dict.fromkeys(table.idle_since, event.at)


_EVOLVE: Final[dict[type[TableEvent], Callable[[Table, Any], None]]] = {
    ev.RoundStarted: _round_started,
    ev.BetPlaced: _bet_placed,
    ev.DiceRolled: _dice_rolled,
    ev.BetSettled: _bet_settled,
    ev.RoundExpired: _round_expired,
    ev.RoundEnded: _round_ended,
    ev.PlayerJoined: _player_joined,
    ev.PlayerLeft: _player_left,
    ev.DicePassed: _dice_passed,
    ev.ClockRestarted: _clock_restarted,
    **dict.fromkeys((ev.BetMoved, ev.WorkingSet, ev.BetsClosed, ev.BetsOpened, ev.ClockExtended), _on_layout),
    **dict.fromkeys((ev.TablePaused, ev.TableResumed, ev.TableClosed), _status_changed),
    **dict.fromkeys((ev.VaultBusted, ev.TableReopened), _status_changed),
    **dict.fromkeys((ev.VaultFunded, ev.VaultSkimmed, ev.PayoutAdjusted), _operated),
    **dict.fromkeys((ev.LabelsSet, ev.LimitsSet, ev.DrainStarted, ev.DiceForced), _operated),
}
