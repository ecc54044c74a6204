"""The steps that all of a table's decisions share: starting and ending a round, and settling a bet."""

from collections.abc import Callable, Iterable
from typing import Concatenate, Final, ParamSpec, cast

from msgspec import UNSET, Struct

from .. import events as ev
from ..account.state import Account, unknown_player
from ..bets.bet import FORFEITED, NEW_HAND, RETURNED, Bet, Outcome, Verdict
from ..bets.payouts import commission_to_return, liability_of, payment
from ..clock import Time, later
from ..commands import Command, Expect
from ..dice import Dice, SeedOrigin, Seeds, commitment_to
from ..errors import Refusal
from ..events import Cause, EndReason, Seat, TableEvent
from ..rulebooks.rules import RULES_VERSION
from .layout import Layout
from .state import Table

MAX_CHANGES_PER_ROUND: Final = 5000  # Of one player: bets, take-downs, calls, and moves between seats.
MAX_CHANGES_PER_ROLL: Final = 100  # Each roll allows so many more.

# The refusals that a round which has just expired would explain.
_LAYOUT_IS_GONE: Final = {"layout_changed", "nothing_to_roll", "no_such_bet", "wrong_phase", "needs_line_bet"}

_Fields = ParamSpec("_Fields")
_Stamped = Callable[Concatenate[int, Time, Cause | None, str, _Fields], TableEvent]


class Decision(Struct, gc=False):
    """A builder for the events of one command or timer. It only reads the table."""

    table: Table
    at: Time
    seeds: Seeds
    cause: Cause | None = None
    account: Account | None = None  # Of the player whom the command is from, or about.
    rules_version: int = RULES_VERSION  # For the rounds that it starts.
    wall: Time = ""  # As in Context.
    events: list[TableEvent] = []
    staked: int = 0  # What its own bets have added to the vault so far.

    @property
    def player(self) -> str:
        assert self.account is not None
        return self.account.player

    def carry_out(self, rule: Callable[..., None], command: Command) -> list[TableEvent]:
        """Make the checks that every command shares, and then let its own rule add events."""
        account = self.account
        if account is not None and not account.opened:
            raise unknown_player(account.player)
        layout = self.table.layout_of(account.player if account else None)
        if layout is not None and layout.rules_version > RULES_VERSION:
            raise later_rules(layout)
        try:
            if expect := getattr(command, "expect", None):
                check_expected(self.table, layout, account.player if account else None, expect)
            rule(self, command, layout)
        except Refusal as refusal:
            if account and refusal.code in _LAYOUT_IS_GONE and account.player in self.table.expired:
                refusal.details |= {"expired": True, "expired_round": self.table.expired[account.player]}
            raise
        return self.events

    def stamp(self) -> tuple[int, Time, Cause | None, str]:
        """The fields that the next event starts with."""
        return self.table.version + len(self.events) + 1, self.at, self.cause, self.table.name

    def add(self, kind: _Stamped[_Fields], /, *args: _Fields.args, **fields: _Fields.kwargs) -> None:
        """Add an event, given the fields that follow its stamp."""
        self.events.append(kind(*self.stamp(), *args, **fields))

    def new_deadline(self) -> Time | None:
        rules = self.table.rules
        return None if rules.shared and self.table.is_live else later(self.at, rules.idle_seconds)

    def after(self, layout: Layout, since: int = 0) -> Layout:
        """A copy of the layout as the events so far leave it."""
        draft = layout.copy()
        for event in self.events[since:]:
            draft.evolve(self.table.rules, event)
        return draft

    def changed_limits(self, layout: Layout) -> tuple[int, int] | None:
        """The limits, if a replay could not tell them from the round's start."""
        limits = self.table.min_bet, self.table.max_bet
        return None if limits == layout.limits else limits

    def start_round(
        self, player: str | None, previous: Layout | None = None, origin: SeedOrigin | None = None
    ) -> Layout:
        """Start a round: on an idle layout, or with the bets and the puck that `previous` is left with."""
        table = self.table
        number, shooter = table.rounds + 1, player or table.shooter
        seats: tuple[Seat, ...] = table.seats
        if previous:
            for event in self.events:
                if type(event) is ev.RoundStarted:
                    number += 1
                elif type(event) is ev.DicePassed:
                    shooter = event.shooter
            seats = tuple(seat for seat in seats if not seat.away or previous.bets_of(seat.player))
        elif table.rules.min_vault or table.draining:
            self.check_may_start()
        commitment = None
        if table.dice_source == "fair":
            origin = origin or self.seeds.fresh
            seed = self.seeds.seed(origin, table.name, number)
            assert seed is not None
            commitment = commitment_to(seed)
        started = ev.RoundStarted(
            *self.stamp(),
            round=number,
            player=player,
            previous_round=previous.round if previous else None,
            carried=tuple(previous.bets.values()) if previous else (),
            point=previous.point if previous else None,
            shooter=shooter,
            min_bet=table.min_bet,
            max_bet=table.max_bet,
            commitment=commitment,
            deadline=self.new_deadline(),
            seed_origin=origin,
            seats=seats,
            hand=previous.hand if previous else NEW_HAND if player else table.hand,
            held=previous is None and self.account is None,  # Only a dealer starts one for no player.
            rules_version=self.rules_version,
        )
        self.events.append(started)
        return Layout.start(started)

    def end_round(self, layout: Layout, reason: EndReason, note: str | None = None) -> None:
        table, origin = self.table, layout.seed_origin
        seed = self.seeds.reveal(origin, table.name, layout.round, layout.commitment) if origin else None
        self.add(ev.RoundEnded, layout.round, reason, note, seed.hex() if seed else None)

    def reseed(self, layout: Layout) -> list[TableEvent]:
        """Reveal the round's seed, and carry its bets and its point into a new one."""
        self.end_round(layout, "reseeded")
        self.start_round(layout.player, layout)
        return self.events

    def end_if_cleared(self, layout: Layout) -> None:
        """`layout` is as the events so far leave it."""
        puck_stays_on = layout.point is not None and not self.table.rules.point_needs_line_bet
        if not (layout.bets or layout.held or puck_stays_on):
            self.end_round(layout, "cleared")

    def settle(
        self, layout: Layout, bet: Bet, verdict: Verdict, roll: int | None = None, payout: int | None = None
    ) -> int:
        """Settle a whole bet, and give what it is due. `payout` is given only in a bust, when it is less."""
        rule = self.table.rules.bets[bet.kind]
        due, fee, stays = payment(rule, bet, verdict)
        if payout is None:
            payout = due
        net = payout if stays else payout - bet.stake - bet.fee
        liability_change = 0 if stays else -bet.liability
        outcome = cast(Outcome, verdict[0])  # A bet that moved is never settled.
        point = None if bet.number else rule.way.rides_on(None, layout.point)
        money = due, payout, stays, fee, net, liability_change
        self.add(ev.BetSettled, *about(layout, bet), bet.stake, outcome, roll, *money, point, bet.put)
        return due

    def give_back(self, layout: Layout, bet: Bet, amount: int, *, undone: bool = False) -> int:
        """Return all or part of a bet with its share of the commission. Gives what the vault pays."""
        rule = self.table.rules.bets[bet.kind]
        payout = amount + (layout.new[bet.bet_id].fee if undone else commission_to_return(rule, bet, amount))
        left = liability_of(rule, bet.stake - amount, bet.number, bet.dice, layout.point)
        self.add(
            ev.BetSettled,
            *about(layout, bet),
            stake=amount,
            outcome="returned",
            roll=None,
            due=payout,
            payout=payout,
            stays=False,
            fee=0,
            net=0,
            liability_change=left - bet.liability,
            limits=self.changed_limits(layout),
            undone=undone,
        )
        return payout

    def give_back_what_the_vault_covers(self, layout: Layout, bets: Iterable[Bet]) -> None:
        vault = self.table.vault
        stuck: set[tuple[str, str, int | None]] = set()
        # Newest first, so that odds go before their flat bet, which has to stay if they do.
        for bet in sorted(bets, key=lambda bet: -bet.bet_id):
            if bet.stake + bet.fee <= vault and (bet.player, bet.kind, bet.number) not in stuck:
                vault -= self.give_back(layout, bet, bet.stake)
            else:
                stuck.add((bet.player, self.table.rules.bets[bet.kind].behind, bet.number))

    def clear(self, layout: Layout, *, refund: bool) -> None:
        for bet in layout.bets.values():
            self.settle(layout, bet, RETURNED if refund else FORFEITED)

    def check_vault_covers(self, refund: int) -> None:
        vault = self.table.vault
        if refund > vault:
            message = f"the vault holds {vault}, and this refund is {refund}"
            raise Refusal("vault_short", message, vault=vault, needed=refund)

    def check_may_start(self) -> None:
        """Whether a round may start on an idle layout."""
        if self.table.draining:
            raise Refusal("table_paused", f"table {self.table.name} is draining: it starts no new round")
        vault, least = self.table.vault, self.table.rules.min_vault
        if vault < least:
            message = f"the vault holds {vault}, and no round starts below {least}"
            raise Refusal("vault_short", message, vault=vault, needed=least)

    def check_may_change(self, layout: Layout | None, changes: int = 1) -> None:
        """Changes cost a player nothing, and each makes the round longer to store, audit and export."""
        if layout is not None and layout.rules_version >= 2:
            most = MAX_CHANGES_PER_ROUND + MAX_CHANGES_PER_ROLL * layout.rolls
            if layout.changes.get(self.player, 0) + changes > most:
                message = f"{self.player} may make {most} changes in this round so far; each roll allows more"
                raise Refusal("too_many_changes", message, limit=most)

    def check_not_closed(self) -> None:
        if self.table.closed:
            raise Refusal("table_closed", f"table {self.table.name} is closed")

    def check_in_play(self, layout: Layout | None = None) -> None:
        """The table is open and, if a layout is given, the dealer has not closed its bets."""
        table = self.table
        if table.stopped_at is not None:
            raise Refusal(f"table_{table.status}", f"table {table.name} is {table.status}")
        if layout is not None and layout.bets_closed:
            raise Refusal("bets_closed", "the dealer has closed the bets")

    def check_seated(self) -> None:
        if self.table.rules.shared:
            seat = self.table.seat_of(self.player)
            if seat is None or seat.away:
                raise Refusal("not_seated", f"{self.player} has no seat at {self.table.name}: join first")


def about(layout: Layout, bet: Bet) -> tuple[int, str, str, int | None, Dice | None, int]:
    """The fields that follow the stamp in every event of a bet."""
    return layout.round, bet.player, bet.kind, bet.number, bet.dice, bet.bet_id


def later_rules(layout: Layout) -> Refusal:
    message = f"round {layout.round} has version {layout.rules_version} of the rules: upgrade craps-backend"
    return Refusal("unavailable", message)


def check_expected(table: Table, layout: Layout | None, player: str | None, expect: Expect) -> None:
    """Optimistic concurrency for callers: refuse if the dice have moved on from what they saw."""
    if expect.version is not UNSET:
        last_roll = layout.last_roll if layout else table.last_roll if table.rules.shared else 0
        as_seen = last_roll <= expect.version
    elif layout is None:
        as_seen = (expect.round, expect.rolls) == (None, 0)
    elif expect.round is None:  # They saw no round, and someone else may have started one just before them.
        as_seen = layout.started_by not in (None, player) and expect.rolls == layout.rolls == 0
    else:
        as_seen = (expect.round, expect.rolls) == (layout.round, layout.rolls)
    if not as_seen:
        raise layout_changed(layout, "the layout has moved on")


def layout_changed(layout: Layout | None, why: str) -> Refusal:
    round, rolls = (layout.round, layout.rolls) if layout else (None, 0)
    now = f"round {round} has had {rolls} rolls" if layout else "no round is open"
    return Refusal("layout_changed", f"{why}: {now}", round=round, rolls=rolls)
