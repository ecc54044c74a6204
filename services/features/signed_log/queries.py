"""The transparency log: the latest checkpoint, and proofs against it."""

import asyncio
import time
from pathlib import Path
from typing import Final

import msgspec
from msgspec.structs import replace

from ....domain.errors import Refusal
from ....projections.requests import Ask
from ...audit.notes import Note, NoteError
from ...audit.players_copy import players_copy
from ...audit.round_reader import read_indexed
from ...audit.round_record import check
from ...audit.signature import attest, check_signature, declare
from ...followers.relay.outbox import lag_seconds
from ...messages import checkpoints as wire
from ...runtime.errors import DamageError, SetupError
from ...server.queries.sources import AsyncSources, Sources
from ...store import EventStore
from ...store.event_store import table_stream
from .log import MerkleLog, inclusions, signed_part
from .signing_keys import SigningKeys
from .status import WAIT_SECONDS, SigningStatus, signing_status

_POLL_SECONDS: Final = 0.1


async def checkpoint(sources: AsyncSources, ask: Ask) -> wire.Checkpoint:
    store, deadline = sources.store, time.monotonic() + (0 if ask.stale else WAIT_SECONDS)
    head = await sources.in_thread(store.head)
    while (status := await sources.in_thread(lambda: signing_status(store))).may_yet_cover(head):
        if time.monotonic() >= deadline:
            break
        await asyncio.sleep(_POLL_SECONDS)
    if status.note is None and status.signing:
        raise Refusal("unavailable", "the signer is still hashing the store's events")
    if status.note is None or status.key is None:
        raise Refusal("not_offered", status.reason or "nothing is signed yet")
    behind = await sources.in_thread(lambda: lag_seconds(store, status.position))
    stopped = status.fault
    if not (stopped or ask.stale):
        stopped = await sources.in_thread(lambda: _departure(store, status))
    return wire.Checkpoint(status.note, status.key, int(behind), stopped)


def _departure(store: EventStore, status: SigningStatus) -> str | None:
    """Why the store no longer gives its note's root. The signer would find it too, but may not be running."""
    try:
        signed = Note.parse(status.note or "").head
        if MerkleLog(store, status.position).root(signed.size) == signed.root:
            return None
        reason = f"the store's first {signed.size} events are not those that were signed"
    except (DamageError, NoteError) as error:
        reason = f"{status.size} events were signed, and {error}"
    return reason if signing_status(store).note == status.note else None  # Or a restore has just come.


def consistency(sources: Sources, ask: wire.AskConsistency) -> wire.Consistency:
    if ask.from_size > ask.to_size:
        raise Refusal("bad_request", "`from_size` must not be more than `to_size`")
    return wire.Consistency(signed_part(sources.store, ask.to_size).consistency(ask.from_size, ask.to_size))


def inclusion(sources: Sources, ask: wire.AskInclusions, table: str) -> wire.Inclusions:
    fitting, room = [], sources.max_reply_bytes - 100
    for proof in inclusions(sources.store, table_stream(table), ask.versions, ask.size):
        if (room := room - len(msgspec.json.encode(proof)) - 1) < 0:
            break
        fitting.append(proof)
    return wire.Inclusions(fitting)


def declaration(sources: Sources, ask: wire.AskDeclaration, table: str) -> wire.Declared:
    """It signs only what replays and is in the checkpoint, so a changed database gets no signature."""
    store, settings = sources.store, sources.settings
    record = read_indexed(store, sources.read_models, table, ask.round)
    states = {version: state for version, state in record.states.items() if version <= ask.through}
    if len(states) < len(record.states) and check(record).verdict != "open":
        raise Refusal("bad_request", f"the round has events after version {ask.through}: read it again")
    checked = check(replace(record, states=states, currency=store.identity().currency))
    checked = check_signature(checked, attest(store, checked.record))
    try:
        shown = checked if ask.player is None else players_copy(checked, ask.player)
    except SetupError as error:
        raise Refusal("not_offered", str(error)) from None
    declared = declare(shown, SigningKeys(Path(settings.data), settings.signing_key).sign)
    if isinstance(declared, str):
        raise Refusal("not_offered", declared)
    return wire.Declared(str(declared))


ANSWERS: Final = {answer.__name__: answer for answer in (checkpoint, consistency, inclusion, declaration)}
