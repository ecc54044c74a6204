"""`craps audit --all`: the whole store, in its order. It writes nothing, and needs no seed key."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from itertools import groupby
from multiprocessing import get_context, parent_process
from operator import itemgetter
from pathlib import Path
from typing import Any, Final

from msgspec import Struct

from ...domain.events import TABLE_EVENTS
from ...projections.model import ReadModel
from ..people.money import Currency
from ..store import DamageError, EventStore, ReadModelStore, StoreError, UnknownFormatError, identity, opened
from ..store.codec import TOPICS, decode_event
from ..store.event_store import RECEIPT_TOPIC, Entry, account_stream, is_play, table_stream
from ..store.identity import Identity
from .chains import Chains, CheckpointCheck, Comparison, Problems, pages, place_name
from .copies import ModelCheck, SnapshotCheck
from .notes import Note, VerifierKey
from .round_record import UNREADABLE
from .store_replay import StoreReplay

_WORTH_A_PROCESS: Final = 50_000  # Positions.
_OF_TABLES: Final = frozenset(TABLE_EVENTS)  # isinstance is slow on Structs.

Progress = Callable[[int, int], None]  # Gets the position reached, and the head.
_Row = tuple[str | None, Any, Entry]  # The stream of its event's table, that event, and the row itself.


class Report(Struct):
    """`events` counts tables' and accounts' events, through the position `head`."""

    head: int
    problems: list[str] = []
    more_problems: int = 0
    notes: list[str] = []
    events: int = 0
    tables: int = 0
    accounts: int = 0
    rounds: int = 0
    rolls: int = 0
    in_bankrolls: int = 0
    in_vaults: int = 0
    currency: Currency | None = None
    compared: list[str] = []  # The kinds of thing that were there to check, and were checked.
    checkpoints: list[Comparison] = []


_SecondPass = tuple[Chains, ModelCheck]  # What is checked apart from the replay, on a second core if need be.


def audit_store(
    store: EventStore,
    views: ReadModelStore,
    progress: Progress = lambda position, head: None,
    *,
    checkpoint: Note | None = None,
    keys: Sequence[VerifierKey] = (),
    own: Sequence[ReadModel] = (),
    location: tuple[Path, str | None] | None = None,
) -> Report:
    """Check everything up to the store's head as it is now. A server may go on writing.

    It also fails unless the store extends `checkpoint`, and one of the `keys` signed that. Given the store's
    `location`, as a data folder and a database, it checks a large one on two cores.
    """
    # They are read before the head, so that none is of a later event than that.
    snapshots, checkpoints = SnapshotCheck(store), CheckpointCheck(store, checkpoint, keys)
    head, sizes, found = store.head(), [signed.size for _, signed, _ in checkpoints.claims], Problems()
    known = _identity_of(store, head, found)
    replay = StoreReplay(known, snapshots, found.add)
    rows = _decoded(store, head, found, progress)
    if location is None or head < _WORTH_A_PROCESS:
        in_bankrolls, in_vaults = _play(rows, replay)
        chains, models = _second_pass(store, views, head, sizes)
    else:  # A fork would share open database connections.
        with ProcessPoolExecutor(1, get_context("spawn"), _end_with_parent) as pool:
            second = pool.submit(_second_pass_at, *location, head, sizes)
            in_bankrolls, in_vaults = _play(rows, replay)
            if isinstance(second.exception(), BrokenExecutor):
                raise StoreError("the audit could not finish: its second process ended early")
            chains, models = second.result()
    for model in own:  # Each is built apart, so that a broken one spoils no other.
        models.add(store, ReadModelStore(views.database, [model]))
    problems = chains.problems  # Broken chains go first, as they point at the very event that was changed.
    for place, message in (*found.listed, *snapshots.problems):
        problems.add(place, message)
    lines = [f"{place_name(place)}: {message}" for place, message in problems.listed]
    comparisons, dice, wallet = list(checkpoints.compare(chains)), replay.dice, replay.wallet
    present = {
        "chains": head,
        "revealed dice": dice.proved,
        "payouts": dice.rolls,
        "accounts": replay.accounts,
        "receipts": replay.receipts.compared,
        "wallet transfers": wallet and wallet.compared,
        "money": chains.leaves,
        "some snapshots" if snapshots.notes() else "snapshots": snapshots.compared,
        "some read models" if models.notes else "read models": models.compared,
    }
    return Report(
        head=head,
        problems=[*lines, *checkpoints.problems, *dict.fromkeys(models.problems)],
        more_problems=problems.unlisted + found.unlisted,
        notes=[*models.notes, *snapshots.notes(), *dice.notes(), *(wallet.notes() if wallet else ())],
        events=chains.leaves,
        tables=len(replay.tables),
        accounts=len(replay.accounts),
        rounds=dice.rounds,
        rolls=dice.rolls,
        in_bankrolls=in_bankrolls,
        in_vaults=in_vaults,
        currency=known.currency,
        compared=[name for name, count in present.items() if count],
        checkpoints=comparisons,
    )


def _identity_of(store: EventStore, head: int, problems: Problems) -> Identity:
    try:
        found = store.identity()
    except DamageError as error:
        problems.add(identity.STREAM, str(error))
        return Identity()
    if head and not (found.epochs and found.keys):
        problems.add(identity.STREAM, "its own stream lacks an epoch or an active seed key")
    return found


def _decoded(store: EventStore, head: int, problems: Problems, progress: Progress) -> Iterator[_Row]:
    """Decoding a page and then playing it is quicker than taking turns."""
    for entries in pages(store, head, everything=True):
        yield from [_decode(entry, problems) for entry in entries]
        progress(entries[-1][0], head)


def _decode(entry: Entry, problems: Problems) -> _Row:
    position, stream, version, topic, state = entry
    if not is_play(entry):
        return None, None, entry
    try:
        event: Any = decode_event(state)
    except (*UNREADABLE, UnknownFormatError) as error:
        problems.add_row(stream, version, position, f"it is unreadable: {error}")
        return None, None, entry
    kind = type(event)
    table = table_stream(event.table) if kind in _OF_TABLES else None
    owner = table or account_stream(event.player)
    if event.version != version or owner != stream or TOPICS[kind] != topic:
        holds = f"holds the {kind.__name__} of {place_name(owner)}, version {event.version}"
        problems.add_row(stream, version, position, f"this {topic} row {holds}")
    return table, event, entry


def _play(rows: Iterator[_Row], replay: StoreReplay) -> tuple[int, int]:
    for table, run in groupby(rows, itemgetter(0)):
        if table:
            replay.table_events(table, [event for _, event, _ in run])
            continue
        for _, event, (position, stream, _, topic, state) in run:
            if event is not None:
                replay.account_event(stream, event)
            elif topic == RECEIPT_TOPIC:
                replay.receipts.see(position, stream, state)
    return replay.finish()


def _second_pass(store: EventStore, read_models: ReadModelStore, head: int, sizes: list[int]) -> _SecondPass:
    return Chains(store, head, sizes), ModelCheck().add(store, read_models)


def _second_pass_at(data: Path, db: str | None, head: int, sizes: list[int]) -> _SecondPass:
    with opened(data, db) as (store, read_models):
        return _second_pass(store, read_models, head, sizes)


def _end_with_parent() -> None:
    """A pool's process would wait for ever if its parent were killed."""

    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os.kill(os.getpid(), signal.SIGINT)  # So that it removes its scratch files.
            time.sleep(2)
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
