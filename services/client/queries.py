"""The read side: one method for each query."""

from collections.abc import AsyncIterator, Mapping, Sequence
from datetime import date
from typing import Any, Final, TypedDict, TypeVar, Unpack

from msgspec import Struct
from msgspec.structs import replace

from ...domain.events import BankrollChanged, Deposited, Event, TransferWrittenOff, Withdrawn
from ...domain.table.state import Status
from ...domain.views import ProtectionView, TableView
from ...projections.analytics.dice_health import AskDice, DiceHealth
from ...projections.analytics.stats import AskStats, Figures, Grouping
from ...projections.bankroll import Bankroll
from ...projections.player_rounds import AskRounds, AskTableRounds, PlayerRound, TableRound
from ...projections.protections import AskProtections, ProtectedPlayer
from ...projections.requests import Ask, AskPage
from ...projections.rounds import OpenRound
from ...projections.vault import Vault
from ...projections.wallet_pending import PendingTransfer
from ..messages.books import AskBooks, BooksRow, PlayerBooks, Side, TableBooks
from ..messages.checkpoints import AskConsistency, Checkpoint, Consistency
from ..messages.replies import AskReceipt, AskTables, PlayerLayout, TableBrief
from ..messages.round_audit import AskRound
from ..messages.statements import AskStatement, AskVaultStatement, VaultMovement
from ..messages.subjects import PREFIX
from .decoding import UnknownEvent, read
from .player import Player
from .refusals import Refused
from .results import Result, Round
from .sending import Sender, outcome_in, result_type
from .wire import body_of, checked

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


class Queries:
    """The query half of `Client`. A list is an async iterator, which fetches a page at a time."""

    _sender: Sender

    async def query(self, name: str, *names: str, body: bytes = b"") -> dict[str, Any]:
        """Any query as plain JSON, such as that of a read model of your own."""
        tokens = [checked("query", name), *(checked("name", token) for token in names)]
        return await self._sender.wire.query(".".join(tokens), body)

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
        return self._pages(TableRound, "rounds", AskTableRounds, "table_rounds", table, **ask)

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
        async for item in self._pages(dict, "movements", AskVaultStatement, "vault_statement", table, **ask):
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
        if subject.startswith(own := self._sender.wire.access.subject(PREFIX)):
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
