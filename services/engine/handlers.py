"""The command handlers: from a request to the domain, and from its events to what the reply holds."""

from collections.abc import Sequence
from typing import Final

from msgspec import Struct
from msgspec.structs import astuple, replace

from ...domain.account.state import unknown_player
from ...domain.clock import later
from ...domain.errors import Refusal
from ...domain.events import Cause
from ...domain.house import Handled, House
from ...domain.views import LayoutView, protection_view, table_brief, table_view, with_throws
from ..messages import replies
from ..messages.requests import Deferred, Reply, Request, Route, answer, refuse
from ..messages.subjects import BODIES, AdvanceClock, ClockReply
from ..store.event_store import account_stream, table_stream
from ..store.identity import Identity
from .layouts import encoded_bets
from .receipts import Outcome
from .unit_of_work import UnitOfWork

_OFFERS_PER_WORK: Final = 6


class Ticked(Struct, frozen=True):
    """The answer to a timer: how many events it brought about."""

    events: int


def player_of(request: Request) -> str | None:
    """The player whom a request is from, or about."""
    return request.route.player or getattr(request.body, "player", None)


def cause_of(request: Request) -> Cause:
    return Cause(request.route.subject, request.body.id, request.body.actor, request.traceparent)


def streams_of(requests: Sequence[Request]) -> list[str]:
    """The streams that these are known to need. The unit of work loads others as they are met."""
    tables = dict.fromkeys([request.route.table for request in requests])
    players = dict.fromkeys(map(player_of, requests))
    return [*map(table_stream, filter(None, tables)), *map(account_stream, filter(None, players))]


class Handlers:
    """The application service of one batch. The rules are all in the House, which it only calls."""

    def __init__(self, house: House, unit: UnitOfWork, identity: Identity) -> None:
        self.house, self.unit, self.identity = house, unit, identity

    def handle(self, request: Request) -> Outcome | Reply | Deferred:
        """An Outcome gets a receipt, as does a Refusal that is raised. A Reply goes out as it is."""
        route = request.route
        if route.role not in BODIES:
            return self.tick(request) if route.role == "timer" else self.query(request)
        if route.role == "test" and not self.identity.mode.test:
            return refuse(Refusal("not_offered", "test controls need a store made with --test-controls"))
        if type(command := request.body) is AdvanceClock:
            # This only fixes the time to reach. The worker then moves the clock.
            return Outcome(1, [], ClockReply(later(self.house.now, command.seconds)))
        player = player_of(request)
        return self.outcome(route, player, self.house.handle(command, route.table, player, cause_of(request)))

    def outcome(self, route: Route, player: str | None, handled: Handled) -> Outcome:
        stream = table_stream(route.table) if route.table else account_stream(player or "")
        balance, vault = handled.balance or 0, handled.vault or 0
        rest: replies.RoleReply
        if route.table is None:
            rest = replies.CashierReply(balance)
        elif route.role == "player":
            rest = replies.PlayerReply(balance, vault, self._layout(route.table, player))
        elif route.role == "dealer":
            rest = replies.DealerReply(vault, self._layout(route.table, player))
        else:
            rest = replies.OperatorReply(vault)
        return Outcome(handled.first, self.unit.sealed(stream, handled.first, len(handled.events)), rest)

    def tick(self, request: Request) -> Reply:
        before = len(self.unit.rows)
        self.house.tick(request.route.table or "", request.body.rounds, request.body.players)
        return answer(Ticked(len(self.unit.rows) - before))

    def query(self, request: Request) -> Reply:
        """A query that is answered from the very state that decides commands."""
        house, table, player = self.house, request.route.table or "", request.route.player or ""
        match request.route.verb:
            case "layout":
                return self._player_layout(table, player, getattr(request.body, "allowed", True))
            case "table":
                return answer(table_view(house.table(table), house.now))
            case "table_brief":
                return answer(table_brief(house.table(table)))
            case "protection":
                account = self.unit.account(player)
                if not (account.version or house.funds(player).opened):
                    raise unknown_player(player)
                return answer(protection_view(account, house.doubts.wall or house.now))
        identity = self.identity
        code, decimals = astuple(identity.currency) if identity.currency else (None, None)
        restored_at = identity.epoch.began_at if len(identity.epochs) > 1 else None
        return answer(replies.Health(identity.mode.test, code, decimals, restored_at))

    def _player_layout(self, table: str, player: str, with_allowed: bool) -> Reply:
        house = self.house
        state = house.table(table, player)
        if not house.funds(player).opened:
            raise unknown_player(player)
        allowed = house.allowed(table, player) if with_allowed else []
        reply = answer(replies.PlayerLayout(with_throws(self._layout(table, player), state), allowed))
        return replace(reply, work=1 + len(allowed) // _OFFERS_PER_WORK)

    def _layout(self, table: str, player: str | None) -> LayoutView:
        state = self.unit.table(table)
        assert state is not None
        return self.house.layout(state, player, encoded_bets(state, player) if state.rules.shared else None)
