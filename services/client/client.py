"""The connection, the queries, and the way to each role."""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from datetime import date
from typing import Any, Final, Self, TypeVar

from msgspec import Struct
from msgspec.structs import replace
from nats.aio.client import Client as Nats
from nats.errors import Error as NatsError

from ...domain.errors import STATUS, Refusal
from ...domain.events import BankrollChanged, Deposited, Event, Withdrawn
from ...domain.views import ProtectionView, TableView
from ...projections.asking import Ask, AskPage, AskPeriod
from ...projections.bankroll import Bankroll
from ...projections.dice_health import AskDice, DiceHealth
from ...projections.player_rounds import AskRounds, PlayerRound
from ...projections.rounds import OpenRound
from ...projections.stats import AskStats, Figures, Grouping
from ...projections.vault import Vault
from ..bus.access import connect
from ..messages.replies import AskReceipt, PlayerLayout, Problem
from ..messages.requests import command_route
from ..messages.round_audit import AskRound
from ..messages.subjects import PREFIX
from ..runtime.errors import SetupError
from ..runtime.settings import DEFAULT_PORT, NatsAccess
from .consumer import Consumer
from .decoding import UnknownEvent, read
from .errors import OutcomeUnknown, Unreachable
from .feed import Feed, Watch, subject_for
from .refusals import Refused, refused
from .results import Result, Round
from .roles import Cashier, Dealer, Operator, Player
from .sending import RESULTS, Sender
from .wire import Wire, body_of, checked

DEFAULT_URL: Final = f"nats://127.0.0.1:{DEFAULT_PORT}"
Moment = date | str | None  # A datetime is a date too. Without an offset it is in UTC.
Movement = Deposited | Withdrawn | BankrollChanged | UnknownEvent
_T = TypeVar("_T")


class Client:
    """`nats` is URLs with commas between, a NatsAccess for a login, or a connection that you keep open.

    A request is sent again after `timeout_seconds`, and given up after about `patience_seconds`.
    """

    def __init__(
        self,
        nats: str | NatsAccess | Nats = DEFAULT_URL,
        *,
        actor: str | None = None,
        timeout_seconds: float = 3,
        patience_seconds: float = 30,
    ) -> None:
        if isinstance(nats, str):
            nats = NatsAccess(tuple(nats.replace(",", " ").split()))
        self._access = nats if isinstance(nats, NatsAccess) else None
        self._wire = Wire(Nats() if isinstance(nats, NatsAccess) else nats, timeout_seconds, patience_seconds)
        self._sender = Sender(self._wire, actor)

    async def connect(self) -> Self:
        """Once connected, it reconnects for as long as it takes."""
        if self._access:
            wire = self._wire
            wire.nats = Nats()
            try:
                await connect(
                    wire.nats,
                    self._access,
                    "craps client",
                    wait_seconds=wire.timeout_seconds,
                    on_error=wire.note,
                )
            except SetupError as error:
                raise Unreachable(str(error)) from error
        return self

    async def close(self) -> None:
        if self._access and self._wire.nats.options:
            with suppress(NatsError, OSError):
                await self._wire.nats.close()

    async def __aenter__(self) -> Self:
        return await self.connect()

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def cashier(self, player: str) -> Cashier:
        return Cashier(self._sender, player)

    def operator(self, table: str) -> Operator:
        return Operator(self._sender, table)

    def player(self, player: str, table: str) -> Player:
        return Player(self._sender, player, table)

    def dealer(self, table: str) -> Dealer:
        return Dealer(self._sender, table)

    async def resend(self, unknown: OutcomeUnknown) -> Result:
        """Send the very same command again."""
        return await self._sender.send(_result_of(unknown.subject), unknown.subject, unknown.id, unknown.body)

    def follow(
        self,
        name: str,
        *,
        table: str | None = None,
        player: str | None = None,
        after: str | None = None,
        api_prefix: str = "$JS.API",
    ) -> Feed:
        """Every event, or one table's, or one account's, from where the consumer `name` left off."""
        consumer = Consumer(self._wire, checked("consumer", name), subject_for(table, player), api_prefix)
        return Feed(consumer, after)

    def watch(self, *, table: str | None = None, player: str | None = None) -> Watch:
        """Events from now on, for a display."""
        return Watch(self._wire, subject_for(table, player))

    async def query(self, name: str, *names: str, body: bytes = b"") -> dict[str, Any]:
        """Any query as plain JSON, such as that of a read model of your own."""
        tokens = [checked("query", name), *(checked("name", token) for token in names)]
        reply, _ = await self._wire.ask(f"{PREFIX}query.{'.'.join(tokens)}", body)
        return reply

    async def _one(self, kind: type[_T], name: str, about: str, stale: bool = False) -> _T:
        return read(kind, await self.query(name, about, body=body_of(Ask, {"stale": stale})))

    async def _pages(
        self, key: str, query: tuple[str, ...], ask: type[Struct], fields: dict[str, Any]
    ) -> AsyncIterator[Any]:
        after = None
        while True:
            page = await self.query(*query, body=body_of(ask, fields | {"after": after}))
            for item in page[key]:
                yield item
            if (after := page["next"]) is None:
                return

    async def health(self) -> None:
        """Returns once commands can be served, or raises Unreachable."""
        await self.query("health")

    async def bankroll(self, player: str, *, stale: bool = False) -> Bankroll:
        return await self._one(Bankroll, "bankroll", checked("player", player), stale)

    async def protection(self, player: str) -> ProtectionView:
        return await self._one(ProtectionView, "protection", checked("player", player))

    async def vault(self, table: str, *, stale: bool = False) -> Vault:
        return await self._one(Vault, "vault", checked("table", table), stale)

    async def table(self, table: str) -> TableView:
        return await self._one(TableView, "table", checked("table", table))

    async def layout(self, player: str, table: str) -> PlayerLayout:
        return await self.player(player, table).look()

    async def tables(self, *, stale: bool = False, page_size: int = 100) -> AsyncIterator[TableView]:
        async for item in self._pages("tables", ("tables",), AskPage, {"stale": stale, "limit": page_size}):
            yield read(TableView, item)

    async def open_rounds(
        self, table: str, *, stale: bool = False, page_size: int = 100
    ) -> AsyncIterator[OpenRound]:
        query = "open_rounds", checked("table", table)
        async for item in self._pages("rounds", query, AskPage, {"stale": stale, "limit": page_size}):
            yield read(OpenRound, item)

    async def rounds(
        self,
        player: str,
        *,
        start: Moment = None,
        end: Moment = None,
        open: bool | None = None,
        table: str | None = None,
        newest_first: bool = False,
        stale: bool = False,
        page_size: int = 100,
    ) -> AsyncIterator[PlayerRound]:
        """The rounds that the player had a stake in, from `start` up to but not including `end`."""
        ask = {"from": start, "to": end, "open": open, "table": table, "newest_first": newest_first}
        query = "rounds", checked("player", player)
        async for item in self._pages("rounds", query, AskRounds, ask | {"stale": stale, "limit": page_size}):
            yield read(PlayerRound, item)

    async def statement(
        self, player: str, *, start: Moment = None, end: Moment = None, page_size: int = 100
    ) -> AsyncIterator[Movement]:
        """Each movement of the bankroll, oldest first."""
        query, ask = ("statement", checked("player", player)), {"from": start, "to": end, "limit": page_size}
        async for item in self._pages("movements", query, AskPeriod, ask):
            yield read(Event, item)  # type: ignore[misc]

    async def round(self, table: str, round: int) -> Round:
        """A round's events and the backend's audit. Raises Unfair if they belie what the client saw."""
        events: list[Event] = []
        after = None
        while True:
            body = body_of(AskRound, {"round": round, "after": after})
            page = read(Round, reply := await self.query("round", checked("table", table), body=body))
            events += page.events
            if (after := reply["next"]) is None:
                return replace(page, events=events, checked=round in self._sender.witness.saw(events))

    async def stats(
        self,
        by: Sequence[Grouping] = (),
        *,
        table: str | None = None,
        kind: str | None = None,
        player: str | None = None,
        start: Moment = None,
        end: Moment = None,
        stale: bool = False,
        page_size: int = 100,
    ) -> AsyncIterator[Figures]:
        """The house's result against the exact edges: one row for each group, over whole days."""
        ask = {"by": by, "table": table, "kind": kind, "player": player, "from": start, "to": end}
        async for item in self._pages(
            "rows", ("stats",), AskStats, ask | {"stale": stale, "limit": page_size}
        ):
            yield read(Figures, item)

    async def dice(
        self, table: str | None = None, *, start: Moment = None, end: Moment = None, stale: bool = False
    ) -> DiceHealth:
        """Whether one table's dice, or all together, behave like fair ones."""
        body = body_of(AskDice, {"table": table, "from": start, "to": end, "stale": stale})
        return read(DiceHealth, await self.query("dice", body=body))

    async def receipt(self, subject: str, id: str) -> Result | Refused:
        """What a command was answered. A refusal is returned; UnknownReceipt is raised."""
        kind = _result_of(subject)
        reply = (await self.query("receipt", body=body_of(AskReceipt, {"subject": subject, "id": id})))[
            "reply"
        ]
        outcome: Result | Refused
        if reply["ok"]:
            outcome = read(kind, reply | {"reply": reply})
        else:
            error = read(Problem, reply["error"])
            outcome = refused(error.code, error.message, STATUS.get(error.code, 409), error.details)
        outcome.id, outcome.replayed = id, True
        return outcome


def _result_of(subject: str) -> type[Result]:
    try:
        return RESULTS[command_route(subject).role]
    except Refusal as refusal:
        raise refused(refusal.code, refusal.message, refusal.status) from None
