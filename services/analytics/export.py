"""Export the flat tables to a folder, a part at a time, and go on from where the last run stopped.

A part's files are named after the position that they follow, and `export.json` moves only once they are on
disk. So after a crash the next run writes the same names again, and no row is missing or there twice.
"""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, BinaryIO, Final

import msgspec
from msgspec import Meta, Struct

from ..runtime.errors import SetupError
from ..store import EventStore
from ..store.event_store import decode_entry
from ..store.hash_chain import link_of
from .flat_tables import TABLES, FlatRow, rows_of
from .formats import writer_for

PART_EVENTS: Final = 100_000  # A part's rows are all that is ever in memory.
BOOKMARK: Final = "export.json"
_READ_EVENTS: Final = 2000
_Position = Annotated[int, Meta(ge=0, le=2**62)]


class Bookmark(Struct, frozen=True):
    """The folder holds the events after `after` through `position`. `link` is that of the last one."""

    format: str
    after: _Position
    position: _Position
    link: str = ""


class Exported(Struct, frozen=True):
    """What one run added."""

    format: str
    after: int
    position: int
    rows: dict[str, int]


def export(
    store: EventStore,
    folder: Path,
    format: str | None = None,
    after: int | None = None,
    progress: Callable[[int], None] = lambda position: None,
    part_events: int = PART_EVENTS,
) -> Exported:
    head = store.head()
    with _alone_in(folder):
        start = mark = _starting_point(store, folder, format, after)
        write = writer_for(mark.format)
        _save(folder, mark)
        counts = dict.fromkeys(TABLES, 0)
        while True:
            tables, reached = _read_part(store, mark, head, part_events)
            if reached == mark:
                return Exported(mark.format, start.position, mark.position, counts)
            for name, rows in tables.items():
                if rows:
                    with _replacing(folder / name / f"{mark.position:019}.{mark.format}") as file:
                        write(file, TABLES[name], rows)
                counts[name] += len(rows)
                rows.clear()
            _save(folder, mark := reached)
            progress(mark.position)


def _starting_point(store: EventStore, folder: Path, format: str | None, after: int | None) -> Bookmark:
    path = folder / BOOKMARK
    if not path.exists():
        if any(not found.name.startswith(".") for found in folder.iterdir()):
            raise SetupError(f"{folder} has files in it, and no {BOOKMARK}: name an empty folder", status=2)
        if (after := after or 0) > store.head():
            raise SetupError(f"--after {after} is past the store's last position, {store.head()}", status=2)
        return Bookmark(format or "parquet", after, after)
    try:
        mark = msgspec.json.decode(path.read_bytes(), type=Bookmark)
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise SetupError(f"{path} is damaged ({error}): export to a new folder", status=2) from None
    if mark.format not in ("parquet", "csv", "jsonl") or format not in (None, mark.format):
        raise SetupError(f"{folder} holds an export as {mark.format}: name another folder", status=2)
    if after not in (None, mark.after, mark.position):
        message = f"{folder} goes on from position {mark.position}: leave out --after, or name another folder"
        raise SetupError(message, status=2)
    last = store.entries(mark.position - 1, 1, mark.position)
    if mark.link and [link_of(entry[4]).decode() for entry in last] != [mark.link]:
        message = f"{folder} is from another store, or from before a restore: export to a new folder"
        raise SetupError(message)
    return mark


def _read_part(
    store: EventStore, mark: Bookmark, head: int, most: int
) -> tuple[dict[str, list[FlatRow]], Bookmark]:
    tables: dict[str, list[FlatRow]] = {name: [] for name in TABLES}
    while most and (entries := store.entries(mark.position, min(most, _READ_EVENTS), head)):
        for entry in entries:
            for name, row in rows_of(entry[0], decode_entry(entry), store.rules_of):
                tables[name].append(row)
        most -= len(entries)
        mark = Bookmark(mark.format, mark.after, entries[-1][0], link_of(entries[-1][4]).decode())
    return tables, mark


def _save(folder: Path, mark: Bookmark) -> None:
    with _replacing(folder / BOOKMARK) as file:
        file.write(msgspec.json.encode(mark) + b"\n")


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """Readers see the old file or the whole new one, and never a name that matches their pattern."""
    if not path.parent.is_dir():
        path.parent.mkdir()
        _sync(path.parent.parent)
    unfinished = path.with_name(".unfinished")
    with unfinished.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
    unfinished.replace(path)
    _sync(path.parent)


def _sync(folder: Path) -> None:
    with _descriptor(folder) as descriptor:
        os.fsync(descriptor)


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(f"cannot make the folder {folder}: {error.strerror}", status=2) from None
    with _descriptor(folder) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SetupError(f"another export is writing to {folder}") from None
        yield


@contextmanager
def _descriptor(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
