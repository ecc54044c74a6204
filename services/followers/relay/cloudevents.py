"""A stored event in its CloudEvents envelope."""

from typing import Final

import msgspec
from msgspec import Struct

from ...messages.subjects import PREFIX
from ...store.codec import stamp_of
from ...store.event_store import Entry, decode_entry

_PREFIX: Final = PREFIX.encode()
_NEVER_OMITTED: Final = frozenset({"type", "table", "player", "version", "at", "link"})
_fields_of = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_ENVELOPE: Final = (
    b'{"specversion":"1.0","id":"%b","source":"/craps/%b/%b","type":"craps.v1.%b","time":"%b",'
    b'"datacontenttype":"application/json"%b,"data":%b}'
)


class Message(Struct, frozen=True, gc=False):
    """An event that is ready to publish. Its subject has no namespace."""

    subject: bytes
    id: bytes
    body: bytes
    traceparent: str | None


def cloud_event(entry: Entry, epoch: bytes) -> Message:
    """The stored JSON goes out as it is, so that its link can be checked."""
    position, stream, _, topic, state = entry
    stamp = found if (found := stamp_of(state)).at else decode_entry(entry)  # That names the damage.
    traceparent = stamp.cause.traceparent if stamp.cause else None
    trace = b',"traceparent":"%b"' % traceparent.encode() if traceparent else b""
    kind, name, event = b"table" if stream[0] == "t" else b"account", stream[2:].encode(), topic[3:].encode()
    id = b"%b:%d" % (epoch, position)
    body = _ENVELOPE % (id, kind, name, event, stamp.at.encode(), trace, state)
    return Message(b"%bevent.%b.%b.%b" % (_PREFIX, kind, name, event), id, body, traceparent)


def fit(body: bytes, room: int) -> bytes:
    """The claim check pattern: an event too large for NATS goes without its largest fields.

    The envelope's `omitted` names them, and the whole event stays in the store.
    """
    if len(body) <= room:
        return body
    envelope = _fields_of(body)
    data, omitted = _fields_of(envelope.pop("data")), []
    while len(body) > room and (spare := data.keys() - _NEVER_OMITTED):
        omitted.append(max(sorted(spare), key=lambda name: len(data[name])))
        del data[omitted[-1]]
        body = msgspec.json.encode({**envelope, "omitted": ",".join(omitted), "data": data})
    return body
