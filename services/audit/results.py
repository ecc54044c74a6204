"""What a round came to for each player, as `craps rounds` gives it, and their bankroll around it."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from contextlib import suppress

from msgspec import Struct

from ...domain import events as ev
from ..store import DamageError, EventStore, UnknownFormatError
from ..store.codec import decode_event
from ..store.event_store import account_stream, table_stream
from .round_record import UNREADABLE


class Result(Struct):
    """`net` is what the bets that were settled in this round won or lost, whenever they were placed.

    So a bet that is carried on counts in the round that decides it. Until then it is in `carried_out`, and
    the next round has it in `carried_in`. Corrections are apart, in `adjusted`.
    """

    player: str
    net: int = 0
    wagered: int = 0
    paid: int = 0
    carried_in: int = 0
    carried_out: int = 0
    adjusted: int = 0


def results(events: Iterable[ev.TableEvent]) -> list[Result]:
    found: dict[str, Result] = {}

    def of(player: str) -> Result:
        return found.get(player) or found.setdefault(player, Result(player))

    for event in events:
        if type(event) is ev.BetPlaced:
            of(event.player).wagered += event.amount + event.fee
        elif type(event) is ev.BetSettled:
            of(event.player).paid += event.payout
            of(event.player).net += event.net
        elif type(event) is ev.PayoutAdjusted:
            of(event.player).adjusted += event.amount
        elif type(event) is ev.RoundStarted:
            for bet in event.carried:
                of(bet.player).carried_in += bet.stake + bet.fee
    for result in found.values():
        result.carried_out = result.carried_in + result.wagered - result.paid + result.net
    return list(found.values())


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
    """Found by bisecting each account's stream.

    Without a store, only what the round's own events show. The same if the cash is in a wallet.
    """
    with suppress(DamageError):
        store = None if store and store.identity().mode.wallet else store
    play = [event for event in events if type(event) is not ev.PayoutAdjusted]
    found = []
    for result in results(events):
        before = after = None
        if store and play:
            before = _balance(store, result.player, play[0], finished=False)
            after = _balance(store, result.player, play[-1], finished=True)
        found.append(Bankroll(result.player, before, after, result.paid - result.wagered, result.adjusted))
    return found


def _balance(store: EventStore, player: str, event: ev.TableEvent, *, finished: bool) -> int | None:
    """The balance at a round's first or last event. Positions order the two streams; clocks might not."""
    stream = account_stream(player)
    try:
        position = store.positions(table_stream(event.table), [event.version])[event.version]
        versions = range(1, store.versions([stream]).get(stream, 0) + 1)
        version = bisect_left(versions, position, key=lambda one: store.positions(stream, [one])[one])
        # A command's account events follow all its table events, the next round's start included.
        for moved in map(decode_event, store.read(stream, version, 2)):  # StakesChanged may come first.
            if type(moved) is ev.BankrollChanged and (moved.at, moved.cause) == (event.at, event.cause):
                round = ev.round_of(event) or 0
                if moved.table == event.table and moved.round <= (round if finished else round - 1):
                    return moved.balance
        for earlier in range(version - 1, -1, -1):
            balance: int | None = getattr(decode_event(store.read(stream, earlier, 1)[0]), "balance", None)
            if balance is not None:
                return balance
    except (LookupError, UnknownFormatError, OverflowError, *UNREADABLE):
        return None
    return 0
