"""`craps stats`, `dice` and `books`. Each can read the store, with no server running."""

import zipfile
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Final

import msgspec
import typer
from msgspec.structs import replace

from ....projections.analytics.dice_health import SUSPECT_BELOW, AskDice, DiceHealth
from ....projections.analytics.stats import AskStats, Figures, Stats
from ...cli.command import Flag, Json, Period, When, listed
from ...cli.output import Figure, columns, count, fail, print_json, say
from ...messages.books import AskBooks, PlayerBooks, Side, TableBooks
from ...messages.replies import AskTables
from ...people.money import Currency, show_money
from ...people.times import read_span, show_period, show_time
from ...runtime.files import FileKind, opens_with, writing_file
from .asking import OnlyTable, Query, Source, every, request
from .formats import visible, write_csv

_GROUPINGS: Final = ("table", "kind", "player", "day")
_APART: Final = ("forfeited", "expired", "shortfall", "adjusted")
# Among a thousand fair groups, one this far out turns up about once in sixteen looks.
UNUSUAL_Z: Final = 4
NOTHING: Final = "–"
MAX_SHEET_ROWS: Final = 1_048_575  # Excel's, less the headings.
_EXACT_BELOW: Final = 10**15  # A spreadsheet keeps 15 digits of a number, so a longer one is written as text.
_TITLE: Final = "The books, from craps-backend"
_CSV: Final = FileKind("CSV of the books", opens_with(rb"(player|table),opening,"))
# On a terminal, these are left out where they hold nothing.
_RARE: Final = "adjusted transferred open_at_start open_at_end forfeited shortfall owed written_off"
Row = dict[str, Any]
Csv = Annotated[Path | None, Flag("Write CSV; - is the output.", "FILE")]
Xlsx = Annotated[Path | None, Flag("Write a spreadsheet.", "FILE")]
BySide = Annotated[Side, Flag("A row for each player, or for each table.")]


def percent(share: float | None) -> str:
    return NOTHING if share is None else f"{share:z.2%}"


def z_score(z: float | None) -> str:
    return NOTHING if z is None else f"{z:+z.1f}"


def is_unusual(z: float | None) -> bool:
    return z is not None and abs(z) >= UNUSUAL_Z


def p_value(p: float | None) -> str:
    return NOTHING if p is None else "<0.0001" if p < 0.0001 else f"{p:.4f}"


def stats(
    source: Source,
    when: When,
    by: Annotated[list[str] | None, Flag("Any of table, kind, player and day, with commas.", "GROUPS")],
    table: OnlyTable,
    kind: Annotated[str | None, Flag("Only this kind of bet.", "KIND")],
    player: Annotated[str | None, Flag("Only this player.", "PLAYER")],
    after: Annotated[str | None, Flag("Where the last page ended.", "CURSOR")],
    json: Json,
    limit: Annotated[int, Flag("Rows on a page.", min=1, max=1000)] = 100,
) -> None:
    groups = list(dict.fromkeys(listed(" ".join(by or ()))))
    if unknown := [name for name in groups if name not in _GROUPINGS]:
        fail(f"--by takes any of {', '.join(_GROUPINGS)}, and not {unknown[0]!r}", 2)
    ask = request(AskStats, when, by=groups, table=table, kind=kind, player=player, limit=limit, after=after)
    asks = [ask] if json or not groups else [ask, replace(ask, by=(), after=None)]

    async def work(query: Query) -> list[Stats]:
        return [msgspec.convert(await query("stats", one), Stats) for one in asks]

    answers, currency = source.ask(work, "stats", table=table, player=player)
    found, total = answers[0], answers[-1].rows
    if json:
        print_json(found)
        return
    _print_stats(groups, found.rows if groups else [], total[0], currency)
    _print_period(when, (found.start, found.end), always="day" in groups)
    if found.next:
        say(f"There is more: add --after {found.next}")


def _print_stats(groups: list[str], rows: list[Figures], total: Figures, currency: Currency | None) -> None:
    play: list[tuple[object, ...]] = []
    apart, styles = [], {}
    for row in (*rows, total):
        names = [getattr(row, name) or NOTHING for name in groups]
        names = ["all", *[""] * (len(groups) - 1)] if row is total else names
        if row.bets or row is total:
            usual = "bold" if rows and row is total else ""
            styles[len(play)] = "bold red" if is_unusual(row.z) else usual
            shares = percent(row.hold), percent(row.expected_hold), z_score(row.z)
            play.append((*names, count(row.bets), row.decided, row.house, *map(Figure, shares)))
        if any(others := [getattr(row, name) for name in _APART]):
            apart.append((*names, *others, row.total))
    headings = [*(groups or [""]), "bets", "decided", "house", "hold", "expected", "z"]
    say(columns(headings, play, currency=currency, ruled=True, styles=styles))
    say("\nz: standard deviations between hold and expected. Above 0 the house is ahead.")
    if apart:
        headings = [*(groups or [""]), "forfeited", "(expired)", "bust shortfall", "adjusted", "house in all"]
        say("\nApart from play")
        say(columns(headings, apart, currency=currency, ruled=True))
    if currency:
        say(f"Amounts are in {currency.code}.")


def dice(source: Source, when: When, table: OnlyTable, json: Json) -> None:
    ask = request(AskDice, when, table=table)

    async def work(query: Query) -> list[DiceHealth]:
        tables = [] if table else await every(query, "tables", AskTables(brief=True), "tables")
        asks = [*(replace(ask, table=one["table"]) for one in tables), ask]
        *each, asked = [msgspec.convert(await query("dice", one), DiceHealth) for one in asks]
        return [*(health for health in each if health.rolls), asked]

    found, _ = source.ask(work, "dice_health", "vault", "lobby", table=table)
    suspect = {index: "bold red" for index, one in enumerate(found) if one.verdict == "suspect"}
    if json:
        print_json(found)
    else:
        headings = "table", "rolls", "faces", "totals", "pairs", "verdict"
        say(columns(headings, map(_dice_row, found), ruled=True, styles=suspect))
        say(f"\nThe figures are p-values. Dice are suspect under {SUSPECT_BELOW}.")
        _print_period(when, (found[-1].start, found[-1].end))
    raise typer.Exit(bool(suspect))


def _dice_row(one: DiceHealth) -> tuple[object, ...]:
    chances = (p_value(test.p) for test in (one.faces, one.totals, one.pairs))
    return one.table or "(all)", count(one.rolls), *map(Figure, (*chances, one.verdict.replace("_", " ")))


def _print_period(when: Period, counted: tuple[str | None, ...], *, always: bool = False) -> None:
    start, end = (bound and read_span(bound).start for bound in counted)
    if start or end or always:
        widened = ", which is the period widened to quarters of an hour" * ((start, end) != when[:2])
        days = f" Days are in {when.tz}." * (not (start or end))
        say(f"Counted {show_period(start, end, when.tz)}{widened}.{days}")


def books(source: Source, when: When, json: Json, csv: Csv, xlsx: Xlsx, by: BySide = "player") -> None:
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
