"""Changing seed keys with rounds open, and reseeding the rounds whose seeds may be known.

A key is on disk before the store names it.
"""

import secrets
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import Final

from msgspec import Struct

from ...domain.clock import Time
from ...domain.events import RoundEnded
from ...domain.house import House
from ...domain.table.state import Table
from ...domain.table.upkeep import ROUNDS_PER_SWEEP, is_due_a_seed
from ...projections import rounds
from ..engine import Engine
from ..messages.requests import Request, Tick, tick_request
from ..runtime import clock
from ..runtime.errors import SetupError
from ..store import ConflictError, EventStore, ReadModelStore
from ..store.codec import TOPICS
from ..store.event_store import decode_entry
from ..store.identity import Identity, KeyActivated, KeyRetired, StoreEvent
from ..store.keyring import Keyring
from ..store.log_copy import Progress, no_progress, pages

_TICKS_PER_APPEND: Final = 5


class KeyStatus(Struct, frozen=True):
    """`state` is "active", "previous" (open rounds may use it), "retired" or "new" (never used)."""

    id: str
    state: str
    held: bool


def statuses(identity: Identity, held: Collection[str]) -> list[KeyStatus]:
    states = dict.fromkeys(sorted(identity.retired), "retired") | dict.fromkeys(identity.keys, "previous")
    states |= dict.fromkeys(identity.keys[-1:], "active") | dict.fromkeys(unused(identity, held), "new")
    return [KeyStatus(key, state, key in held) for key, state in states.items()]


def unused(identity: Identity, held: Collection[str]) -> list[str]:
    return [key for key in held if key not in identity.keys and key not in identity.retired]


def rotate(store: EventStore, keyring: Keyring, now: Time, chosen: str | None, *, may_generate: bool) -> str:
    """Give new rounds their seeds from another key, and return its id. Open rounds keep theirs."""
    identity = store.require_identity()
    keyring.require(identity.keys)
    held = keyring.read()
    if chosen is None:
        waiting = unused(identity, held)
        if len(waiting) > 1:
            names = ", ".join(waiting)
            raise SetupError(f"{keyring.source} holds several new keys: name one of {names}", status=2)
        if not waiting and not (may_generate and keyring.path):
            raise SetupError(
                f"{keyring.source} holds no new key. Every worker needs it first: make one with "
                f"`craps keys new`, add it to their {keyring.source} and to this one, then rotate"
            )
        chosen = waiting[0] if waiting else keyring.add(secrets.token_bytes(32))
    elif chosen in identity.retired:
        raise SetupError(f"key {chosen} is retired, and can never be used again")
    elif chosen not in held:
        raise SetupError(f"{keyring.source} holds no key with that id; it holds {', '.join(held)}", status=2)
    if chosen != identity.keys[-1]:
        _record(store, identity, [KeyActivated(0, now, chosen)])
    return chosen


def retire(store: EventStore, keyring: Keyring, now: Time, keys: list[str], *, lost: bool) -> None:
    """No round rolls with these keys again. Unless they are `lost`, their open rounds' seeds get revealed."""
    identity = store.require_identity()
    if not set(keys) <= {*identity.keys, *identity.retired}:  # Not quoted: it may be a key itself.
        raise SetupError(f"the store has no key with that id; it uses {', '.join(identity.keys)}", status=2)
    leaving = [key for key in identity.keys if key in keys]
    held = keyring.read()
    if lost and (found := [key for key in leaving if key in held]):
        raise SetupError(f"key {found[0]} is not lost: {keyring.source} holds it. Retire it without --lost")
    keyring.require([key for key in identity.keys if not (lost and key in leaving)])
    if not lost and identity.keys[-1] in leaving:
        raise SetupError(f"key {identity.keys[-1]} is the active one: run `craps keys rotate` first")
    events: list[StoreEvent] = [KeyRetired(0, now, key) for key in leaving]
    if identity.keys[-1] in leaving:
        events.insert(0, KeyActivated(0, now, _successor(identity, keyring, leaving)))
    if events:
        _record(store, identity, events)


def _successor(identity: Identity, keyring: Keyring, leaving: list[str]) -> str:
    if waiting := unused(identity, keyring.read()):
        return waiting[-1]
    if remaining := [key for key in identity.keys if key not in leaving]:
        return remaining[-1]
    if keyring.path is None:
        raise SetupError("CRAPS_SEED_KEY holds no key to go on with: add one from `craps keys new`")
    return keyring.add(secrets.token_bytes(32))


def _record(store: EventStore, identity: Identity, events: list[StoreEvent]) -> None:
    store.upgrade()
    try:
        store.record(identity, *events)
    except ConflictError:
        raise SetupError("the keys or the epoch changed meanwhile: see `craps keys`, and try again") from None


class _Reseeding(House):
    """Its timers move no money. That is for a worker, whose House knows of an outside wallet."""

    def _keep_up(self, table: Table, rounds: Sequence[int]) -> None:
        super()._keep_up(table, [number for number in rounds if is_due_a_seed(table, number, self.seeds)])


def reseed(
    store: EventStore, read_models: ReadModelStore, keyring: Keyring, progress: Progress = no_progress
) -> None:
    """End the open rounds whose seeds may be known, all at once. Each one's next command would do it too."""
    progress("Building the read models", 0, 0)
    read_models.catch_up(store)
    not_before = store.last_pulse()  # The workers' clock may be ahead of this machine's.
    engine = Engine(store, {}, keyring.read, lambda: max(clock.now(), not_before), house=_Reseeding)
    ticks, failed = _ticks(read_models, progress), {}
    while batch := list(islice(ticks, _TICKS_PER_APPEND)):
        for request, reply in zip(batch, engine.run(batch), strict=True):
            if reply.code:
                failed[request.route.table] = engine.trouble or reply.message
        if engine.trouble:
            break
        engine.tidy()
    if failed:
        table, why = next(iter(failed.items()))
        raise SetupError(
            f"the change is stored, but the rounds at table {table} could not be reseeded yet ({why}). "
            "The store is safe to serve: no round can roll before it is reseeded"
        )
    read_models.catch_up(store)


def _ticks(read_models: ReadModelStore, progress: Progress) -> Iterator[Request]:
    with read_models.reading() as reader:
        tables = rounds.tables_in_play(reader)
    for done, table in enumerate(tables):
        progress("Reseeding", done, len(tables))
        with read_models.reading() as reader:
            found = reader.select("SELECT round FROM rounds WHERE table_name = ? AND ended_at IS NULL", table)
        numbers = sorted(number for (number,) in found)
        for start in range(0, len(numbers), ROUNDS_PER_SWEEP):
            yield tick_request(table, Tick(numbers[start : start + ROUNDS_PER_SWEEP]))


def count_reseeded(store: EventStore, since: int) -> int:
    entries = (entry for page in pages(store, since, store.head()) for entry in page)
    ended = (decode_entry(entry) for entry in entries if entry[3] == TOPICS[RoundEnded])
    return sum(isinstance(event, RoundEnded) and event.reason == "reseeded" for event in ended)
