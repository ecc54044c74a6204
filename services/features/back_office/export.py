"""`craps export`: the flat tables, written a part at a time, going on from where the last run stopped.

A part's files are named after the position that they follow, and `export.json` moves only once they are on
disk. So after a crash the next run writes the same names again, and no row is missing or there twice.
Rounds and transfers that have not ended are kept in `export.json`, and each run writes their file anew.
"""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, BinaryIO, Final

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from ....domain import events as ev
from ....domain.account.state import unknown_player
from ....domain.clock import Time
from ....projections.requests import END_OF_TIME
from ...cli.command import Argument, Data, Db, Flag, Json, When
from ...cli.output import answer, progress_bar
from ...people import privacy
from ...runtime.errors import SetupError
from ...runtime.files import drafting, locking, sync_folder, write_file
from ...store import EventStore, opened
from ...store.codec import link_of
from ...store.event_store import account_stream, decode_entry
from .flat_tables import Records, Row, Unfinished, event_row, is_about, play_rows, tables_for
from .formats import VIEWS, VIEWS_FILE, Format, views_sql, writer_for

PART_EVENTS: Final = 100_000  # A part's rows, and the unfinished ones, are all that is ever in memory.
BOOKMARK: Final = "export.json"
_LEFT_OUT: Final = (*privacy.LEFT_OUT, "other players' events, and the rounds of shared tables")
_READ_EVENTS: Final = 2000
_Position = Annotated[int, Meta(ge=0, le=2**62)]


class Bookmark(Struct, frozen=True, omit_defaults=True):
    """The folder holds the events after `after` through `position`. `link` is that of the last one."""

    format: Format
    after: _Position
    position: _Position
    link: str = ""
    player: str | None = None  # If it holds only one player's,
    start: Time | None = None  # or only one period's.
    end: Time | None = None
    left_out: tuple[str, ...] = ()
    unfinished: Unfinished | None = None  # None until the records have caught up with `position`.


class Exported(Struct, frozen=True):
    """What one run added, and how many rows are still unfinished."""

    format: str
    after: int
    position: int
    rows: dict[str, int]
    unfinished: dict[str, int]
    left_out: tuple[str, ...]


def export(
    when: When,
    folder: Annotated[Path, Argument("A new folder, or an earlier export to go on with.")],
    format: Annotated[Format | None, Flag("By default the folder's own, or parquet for a new one.")],
    after: Annotated[int | None, Flag("Start a new folder after this position.", "POSITION", min=0)],
    json: Json,
    data: Data,
    db: Db,
    player: Annotated[str | None, Flag("Only what is kept about this player.", "PLAYER")],
) -> None:
    with opened(data, db) as (store, _), progress_bar("Exporting", store.head()) as reached:
        done = export_to(store, folder, format, after, reached, player=player, period=(when.start, when.end))
    lines = [f"Added {_counts(done.rows)} to {folder}, through position {done.position}."]
    if any(done.unfinished.values()):
        lines.append(f"It also has {_counts(done.unfinished)} that have not ended.")
    if done.left_out:
        lines.append(f"Left out: {'; '.join(done.left_out)}.")
    answer(json, done, *lines)


def _counts(rows: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in rows.items())


def export_to(
    store: EventStore,
    folder: Path,
    format: Format | None = None,
    after: int | None = None,
    progress: Callable[[int], None] = lambda position: None,
    part_events: int = PART_EVENTS,
    player: str | None = None,
    period: tuple[Time | None, Time | None] = (None, None),
) -> Exported:
    """With `player`, only what is about that player and theirs to see, and also each such event whole."""
    head = store.head()
    if player and not store.versions([account_stream(player)]):
        raise unknown_player(player)
    with _alone_in(folder):
        new = Bookmark(format or "parquet", after or 0, after or 0, "", player, *period)
        start = mark = _bookmark(store, folder, new, format, after)
        run = _Run(store, folder, mark, part_events)
        _save(folder, mark)
        if mark.unfinished is None:  # The folder starts in mid-history, or is from before there were records.
            for first, last, tables in ((0, mark.after, ()), (mark.after, mark.position, Records.TABLES)):
                for position, _ in run.write_parts(first, last, tables):
                    progress(position)
            _save(folder, mark := replace(mark, unfinished=run.unfinished))
        for position, link in run.write_parts(mark.position, head, run.columns):
            _save(folder, mark := replace(mark, position=position, link=link, unfinished=run.unfinished))
            progress(position)
        unfinished = {table: run.write_unfinished(table) for table in ("rounds", "transfers")}
        write_file(folder / VIEWS_FILE, os.fsencode(views_sql(folder, mark.format, run.columns)), VIEWS)
        return Exported(mark.format, start.position, mark.position, run.counts, unfinished, mark.left_out)


class _Run:
    def __init__(self, store: EventStore, folder: Path, mark: Bookmark, part_events: int) -> None:
        self._store, self._folder, self._format, self._part_events = store, folder, mark.format, part_events
        self._player, self._start, self._end = mark.player, mark.start or "", mark.end or END_OF_TIME
        self._write_rows = writer_for(mark.format)
        self.columns = tables_for(test_store=store.identity().mode.test, player=mark.player)
        self.counts = dict.fromkeys(self.columns, 0)
        self.unfinished: Unfinished = mark.unfinished or {}
        self._records = Records(self.unfinished)
        for table in Records.TABLES:  # Or a row would be there twice once a part has it.
            (folder / table / f"unfinished.{mark.format}").unlink(missing_ok=True)

    def write_parts(self, after: int, through: int, tables: Collection[str]) -> Iterator[tuple[int, str]]:
        """Write what these events add to these tables. Gives the position and link that each part ends at."""
        while True:
            part: dict[str, list[tuple[object, ...]]] = {table: [] for table in tables}
            reached, link, room = after, "", self._part_events
            while room and (entries := self._store.entries(reached, min(room, _READ_EVENTS), through)):
                for entry in entries:
                    for table, row in self._rows(entry[0], decode_entry(entry), with_play="bets" in part):
                        if table in part:
                            part[table].append(self._cells(table, row))
                reached, link, room = entries[-1][0], link_of(entries[-1][4]).decode(), room - len(entries)
            if reached == after:
                return
            for table, rows in part.items():
                self.counts[table] += self._write(table, f"{after:019}", rows)
            yield (after := reached), link

    def write_unfinished(self, table: str) -> int:
        rows = [self._cells(table, row) for rows in self.unfinished[table].values() for row in rows]
        return self._write(table, "unfinished", rows)

    def _rows(self, position: int, event: ev.Event, *, with_play: bool) -> Iterator[tuple[str, Row]]:
        wanted = self._start <= event.at < self._end and (not self._player or is_about(event, self._player))
        if wanted and self._player:
            event = privacy.for_player(event, self._player)
            yield "events", event_row(position, event)
        if wanted and with_play:
            yield from play_rows(position, event, self._store.rules_of)
        yield from self._records.rows(position, event, may_start=wanted)

    def _cells(self, table: str, row: Row) -> tuple[object, ...]:
        return tuple(map(row.get, self.columns[table]))

    def _write(self, table: str, name: str, rows: list[tuple[object, ...]]) -> int:
        if rows:
            with _replacing(self._folder / table / f"{name}.{self._format}") as file:
                self._write_rows(file, self.columns[table], rows)
        return len(rows)


def _bookmark(store: EventStore, folder: Path, new: Bookmark, format: object, after: int | None) -> Bookmark:
    """A new one, or the folder's own, which must be of the export that is asked for."""
    refusal = partial(SetupError, status=2)
    if not (path := folder / BOOKMARK).exists():
        if any(not found.name.startswith(".") for found in folder.iterdir()):
            raise refusal(f"{folder} has files in it, and no {BOOKMARK}: name an empty folder")
        if new.after > store.head():
            raise refusal(f"--after {after} is past the store's last position, {store.head()}")
        return replace(new, left_out=_LEFT_OUT if new.player else ())
    try:
        mark = msgspec.json.decode(path.read_bytes(), type=Bookmark)
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise refusal(f"{path} is damaged ({error}): export to a new folder") from None
    whose = f"only the rows of {mark.player}" if mark.player else "every player's rows"
    when = f"the period from {mark.start or 'the start'} up to {mark.end or 'the end'}"
    for differs, contents in (
        (format not in (None, mark.format), f"an export as {mark.format}"),
        (mark.player != new.player, whose),
        (mark.player and not mark.left_out, "an earlier release's export, with staff's names and notes"),
        ((mark.start, mark.end) != (new.start, new.end), when),
    ):
        if differs:
            raise refusal(f"{folder} holds {contents}: name another folder")
    if after not in (None, mark.after, mark.position):
        raise refusal(f"{folder} goes on from position {mark.position}: leave out --after, or name another")
    last = store.entries(mark.position - 1, 1, mark.position)
    if mark.link and [link_of(entry[4]).decode() for entry in last] != [mark.link]:
        raise SetupError(f"{folder} is from another store, or from before a restore: export to a new folder")
    return mark


def _save(folder: Path, mark: Bookmark) -> None:
    with _replacing(folder / BOOKMARK) as file:
        file.write(msgspec.json.encode(mark) + b"\n")


def _replacing(path: Path) -> AbstractContextManager[BinaryIO]:
    """The folder is known to be an export's, so its files are replaced without a look at them."""
    if not path.parent.is_dir():
        path.parent.mkdir()
        sync_folder(path.parent.parent)
    return drafting(path, private=False)


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(f"cannot make the folder {folder}: {error.strerror}", status=2) from None
    try:
        with locking(folder, wait=False):
            yield
    except BlockingIOError:
        raise SetupError(f"another export is writing to {folder}") from None
