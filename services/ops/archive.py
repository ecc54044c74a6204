"""The backup file: gzip of a first line, then MessagePack frames that each follow their 4-byte length.

The frames are one Header, pages of the log, and one Trailer. It is deliberately not a database, so the only
way to serve it is a restore, which starts a new epoch.
"""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Final

import msgspec
from msgspec import Struct

from ...domain.clock import Time
from ..runtime.errors import SetupError
from ..store import UnknownFormatError
from ..store.event_store import FORMAT, Entry
from ..store.log_copy import Digest, Pulse

MAX_FRAME_BYTES: Final = 64 * 2**20
_MAGIC: Final = b"craps backup, format "


class Header(Struct, frozen=True, tag=True):
    """The first frame. `head` is the last position in the backup."""

    taken_at: Time
    head: int
    pulse: Pulse


class Page(Struct, frozen=True, tag=True):
    rows: list[Entry]


class Trailer(Struct, frozen=True, tag=True):
    """The last frame: the count and checksum of every row."""

    rows: int
    sha256: str


Frame = Header | Page | Trailer
_decode = msgspec.msgpack.Decoder[Frame](Frame).decode


class Writer:
    """Writes a backup as a stream of frames, in constant memory."""

    def __init__(self, file: IO[bytes], header: Header, format: int = FORMAT) -> None:
        self._file = gzip.GzipFile("", "wb", 1, file)
        self._digest = Digest()
        self._file.write(b"%b%d\n" % (_MAGIC, format))
        self._put(header)

    def write(self, page: list[Entry]) -> None:
        if len(page) > 1 and sum(len(row[4]) for row in page) > MAX_FRAME_BYTES // 2:
            self.write(page[: len(page) // 2])
            self.write(page[len(page) // 2 :])
        else:
            self._put(Page(page))
            self._digest.add(page)

    def finish(self) -> Trailer:
        trailer = Trailer(self._digest.rows, self._digest.hex())
        self._put(trailer)
        self._file.close()
        return trailer

    def _put(self, frame: Frame) -> None:
        encoded = msgspec.msgpack.encode(frame)
        self._file.write(len(encoded).to_bytes(4) + encoded)


class Reader:
    """Reads a backup page by page. Any damage raises SetupError, at the latest when `pages` ends."""

    def __init__(self, path: Path, file: gzip.GzipFile) -> None:
        self._path, self._file = path, file
        try:
            line = file.readline(len(_MAGIC) + 10)
        except (OSError, EOFError, zlib.error):
            line = b""
        found = line.removeprefix(_MAGIC).strip()
        if not line.startswith(_MAGIC) or not found.isdigit():
            raise SetupError(f"{path} is not a file that `craps backup` wrote", status=2)
        if not 1 <= int(found) <= FORMAT:
            raise UnknownFormatError(f"{path} is in format {int(found)}")
        header = self._take()
        if not isinstance(header, Header):
            raise self._damaged("it has no header")
        self.header = header

    def pages(self) -> Iterator[list[Entry]]:
        digest = Digest()
        while isinstance(frame := self._take(), Page) and frame.rows:
            digest.add(frame.rows)
            yield frame.rows
        if frame != Trailer(digest.rows, digest.hex()) or digest.last != self.header.head:
            raise self._damaged("its checksum does not match")
        if self._read(1):  # Reaching the end makes gzip check its own sum, which covers the header too.
            raise self._damaged("it goes on past its end")

    def _take(self) -> Frame:
        size = int.from_bytes(self._read(4))
        if size > MAX_FRAME_BYTES:
            raise self._damaged(f"a frame is over the limit of {MAX_FRAME_BYTES} bytes")
        try:
            return _decode(self._read(size))
        except (ValueError, msgspec.MsgspecError, RecursionError) as error:
            raise self._damaged(str(error)) from None

    def _read(self, size: int) -> bytes:
        try:
            return self._file.read(size)
        except EOFError:
            raise self._damaged("it is cut short") from None
        except (OSError, zlib.error) as error:
            raise self._damaged(str(error)) from None

    def _damaged(self, why: str) -> SetupError:
        return SetupError(f"the backup {self._path} is damaged: {why}", status=2)


def is_backup(path: Path) -> bool:
    with suppress(gzip.BadGzipFile, EOFError, zlib.error), gzip.open(path) as file:
        return file.read(len(_MAGIC)) == _MAGIC
    return False


@contextmanager
def reading(path: Path) -> Iterator[Reader]:
    try:
        file = gzip.GzipFile(path, "rb")
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}", status=2) from None
    with file:
        yield Reader(path, file)
