"""craps.services.engine.receipts, as released."""

from eventsourcing.persistence import StoredEvent
from msgspec import Raw, Struct

from ...services.engine.receipts import StoredReceipt, _row
from ...services.messages.requests import Reply, encode

__all__ = ["receipt", "refusal_receipt", "success"]


def receipt(stream: str, digest: str, first: int, count: int, standing: Struct | Raw) -> StoredEvent:
    return _row(stream, StoredReceipt(digest, first, count, Raw(encode(standing))))


def refusal_receipt(stream: str, digest: str, reply: Reply) -> StoredEvent:
    return receipt(stream, digest, 0, 0, Raw(reply.body))


def success(events: list[bytes], standing: Struct | Raw) -> bytes:
    return b'{"ok":true,"events":[%b],%b' % (b",".join(events), encode(standing)[1:])
