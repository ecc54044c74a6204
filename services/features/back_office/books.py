"""Closing the books: each holder's balance and movements for exactly one period.

The totals at a moment are worked back from the lifetime totals, so earlier history costs nothing.
"""

from collections.abc import Callable, Iterable, Iterator
from operator import add, sub
from typing import Final

from msgspec.structs import astuple

from ....domain import events as ev
from ....domain.clock import Time
from ....domain.errors import Refusal
from ....projections.analytics import books, slots
from ....projections.analytics.books import ACCOUNT, LIFETIME, SUMS, TABLE, LedgerRow
from ....projections.model import Batch, Reader
from ....projections.requests import END_OF_TIME
from ...messages.books import Books, BooksRow, PlayerBooks, Side, TableBooks
from ...server.queries.statements import read_back
from ...store import EventStore
from ...store.event_store import decode_entry

MAX_HOLDERS_READ: Final = 20_000  # For one page, most of whose holders may have no row.
_HOLDERS_AT_ONCE: Final = 500
_EVENTS_AT_ONCE: Final = 5000
_ZEROS: Final = (0,) * len(SUMS)

_Sums = tuple[int, ...]


class PeriodBooks:
    """A query object for the books from `start` up to `end`. Open ends are "" and END_OF_TIME.

    The read model gives whole quarters of an hour. What is left at each end is folded from the events.
    """

    def __init__(
        self, store: EventStore, reader: Reader, start: Time, end: Time, most_events: int | None = None
    ) -> None:
        self._store, self._reader, self._most_events = store, reader, most_events
        self._start, self._end = start, end
        first, self._start_extra = self._split(start)
        past, self._end_extra = self._split(end)
        self._periods = [
            [(LIFETIME, "!")],
            slots.cover(past, END_OF_TIME) if past != END_OF_TIME else [],
            slots.cover(first, past) if first else [],
        ]

    def page(self, by: Side, after: str, limit: int) -> Books:
        """A holder with nothing but zeros is left out, so a period that has ended keeps its rows for ever."""
        start, end = self._start or None, None if self._end == END_OF_TIME else self._end
        found: list[BooksRow] = []
        for count, row in enumerate(self.rows(by, after)):
            name, *amounts = astuple(row)
            if count == MAX_HOLDERS_READ or (any(amounts) and len(found) == limit):
                return Books(start, end, found, after)
            if any(amounts):
                found.append(row)
            after = name
        return Books(start, end, found, None)

    def rows(self, by: Side, after: str = "") -> Iterator[BooksRow]:
        side = ACCOUNT if by == "player" else TABLE
        while holders := books.holders(self._reader, side, after, _HOLDERS_AT_ONCE):
            yield from self._rows(holders)
            after = holders[-1].removeprefix(side)

    def _rows(self, holders: list[str]) -> Iterator[BooksRow]:
        found: dict[tuple[str, int], _Sums] = {}
        stated: dict[str, int | None] = {}
        for holder, period, balance, *sums in books.sums(self._reader, holders, self._periods):
            found[holder, period] = _plus(found.get((holder, period), _ZEROS), sums)
            if period == 0:
                stated[holder] = balance
        for holder in holders:
            lifetime, later, during = (found.get((holder, period), _ZEROS) for period in range(3))
            at_end = _minus(lifetime, later)
            at_start = _minus(at_end, during) if self._start else _ZEROS
            at_start = _plus(at_start, self._start_extra.get(holder, _ZEROS))
            at_end = _plus(at_end, self._end_extra.get(holder, _ZEROS))
            # An account also states its balance, so its closing is worked back from that.
            drift = 0 if (balance := stated.get(holder)) is None else balance - lifetime[0]
            yield _row(holder, at_start, at_end, drift, self._owed)

    def _owed(self, holder: str) -> int:
        """What was due to an account's wallet at the end. Read back to when nothing else was waiting."""
        versions, _ = books.versions_between(self._reader, holder, "", self._end)
        owed, ended = 0, set[str]()
        for _, event in read_back(self._store, holder, versions.stop):
            if event.at >= self._end:
                continue
            if isinstance(event, ev.TransferAccepted | ev.RollbackRefused | ev.TransferWrittenOff):
                ended.add(event.ref)
            elif isinstance(event, ev.CreditDue | ev.RollbackDue):
                owed += 0 if event.ref in ended else event.amount
                if not event.behind:
                    break
        return owed

    def _split(self, moment: Time) -> tuple[Time, dict[str, _Sums]]:
        """The start of a quarter, and what moved between it and the moment."""
        if moment in ("", END_OF_TIME) or moment == slots.quarter_start(moment):
            return moment, {}
        minutes = books.minutes_of_quarter(self._reader, moment)
        if not minutes or minutes[-1].minute < moment[:16]:
            return slots.widened(moment, moment)[1], {}
        start, extra = slots.quarter_start(moment), dict[str, _Sums]()
        for batch in self._batches([row for row in minutes if row.minute <= moment[:16]], start, moment):
            for row in books.fold(batch):
                if isinstance(row, LedgerRow) and row.slot == LIFETIME:
                    extra[row.holder] = _plus(extra.get(row.holder, _ZEROS), astuple(row)[-len(SUMS) :])
        return start, extra

    def _batches(self, minutes: list[books.MinuteRow], start: Time, end: Time) -> Iterator[Batch]:
        """The events of these minutes that are in the period."""
        ends = (event.split() for row in minutes for event in (row.first_event, row.last_event) if event)
        positions = [self._store.positions(stream, [int(at)])[int(at)] for stream, at in ends]
        after, through = min(positions, default=1) - 1, max(positions, default=0)
        if self._most_events and through - after > self._most_events:
            message = f"too much happened just before {end}: end the period on a quarter of an hour"
            raise Refusal("too_large", message, limit=self._most_events)
        while entries := self._store.entries(after, _EVENTS_AT_ONCE, through):
            events = map(decode_entry, entries)
            yield Batch([event for event in events if start <= event.at < end], self._store.rules_of)
            after = entries[-1][0]


def _plus(one: Iterable[int], other: Iterable[int]) -> _Sums:
    return tuple(map(add, one, other))


def _minus(one: _Sums, other: _Sums) -> _Sums:
    return tuple(map(sub, one, other))


def _row(holder: str, at_start: _Sums, at_end: _Sums, drift: int, owed_by: Callable[[str], int]) -> BooksRow:
    before, after, moved = (
        LedgerRow(holder, "", None, None, None, *sums)
        for sums in (at_start, at_end, _minus(at_end, at_start))
    )
    sign = 1 if holder.startswith(ACCOUNT) else -1  # What a player gains from play, a vault loses.
    played = sign * (moved.paid - moved.wagered + moved.adjusted)
    change = moved.cash_in - moved.cash_out + moved.transferred + played
    name, closing = holder.partition(":")[2], after.balance + drift
    shared = {
        "opening": before.balance,
        "wagered": moved.wagered,
        "paid": moved.paid,
        "adjusted": moved.adjusted,
        "transferred": moved.transferred,
        "closing": closing,
        "open_at_start": before.wagered - before.paid + before.net,
        "open_at_end": after.wagered - after.paid + after.net,
        "result": sign * moved.net,
        "forfeited": moved.forfeited,
        "shortfall": moved.shortfall,
        "difference": closing - before.balance - change,
    }
    if sign > 0:
        shared |= {"owed": owed_by(holder) if after.unsettled else 0, "written_off": moved.written_off}
        return PlayerBooks(player=name, deposited=moved.cash_in, withdrawn=moved.cash_out, **shared)
    return TableBooks(table=name, funded=moved.cash_in, skimmed=moved.cash_out, **shared)
