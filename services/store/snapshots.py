"""Snapshots of tables and accounts. They only save time: any of them may be missing."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import Final

import msgspec
from msgspec import Struct
from msgspec.inspect import Metadata, type_info
from msgspec.structs import astuple

from ...domain.account.state import Account
from ...domain.table.state import Table
from .database import EventLog, NewRow, marks

_SUM_DIGITS: Final = 32


def topic_of(kind: type) -> str:
    """It follows from the fields, at every depth, so a snapshot from before a change is passed over."""
    return f"{kind.__name__}.{sha256(repr(_shape(type_info(kind))).encode()).hexdigest()[:12]}"


def _shape(node: object) -> object:
    """Names, types and defaults. Descriptions and modules are left out, as they change no stored byte."""
    if isinstance(node, Metadata):
        return _shape(node.type)
    if isinstance(node, Struct):
        return [type(node).__name__, *map(_shape, astuple(node))]
    return [*map(_shape, node)] if isinstance(node, tuple) else getattr(node, "__name__", repr(node))


_TOPICS: Final[dict[type, str]] = {kind: topic_of(kind) for kind in (Table, Account)}
_DECODERS: Final = {topic: msgspec.json.Decoder(tuple[str, kind]) for kind, topic in _TOPICS.items()}  # type: ignore[valid-type]


class Snapshot(Struct):
    """An aggregate's state as of one version of its stream."""

    originator_id: str
    originator_version: int
    link: bytes  # Of the event at that version, so that a snapshot of another history is not believed.
    state: Table | Account


def _checksum(stream: str, version: int, body: bytes) -> bytes:
    """A changed digit in a balance would otherwise be believed, and sealed into new events."""
    digest = sha256(b"%b %d " % (stream.encode(), version))
    digest.update(body)
    return digest.hexdigest()[:_SUM_DIGITS].encode()


def _encode(snapshot: Snapshot) -> NewRow:
    stream, version = snapshot.originator_id, snapshot.originator_version
    body = msgspec.json.encode((snapshot.link.decode(), snapshot.state))
    topic = _TOPICS[type(snapshot.state)]
    return NewRow(stream, version, topic, _checksum(stream, version, body) + body)


class Snapshots:
    """The snapshot store. It keeps the latest of each stream, and passes over any that it cannot trust."""

    def __init__(self, database: EventLog) -> None:
        self._database = database

    def latest(self, streams: Iterable[str]) -> dict[str, Snapshot]:
        found, after = {}, dict.fromkeys(streams, 0)
        for stream, version, topic, row in self._database.select_after("snapshots", after):
            # One from another release, or a damaged one, is passed over: the events give the same state.
            with suppress(KeyError, TypeError, ValueError):
                if row[:_SUM_DIGITS] == _checksum(stream, version, body := row[_SUM_DIGITS:]):
                    link, state = _DECODERS[topic].decode(body)
                    found[stream] = Snapshot(stream, version, link.encode(), state)
        return found

    def streams(self) -> list[str]:
        sql = "SELECT DISTINCT originator_id FROM snapshots ORDER BY 1"
        return [stream for (stream,) in self._database.select(sql)]

    def outdated(self) -> list[str]:
        """The streams whose snapshots are from a release with other fields."""
        sql = "SELECT DISTINCT originator_id FROM snapshots WHERE topic NOT IN (?, ?)"
        return [stream for (stream,) in self._database.select(sql, *_TOPICS.values())]

    def save(self, snapshots: Sequence[Snapshot]) -> None:
        """Replace each stream's snapshot. Raises ConflictError if another worker has just saved the same."""
        rows = [*map(_encode, snapshots)]
        with self._database.writing() as session:
            streams = (snapshot.originator_id for snapshot in snapshots)
            session.execute(f"DELETE FROM snapshots WHERE originator_id IN ({marks(rows)})", *streams)
            session.insert(rows, into="snapshots")
