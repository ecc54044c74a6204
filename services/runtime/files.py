"""Files: their text, and the one guard for writing them whole and never over a file of another kind."""

import errno
import fcntl
import json
import os
import re
import secrets
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Final

from msgspec import Struct

from .errors import SetupError

_OPENING_BYTES: Final = 8192
# Refused even while empty or absent: SQLite would take a new file for its log, and a worker for its key.
_RESERVED: Final = re.compile(
    r".*\.sqlite3(-wal|-shm|-journal)?|seed\.key|signing\.key|last-checkpoint\.txt", re.IGNORECASE
)
_DISK_FAULTS: Final = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)
_DESCRIPTOR: Final = re.compile(r"/dev/(stdout|stderr|fd/\d+)")


class FileKind(Struct, frozen=True):
    """A kind of output, such as "report". `recognises` tells whether a file is an earlier one."""

    name: str
    recognises: Callable[[Path], bool]


def opens_with(pattern: bytes) -> Callable[[Path], bool]:
    """Recognises a file whose first 8 KB match this regular expression from the start."""

    def recognises(path: Path) -> bool:
        with path.open("rb") as file:
            return re.match(pattern, file.read(_OPENING_BYTES), re.DOTALL) is not None

    return recognises


def check_target(path: Path, kind: FileKind) -> None:
    """Raise SetupError unless the path is free, empty, or an earlier file of this kind."""
    if _RESERVED.fullmatch(path.name) or _RESERVED.fullmatch(Path(os.path.realpath(path)).name):
        raise SetupError(f"{path} has the name of a store's file or key: give another name", status=2)
    with _reporting(path, kind):
        if path.exists() and not path.is_file():
            raise SetupError(f"{path} is not a file: give the name of the {kind.name} to write", status=2)
        if path.exists() and path.stat().st_size and not kind.recognises(path):
            raise SetupError(f"{path} exists and is not an earlier {kind.name}: give another name", status=2)


def write_file(path: Path, content: bytes, kind: FileKind) -> None:
    with writing_file(path, kind) as file:
        file.write(content)


@contextmanager
def writing_file(path: Path, kind: FileKind, *, private: bool = False) -> Iterator[BinaryIO]:
    """The file gets its name when the block ends well. Any failure is a SetupError that names the path."""
    with _reporting(path, kind):
        if _DESCRIPTOR.fullmatch(str(path)) or path.is_char_device() or path.is_fifo():
            with path.open("ab") as stream:  # There is nothing to replace.
                yield stream
            return
        check_target(path, kind)
        with drafting(path, private=private) as file:
            yield file
            check_target(path, kind)  # Writing may have taken long.


@contextmanager
def drafting(path: Path, *, private: bool, replace: bool = True) -> Iterator[BinaryIO]:
    """Write beside `path`, sync, then rename. With no check of what is there, so it is for fixed names only.

    `private` is for the owner's eyes only. Without `replace`, an existing file wins.
    """
    path = Path(os.path.realpath(path))
    draft = path.with_name(f".craps-{secrets.token_hex(6)}.partial")
    mode = 0o600 if private else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if path.exists() and not private:
                draft.chmod(stat.S_IMODE(path.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        if replace:
            draft.replace(path)
        else:
            with suppress(FileExistsError):
                path.hardlink_to(draft)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


@contextmanager
def _reporting(path: Path, kind: FileKind) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # The first is the database's error, and the second means that the reader has left.
        if error.errno is None or isinstance(error, BrokenPipeError):
            raise
        message = f"cannot write {path}: {error.strerror}, so no {kind.name} was written"
        raise SetupError(message, status=1 if error.errno in _DISK_FAULTS else 2) from None


def sync_folder(path: Path) -> None:
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


@contextmanager
def locking(path: Path, *, wait: bool = True) -> Iterator[None]:
    """One process at a time in a folder. Without `wait`, raises BlockingIOError if another is there."""
    folder = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(folder)


def prepare_folder(data: Path) -> None:
    try:
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=data).close()
    except OSError as error:
        reason = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise SetupError(f"cannot write to {data} ({reason}): choose another folder with --data") from None


def as_text(data: bytes) -> str:
    """UTF-8, 16 or 32, told apart as for JSON. A guess from the letters takes some UTF-8 for a code page."""
    encoding = json.detect_encoding(data)
    return data.decode(encoding, "surrogateescape" if encoding.startswith("utf-8") else "replace")
