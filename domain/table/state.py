"""The Table aggregate: its state, and how each event changes it. Nothing is decided here."""

from collections.abc import Callable
from typing import Any, Final, Literal

from msgspec import Struct

from .. import events as ev
from ..bets.bet import NEW_HAND, Hand
from ..clock import Time
from ..errors import Refusal
from ..events import DiceSource, Seat, TableEvent
from ..rulebooks.rules import Rules
from .layout import Layout

Status = Literal["open", "paused", "busted", "closed"]


def status_of(closed: bool, busted: bool, paused: bool) -> Status:
    return "closed" if closed else "busted" if busted else "paused" if paused else "open"


def unknown_table(table: str) -> Refusal:
    return Refusal("unknown_table", f"there is no table {table}")


class Table(Struct):
    """`evolve` changes it in place: a copy for each event would cost as much as the table has players."""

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
    stopped_at: Time | None = None  # Since when nobody can roll.
    # A restart moves every clock at once: deadlines after `lapsed_by` run to `restarted_to` at least.
    restarted_to: Time = ""
    lapsed_by: Time = ""
    rounds: int = 0
    layouts: dict[int, Layout] = {}  # The open rounds, by number.
    playing: dict[str, int] = {}  # The open round of each player; "" is a shared table's.
    seats: tuple[Seat, ...] = ()
    shooter: str | None = None
    hand: Hand = NEW_HAND  # A shared table's, between rounds.

    @classmethod
    def opened(cls, event: ev.TableOpened) -> "Table":
        return cls(
            event.table,
            event.rulebook,
            event.rules,
            event.min_bet,
            event.max_bet,
            event.dice_source,
            event.labels,
            event.version,
            event.at,
        )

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

    def seat_of(self, player: str | None) -> Seat | None:
        for seat in self.seats:
            if seat.player == player:
                return seat
        return None


def evolve(table: Table, event: TableEvent) -> None:
    """Apply any event but `TableOpened`, for which there is `Table.opened`."""
    table.version = event.version
    table.last_at = event.at
    _EVOLVE[type(event)](table, event)


def _on_layout(table: Table, event: ev.RoundEvent) -> None:
    table.layouts[event.round].evolve(table.rules, event)


def _dice_rolled(table: Table, event: ev.DiceRolled) -> None:
    table.layouts[event.round].rolled(table.rules, event)


def _round_started(table: Table, event: ev.RoundStarted) -> None:
    table.rounds = event.round
    table.layouts[event.round] = Layout.start(event)
    table.playing[event.player or ""] = event.round


def _round_ended(table: Table, event: ev.RoundEnded) -> None:
    layout = table.layouts.pop(event.round)
    del table.playing[layout.player or ""]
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
            bet = layout.bets[event.bet_id]
            table.fees_held -= bet.fee * event.stake // bet.stake
    layout.settled(event)
    if table.seats:
        seat = table.seat_of(event.player)
        if seat and seat.away and not layout.bets_of(event.player):
            _reseat(table, event.player, None)


def _reseat(table: Table, player: str, seat: Seat | None) -> None:
    others = [taken for taken in table.seats if taken.player != player]
    table.seats = tuple(sorted([*others, seat] if seat else others, key=lambda taken: taken.seat))


def _player_joined(table: Table, event: ev.PlayerJoined) -> None:
    _reseat(table, event.player, Seat(event.seat, event.player))


def _player_left(table: Table, event: ev.PlayerLeft) -> None:
    _reseat(table, event.player, Seat(event.seat, event.player, away=True) if event.holds_seat else None)


def _dice_passed(table: Table, event: ev.DicePassed) -> None:
    table.shooter = event.shooter
    if event.round is not None:
        table.layouts[event.round].evolve(table.rules, event)


def _funded(table: Table, event: ev.VaultFunded) -> None:
    table.vault += event.amount


def _paid_out(table: Table, event: ev.VaultSkimmed | ev.PayoutAdjusted) -> None:
    table.vault -= event.amount


def _limits_set(table: Table, event: ev.LimitsSet) -> None:
    table.min_bet, table.max_bet = event.min_bet, event.max_bet


def _status_changed(table: Table, event: TableEvent) -> None:
    if isinstance(event, ev.TableClosed):
        table.closed, table.refund_on_close = True, event.refund
    elif isinstance(event, ev.TablePaused | ev.TableResumed):
        table.paused = isinstance(event, ev.TablePaused)
    else:
        table.busted = isinstance(event, ev.VaultBusted)
    table.stopped_at = None if table.status == "open" else table.stopped_at or event.at


def _clock_restarted(table: Table, event: ev.ClockRestarted) -> None:
    table.lapsed_by, table.restarted_to = event.stopped_at, event.deadline


_EVOLVE: Final[dict[type[TableEvent], Callable[[Table, Any], None]]] = {
    ev.VaultFunded: _funded,
    ev.VaultSkimmed: _paid_out,
    ev.PayoutAdjusted: _paid_out,
    ev.LimitsSet: _limits_set,
    ev.TablePaused: _status_changed,
    ev.TableResumed: _status_changed,
    ev.VaultBusted: _status_changed,
    ev.TableReopened: _status_changed,
    ev.TableClosed: _status_changed,
    ev.ClockRestarted: _clock_restarted,
    ev.PlayerJoined: _player_joined,
    ev.PlayerLeft: _player_left,
    ev.DicePassed: _dice_passed,
    ev.RoundStarted: _round_started,
    ev.BetPlaced: _bet_placed,
    ev.WorkingSet: _on_layout,
    ev.BetsClosed: _on_layout,
    ev.BetsOpened: _on_layout,
    ev.DiceRolled: _dice_rolled,
    ev.BetSettled: _bet_settled,
    ev.BetMoved: _on_layout,
    ev.RoundExpired: _on_layout,
    ev.RoundEnded: _round_ended,
}
