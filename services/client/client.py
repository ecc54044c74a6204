"""The client: its connection, the way to each role and to the events, and a method for each query."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from datetime import date
from typing import Any, Final, Self, TypedDict, TypeVar, Unpack

from msgspec import Struct
from msgspec.structs import replace
from nats.aio.client import Client as Nats

from ...domain.clock import Time
from ...domain.commands import NextDice
from ...domain.dice import Dice
from ...domain.events import BankrollChanged, Deposited, Event, TransferWrittenOff, Withdrawn
from ...domain.table.state import Status
from ...domain.views import ProtectionView, TableBrief, TableView
from ...projections.analytics.dice_health import AskDice, DiceHealth
from ...projections.analytics.stats import AskStats, Figures, Grouping
from ...projections.bankroll import Bankroll
from ...projections.player_rounds import AskRounds, PlayerRound, TableRound
from ...projections.protections import AskProtections, ProtectedPlayer
from ...projections.requests import Ask, AskHistory, AskPage
from ...projections.rounds import OpenRound
from ...projections.vault import Vault
from ...projections.wallet_pending import PendingTransfer
from ..messages.books import AskBooks, AskStatement, BooksRow, PlayerBooks, Side, TableBooks, VaultMovement
from ..messages.checkpoints import AskConsistency, Checkpoint, Consistency
from ..messages.replies import AskReceipt, AskTables, PlayerLayout
from ..messages.round_audit import AskRound
from ..messages.subjects import PREFIX, AdvanceClock
from ..messages.wallet import Credit, Debit, Rollback, WalletAnswer, WalletRequest
from ..runtime.errors import SetupError
from ..runtime.settings import DEFAULT_PORT, NatsAccess, check_namespace
from .consumer import Consumer
from .decoding import UnknownEvent, read
from .errors import OutcomeUnknown
from .fairness import DiceVerifier
from .feed import Feed, Watch, subject_for
from .player import Player
from .refusals import Refused, refused
from .results import Result, Round
from .roles import Cashier, Dealer, Operator, Sender, outcome_in, result_type
from .wallet import WalletService, ask_wallet
from .wire import Wire, body_of, checked

DEFAULT_URL: Final = f"nats://127.0.0.1:{DEFAULT_PORT}"
Moment = date | str | None  # A datetime is a date too. Without an offset it is in UTC.
Movement = Deposited | Withdrawn | BankrollChanged | TransferWrittenOff | UnknownEvent
_ON_THE_WIRE: Final = {"start": "from", "end": "to", "page_size": "limit"}
_T = TypeVar("_T")


class Paging(TypedDict, total=False):
    page_size: int  # By default 100.
    stale: bool  # Do not wait for the read models.


class TableFilter(Paging, total=False):
    labels: Mapping[str, str] | None  # A table has to have every one of these.
    status: Status | None


class Period(TypedDict, total=False):
    start: Moment
    end: Moment  # It is not part of the period.
    stale: bool


class PagedPeriod(Period, Paging):
    pass


class History(PagedPeriod, total=False):
    newest_first: bool


def _access(nats: str | NatsAccess | Nats, namespace: str | None) -> NatsAccess:
    urls = tuple(nats.replace(",", " ").split()) if isinstance(nats, str) else ()
    access = nats if isinstance(nats, NatsAccess) else NatsAccess(urls)
    if namespace and access.namespace not in (None, namespace):
        raise refused("bad_request", f"two namespaces are given: {access.namespace} and {namespace}")
    try:
        return replace(access, namespace=check_namespace(namespace)) if namespace else access
    except SetupError as error:
        raise refused("bad_request", str(error)) from None


class Client:
    """A facade over NATS, which any number of tasks may share.

    `nats` is URLs with commas between, a NatsAccess for a login, or a connection that you keep open.
    A request is sent again after `timeout_seconds`, and given up after about `patience_seconds`.
    `namespace` is that of the backend's `--namespace`. Dice that a test control forced raise Unfair,
    unless `accept_forced_dice` is set.
    """

    def __init__(
        self,
        nats: str | NatsAccess | Nats = DEFAULT_URL,
        *,
        actor: str | None = None,
        timeout_seconds: float = 3,
        patience_seconds: float = 30,
        namespace: str | None = None,
        accept_forced_dice: bool = False,
    ) -> None:
        connection = None if isinstance(nats, str | NatsAccess) else nats
        self._wire = Wire(connection, timeout_seconds, patience_seconds, _access(nats, namespace))
        self._sender = Sender(self._wire, actor, DiceVerifier(accept_forced=accept_forced_dice))

    async def connect(self) -> Self:
        """Once connected, it reconnects for as long as it takes."""
        await self._wire.connect()
        return self

    async def close(self) -> None:
        await self._wire.close()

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
        own = self._wire.access.subject(PREFIX)
        if not unknown.subject.startswith(own):  # Another store has no receipt, and would carry it out too.
            raise refused("bad_request", f"{unknown.subject} was sent in another namespace")
        subject = PREFIX + unknown.subject.removeprefix(own)
        return await self._sender.send(result_type(subject), subject, unknown.id, unknown.body)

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
        if api_prefix == "$JS.API":
            api_prefix = self._wire.access.jetstream_api
        consumer = Consumer(self._wire, checked("consumer", name), subject_for(table, player), api_prefix)
        return Feed(consumer, after, self._new_verifier())

    def serve_wallet(
        self,
        *,
        debit: Callable[[str, Debit], Awaitable[int]],
        credit: Callable[[str, Credit], Awaitable[int]],
        rollback: Callable[[str, Rollback], Awaitable[int]],
        balance: Callable[[str], Awaitable[int]],
    ) -> WalletService:
        """Be the wallet of a `craps serve --wallet`, for as long as the `async with` lasts."""
        transfers = {"debit": debit, "credit": credit, "rollback": rollback}
        return WalletService(self._wire, {**transfers, "balance": lambda player, _: balance(player)})

    async def ask_wallet(self, player: str, request: WalletRequest) -> WalletAnswer:
        """Call a wallet once, as the backend does. It is for testing one."""
        return await ask_wallet(self._wire, checked("player", player), request)

    def watch(self, *, table: str | None = None, player: str | None = None) -> Watch:
        """Events from now on, for a display."""
        return Watch(self._wire, subject_for(table, player), self._new_verifier())

    def _new_verifier(self) -> DiceVerifier:
        return DiceVerifier(accept_forced=self._sender.verifier.accept_forced)

    async def next_dice(self, table: str, *throws: Dice) -> None:
        """On a test store: what the next fair rolls at a table give. They replace any that are waiting."""
        await self._control(f"{checked('table', table)}.next_dice", NextDice, dice=throws)

    async def advance(self, seconds: float) -> Time:
        """On a test store: move the clock on. It gives the new time, once all that fell due has happened."""
        return str((await self._control("clock.advance", AdvanceClock, seconds=seconds))["now"])

    async def _control(self, subject: str, kind: type[Struct], **fields: object) -> dict[str, Any]:
        id = self._sender.id_for()
        body = body_of(kind, fields | {"id": id})
        if not (await self.query("health")).get("test"):  # Any other store does not even listen.
            raise refused("not_offered", "the backend was not started with --test-controls")
        reply, _ = await self._wire.ask(f"{PREFIX}test.{subject}", body, id)
        return reply

    # Queries. A list is an async iterator, which fetches a page at a time.

    async def query(self, name: str, *names: str, body: bytes = b"") -> dict[str, Any]:
        """Any query as plain JSON, such as that of a read model of your own."""
        tokens = [checked("query", name), *(checked("name", token) for token in names)]
        return await self._wire.query(".".join(tokens), body)

    async def _ask(self, ask: type[Struct], /, *query: str, **fields: Any) -> dict[str, Any]:
        given = {_ON_THE_WIRE.get(name, name): value for name, value in fields.items() if value is not None}
        return await self.query(*query, body=body_of(ask, given))

    async def _pages(
        self, kind: Any, key: str, ask: type[Struct], /, *query: str, **fields: Any
    ) -> AsyncIterator[Any]:
        """The items under `key` of every page, each as a `kind`."""
        while True:
            page = await self._ask(ask, *query, **fields)
            for item in page[key]:
                yield read(kind, item)
            if page["next"] is None:
                return
            fields["after"] = page["next"]

    async def health(self) -> None:
        """Returns once commands can be served, or raises Unreachable."""
        await self.query("health")

    async def bankroll(self, player: str, *, stale: bool = False) -> Bankroll:
        return read(Bankroll, await self._ask(Ask, "bankroll", checked("player", player), stale=stale))

    async def protection(self, player: str) -> ProtectionView:
        return read(ProtectionView, await self.query("protection", checked("player", player)))

    def protections(self, *, barred: bool = False, **ask: Unpack[Paging]) -> AsyncIterator[ProtectedPlayer]:
        """Each player who is excluded, frozen or limited now. With `barred`, only the first two."""
        return self._pages(ProtectedPlayer, "players", AskProtections, "protections", barred=barred, **ask)

    async def vault(self, table: str, *, stale: bool = False) -> Vault:
        return read(Vault, await self._ask(Ask, "vault", checked("table", table), stale=stale))

    async def table(self, table: str) -> TableView:
        return read(TableView, await self.query("table", checked("table", table)))

    async def layout(self, player: str, table: str, *, allowed: bool = True) -> PlayerLayout:
        return await Player(self._sender, player, table).look(allowed=allowed)

    def tables(self, **ask: Unpack[TableFilter]) -> AsyncIterator[TableView]:
        ask["labels"] = dict(ask.get("labels") or {})
        return self._pages(TableView, "tables", AskTables, "tables", **ask)

    def lobby(self, **ask: Unpack[TableFilter]) -> AsyncIterator[TableBrief]:
        """As `tables`, without each one's rules and layout."""
        ask["labels"] = dict(ask.get("labels") or {})
        return self._pages(TableBrief, "tables", AskTables, "tables", brief=True, **ask)

    def open_rounds(self, table: str, **ask: Unpack[Paging]) -> AsyncIterator[OpenRound]:
        return self._pages(OpenRound, "rounds", AskPage, "open_rounds", table, **ask)

    def rounds(
        self, player: str, *, open: bool | None = None, table: str | None = None, **ask: Unpack[History]
    ) -> AsyncIterator[PlayerRound]:
        """The rounds that the player had a stake in."""
        return self._pages(PlayerRound, "rounds", AskRounds, "rounds", player, open=open, table=table, **ask)

    def table_rounds(self, table: str, **ask: Unpack[History]) -> AsyncIterator[TableRound]:
        """The rounds that started at the table in the period, with all their players' amounts together."""
        return self._pages(TableRound, "rounds", AskHistory, "table_rounds", table, **ask)

    def statement(
        self, player: str, *, detail: bool = False, staff: bool = False, **ask: Unpack[History]
    ) -> AsyncIterator[Movement]:
        """Each movement of the bankroll. `detail` adds the player's bets, forfeits and shortfalls.

        `staff` adds who was behind each, which a player may not see, so it needs a login of staff's.
        """
        query = "staff_statement" if staff else "statement"
        return self._pages(Event, "movements", AskStatement, query, player, detail=detail, **ask)

    async def vault_statement(self, table: str, **ask: Unpack[History]) -> AsyncIterator[VaultMovement]:
        """Each movement of the vault, and each change of the table's labels."""
        async for item in self._pages(dict, "movements", AskHistory, "vault_statement", table, **ask):
            yield VaultMovement(read(Event, item), item["change"], item["balance"])

    def books(
        self,
        by: Side = "player",
        *,
        day: date | str | None = None,
        month: str | None = None,
        tz: str = "UTC",
        **ask: Unpack[PagedPeriod],
    ) -> AsyncIterator[BooksRow]:
        """Each player's or table's opening balance, movements and closing, for exactly this period."""
        kind = PlayerBooks if by == "player" else TableBooks
        return self._pages(kind, "rows", AskBooks, "books", by=by, day=day, month=month, tz=tz, **ask)

    async def round(self, table: str, round: int, *, check: bool = True) -> Round:
        """A round's events and the backend's audit. `check` raises Unfair if they belie what we saw."""
        events: list[Event] = []
        after = None
        while True:
            reply = await self._ask(AskRound, "round", checked("table", table), round=round, after=after)
            page = read(Round, reply)
            events += page.events
            if (after := reply["next"]) is None:
                verified = await self._sender.check_events(events) if check else ()
                return replace(page, events=events, checked=round in verified)

    def stats(
        self,
        by: Sequence[Grouping] = (),
        *,
        table: str | None = None,
        kind: str | None = None,
        player: str | None = None,
        tz: str = "UTC",
        **ask: Unpack[PagedPeriod],
    ) -> AsyncIterator[Figures]:
        """The house's result against the exact edges: one row for each group, over whole quarter-hours."""
        only = {"table": table, "kind": kind, "player": player}
        return self._pages(Figures, "rows", AskStats, "stats", by=by, tz=tz, **only, **ask)

    async def dice(self, table: str | None = None, *, tz: str = "UTC", **ask: Unpack[Period]) -> DiceHealth:
        """Whether one table's dice, or all together, behave like fair ones."""
        return read(DiceHealth, await self._ask(AskDice, "dice", table=table, tz=tz, **ask))

    def wallet_pending(self, **ask: Unpack[Paging]) -> AsyncIterator[PendingTransfer]:
        """What an outside wallet has not settled, oldest first."""
        return self._pages(PendingTransfer, "pending", AskPage, "wallet_pending", **ask)

    async def receipt(self, subject: str, id: str) -> Result | Refused:
        """What a command was answered. A refusal is returned; UnknownReceipt is raised."""
        if subject.startswith(own := self._wire.access.subject(PREFIX)):
            subject = PREFIX + subject.removeprefix(own)
        kind = result_type(subject)
        return outcome_in(kind, (await self._ask(AskReceipt, "receipt", subject=subject, id=id))["reply"], id)

    async def checkpoint(self, *, stale: bool = False) -> Checkpoint:
        """The latest signed note of the log's size and root, and the key that verifies it."""
        return read(Checkpoint, await self._ask(Ask, "checkpoint", stale=stale))

    async def consistency(self, from_size: int, to_size: int) -> Consistency:
        """The proof that the log of one size extends that of another."""
        reply = await self._ask(AskConsistency, "consistency", from_size=from_size, to_size=to_size)
        return read(Consistency, reply)
