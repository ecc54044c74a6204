"""The command handlers: from a request to the domain, and from its events to what the reply holds."""

from typing import Final

from msgspec import Struct, convert
from msgspec.structs import replace

from ...domain.account.state import unknown_player
from ...domain.events import Cause
from ...domain.house import House
from ...domain.views import protection_view
from ..messages import replies
from ..messages.requests import Reply, Request, answer
from ..messages.subjects import COMMANDS
from ..store.event_store import account_stream, table_stream
from ..store.identity import Identity
from .receipts import Outcome
from .unit_of_work import UnitOfWork

_OFFERS_PER_WORK: Final = 6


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
    """The application service of one batch. The rules are all in the House, which it only calls."""

    def __init__(self, house: House, unit: UnitOfWork, identity: Identity) -> None:
        self.house, self.unit, self.identity = house, unit, identity

    def handle(self, request: Request) -> Outcome | Reply:
        """An Outcome gets a receipt, as does a Refusal that is raised. A Reply goes out as it is."""
        role = request.route.role
        if role in COMMANDS:
            return self.command(request)
        return self.tick(request) if role == "timer" else self.query(request)

    def command(self, request: Request) -> Outcome:
        route, command, player = request.route, request.body, player_of(request)
        cause = Cause(route.subject, command.id, command.actor, request.traceparent)
        handled = self.house.handle(command, route.table, player, cause)
        stream = table_stream(route.table) if route.table else account_stream(player or "")
        events = self.unit.sealed(stream, handled.first, len(handled.events))
        balance, vault = handled.balance or 0, handled.vault or 0
        rest: replies.RoleReply
        if route.table is None:
            rest = replies.CashierReply(balance)
        elif route.role == "player":
            rest = replies.PlayerReply(balance, vault, self.house.layout(route.table, player))
        elif route.role == "dealer":
            rest = replies.DealerReply(vault, self.house.layout(route.table, player))
        else:
            rest = replies.OperatorReply(vault)
        return Outcome(handled.first, events, rest)

    def tick(self, request: Request) -> Reply:
        before = len(self.unit.rows)
        self.house.tick(request.route.table or "", request.body.rounds)
        return answer(Ticked(len(self.unit.rows) - before))

    def query(self, request: Request) -> Reply:
        """A query that is answered from the very state that decides commands."""
        house, table, player = self.house, request.route.table or "", request.route.player or ""
        match request.route.verb:
            case "layout":
                return self._layout(table, player, getattr(request.body, "allowed", True))
            case "table":
                return answer(house.table_view(table))
            case "table_brief":
                return answer(convert(house.table_view(table), replies.TableBrief, from_attributes=True))
            case "protection":
                if not (account := self.unit.account(player)).version:
                    raise unknown_player(player)
                return answer(protection_view(account, house.now))
        return answer(replies.Health(self.identity.mode.test))

    def _layout(self, table: str, player: str, with_allowed: bool) -> Reply:
        house = self.house
        house.table(table, player)
        if not house.funds(player).opened:
            raise unknown_player(player)
        allowed = house.allowed(table, player) if with_allowed else []
        reply = answer(replies.PlayerLayout(house.layout(table, player), allowed))
        return replace(reply, work=1 + len(allowed) // _OFFERS_PER_WORK)
