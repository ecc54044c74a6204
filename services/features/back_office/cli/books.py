"""`craps books`, which closes a period, `craps export` and `craps report`."""

from pathlib import Path
from typing import Annotated

import msgspec
from msgspec.structs import astuple

from .....projections.analytics.stats import AskStats
from ....cli.flags import DATA, Argument, Data, Db, Flag, Json, When
from ....cli.output import columns, fail, print_json, progress_bar, say
from ....messages.books import AskBooks, BooksRow, PlayerBooks, Side, TableBooks
from ....people.times import show_period
from ....runtime.clock import now
from ....runtime.files import writing_file
from ....store import opened
from .. import books_files
from ..direct_queries import up_to_date
from ..export import export as export_to
from ..formats import Format
from ..report import REPORT, render
from .asking import OnlyTable, Source, every, request

# On a terminal, these are left out where they hold nothing.
_RARE = (
    "adjusted",
    "transferred",
    "open_at_start",
    "open_at_end",
    "forfeited",
    "shortfall",
    "owed",
    "written_off",
)


def books(
    source: Source,
    when: When,
    by: Annotated[Side, Flag("A row for each player, or for each table.")] = "player",
    json: Json = False,
    csv: Annotated[Path | None, Flag("Write CSV; - is the output.", "FILE")] = None,
    xlsx: Annotated[Path | None, Flag("Write a spreadsheet.", "FILE")] = None,
) -> None:
    first, past, tz = when
    piped = csv == Path("-")
    if piped and json:
        fail("--json and --csv - both want the output: give --csv a file", 2)
    csv = Path("/dev/stdout") if piped else csv

    ask = request(AskBooks, when, by=by, limit=1000)
    found, currency = source.ask(lambda craps: every(craps, "books", ask, "rows"), "books")
    rows: list[BooksRow] = msgspec.convert(found, list[PlayerBooks] if by == "player" else list[TableBooks])
    sheet = books_files.Sheet(by, first, past, tz, rows, currency)
    for path, write in ((csv, books_files.write_csv), (xlsx, books_files.write_xlsx)):
        if path:
            write(path, sheet)
    if json:
        print_json({"from": first, "to": past, "rows": rows})
    elif not (csv or xlsx):
        _print(sheet)
    elif csv != Path("/dev/stdout"):
        say(f"Wrote {' and '.join(str(path) for path in (csv, xlsx) if path)}")
    if wrong := [astuple(row)[0] for row in rows if row.difference]:
        more = f" and {len(wrong) - 5:,} more" if len(wrong) > 5 else ""
        fail(f"the books do not balance for {', '.join(wrong[:5])}{more}: run `craps audit --all`")


def _print(sheet: books_files.Sheet) -> None:
    unit = f", in {sheet.currency.code}" if sheet.currency else ""
    say(f"The books by {sheet.by}, {show_period(sheet.start, sheet.end, sheet.tz)}{unit}")
    say("")
    if not sheet.rows:
        say("Nothing was held, and nothing moved.")
        return
    lines = [*map(astuple, sheet.rows), ("(all)", *sheet.totals)]
    shown = [n for n, name in enumerate(sheet.columns) if name not in _RARE or any(line[n] for line in lines)]
    headings = [sheet.columns[n].replace("_", " ") for n in shown]
    rows = ([line[n] for n in shown] for line in lines)
    say(columns(headings, rows, currency=sheet.currency))


def export(
    when: When,
    folder: Annotated[Path, Argument("A new folder, or an earlier export to go on with.")],
    format: Annotated[Format | None, Flag("By default the folder's own, or parquet for a new one.")] = None,
    after: Annotated[int | None, Flag("Start a new folder after this position.", "POSITION", min=0)] = None,
    json: Json = False,
    data: Data = DATA,
    db: Db = None,
    player: Annotated[str | None, Flag("Only what is kept about this player.", "PLAYER")] = None,
) -> None:
    with opened(data, db) as (store, _), progress_bar("Exporting", store.head()) as reached:
        done = export_to(store, folder, format, after, reached, player=player, period=(when.start, when.end))
    if json:
        print_json(done)
        return
    say(f"Added {_counts(done.rows)} to {folder}, through position {done.position}.")
    if any(done.unfinished.values()):
        say(f"It also has {_counts(done.unfinished)} that have not ended.")
    if done.left_out:
        say(f"Left out: {'; '.join(done.left_out)}.")


def _counts(rows: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in rows.items())


def report(
    when: When,
    html: Annotated[Path, Flag("The page to write.", "FILE")],
    table: OnlyTable = None,
    data: Data = DATA,
    db: Db = None,
) -> None:
    ask = request(AskStats, when, table=table)
    with writing_file(html, REPORT) as file, up_to_date(data, db, table) as (store, reader):
        page = render(store, reader, ask, now())
        file.write(page.encode())
    say(f"Wrote {html}")
