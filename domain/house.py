"""The rules that span aggregates: one command, with what falls due before it and the money that it moves."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from .account.limits import Totals
from .account.state import Account, unknown_player
from .clock import Time
from .commands import CloseTable, Command, OpenTable, Void
from .decider import ACCOUNT, TABLE, Context
from .dice import Seeds
from .errors import Refusal
from .events import AccountEvent, BetPlaced, BetSettled, Cause, Event, StakesChanged, TableEvent
from .postings import bankroll_changed, movements
from .rulebooks.rules import Rules
from .table import upkeep
from .table.betting import Allowed, allowed
from .table.decision import Decision
from .table.state import Table, unknown_table
from .table.upkeep import Outage
from .views import BetView, LayoutView, layout_view


class Aggregates(Protocol):
    """The port to a unit of work: whatever is appended through it is stored together or not at all."""

    def table(self, name: str) -> Table | None: ...

    def account(self, player: str) -> Account:
        """An account with no events is in its initial state."""

    def preload(self, players: Collection[str]) -> None:
        """A hint that these accounts are about to be asked for."""

    def append_to_table(self, name: str, events: Sequence[TableEvent]) -> None:
        """Record the events, of which there may be none, and evolve the table by them."""

    def append_to_account(self, player: str, events: Sequence[AccountEvent]) -> None: ...


class Handled(Struct, frozen=True, gc=False):
    """A command's own events, which start at version `first`, and the balances that they leave."""

    first: int
    events: Sequence[Event]
    balance: int | None = None  # Of the player whom it is from or about.
    vault: int | None = None


class Doubts(Struct, frozen=True):
    """What a worker knows of its own failings. Each is settled in the player's favour."""

    wall: Time = ""  # As in Context.
    turned_away: Mapping[str, Mapping[str, Time]] = {}  # By table and player, a refusal that was our fault.


@dataclass(eq=False)
class House:
    """A domain service, for one instant. What fell due stays appended even if the command is refused."""

    aggregates: Aggregates
    rulebooks: Mapping[str, Rules]
    now: Time
    seeds: Seeds
    outage: Outage
    doubts: Doubts

    def handle(self, command: Command, table: str | None, player: str | None, cause: Cause | None) -> Handled:
        """`table` is None for the cashier. `player` is whom the command is from or about."""
        if table is None:
            assert player is not None
            account = self.aggregates.account(player)
            first = account.version + 1
            caused = ACCOUNT.decide(command, account, Context(self.now, cause, wall=self.doubts.wall))
            self.aggregates.append_to_account(player, caused)
            return Handled(first, caused, self.funds(player).balance)
        return self.conclude(command, table, player, self.decide(command, table, player, cause))

    def conclude(self, command: Command, table: str, player: str | None, events: list[TableEvent]) -> Handled:
        """Append what `decide` gave."""
        self.apply(table, events)
        state = self.aggregates.table(table)
        assert state is not None
        balance = self.funds(player).balance if player else None
        handled = Handled(state.version + 1 - len(events), events, balance, state.vault)
        if type(command) is CloseTable:  # Most tables then need no timer to finish closing.
            with suppress(Refusal):  # It is closed all the same, if this worker lacks an old key.
                self._keep_up(state, upkeep.sweep(state))
        return handled

    def decide(
        self, command: Command, table: str, player: str | None, cause: Cause | None
    ) -> list[TableEvent]:
        """The events that a table's command would cause. Only what fell due before it is appended."""
        state = self.aggregates.table(table) if type(command) is OpenTable else self.table(table, player)
        if state and type(command) is Void:
            self._keep_up(state, [command.round])
        account = self.funds(player, command) if player else None
        context = Context(self.now, cause, self.seeds, account, table, self.rulebooks, wall=self.doubts.wall)
        return TABLE.decide(command, state, context)

    def apply(self, table: str, step: Sequence[TableEvent]) -> Collection[str]:
        """Append one step of a table, and then what it does to each account. Gives those players."""
        aggregates, moved = self.aggregates, movements(step)
        bettors = {one.player: None for one in step if type(one) is BetPlaced or type(one) is BetSettled}
        if not (bettors or moved):  # Most rolls.
            aggregates.append_to_table(table, step)
            return ()
        players = bettors | moved
        if len(players) > 1:
            aggregates.preload(players)
        carried, before = self._carried(table, bettors), {}
        for player in bettors:
            if player in carried or self.follows_stakes(aggregates.account(player)):
                before[player] = self._at_stake(table, player)
        aggregates.append_to_table(table, step)
        for player in players:
            account = aggregates.account(player)
            if player in before and (after := self._at_stake(table, player)) != before[player]:
                stamp = account.version + 1, self.now, step[-1].cause, player
                stakes = StakesChanged(*stamp, table, after - before[player], after, carried.get(player))
                aggregates.append_to_account(player, (stakes,))
            if player in moved:
                aggregates.append_to_account(player, (bankroll_changed(account, moved[player], step[-1]),))
        return players

    def funds(self, player: str, command: Command | None = None) -> Account:
        """The account as a table sees it, when it decides this command or shows what is allowed."""
        return self.aggregates.account(player)

    def follows_stakes(self, account: Account) -> bool:
        """Only a loss limit needs to know them, and nobody else should pay for the events."""
        return bool(account.stakes or (account.limits and any(one.kind == "loss" for one in account.limits)))

    def _carried(self, table: str, players: Iterable[str]) -> dict[str, Totals]:
        """The stakes from earlier periods that an account does not follow yet.

        Their return would look like a win to a loss limit, even one that is set later in the period.
        """
        state, found = self.aggregates.table(table), {}
        for player in players:
            if state and (layout := state.layout_of(player)) and layout.bets:
                starts = state.period_starts_on(self.now[:10])
                is_older = next(iter(layout.bets)) < starts[0]
                if is_older and not self.aggregates.account(player).stake_at(table):
                    bets = layout.bets_of(player)
                    day, week, month = (sum(b.stake + b.fee for b in bets if b.bet_id < v) for v in starts)
                    if day:
                        found[player] = day, week, month
        return found

    def _at_stake(self, table: str, player: str) -> int:
        state = self.aggregates.table(table)
        layout = state.layout_of(player) if state else None
        return sum(bet.stake + bet.fee for bet in layout.bets_of(player)) if layout else 0

    def tick(self, table: str, rounds: Sequence[int] = (), players: Sequence[str] = ()) -> None:
        """A timer: do whatever is due at the table, in these of its rounds, or else in these players'."""
        state = self.table(table)
        rounds = rounds or [state.playing[player] for player in players if player in state.playing]
        self._keep_up(state, upkeep.sweep(state) or rounds[: upkeep.ROUNDS_PER_SWEEP])

    def table(self, name: str, player: str | None = None) -> Table:
        """The table, after whatever the house had to do to this player's layout by now."""
        table = self.aggregates.table(name)
        if table is None:
            raise unknown_table(name)
        layout = table.layout_of(player)
        if layout and upkeep.needs_upkeep(table, layout, self.now, self.seeds):
            self._keep_up(table, [layout.round])
        elif table.idle_since or table.last_at < self.outage.ended:
            self._keep_up(table, [])
        return table

    def layout(self, table: Table, player: str | None, bets: list[BetView] | None = None) -> LayoutView:
        """The layout as it stands. It appends nothing, so ask after `handle`, `table` or `allowed`."""
        view = layout_view(table, player, self.now, bets)
        if view.round is None and player and table.dice_source == "fair":
            serial = self.aggregates.account(player).ticket_serial(table.name)
            return replace(view, next=self.seeds.ticket(table.name, player, serial))
        return view

    def allowed(self, table: str, player: str) -> list[Allowed]:
        state, account = self.table(table, player), self.funds(player)
        if not account.opened:
            raise unknown_player(player)
        return allowed(Decision(state, self.now, self.seeds, None, account, wall=self.doubts.wall))

    def turned_away(self, table: Table, rounds: Sequence[int]) -> Mapping[str, Time]:
        """When we last failed the players of these rounds, or any others at the table."""
        return self.doubts.turned_away.get(table.name, {})

    def _keep_up(self, table: Table, rounds: Sequence[int]) -> None:
        refused = self.turned_away(table, rounds)
        for step in upkeep.upkeep(table, rounds, Context(self.now, None, self.seeds), self.outage, refused):
            self.apply(table.name, step)
