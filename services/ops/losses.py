"""What `craps lost` reports: how far each restore rolled forward, and what may still be missing."""

from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import suppress
from typing import Any, Final

import msgspec
from msgspec import Struct

from ...domain.clock import Time
from ...domain.events import Cause
from ...domain.subjects import parse_subject
from ...projections import rounds
from ...projections.wallet_pending import waiting_players
from ..bus.access import connect
from ..bus.connection import Connection
from ..engine.repository import Repository
from ..followers.relay.jetstream import JetStream
from ..followers.relay.outbox import StreamError
from ..followers.relay.published import Published, PublishedLog, events_in, seek
from ..runtime.errors import SetupError
from ..runtime.settings import NatsAccess
from ..store import EventStore, ReadModelStore
from ..store.event_store import account_stream, table_stream
from ..store.holds import refuse_if_held, restore_hold
from ..store.identity import Recovery

MAX_LISTED: Final = 100_000
_ONE_INCIDENT_MS: Final = 24 * 3600 * 1000  # Restores this close together are reported as one.
_NOT_TERMS: Final = frozenset({"type", "version", "at", "cause", "link", "rules"})


class LeftEvent(Struct, frozen=True):
    """An event past a gap that staff or the wallet had a part in. Nothing has checked it."""

    at: Time
    type: str
    terms: dict[str, Any]
    cause: Cause | None


class Doubt(Struct, frozen=True):
    """A bet that a lost command may have settled. With no `round`, it is a debit that was in flight."""

    player: str
    table: str
    round: int | None
    bet: str
    amount: int
    wallet_round: str | None
    refs: list[str]


class Losses(Struct):
    """`held` says why the store is not served yet. `left` counts the stream's events that the store lacks."""

    is_whole: bool
    held: str | None
    restores: list[Recovery]
    in_doubt: list[Doubt]
    left: int = 0
    left_events: list[LeftEvent] = []
    stream_trouble: str | None = None


def find_losses(store: EventStore, read_models: ReadModelStore, *, every_restore: bool = False) -> Losses:
    """Of the last restore, and of any in the day before it."""
    refuse_if_held(store.database, may_recover=True)
    identity, hold, where = store.identity(), restore_hold(store.database), store.database.description
    if not hold and len(identity.epochs) < 2:
        raise SetupError(
            f"{where} has never been restored. "
            "If other tools have put it back, run `craps restore --in-place` first"
        )
    since = 0 if every_restore else identity.epoch.began_ms - _ONE_INCIDENT_MS
    restores = [
        identity.recoveries.get(epoch) or Recovery(epoch.base, gap="an earlier release did not roll forward")
        for epoch in identity.epochs[1:]
        if epoch.began_ms >= since
    ]
    restores += [hold.recovery] if hold else []
    epochs = identity.in_doubt if identity.mode.wallet else ()
    in_doubt = [*_doubts(store, read_models, epochs)] if epochs else []
    is_whole = not (hold or in_doubt or any(one.gap for one in restores))
    return Losses(is_whole, hold.explain(where) if hold else None, restores, in_doubt)


def _doubts(store: EventStore, read_models: ReadModelStore, epochs: Collection[str]) -> Iterator[Doubt]:
    read_models.catch_up(store)
    with read_models.reading() as reader:
        tables, waiting = rounds.tables_in_play(reader), waiting_players(reader, "", MAX_LISTED)
    repository = Repository(store)

    def load(stream: str) -> Any:
        return repository.fetch([stream], store.versions([stream]))[stream].state

    for table in tables:
        for layout in load(table_stream(table)).layouts.values():
            for bet in layout.bets.values():
                wallet = load(account_stream(bet.player)).wallet
                if any(stake.table == table and stake.epoch in epochs for stake in wallet.stakes):
                    what = f"{bet.kind} {bet.number}" if bet.number else bet.kind
                    refs = [*wallet.debits_of(table, [bet.bet_id])]
                    yield Doubt(
                        bet.player, table, layout.round, what, bet.stake, wallet.open_round(table), refs
                    )
    for player, _ in waiting:
        for debit in load(account_stream(player)).wallet.intents:
            if debit.epoch in epochs:
                yield Doubt(player, debit.table, None, "debit", debit.amount, debit.wallet_round, [debit.ref])


async def add_what_is_left(losses: Losses, store: EventStore, access: NatsAccess) -> None:
    """Read the stream past the first gap, so that an operator can make good what it shows."""
    try:
        await connect(connection := Connection(access), access, "craps lost", wait_seconds=2)
        async with connection:
            async for event in _left_in(JetStream(connection, None), store, losses):
                losses.left += 1
                with suppress(ValueError, RecursionError):
                    _list(event, losses.left_events)
    except (SetupError, StreamError) as error:
        losses.stream_trouble = str(error)


async def _left_in(stream: PublishedLog, store: EventStore, losses: Losses) -> AsyncIterator[Published]:
    identity, extent, head = store.identity(), await stream.extent(), store.head()
    start = min(one.restored_to for one in losses.restores if one.gap)
    place = identity.epoch_at(start).began_ms, start
    if extent and (first := await seek(stream, identity.epoch.store, place, extent.first, extent.end)):
        async for event in events_in(stream, identity.epoch.store, first.sequence, extent.end):
            if event.epoch == identity.epoch and not losses.held:
                return
            if event.position > head or identity.epoch_at(event.position) != event.epoch:
                yield event


def _list(published: Published, listed: list[LeftEvent]) -> None:
    fields = msgspec.json.decode(published.state, type=dict[str, Any])
    terms = {name: value for name, value in fields.items() if name not in _NOT_TERMS}
    event = msgspec.convert(fields | {"terms": terms}, LeftEvent)
    by_staff = event.cause and parse_subject(event.cause.subject).role in ("cashier", "operator")
    if (by_staff or "ref" in terms) and len(listed) < MAX_LISTED:
        listed.append(event)
