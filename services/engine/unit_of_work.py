"""The requests of one append: each is decided against the state that the earlier ones leave."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Final

from eventsourcing.persistence import StoredEvent
from msgspec import Struct
from msgspec.structs import replace

from ...domain import commands as cmd
from ...domain.account import state as accounts
from ...domain.account.state import Account
from ...domain.clock import Time
from ...domain.dice import Seeds
from ...domain.errors import Refusal
from ...domain.events import Cause, Event, TableEvent, VaultBusted, round_of
from ...domain.rulebooks.rules import Rules
from ...domain.table import upkeep
from ...domain.table.betting import allowed
from ...domain.table.decider import decide
from ...domain.table.decision import Decision
from ...domain.table.layout import Layout
from ...domain.table.operating import open_table
from ...domain.table.state import Table, unknown_table
from ...domain.table.upkeep import Outage
from ...domain.views import layout_view, protection_view, table_view
from ..messages.replies import MAX_REPLY_BYTES, Health, PlayerLayout, Standing
from ..messages.requests import Reply, Request, answer, encode, refuse
from ..store import DamageError
from ..store.event_store import account_stream, table_stream
from ..store.hash_chain import TOPICS, seal
from .receipts import digest_of, receipt, refusal_receipt, success
from .repository import Stream

MAX_APPEND_BYTES: Final = 8 * 2**20  # Past this, the remaining requests wait for the next append.


class Ticked(Struct, frozen=True):
    """The answer to a timer: how many events it brought about."""

    events: int


class _Undo(Struct, gc=False):
    """A stream as it was before this batch. Of a table's layouts, only those that changed."""

    stream: Stream
    layouts: dict[int, Layout | None] = {}


def player_of(request: Request) -> str | None:
    """The player whom a request is from, or about."""
    return request.route.player or getattr(request.body, "player", None)


class UnitOfWork:
    def __init__(
        self,
        streams: dict[str, Stream],
        load: Callable[[list[str]], dict[str, Stream]],
        rulebooks: Mapping[str, Rules],
        now: Time,
        seeds: Seeds,
        outage: Outage,
    ) -> None:
        self.streams, self._load, self._rulebooks = streams, load, rulebooks
        self._now, self._seeds, self._outage = now, seeds, outage
        self.rows: list[StoredEvent] = []
        self.size = 0
        self.busts = 0
        self.changed: dict[str, _Undo] = {}
        self.receipts: dict[str, tuple[str, Reply]] = {}  # By stream: the digest, and the reply.

    def handle(self, request: Request, receipt_stream: str | None) -> Reply:
        if receipt_stream is None:
            try:
                return answer(self._look(request))
            except Refusal as refusal:
                return refuse(refusal)
        digest = digest_of(request.body)
        if earlier := self.receipts.get(receipt_stream):
            if earlier[0] == digest:
                return replace(earlier[1], replayed=True)
            return refuse(Refusal("id_reused", "this id was used on this subject for a different request"))
        try:
            first, events, standing = self._execute(request)
        except Refusal as refusal:
            reply = refuse(refusal)
            if refusal.status not in (404, 409):
                return reply
            self.rows.append(refusal_receipt(receipt_stream, digest, reply))
        else:
            reply = Reply(success(events, standing))
            if len(reply.body) > MAX_REPLY_BYTES:
                events, standing = _shorten(events, standing)
                reply = Reply(success(events, standing))
            self.rows.append(receipt(receipt_stream, digest, first, len(events), standing))
        self.receipts[receipt_stream] = digest, reply
        self.size += len(reply.body)
        return reply

    def roll_back(self) -> None:
        for name, undo in self.changed.items():
            stream, before = self.streams[name], undo.stream
            if isinstance(table := before.state, Table):  # It shares its layouts with the changed table.
                for number in undo.layouts:
                    if changed := table.layouts.pop(number, None):
                        table.playing.pop(changed.player or "", None)
                for number, layout in undo.layouts.items():
                    if layout:
                        table.layouts[number] = layout
                        table.playing[layout.player or ""] = number
            stream.state, stream.version, stream.link = before.state, before.version, before.link
        self.changed.clear()

    def _execute(self, request: Request) -> tuple[int, list[bytes], Standing]:
        """The version of the command's first event, the JSON of each, and the rest of its reply."""
        route, command = request.route, request.body
        cause = Cause(route.subject, command.id, command.actor, request.traceparent)
        player = player_of(request)
        account = self._account(player) if player else None
        if route.table is None:
            assert account is not None
            first, caused = account.version + 1, accounts.decide(account, command, self._now, cause)
            states = self._write(account_stream(account.player), caused)
            return first, states, Standing(balance=account.balance)
        if type(command) is cmd.OpenTable:
            return self._open(route.table, command, cause)
        table = self._table(route.table, player)
        if type(command) is cmd.Void:
            self._keep_up(table, [command.round])
        first = table.version + 1
        states = self._play(table, decide(Decision(table, self._now, self._seeds, cause, account), command))
        if route.role == "operator":
            standing = Standing(vault=table.vault)
            if type(command) is cmd.CloseTable:  # Most tables then need no timer to finish closing.
                with suppress(Refusal):  # It is closed all the same, if this worker lacks an old key.
                    self._keep_up(table, upkeep.sweep(table))
            return first, states, standing
        balance = account.balance if account and route.player else None
        return first, states, Standing(balance, table.vault, layout_view(table, player))

    def _open(self, name: str, command: cmd.OpenTable, cause: Cause) -> tuple[int, list[bytes], Standing]:
        events = open_table(name, command, self._rulebooks, self._now, cause)
        if self._state(table_stream(name)) is not None:
            raise Refusal("table_exists", f"there is already a table {name}")
        return 1, self._write(table_stream(name), events), Standing(vault=command.vault)

    def _look(self, request: Request) -> Struct:
        """A timer's request, or a query that is answered from the very state that decides commands."""
        route = request.route
        account = self._account(route.player) if route.player else None
        if route.table is None:
            if account and not account.version:
                raise accounts.unknown_player(account.player)
            return protection_view(account, self._now) if account else Health()
        rows = len(self.rows)
        table = self._table(route.table, route.player)
        if route.role == "timer":
            self._keep_up(table, upkeep.sweep(table) or request.body.rounds[: upkeep.ROUNDS_PER_SWEEP])
            return Ticked(len(self.rows) - rows)
        if account is None:
            return table_view(table)
        if not account.opened:
            raise accounts.unknown_player(account.player)
        offers = allowed(Decision(table, self._now, self._seeds, None, account))
        return PlayerLayout(layout_view(table, account.player), offers)

    def _state(self, name: str) -> Table | Account | None:
        stream = self.streams.get(name)
        if stream is None:
            self.streams |= self._load([name])
            stream = self.streams[name]
        if stream.damage:
            raise DamageError(stream.damage)
        return stream.state

    def _account(self, player: str) -> Account:
        account = self._state(account_stream(player))
        assert type(account) is Account
        return account

    def _table(self, name: str, player: str | None) -> Table:
        """The table, after whatever the house had to do to this player's layout by now."""
        table = self._state(table_stream(name))
        if type(table) is not Table:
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
        states = self._write(table_stream(table.name), events)
        moved = accounts.movements(events)
        if len(moved) > 1 and (missing := [n for n in map(account_stream, moved) if n not in self.streams]):
            self.streams |= self._load(missing)
        for player, (change, round) in moved.items():
            changed = accounts.bankroll_changed(self._account(player), change, round, events[-1])
            self._write(account_stream(player), (changed,))
        if table.busted:
            self.busts += sum(type(event) is VaultBusted for event in events)
        return states

    def _write(self, name: str, events: Sequence[Event]) -> list[bytes]:
        stream = self.streams[name]
        undo = self.changed.get(name)
        if undo is None:
            before = stream.state and replace(stream.state)
            undo = self.changed[name] = _Undo(Stream(before, stream.version, stream.link))
        table = stream.state if type(stream.state) is Table else None
        states = []
        for event in events:
            if table and (number := round_of(event)) and number not in undo.layouts:
                layout = table.layouts.get(number)
                undo.layouts[number] = layout.copy() if layout else None
            stream.evolve(event)
            state, stream.link = seal(event, stream.link)
            states.append(state)
            self.size += len(state)
            self.rows.append(StoredEvent(name, event.version, TOPICS[type(event)], state))
        return states


def _shorten(events: list[bytes], standing: Standing) -> tuple[list[bytes], Standing]:
    """As many events as fit in a reply."""
    room = MAX_REPLY_BYTES - len(encode(standing)) - 100
    kept = 0
    while (room := room - len(events[kept]) - 1) > 0:
        kept += 1
    return events[:kept], replace(standing, more_events=len(events) - kept)
