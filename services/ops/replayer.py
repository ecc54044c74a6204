"""Turning published events back into the store's rows: each is checked by its link and by the rules."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, Final

from msgspec import Struct
from msgspec.structs import replace

from ...domain import events as ev
from ...domain.account.state import Account
from ...domain.subjects import Route, parse_subject
from ...domain.table.state import Table
from ...domain.views import layout_view
from ..audit.round_record import UNREADABLE
from ..audit.store_replay import StoreReplay
from ..engine.receipts import receipt_stream, recovered_receipt
from ..engine.repository import Repository, Stream
from ..followers.relay.published import Published
from ..messages import replies
from ..messages.event_ids import Epoch
from ..store import EventStore, UnknownFormatError
from ..store.codec import TOPICS, decode_event, follows, link_of
from ..store.event_store import RECEIPT_TOPIC, Entry, account_stream, table_stream

_OF_TABLES: Final = frozenset(ev.TABLE_EVENTS)


class GapError(Exception):
    """The stream cannot be followed from here. The message names the place, and says why."""


class Item(Struct, frozen=True, gc=False):
    """A published event, decoded, and the stream of the store that it belongs to."""

    published: Published
    stream: str
    event: Any


def item_of(published: Published) -> Item:
    try:
        event: Any = decode_event(published.state)
    except (*UNREADABLE, UnknownFormatError) as error:
        raise GapError(f"{published} is unreadable: {error}") from None
    stream = table_stream(event.table) if type(event) in _OF_TABLES else account_stream(event.player)
    return Item(published, stream, event)


def joins(item: Item, previous: Item) -> bool:
    """A command's events have one time and adjacent positions, and its receipt takes the next position."""
    return item.published.position == previous.published.position + 1 and item.event.at == previous.event.at


class Replayer:
    """Takes runs of events that `joins` keeps together. After a GapError it is of no more use."""

    def __init__(self, store: EventStore) -> None:
        self._store, self._repository = store, Repository(store)
        self._streams: dict[str, Stream] = {}
        self._versions: dict[str, int] = {}
        self._problem = ""
        identity = store.identity()
        # The retirement of a key is not published, so judge the dice as they will be in the coming epoch.
        coming = Epoch(identity.epoch.store, 2**62, 2**62)
        self._replay = StoreReplay(replace(identity, epochs=(*identity.epochs, coming)), None, self._report)

    def load(self, runs: Sequence[Sequence[Item]]) -> None:
        """Read the tables and accounts that these runs need. What was replayed before must be stored."""
        for name, stream in self._streams.items():
            self._repository.keep(name, stream)
        self._repository.tidy()
        names = list({name for run in runs for item in run for name in _streams_of(item)})
        causes = {item.event.cause for run in runs for item in run}
        receipts = [receipt_stream(cause.subject, cause.id) for cause in causes if cause]
        self._versions = self._store.versions(names + receipts)
        self._streams = self._repository.fetch(names, self._versions)
        replay = self._replay
        replay.tables.clear()
        replay.accounts.clear()
        for name, stream in self._streams.items():
            if isinstance(stream.state, Table):
                replay.tables[name[2:]] = stream.state
            elif stream.state:
                replay.accounts[name[2:]] = stream.state
                if replay.wallet:
                    replay.wallet.resume(stream.state)

    def rows_of(self, run: Sequence[Item]) -> list[Entry]:
        """The events, and a receipt for their command."""
        replay = self._replay
        rows = [self._linked(item) for item in run]
        own: list[Any] = []  # The events of the command's reply.
        vault = 0
        for (stream, cause), items in groupby(run, lambda item: (item.stream, item.event.cause)):
            events = [item.event for item in items]
            if stream[0] == "t":
                replay.table_events(stream, events)
                self._stop_at_a_problem(run)
                self._streams[stream].state = table = replay.tables[stream[2:]]
            else:
                for event in events:
                    replay.account_event(stream, event)
            if cause and (stream[0] == "t" or parse_subject(cause.subject).table is None):
                own, vault = events, table.vault if stream[0] == "t" else 0
        if own:
            cause, position = own[0].cause, rows[-1][0] + 1
            standing = self._standing(parse_subject(cause.subject), own[0], vault)
            name = receipt_stream(cause.subject, cause.id)
            state = recovered_receipt(own[0].version, len(own), standing)
            # An id whose receipt was pruned may have been used again.
            self._versions[name] = version = self._versions.get(name, 0) + 1
            rows.append((position, name, version, RECEIPT_TOPIC, state))
            replay.receipts.see(position, name, state)
        replay.end_command()
        self._stop_at_a_problem(run)
        return rows

    def check_ending(self, run: Sequence[Item]) -> None:
        """For the last run, which may lack events that move no money. The replay does not ask for those."""
        accounts, tables = self._replay.accounts, self._replay.tables
        for event in (item.event for item in run):
            changes_stakes = type(event) is ev.BetPlaced or (type(event) is ev.BetSettled and not event.stays)
            if changes_stakes and _is_behind(accounts[event.player], tables[event.table]):
                self._report(account_stream(event.player), "its last events are missing")
        self._stop_at_a_problem(run)

    def _linked(self, item: Item) -> Entry:
        stream, state, version = self._streams[item.stream], item.published.state, item.event.version
        if stream.damage:
            raise GapError(f"{item.published} cannot be added, as {stream.damage}")
        if version != stream.version + 1:
            has = f"version {version} of {item.stream}, which is at version {stream.version}"
            raise GapError(f"{item.published} is {has}, so an event is missing or foreign")
        if not follows(state, stream.link):
            raise GapError(f"{item.published} fails its link, so it was changed or shortened, or is foreign")
        stream.version, stream.link = version, link_of(state)
        return item.published.position, item.stream, version, TOPICS[type(item.event)], state

    def _standing(self, route: Route, first: ev.Event, vault: int) -> replies.RoleReply:
        account = self._replay.accounts.get(route.player or "") or Account("")
        balance = account.balance + account.wallet.last_word + account.wallet.owed
        if route.table is None:
            return replies.CashierReply(balance)
        if route.role not in ("player", "dealer"):
            return replies.OperatorReply(vault)
        player = route.player or getattr(first, "shooter", None)
        layout = layout_view(self._replay.tables[route.table], player, first.at)
        if route.role == "dealer":
            return replies.DealerReply(vault, layout)
        return replies.PlayerReply(balance, vault, layout)

    def _report(self, stream: str, problem: str) -> None:
        self._problem = self._problem or f"{stream}, {problem}"

    def _stop_at_a_problem(self, run: Sequence[Item]) -> None:
        if self._problem:
            raise GapError(
                f"the command at {run[0].published} is cut short or breaks the rules: {self._problem}"
            )


def _is_behind(account: Account, table: Table) -> bool:
    """Whether it has yet to note its stakes at this table, or to close its wallet round there."""
    layout, wallet = table.layout_of(account.player), account.wallet
    staked = sum(bet.stake + bet.fee for bet in layout.bets_of(account.player)) if layout else 0
    if wallet.open_round(table.name) and not (staked or wallet.awaited_round(table.name)):
        return True
    follows_stakes = account.stakes or wallet.rounds or any(one.kind == "loss" for one in account.limits)
    return bool(follows_stakes) and account.stake_at(table.name) != staked


def _streams_of(item: Item) -> Iterator[str]:
    """Its own, and the accounts that its command read without changing them."""
    yield item.stream
    event = item.event
    if type(event) in _OF_TABLES:
        sender = event.cause and parse_subject(event.cause.subject).player
        for player in (sender, getattr(event, "player", None), getattr(event, "shooter", None)):
            if player:
                yield account_stream(player)
