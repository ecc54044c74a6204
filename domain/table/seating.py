"""Seats and the shooter, at a shared table."""

from .. import events as ev
from ..commands import Join, Leave, PassDice, Unseat
from ..errors import Refusal
from ..events import Seat
from .betting import is_contract
from .decision import Decision
from .layout import Layout
from .rolling import check_is_shooter, next_shooter


def _check_is_shared(decision: Decision) -> None:
    if not decision.table.rules.shared:
        raise Refusal("not_offered", f"table {decision.table.name} has no seats: each player plays alone")


def join(decision: Decision, command: Join, layout: Layout | None) -> None:
    assert decision.account is not None
    table, player = decision.table, decision.player
    _check_is_shared(decision)
    decision.check_not_closed()
    own = table.seat_of(player)
    if own and not own.away and command.seat in (None, own.seat):
        return
    if own is None:  # A barred player may still come back to the bets that hold their seat.
        decision.account.check_not_barred(decision.wall or decision.at)
    taken = {seat.seat for seat in table.seats if seat is not own}
    free = [seat for seat in range(1, table.rules.seats + 1) if seat not in taken]
    if not free:
        raise Refusal("table_full", f"all {table.rules.seats} seats are taken")
    seat = command.seat or (own.seat if own else free[0])
    if seat > table.rules.seats:
        raise Refusal("not_offered", f"this table has {table.rules.seats} seats", limit=table.rules.seats)
    if seat in taken:
        raise Refusal("seat_taken", f"seat {seat} is taken", free=free)
    decision.check_may_change(layout)
    round = layout.round if layout else None
    decision.add(ev.PlayerJoined, player=player, seat=seat, round=round)
    if table.shooter is None:
        decision.add(ev.DicePassed, previous=None, shooter=player, round=round)


def leave(decision: Decision, _: Leave | Unseat, layout: Layout | None) -> None:
    table, player = decision.table, decision.player
    _check_is_shared(decision)
    seat = table.seat_of(player)
    if seat is None or seat.away:
        return
    if layout and table.status == "open" and table.rules.take_down and not layout.bets_closed:
        free = (bet for bet in layout.bets_of(player) if not is_contract(table.rules, layout, bet))
        decision.give_back_what_the_vault_covers(layout, free)
        layout = decision.after(layout)
    vacate(decision, seat, layout)
    if layout:
        decision.end_if_cleared(layout)


def vacate(decision: Decision, seat: Seat, layout: Layout | None) -> list[ev.TableEvent]:
    table, player, round = decision.table, seat.player, layout.round if layout else None
    holds_seat = bool(layout and layout.bets_of(player))
    decision.add(ev.PlayerLeft, player=player, seat=seat.seat, holds_seat=holds_seat, round=round)
    if table.shooter == player:
        decision.add(ev.DicePassed, previous=player, shooter=next_shooter(table), round=round)
    return decision.events


def pass_dice(decision: Decision, _: PassDice, layout: Layout | None) -> None:
    _check_is_shared(decision)
    decision.check_not_closed()
    check_is_shooter(decision)
    if heir := next_shooter(decision.table):
        decision.check_may_change(layout)
        round = layout.round if layout else None
        decision.add(ev.DicePassed, previous=decision.player, shooter=heir, round=round)
