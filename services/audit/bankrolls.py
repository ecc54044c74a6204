"""Each player's bankroll before and after a round, found by bisecting their account's stream."""

from bisect import bisect_left
from collections.abc import Sequence

from msgspec import Struct

from ...domain import events as ev
from ..store import EventStore
from ..store.event_store import account_stream, table_stream
from ..store.hash_chain import decode_event
from .round_record import UNREADABLE


class Bankroll(Struct, frozen=True):
    """`change` is this round's play alone: other tables and the cashier may have moved the bankroll too.

    `adjusted` is the sum of corrections. `before` and `after` are None where the account cannot be read.
    """

    player: str
    before: int | None
    after: int | None
    change: int
    adjusted: int


def bankrolls(store: EventStore | None, events: Sequence[ev.TableEvent]) -> list[Bankroll]:
    """Without a store, only what the round's own events show."""
    sums: dict[str, list[int]] = {}
    for event in events:
        if type(event) is ev.RoundStarted:
            sums |= {bet.player: [0, 0] for bet in event.carried}
        elif isinstance(event, ev.BetEvent | ev.PayoutAdjusted):
            sums.setdefault(event.player, [0, 0])[type(event) is ev.PayoutAdjusted] += ev.bankroll_change(
                event
            )
    play = [event for event in events if type(event) is not ev.PayoutAdjusted]
    found = []
    for player, (change, adjusted) in sums.items():
        before = after = None
        if store and play:
            before = _balance(store, player, play[0], finished=False)
            after = _balance(store, player, play[-1], finished=True)
        found.append(Bankroll(player, before, after, change, adjusted))
    return found


def _position(store: EventStore, stream: str, version: int) -> int:
    sql = f"""SELECT {store.database.position} FROM stored_events
              WHERE originator_id = ? AND originator_version = ?"""
    with store.database.reading() as session:
        return int(session.select(sql, stream, version)[0][0])


def _balance(store: EventStore, player: str, event: ev.TableEvent, *, finished: bool) -> int | None:
    """The balance at a round's first or last event. Positions order the two streams; clocks might not."""
    stream = account_stream(player)
    try:
        position = _position(store, table_stream(event.table), event.version)
        versions = range(1, store.versions([stream]).get(stream, 0) + 1)
        version = bisect_left(versions, position, key=lambda version: _position(store, stream, version))
        # A command's account events follow all its table events, the next round's start included.
        for moved in map(decode_event, store.read(stream, version, 1)):
            if type(moved) is ev.BankrollChanged and (moved.at, moved.cause) == (event.at, event.cause):
                round = ev.round_of(event) or 0
                if moved.table == event.table and moved.round <= (round if finished else round - 1):
                    return moved.balance
        for earlier in range(version - 1, -1, -1):
            balance: int | None = getattr(decode_event(store.read(stream, earlier, 1)[0]), "balance", None)
            if balance is not None:
                return balance
    except (IndexError, OverflowError, *UNREADABLE):
        return None
    return 0
