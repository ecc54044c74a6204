"""A segment: a sealed stretch of the log. An archive is a folder of them, and a backup is a file of them.

It is two zstd frames. The first is the events as JSON Lines, which is all that `zstdcat` or DuckDB sees. The
second is one that they skip. It holds every other row, the header, and a checksum of the whole segment.
"""

import struct
from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import Final

import msgspec
import zstandard
from msgspec import Struct

from ....domain.clock import Time
from ...runtime.errors import DamageError
from ..codec import UnknownFormatError, stamp_of
from ..database import FORMAT, RECEIPT_TOPIC, Entry

ROWS: Final = 4096  # About what a segment holds. It is read whole, so more would slow a look-up.
MAX_BYTES: Final = 256 * 2**20  # Of a segment, or of either part unpacked.
_FULL_BYTES: Final = 4 * 2**20
_SKIPPABLE: Final = b"\x5c\x2a\x4d\x18"  # RFC 8878, section 3.1.2.
_SIZES: Final = struct.Struct("<IH")  # The length of the first frame, and the format.
_SUM_BYTES: Final = 32

Pulse = tuple[str, str, str, str]
SeedSecret = tuple[str, int, str]


class Header(Struct, frozen=True, tag=True, omit_defaults=True):
    """What a restore needs besides the rows. `head` is the last position, and `data` the writer's folder."""

    taken_at: Time
    head: int
    pulse: Pulse
    data: str = ""
    secrets: list[SeedSecret] = []  # Only in a backup: an archive would hold those that are still in use.


class Segment(Struct, frozen=True):
    header: Header
    epochs: list[str]  # The store's, when it was written.
    previous: str  # The digest of the segment before, or "" for the first.
    rows: list[Entry]

    def digest(self) -> str:
        return digest_of(self.previous, self.rows)


def digest_of(previous: str, rows: list[Entry]) -> str:
    """It stands for the whole log so far, whoever compressed it and when."""
    return sha256(msgspec.msgpack.encode((previous, rows))).hexdigest()


def skippable(payload: bytes) -> bytes:
    return _SKIPPABLE + len(payload).to_bytes(4, "little") + payload


def encode(segment: Segment) -> bytes:
    lines, rest = [], []
    for row in segment.rows:
        position, stream, version, topic, state = row
        # A damaged event may not fit on a line, and is still kept as it is.
        if stream[:2] in ("t:", "a:") and state[:2] == b'{"' and b"\n" not in state:
            lines.append(b'{"position":%d,%b\n' % (position, state[1:]))
            rest.append((0, stream, version, topic, b""))  # Its line has the position and the state.
        else:
            rest.append(row)
    compress = zstandard.ZstdCompressor(level=1).compress  # On events, it is smaller than the default too.
    events = compress(b"".join(lines))
    hidden = compress(msgspec.msgpack.encode(Segment(segment.header, segment.epochs, segment.previous, rest)))
    sealed = (events + skippable(hidden + _SIZES.pack(len(events), FORMAT) + bytes(_SUM_BYTES)))[:-_SUM_BYTES]
    return sealed + sha256(sealed).digest()


def decode(content: bytes) -> Segment:
    """Raises DamageError, whose message says what is wrong and leaves it to the caller to say where."""
    sealed = content[:-_SUM_BYTES]
    if sha256(sealed).digest() != content[-_SUM_BYTES:]:
        raise DamageError("its checksum does not match")
    try:
        size, format = _SIZES.unpack(sealed[-_SIZES.size :])
        if format > FORMAT:
            raise UnknownFormatError(f"a segment is in format {format}")
        segment = msgspec.msgpack.decode(_unpack(sealed[size + 8 : -_SIZES.size]), type=Segment)
        lines = iter(_unpack(sealed[:size]).split(b"\n"))
        for index, (position, stream, version, topic, state) in enumerate(segment.rows):
            if not (position or state):
                label, _, fields = next(lines).partition(b",")
                segment.rows[index] = int(label.partition(b":")[2]), stream, version, topic, b"{" + fields
    except (struct.error, zstandard.ZstdError, ValueError, StopIteration) as error:
        raise DamageError(f"it cannot be unpacked ({error})") from None
    if not (segment.rows and segment.epochs):
        raise DamageError("it is empty")
    return segment


def _unpack(frame: bytes) -> bytes:
    if zstandard.frame_content_size(frame) > MAX_BYTES:
        raise ValueError(f"it holds over {MAX_BYTES} bytes")
    return zstandard.decompress(frame)


def whole_commands(pages: Iterable[list[Entry]]) -> Iterator[list[Entry]]:
    """The rows of each segment. An archive may end at any segment, so none ends inside a command."""
    rows: list[Entry] = []
    size = 0
    for page in pages:
        for row in page:
            if (len(rows) >= ROWS or size >= _FULL_BYTES) and _ends_command(rows[-1], row):
                yield rows
                rows, size = [], 0
            rows.append(row)
            size += len(row[4])
    if rows:
        yield rows


def _ends_command(row: Entry, following: Entry) -> bool:
    if RECEIPT_TOPIC in (row[3], following[3]):
        return row[3] == RECEIPT_TOPIC
    return stamp_of(row[4]) != stamp_of(following[4])
