"""A player's statement and a vault's: the events of a stream that moved its money in a period.

An event is in the period of its own time. Times can step back in a stream, so it cannot be searched by
them: the ledger says between which versions to look.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from heapq import merge
from itertools import islice
from typing import Any, Final, NamedTuple

from msgspec import Raw
from msgspec.structs import replace

from ....domain import events as ev
from ....domain.account.state import unknown_player
from ....domain.clock import Time
from ....domain.postings import postings
from ....domain.table.state import unknown_table
from ....projections.analytics import books
from ....projections.flows import BLOCK_BITS
from ....projections.requests import AskHistory, AskPeriod, Keyset, number_in
from ...messages.books import AskStatement, Statement, VaultStatement
from ...messages.requests import encode
from ...people.privacy import for_player
from ...store import EventStore, StoreError
from ...store.codec import NO_LINK, decode_event
from ...store.event_store import account_stream, table_stream
from .sources import Sources

MAX_EVENTS_READ: Final = 10_000  # For one page, which is shorter if few of them are movements.
_ENVELOPE_BYTES: Final = 400
_MOVEMENTS: Final = (ev.Deposited, ev.Withdrawn, ev.BankrollChanged, ev.TransferWrittenOff)


class _Item(NamedTuple):
    """What a page shows of one event, which may be nothing, and where the next page starts after it."""

    at: Time
    states: Sequence[bytes]
    cursor: dict[str, str]


def statement(sources: Sources, ask: AskStatement, player: str) -> Statement:
    """A player's own login may ask for it."""
    page = staff_statement(sources, ask, player)
    return Statement([_for_player(state, player) for state in page.movements], page.next)


def _for_player(state: Raw, player: str) -> Raw:
    event = decode_event(bytes(state))
    shown = for_player(event, player)
    return state if shown == event else Raw(_unsealed(shown))


def staff_statement(sources: Sources, ask: AskStatement, player: str) -> Statement:
    store, stream = sources.store, account_stream(player)
    last = store.versions([stream]).get(stream)
    if last is None:
        raise unknown_player(player)
    detail, reverse, has_wallet = ask.detail, ask.newest_first, store.identity().mode.wallet
    version, _, unpaid = (ask.after or "").partition("/")
    start, end = ask.period()
    spans = [range(1, last + 1)]
    if ask.start or ask.end:
        # It does not wait for the ledger, and reads whatever that has yet to reach.
        with suppress(StoreError):
            indexed, known = sources.read(books.versions_between, stream, start, end)
            spans = [indexed, range(known + 1, last + 1)]

    def movements() -> Iterator[_Item]:
        for versions in _runs(spans, number_in(version or None), reverse, max(ask.limit, 100)):
            for state, event in _read(store, stream, versions)[:: -1 if reverse else 1]:
                states = []
                if start <= event.at < end and isinstance(event, _MOVEMENTS):
                    shown = _with_cash(store, event) if has_wallet else state
                    states = [*(_behind(store, event) if detail else ()), shown][:: -1 if reverse else 1]
                yield _Item(event.at, states, {"version": str(event.version)})

    items = movements()
    if detail:
        others = _unpaid(sources, ask, player, unpaid, reverse)
        items = merge(items, others, key=lambda item: item.at, reverse=reverse)
    cursor = {"version": version, "unpaid": unpaid}
    return Statement(*_page(items, ask.limit, sources.max_reply_bytes, cursor))


def _with_cash(store: EventStore, event: ev.Event) -> bytes:
    if isinstance(event, ev.BankrollChanged):
        event = replace(event, balance=_cash_after(store, event))
    return _unsealed(event)


def _unsealed(event: ev.Event) -> bytes:
    """A changed event's link would not verify, and could be used to test a guess at what was left out."""
    return b'%b,"link":"%b"}' % (encode(event)[:-1], NO_LINK)


def _cash_after(store: EventStore, moved: ev.BankrollChanged) -> int:
    """The last balance that the wallet reported, plus what has moved since."""
    since = moved.change
    later: ev.Event = moved
    for _, event in read_back(store, account_stream(moved.player), moved.version):
        if type(event) is ev.BankrollChanged:
            since += event.change
        elif type(event) is ev.TransferWrittenOff and event.verb == "credit":
            since -= event.amount
        elif isinstance(event, ev.DebitTaken | ev.AccountOpened):
            return event.wallet_balance + getattr(event, "amount", 0) + since
        elif type(event) is ev.CreditDue and not event.behind and type(later) is ev.TransferAccepted:
            return later.wallet_balance + since
        later = event
    return since


def _behind(store: EventStore, moved: ev.Event) -> list[bytes]:
    """The player's table events that a BankrollChanged sums up."""
    if not isinstance(moved, ev.BankrollChanged):
        return []
    found: list[bytes] = []
    earliest = _earliest_version(store, moved)
    for state, event in read_back(store, table_stream(moved.table), moved.table_version + 1):
        if event.version < earliest or (event.at, event.cause) != (moved.at, moved.cause):
            break
        if getattr(event, "player", None) == moved.player and _explains(event):
            found.append(state)
    return found[::-1]


def _explains(event: ev.Event) -> bool:
    if type(event) is ev.BetSettled:
        return not books.is_unpaid(event)  # Those are listed by themselves.
    # A correction's reason is a note for staff, and a player may read their own statement.
    return type(event) is not ev.PayoutAdjusted and bool(postings(event))


def _earliest_version(store: EventStore, moved: ev.BankrollChanged) -> int:
    """Two acts of the house can share a time, and neither has a cause to tell them apart."""
    if moved.cause is None:
        for _, event in islice(read_back(store, account_stream(moved.player), moved.version), 4):
            if type(event) is ev.BankrollChanged and event.table == moved.table:
                return event.table_version + 1
    return 1


def _unpaid(sources: Sources, ask: AskPeriod, player: str, after: str, reverse: bool) -> Iterator[_Item]:
    keyset = Keyset(("settled_at", "table_name", "version"), after or None, reverse=reverse)
    sql = f"""SELECT settled_at, table_name, version FROM unpaid_bets
              WHERE player = ? AND settled_at >= ? AND settled_at < ? AND {keyset.condition}
              ORDER BY {keyset.order} LIMIT ?"""
    with sources.read_models.reading() as reader:
        rows = reader.select(sql, player, *ask.period(), *keyset.params, ask.limit + 1)
    for at, table, version in rows:
        states = sources.store.read(table_stream(table), version - 1, 1)
        yield _Item(at, states, {"unpaid": f"{at}/{table}/{version}"})


def vault_statement(sources: Sources, ask: AskHistory, table: str) -> VaultStatement:
    stream, (start, end) = table_stream(table), ask.period()
    span, known = sources.read(books.versions_between, stream, start, end)
    if not known:
        raise unknown_table(table)

    def movements() -> Iterator[_Item]:
        for versions in _runs([span], number_in(ask.after), ask.newest_first, 1 << BLOCK_BITS):
            block = versions.start >> BLOCK_BITS
            balance = sources.read(books.vault_before, table, block)
            items = []
            for state, event in _read(sources.store, stream, range(block << BLOCK_BITS or 1, versions.stop)):
                moved = postings(event)
                balance += (change := sum(posting.vault for posting in moved))
                if event.version in versions:
                    shown = start <= event.at < end and (moved or type(event) is ev.LabelsSet)
                    line = b'%b,"change":%d,"balance":%d}' % (state[:-1], change, balance)
                    items.append(_Item(event.at, [line] if shown else [], {"version": str(event.version)}))
            yield from reversed(items) if ask.newest_first else items

    return VaultStatement(*_page(movements(), ask.limit, sources.max_reply_bytes, {}))


def _runs(spans: list[range], cursor: int, reverse: bool, size: int) -> Iterator[range]:
    """The versions past the cursor, in the order of reading, cut at each multiple of `size`."""
    for span in reversed(spans) if reverse else spans:
        first = span.start if reverse else max(span.start, cursor + 1)
        past = min(span.stop, cursor) if reverse and cursor else span.stop
        cuts = range(first - first % size, past, size) if first < past else range(0)
        for cut in reversed(cuts) if reverse else cuts:
            yield range(max(first, cut), min(past, cut + size))


def read_back(store: EventStore, stream: str, version: int) -> Iterator[tuple[bytes, Any]]:
    """A stream's events before this version, newest first. Callers mostly need only a few."""
    size = 8
    while version > 1:
        versions = range(max(1, version - size), version)
        yield from reversed(_read(store, stream, versions))
        version, size = versions.start, min(size * 4, 2000)


def _read(store: EventStore, stream: str, versions: range) -> list[tuple[bytes, Any]]:
    states = store.read(stream, versions.start - 1, len(versions)) if versions else []
    return [(state, decode_event(state)) for state in states]


def _page(
    items: Iterator[_Item], limit: int, room: int, cursor: dict[str, str]
) -> tuple[list[Raw], str | None]:
    found: list[Raw] = []
    room -= _ENVELOPE_BYTES
    for count, item in enumerate(items):
        states = item.states
        if len(states) > 1 and not found and sum(map(len, states)) + len(states) > room:
            states = [state for state in states if b'"type":"BankrollChanged"' in state]  # No detail.
        room -= sum(map(len, states)) + len(states)
        if (states and found and (room < 0 or not limit)) or count == MAX_EVENTS_READ:
            return found, "/".join(cursor.values()).rstrip("/")
        found += map(Raw, states)
        limit -= bool(states)
        cursor |= item.cursor
    return found, None
