"""The backup file of formats 1 and 2: gzip of a first line, then MessagePack frames after 4-byte lengths.

The frames are one Header, pages of the log, and one Trailer. A store that has not been upgraded is still
backed up in this way, since that file is the way back to its release.
"""

import gzip
import zlib
from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import IO, Final

import msgspec
from msgspec import Struct

from ..runtime.errors import DamageError
from ..store import UnknownFormatError
from ..store.archive.segments import Header
from ..store.database import Entry

MAGIC: Final = b"craps backup, format "
_MAX_FRAME_BYTES: Final = 64 * 2**20


class Page(Struct, frozen=True, tag=True):
    rows: list[Entry]


class Trailer(Struct, frozen=True, tag=True):
    """The last frame: the count and checksum of every row."""

    rows: int
    sha256: str


Frame = Header | Page | Trailer
_decode = msgspec.msgpack.Decoder[Frame](Frame).decode


def write(file: IO[bytes], format: int, header: Header, pages: Iterable[list[Entry]]) -> None:
    def put(frame: Frame) -> None:
        encoded = msgspec.msgpack.encode(frame)
        packed.write(len(encoded).to_bytes(4) + encoded)

    digest, rows = sha256(), 0
    with gzip.GzipFile("", "wb", 1, file) as packed:
        packed.write(b"%b%d\n" % (MAGIC, format))
        put(header)
        for page in pages:
            put(Page(page))
            digest.update(b"".join(map(msgspec.msgpack.encode, page)))
            rows += len(page)
        put(Trailer(rows, digest.hexdigest()))


def opens(file: IO[bytes]) -> bool:
    try:
        return gzip.GzipFile(fileobj=file).read(len(MAGIC)) == MAGIC
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return False


def read(file: IO[bytes]) -> Iterator[tuple[Header, list[Entry]]]:
    """Any damage raises DamageError, at the latest after the last page."""

    def take() -> Frame:
        if (size := int.from_bytes(packed.read(4))) > _MAX_FRAME_BYTES:
            raise DamageError(f"a frame is over the limit of {_MAX_FRAME_BYTES} bytes")
        return _decode(packed.read(size))

    digest, rows, last, packed = sha256(), 0, None, gzip.GzipFile(fileobj=file)
    try:
        if (format := int(packed.readline(len(MAGIC) + 10).removeprefix(MAGIC))) not in (1, 2):
            raise UnknownFormatError(f"a backup is in format {format}")
        if not isinstance(header := take(), Header):
            raise DamageError("it has no header")
        while isinstance(frame := take(), Page) and frame.rows:
            digest.update(b"".join(map(msgspec.msgpack.encode, frame.rows)))
            rows, last = rows + len(frame.rows), frame.rows[-1][0]
            yield header, frame.rows
        if frame != Trailer(rows, digest.hexdigest()) or last != header.head:
            raise DamageError("its checksum does not match")
        if packed.read(1):  # Reaching the end makes gzip check its own sum, which covers the header too.
            raise DamageError("it goes on past its end")
    except EOFError:
        raise DamageError("it is cut short") from None
    except (OSError, zlib.error, ValueError, RecursionError) as error:
        raise DamageError(str(error)) from None
