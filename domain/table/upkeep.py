"""What the house does by itself: idle clocks and seats, outages, spent seeds, and a closed table's rounds.

The scheduler triggers these, and so does any command that comes first. A deadline never waits for a timer.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Final

from msgspec import Struct

from .. import events as ev
from ..clock import Time, later
from ..context import Context
from ..dice import Seeds
from ..events import Seat, TableEvent
from ..rulebooks.rules import RULES_VERSION
from .decision import Decision, later_rules
from .layout import Layout
from .operating import restart_clocks
from .rolling import can_roll, line_bettors, next_shooter, roll_fair_dice, rolled_on_a_stale_seed
from .seating import vacate
from .state import Table

ROUNDS_PER_SWEEP: Final = 200


class Outage(Struct, frozen=True):
    """The last long stretch in which no worker was serving."""

    began: Time = ""
    ended: Time = ""


def upkeep(
    table: Table, rounds: Iterable[int], context: Context, outage: Outage, turned_away: Mapping[str, Time]
) -> Iterator[list[TableEvent]]:
    """Yield the events of each step that is due for these rounds. Evolve the table between steps.

    `turned_away` has when the service refused these players for reasons of its own.
    """
    now, seeds, rules_version = context.now, context.seeds, context.rules_version
    if missed_outage(table, outage):
        yield restart_clocks(Decision(table, now, seeds), outage.began, "outage")
    for number in rounds:
        layout = table.layouts.get(number)
        if layout and turned_away and _is_short_of_time(table, layout, turned_away.get(layout.player or "")):
            yield extend_clock(Decision(table, now, seeds), layout)
        if layout is not None and needs_upkeep(table, layout, now, seeds):
            if layout.rules_version > RULES_VERSION:
                raise later_rules(layout)
            decision = Decision(table, now, seeds, rules_version=rules_version)
            _keep(decision, layout)
            if decision.events:
                yield decision.events
            if number in table.layouts and rolled_on_a_stale_seed(decision, layout):
                yield Decision(table, now, seeds, rules_version=rules_version).reseed(table.layouts[number])
    for seat in idle_seats(table, now):
        yield vacate(Decision(table, now, seeds), seat, table.layout_of(None))


def _is_short_of_time(table: Table, layout: Layout, refused_at: Time | None) -> bool:
    """Only the second half of a clock is made good, so that an overload does not double the events."""
    deadline = table.deadline(layout)
    if not (refused_at and deadline and table.rules.idle == "forfeit"):
        return False
    return deadline < later(refused_at, table.rules.idle_seconds / 2)


def extend_clock(decision: Decision, layout: Layout) -> list[TableEvent]:
    deadline = decision.new_deadline()
    assert deadline and layout.player
    decision.add(ev.ClockExtended, round=layout.round, player=layout.player, deadline=deadline)
    return decision.events


def idle_seats(table: Table, now: Time) -> list[Seat]:
    """The seats that have had no bet for `unseat_seconds`, while bets were taken."""
    if not table.idle_since or table.stopped_at is not None:
        return []
    cutoff, layout = later(now, -table.rules.unseat_seconds), table.layout_of(None)
    overdue = (seat for seat in table.seats if table.idle_since.get(seat.player, now) <= cutoff)
    return [seat for seat in overdue if not (layout and layout.bets_of(seat.player))]


def missed_outage(table: Table, outage: Outage) -> bool:
    return (
        table.last_at < outage.ended
        and table.stopped_at is None
        and bool(table.layouts)
        and not table.is_live
        and table.restarted_to < later(outage.ended, table.rules.idle_seconds)
    )


def needs_upkeep(table: Table, layout: Layout, now: Time, seeds: Seeds) -> bool:
    if table.closed or _is_overdue(table, layout, now):
        return True
    return layout.seed_origin is not None and seeds.is_spent(layout.seed_origin)


def is_due_a_seed(table: Table, round: int, seeds: Seeds) -> bool:
    """If so, its next upkeep only carries its bets into a new round."""
    layout = table.layouts.get(round)
    return bool(layout and layout.seed_origin and seeds.is_spent(layout.seed_origin) and not table.closed)


def sweep(table: Table) -> list[int]:
    """The next rounds that a closed table has to void."""
    return list(islice(table.layouts, ROUNDS_PER_SWEEP)) if table.closed else []


def _is_overdue(table: Table, layout: Layout, now: Time) -> bool:
    deadline = table.deadline(layout)
    # Check `now` too: the worker that stopped the table may have had a clock that was ahead of ours.
    return deadline is not None and deadline <= now and deadline <= (table.stopped_at or now)


def _keep(decision: Decision, layout: Layout) -> None:
    table = decision.table
    if is_due_a_seed(table, layout.round, decision.seeds):
        decision.reseed(layout)
    elif table.rules.idle == "forfeit" and _is_overdue(table, layout, decision.at):
        decision.clear(layout, refund=False)
        forfeited = sum(bet.stake for bet in layout.bets.values())
        decision.add(ev.RoundExpired, round=layout.round, player=layout.player, forfeited=forfeited)
        decision.end_round(layout, "expired")
    elif table.closed:
        decision.clear(layout, refund=table.refund_on_close)
        decision.end_round(layout, "voided", "the table closed")
    elif table.stopped_at is None:
        _act_for_idle_shooter(decision, layout)


def _act_for_idle_shooter(decision: Decision, layout: Layout) -> None:
    table = decision.table
    if layout.point is None and table.rules.shared:
        bettors = line_bettors(table.rules, layout)
        # One turn each: a player who always handed the dice back could otherwise stop the game.
        willing = bettors.difference(layout.handed_to)
        if table.shooter not in bettors and (heir := next_shooter(table, willing)):
            decision.add(ev.DicePassed, table.shooter, heir, layout.round, decision.new_deadline())
            return
    if can_roll(table.rules, layout):
        roll_fair_dice(decision, layout, "")
    else:
        decision.give_back_what_the_vault_covers(layout, layout.bets.values())
        decision.end_if_cleared(decision.after(layout))
