"""`craps books`: a period's books on the terminal, and as JSON, CSV or a spreadsheet."""

import zipfile
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Final

from ...cli.flags import Flag, Json, Period, When
from ...cli.output import columns, fail, print_json, say
from ...messages.books import AskBooks, PlayerBooks, Side, TableBooks
from ...people.money import Currency, show_money
from ...people.times import show_period, show_time
from ...runtime.files import FileKind, opens_with, writing_file
from .asking import Source, every, request
from .formats import visible, write_csv

MAX_SHEET_ROWS: Final = 1_048_575  # Excel's, less the headings.
_EXACT_BELOW: Final = 10**15  # A spreadsheet keeps 15 digits of a number, so a longer one is written as text.
_TITLE: Final = "The books, from craps-backend"
_CSV: Final = FileKind("CSV of the books", opens_with(rb"(player|table),opening,"))
# On a terminal, these are left out where they hold nothing.
_RARE: Final = "adjusted transferred open_at_start open_at_end forfeited shortfall owed written_off"
Row = dict[str, Any]


def books(
    source: Source,
    when: When,
    json: Json,
    csv: Annotated[Path | None, Flag("Write CSV; - is the output.", "FILE")],
    xlsx: Annotated[Path | None, Flag("Write a spreadsheet.", "FILE")],
    by: Annotated[Side, Flag("A row for each player, or for each table.")] = "player",
) -> None:
    if csv == Path("-") and json:
        fail("--json and --csv - both want the output: give --csv a file", 2)
    csv = Path("/dev/stdout") if csv == Path("-") else csv
    ask = request(AskBooks, when, by=by, limit=1000)
    rows, currency = source.ask(lambda query: every(query, "books", ask, "rows"), "books")
    names = (PlayerBooks if by == "player" else TableBooks).__struct_fields__
    totals = {name: "(all)" if name == by else sum(row[name] for row in rows) for name in names}
    period = {"from": when.start, "to": when.end}
    if csv:  # Each row also has the period, so that the files of many days can be read as one.
        with writing_file(csv, _CSV) as file:
            write_csv(file, (*names, *period), [(*row.values(), *period.values()) for row in rows])
    if xlsx:
        _write_xlsx(xlsx, when, rows, totals, currency)
    if json:
        print_json(period | {"rows": rows})
    elif not (csv or xlsx):
        say(f"The books by {by}, {show_period(*when)}" + (f", in {currency.code}\n" if currency else "\n"))
        shown = [name for name in names if name not in _RARE.split() or any(row[name] for row in rows)]
        lines = ([row[name] for name in shown] for row in (*rows, totals))
        table = columns([name.replace("_", " ") for name in shown], lines, currency=currency)
        say(table if rows else "Nothing was held, and nothing moved.")
    elif csv != Path("/dev/stdout"):
        say(f"Wrote {' and '.join(str(path) for path in (csv, xlsx) if path)}")
    if wrong := [row[by] for row in rows if row["difference"]]:
        more = f" and {len(wrong) - 5:,} more" if len(wrong) > 5 else ""
        fail(f"the books do not balance for {', '.join(wrong[:5])}{more}: run `craps audit --all`")


def _is_our_workbook(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as book, book.open("docProps/core.xml") as properties:
            return _TITLE.encode() in properties.read(4096)
    except (zipfile.BadZipFile, KeyError):
        return False


def _write_xlsx(path: Path, when: Period, rows: list[Row], totals: Row, currency: Currency | None) -> None:
    """One sheet has only the rows, to sort and filter. The other has the period and the totals."""
    try:
        from xlsxwriter import Workbook
    except ImportError:
        fail("--xlsx needs `pip install 'craps-backend[xlsx]'`; or use --csv", 2)
    if len(rows) > MAX_SHEET_ROWS:
        fail(f"a sheet holds {MAX_SHEET_ROWS:,} rows, and there are more: use --csv", 2)
    (by, _), *sums = totals.items()
    about = [
        ("by", by),
        ("from", show_time(when.start, when.tz) or "the start"),
        ("up to", show_time(when.end, when.tz) or "the end"),
        ("time zone", when.tz),
        *([("currency", currency.code)] if currency else []),
    ]
    decimals = currency.decimals if currency else 0
    pages: dict[str, list[Any]] = {"books": [totals.keys(), *map(dict.values, rows)], "totals": about + sums}
    kind = FileKind("workbook of the books", _is_our_workbook)
    with writing_file(path, kind) as file, Workbook(file, {"in_memory": True}) as book:
        book.set_properties({"title": _TITLE})
        bold = book.add_format({"bold": True})
        money = book.add_format({"num_format": f"#,##{0:.{decimals}f}"})
        for name, lines in pages.items():
            page = book.add_worksheet(name)
            page.set_column(0, len(lines[0]) - 1, 19 if name == "totals" else 14)
            page.freeze_panes(1, 1)
            for down, line in enumerate(lines):
                for across, value in enumerate(line):
                    if not isinstance(value, int):  # As a string, so never as a formula.
                        page.write_string(down, across, visible(value), None if down else bold)
                    elif abs(value) < _EXACT_BELOW:
                        page.write_number(down, across, Decimal(value).scaleb(-decimals), money)
                    else:
                        page.write_string(down, across, show_money(value, currency).replace(",", ""))
        book.worksheets()[0].autofilter(0, 0, len(rows), len(sums))
