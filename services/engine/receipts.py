"""Receipts: one id on one subject has one outcome. Each is a one-event stream in its command's append."""

import zlib
from binascii import b2a_base64
from hashlib import blake2b
from typing import Final

import msgspec
from eventsourcing.persistence import StoredEvent
from msgspec import Raw, Struct

from ...domain.commands import Command
from ..messages import Problem
from ..requests import Reply, Route
from ..store import DamageError, Store
from ..store.events import RECEIPT_TOPIC, account_stream, table_stream

_COMPRESS_FROM_BYTES: Final = 1024  # A shared table's layout repeats itself.
_canonical = msgspec.json.Encoder(order="deterministic").encode
_decode = msgspec.json.Decoder(tuple[str, int, int, Raw]).decode


class _Refused(Struct):
    error: Problem


def _hash(data: bytes, size: int) -> str:
    return b2a_base64(blake2b(data, digest_size=size).digest(), newline=False).decode()


def receipt_stream(subject: str, id: str) -> str:
    return "r:" + _hash(f"{subject} {id}".encode(), 15)


def digest_of(command: Command) -> str:
    """Of the decoded request, so spacing, the order of fields and spelled-out defaults do not matter."""
    return _hash(_canonical(command), 12)


def receipt(stream: str, digest: str, first: int, count: int, rest: bytes) -> StoredEvent:
    """A success's events are stored already, so it keeps their versions and the `rest` of the reply.

    A refusal has `first` 0, and its whole reply as `rest`.
    """
    state = b'["%b",%d,%d,%b]' % (digest.encode(), first, count, rest)
    if len(state) >= _COMPRESS_FROM_BYTES:
        state = zlib.compress(state, 1)
    return StoredEvent(stream, 1, RECEIPT_TOPIC, state)


def success(events: list[bytes], rest: bytes) -> bytes:
    return b'{"ok":true,"events":[%b],%b' % (b",".join(events), rest[1:])


def recall(store: Store, route: Route, state: bytes) -> tuple[str, Reply]:
    """The digest in a stored receipt, and the reply that its command was given."""
    digest, first, count, rest = _decode(state if state.startswith(b"[") else zlib.decompress(state))
    if not first:
        error = msgspec.json.decode(rest, type=_Refused).error
        return digest, Reply(bytes(rest), error.code, error.message, replayed=True)
    stream = table_stream(route.table) if route.table else account_stream(route.player or "")
    events = store.read(stream, first - 1, count) if count else []
    if len(events) != count:
        raise DamageError(f"{stream} lacks the events from version {first} that a receipt names")
    return digest, Reply(success(events, bytes(rest)), replayed=True)
