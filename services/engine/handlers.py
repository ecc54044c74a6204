"""The command handlers: from a request to the domain, and from its events to what the reply holds."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from msgspec import Struct

from ...domain import commands as cmd
from ...domain.account import state as accounts
from ...domain.clock import Time
from ...domain.decider import ACCOUNT, TABLE, Context
from ...domain.dice import Seeds
from ...domain.errors import Refusal
from ...domain.events import Cause, TableEvent
from ...domain.postings import bankroll_changed, movements
from ...domain.rulebooks.rules import Rules
from ...domain.table import upkeep
from ...domain.table.betting import allowed
from ...domain.table.decision import Decision
from ...domain.table.operating import open_table
from ...domain.table.state import Table, unknown_table
from ...domain.table.upkeep import Outage
from ...domain.views import layout_view, protection_view, table_view
from ..messages.replies import Health, PlayerLayout, Standing
from ..messages.requests import Reply, Request, answer
from ..messages.subjects import COMMANDS
from ..store.event_store import account_stream, table_stream
from ..store.identity import Identity
from .receipts import Outcome
from .unit_of_work import UnitOfWork


class Ticked(Struct, frozen=True):
    """The answer to a timer: how many events it brought about."""

    events: int


def player_of(request: Request) -> str | None:
    """The player whom a request is from, or about."""
    return request.route.player or getattr(request.body, "player", None)


def streams_of(request: Request) -> list[str]:
    """The streams that a request is known to need. The unit of work loads others as they are met."""
    table, player = request.route.table, player_of(request)
    names = [table_stream(table)] if table else []
    return [*names, account_stream(player)] if player else names


class Handlers:
    """The application service of one batch. A subclass can be given to the Engine."""

    def __init__(
        self,
        unit: UnitOfWork,
        rulebooks: Mapping[str, Rules],
        now: Time,
        seeds: Seeds,
        outage: Outage,
        identity: Identity,
    ) -> None:
        self.unit, self._rulebooks, self.identity = unit, rulebooks, identity
        self._now, self._seeds, self._outage = now, seeds, outage

    def handle(self, request: Request) -> Outcome | Reply:
        """An Outcome gets a receipt, as does a Refusal that is raised. A Reply goes out as it is."""
        return self.command(request) if request.route.role in COMMANDS else answer(self._look(request))

    def command(self, request: Request) -> Outcome:
        route, command = request.route, request.body
        cause = Cause(route.subject, command.id, command.actor, request.traceparent)
        player = player_of(request)
        account = self.unit.account(player) if player else None
        if route.table is None:
            assert account is not None
            first, caused = account.version + 1, ACCOUNT.decide(command, account, Context(self._now, cause))
            states = self.unit.append(account_stream(account.player), caused)
            return Outcome(first, states, Standing(balance=account.balance))
        if type(command) is cmd.OpenTable:
            events = open_table(route.table, command, self._rulebooks, self._now, cause)
            if self.unit.table(route.table) is not None:
                raise Refusal("table_exists", f"there is already a table {route.table}")
            return Outcome(
                1, self.unit.append(table_stream(route.table), events), Standing(vault=command.vault)
            )
        table = self._table(route.table, player)
        if type(command) is cmd.Void:
            self._keep_up(table, [command.round])
        first = table.version + 1
        states = self._play(
            table, TABLE.decide(command, table, Context(self._now, cause, self._seeds, account))
        )
        if route.role == "operator":
            standing = Standing(vault=table.vault)
            if type(command) is cmd.CloseTable:  # Most tables then need no timer to finish closing.
                with suppress(Refusal):  # It is closed all the same, if this worker lacks an old key.
                    self._keep_up(table, upkeep.sweep(table))
            return Outcome(first, states, standing)
        balance = account.balance if account and route.player else None
        return Outcome(first, states, Standing(balance, table.vault, layout_view(table, player)))

    def _look(self, request: Request) -> Struct:
        """A timer's request, or a query that is answered from the very state that decides commands."""
        route = request.route
        account = self.unit.account(route.player) if route.player else None
        if route.table is None:
            if account and not account.version:
                raise accounts.unknown_player(account.player)
            return protection_view(account, self._now) if account else Health()
        rows = len(self.unit.rows)
        table = self._table(route.table, route.player)
        if route.role == "timer":
            self._keep_up(table, upkeep.sweep(table) or request.body.rounds[: upkeep.ROUNDS_PER_SWEEP])
            return Ticked(len(self.unit.rows) - rows)
        if account is None:
            return table_view(table)
        if not account.opened:
            raise accounts.unknown_player(account.player)
        offers = allowed(Decision(table, self._now, self._seeds, None, account))
        return PlayerLayout(layout_view(table, account.player), offers)

    def _table(self, name: str, player: str | None) -> Table:
        """The table, after whatever the house had to do to this player's layout by now."""
        table = self.unit.table(name)
        if table is None:
            raise unknown_table(name)
        layout = table.layout_of(player)
        if layout and upkeep.needs_upkeep(table, layout, self._now, self._seeds):
            self._keep_up(table, [layout.round])
        elif table.last_at < self._outage.ended:
            self._keep_up(table, [])
        return table

    def _keep_up(self, table: Table, rounds: Iterable[int]) -> None:
        for events in upkeep.upkeep(table, rounds, self._now, self._seeds, self._outage):
            self._play(table, events)

    def _play(self, table: Table, events: list[TableEvent]) -> list[bytes]:
        """Write a table's events, and those of each account that they move."""
        states = self.unit.append(table_stream(table.name), events)
        moved = movements(events)
        if len(moved) > 1:
            self.unit.preload(moved)
        for player, movement in moved.items():
            changed = bankroll_changed(self.unit.account(player), movement, events[-1])
            self.unit.append(account_stream(player), (changed,))
        return states
