"""An event as it is stored, replied and published: compact JSON whose last field is its hash link.

link = SHA-256(the previous link in hex, then the event's JSON without its link); the first follows 64 zeros.
Stored events are never rewritten, so their links hold for ever. A new optional field needs nothing here.
Any other change to an event needs an upcaster, which turns the old shape into the new one as it is read.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from hashlib import sha256
from typing import Any, Final, Generic, TypeVar, get_args

import msgspec
from msgspec import Struct

from ...domain.clock import Time
from ...domain.events import AnyEvent, Cause, Event
from ..runtime.errors import SetupError
from .database import NewRow, batches

E = TypeVar("E", bound=Struct)
Upcaster = Callable[[dict[str, Any]], None]  # Changes an old event's JSON in place, and leaves a new one's.

NO_LINK: Final = b"0" * 64
LINK_BYTES: Final = len(b',"link":""}') + 64
# By event type, oldest first. The formats so far only added optional fields.
UPCASTERS: Final[dict[str, Sequence[Upcaster]]] = {}

# What decoding a damaged event can raise.
DAMAGE: Final = (msgspec.MsgspecError, UnicodeError, TypeError, RecursionError)
_DECODED_AT_ONCE: Final = 100  # Longer buffers would be mapped afresh each time.

_encode, _encode_lines = msgspec.json.Encoder().encode, msgspec.json.Encoder().encode_lines
_decode_object = msgspec.json.Decoder(dict[str, Any]).decode


def seal(event: Struct, previous: bytes) -> tuple[bytes, bytes]:
    """The event's JSON with its link, and that link."""
    body = _encode(event)
    link = sha256(previous + body).hexdigest().encode()
    return b'%b,"link":"%b"}' % (body[:-1], link), link


def link_of(state: bytes) -> bytes:
    return state[-66:-2]


def follows(state: bytes, previous: bytes) -> bool:
    """Whether these bytes are an event that was sealed after `previous`, unchanged."""
    link = sha256(b"%b%b}" % (previous, state[:-LINK_BYTES])).hexdigest().encode()
    return state[-LINK_BYTES:] == b',"link":"%b"}' % link


class Stamp(Struct, frozen=True, gc=False):
    """What the events of one command share."""

    at: Time = ""
    cause: Cause | None = None


_decode_stamp: Final = msgspec.json.Decoder(Stamp).decode


def stamp_of(state: bytes) -> Stamp:
    """An empty one for a row that is no readable event."""
    try:
        return _decode_stamp(state)
    except DAMAGE:
        return Stamp()


class UnknownFormatError(SetupError):
    """A newer release wrote this. Going on would drop what it says, so the reader has to stop."""

    def __init__(self, what: str) -> None:
        super().__init__(f"{what}, which this release does not know: upgrade craps-backend")


class EventCodec(Generic[E]):
    """For a union of tagged Structs that are stored as hash-chained JSON."""

    def __init__(self, union: Any, upcasters: Mapping[str, Sequence[Upcaster]] = UPCASTERS) -> None:
        self.topics: dict[type[E], str] = {kind: f"v1.{kind.__name__}" for kind in get_args(union)}
        self._kinds = {kind.__name__: kind for kind in self.topics}
        self._upcasters = upcasters
        self._decode: Callable[[bytes], E] = msgspec.json.Decoder(union).decode
        self._decode_lines: Callable[[bytes], list[E]] = msgspec.json.Decoder(union).decode_lines

    def to_stored_events(self, stream: str, events: Sequence[Any], link: bytes) -> list[NewRow]:
        """Several at once, since each is sealed with the link of the one before it."""
        rows = []
        for event in events:
            state, link = seal(event, link)
            rows.append(NewRow(stream, event.version, self.topics[type(event)], state))
        return rows

    def decode(self, state: bytes) -> E:
        """Raises UnknownFormatError for a newer release's event, and msgspec's errors for a damaged one."""
        try:
            event = self._decode(state)
        except msgspec.ValidationError:
            return self._upcast(state)
        # msgspec skips fields that it does not know. If it did, the event now encodes to something else.
        return event if _encode(event)[:-1] == state[:-LINK_BYTES] else self._upcast(state)

    def decode_current(self, states: Sequence[bytes]) -> list[E] | None:
        """Many at a call, which is quicker. None unless each is just as this release would write it."""
        events: list[E] = []
        for some in batches(states, _DECODED_AT_ONCE):
            try:
                lines = b"}\n".join([state[:-LINK_BYTES] for state in some]) + b"}\n"
                decoded = self._decode_lines(lines)
            except DAMAGE:
                return None
            if len(decoded) != len(some) or _encode_lines(decoded) != lines:
                return None
            events += decoded
        return events

    def _upcast(self, state: bytes) -> E:
        fields = _decode_object(state)
        fields.pop("link", None)
        name = fields.get("type")
        if not isinstance(name, str):
            raise msgspec.ValidationError("the event has no type")
        for upcaster in self._upcasters.get(name, ()):
            upcaster(fields)
        if fields["type"] not in self._kinds:
            raise UnknownFormatError(f"an event has the type {name[:60]!r}")
        try:
            event = self._decode(_encode(fields))
        except msgspec.ValidationError as error:
            if str(error).startswith(("Invalid enum value", "Invalid value", "Object contains unknown")):
                raise UnknownFormatError(f"a {name} event holds something ({str(error)[:120]})") from None
            raise
        for path in _dropped(fields, event, ""):
            raise UnknownFormatError(f"a {name} event has the field {path[1:80]!r}")
        return event


def _dropped(stored: Any, decoded: Any, path: str) -> Iterator[str]:
    """The path of each field in the stored JSON that has no place in what it was decoded to."""
    if isinstance(decoded, Struct) and isinstance(stored, dict):
        names = dict(zip(decoded.__struct_encode_fields__, decoded.__struct_fields__, strict=True))
        for key, value in stored.items():
            if key in names:
                yield from _dropped(value, getattr(decoded, names[key]), f"{path}.{key}")
            elif key != decoded.__struct_config__.tag_field:
                yield f"{path}.{key}"
    elif isinstance(decoded, dict):
        for (key, value), item in zip(stored.items(), decoded.values(), strict=False):
            yield from _dropped(value, item, f"{path}.{key}")
    elif isinstance(decoded, list | tuple):
        for value, item in zip(stored, decoded, strict=False):
            yield from _dropped(value, item, path)


EVENTS: Final = EventCodec[Event](AnyEvent)
TOPICS: Final = EVENTS.topics
decode_event = EVENTS.decode
