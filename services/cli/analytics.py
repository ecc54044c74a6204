"""`craps stats`, `dice`, `report` and `export`. They read the store, so they need no running server."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Final, TypeVar

import msgspec
import typer
from rich import box
from rich.console import Console
from rich.table import Table

from ...domain.clock import as_time, parse_time
from ..analytics import figures as wording
from .common import DATA, Data, Db, Json, console, fail, print_json, progress_bar

if TYPE_CHECKING:
    from ...projections.stats import Figures

_T = TypeVar("_T")
_GROUPINGS: Final = ("table", "kind", "player", "day")
_APART: Final = ("forfeited", "expired", "shortfall", "adjusted")

OnlyTable = Annotated[str | None, typer.Option("--table", metavar="TABLE", help="Only this table.")]
From = Annotated[str | None, typer.Option("--from", metavar="DATE", help="From this day on, in UTC.")]
To = Annotated[str | None, typer.Option("--to", metavar="DATE", help="Up to this day, and without it.")]


class Format(StrEnum):
    PARQUET = "parquet"
    CSV = "csv"
    JSONL = "jsonl"


def register(app: typer.Typer) -> None:
    panel = "Audit and analyse"
    app.command("stats", rich_help_panel=panel)(show_stats)
    app.command("dice", rich_help_panel=panel)(show_dice)
    app.command("report", rich_help_panel=panel)(write_report)
    app.command("export", rich_help_panel=panel)(export_tables)


def show_stats(
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="GROUPS", help="Any of table, kind, player and day, with commas between."),
    ] = None,
    table: OnlyTable = None,
    kind: Annotated[str | None, typer.Option(metavar="KIND", help="Only this kind of bet.")] = None,
    player: Annotated[str | None, typer.Option(metavar="PLAYER", help="Only this player.")] = None,
    start: From = None,
    end: To = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="Rows on a page.")] = 100,
    after: Annotated[str | None, typer.Option(metavar="CURSOR", help="Where the last page ended.")] = None,
    as_json: Json = False,
    data: Data = DATA,
    db: Db = None,
) -> None:
    """Show the house's result and hold, beside what the exact edges predict."""
    from ...projections.stats import AskStats, stats
    from ..analytics.direct_queries import total_of, up_to_date

    groups = list(dict.fromkeys(" ".join(by or ()).replace(",", " ").split()))
    if unknown := [name for name in groups if name not in _GROUPINGS]:
        fail(f"--by takes any of {', '.join(_GROUPINGS)}, and not {unknown[0]!r}", 2)
    ask = _ask(
        AskStats, start, end, by=groups, table=table, kind=kind, player=player, limit=limit, after=after
    )
    with up_to_date(data, db, table, player) as (_, reader):
        found = stats(reader, ask)
        if as_json:
            return print_json(found)
        total = total_of(reader, ask)
    _print_stats(groups, found.rows if groups else [], total)
    if found.next:
        console.print(f"There is more: add --after {found.next}", soft_wrap=True)
    return None


def _print_stats(groups: list[str], rows: "list[Figures]", total: "Figures") -> None:
    def names(row: "Figures") -> list[str]:
        if row is total:
            return ["all", *[""] * (len(groups) - 1)]
        return [getattr(row, name) or wording.NOTHING for name in groups]

    play = _table(groups or [""], ["bets", "decided", "house", "hold", "expected", "z"])
    apart = _table(groups or [""], ["forfeited", "(expired)", "bust shortfall", "adjusted", "house in all"])
    for row in (*rows, total):
        style = "bold red" if wording.is_unusual(row.z) else "bold" if rows and row is total else None
        if row.bets or row is total:
            amounts = map(wording.amount, (row.bets, row.decided, row.house))
            holds = map(wording.percent, (row.hold, row.expected_hold))
            play.add_row(*names(row), *amounts, *holds, wording.z_score(row.z), style=style)
        if any(others := [getattr(row, name) for name in _APART]):
            apart.add_row(*names(row), *map(wording.amount, (*others, row.total)))
    _print_whole(play)
    console.print("\nz: standard deviations between hold and expected. Above 0 the house is ahead.")
    if apart.rows:
        console.print("\nApart from play")
        _print_whole(apart)


def show_dice(
    table: OnlyTable = None,
    start: From = None,
    end: To = None,
    as_json: Json = False,
    data: Data = DATA,
    db: Db = None,
) -> None:
    """Test the dice of each table, and of all together. Exits with 1 if any are suspect."""
    from ...projections.dice_health import SUSPECT_BELOW, AskDice, dice
    from ..analytics.direct_queries import dice_by_table, up_to_date

    ask = _ask(AskDice, start, end, table=table)
    with up_to_date(data, db, table) as (_, reader):
        found = [*(() if table else dice_by_table(reader, ask)), dice(reader, ask)]
    if as_json:
        print_json(found)
    else:
        shown = _table(["table"], ["rolls", "faces", "totals", "pairs", "verdict"])
        for health in found:
            chances = (wording.p_value(test.p) for test in (health.faces, health.totals, health.pairs))
            cells = wording.amount(health.rolls), *chances, health.verdict.replace("_", " ")
            style = "bold red" if health.verdict == "suspect" else None
            shown.add_row(health.table or "(all)", *cells, style=style)
        _print_whole(shown)
        console.print(f"\nThe figures are p-values. Dice are suspect under {SUSPECT_BELOW}.")
    raise typer.Exit(any(health.verdict == "suspect" for health in found))


def write_report(
    html: Annotated[Path, typer.Option("--html", metavar="FILE", help="The page to write.")],
    table: OnlyTable = None,
    start: From = None,
    end: To = None,
    data: Data = DATA,
    db: Db = None,
) -> None:
    """Write one self-contained page: the vault, hold, the dice and the largest winners."""
    from ...projections.stats import AskStats
    from ..analytics.direct_queries import up_to_date
    from ..analytics.report import render

    ask = _ask(AskStats, start, end, table=table)
    with up_to_date(data, db, table) as (store, reader):
        page = render(store, reader, ask, as_time(datetime.now(UTC)))
    try:
        html.write_text(page, encoding="utf-8")
    except OSError as error:
        fail(f"cannot write {html}: {error.strerror}", 2)
    console.print(f"Wrote {html}", soft_wrap=True)


def export_tables(
    folder: Annotated[Path, typer.Argument(help="A new folder, or an earlier export to go on with.")],
    format: Annotated[
        Format | None, typer.Option(help="By default the folder's own, or parquet for a new one.")
    ] = None,
    after: Annotated[
        int | None, typer.Option(min=0, metavar="POSITION", help="Start a new folder after this position.")
    ] = None,
    as_json: Json = False,
    data: Data = DATA,
    db: Db = None,
) -> None:
    """Export flat tables of bets, rolls and movements. Run it again to add what is new."""
    from ..analytics.export import export
    from ..store import opened

    with opened(data, db) as (store, _), progress_bar("Exporting", store.head()) as reached:
        done = export(store, folder, format.value if format else None, after, reached)
    if as_json:
        print_json(done)
    else:
        added = ", ".join(f"{count:,} {name}" for name, count in done.rows.items())
        console.print(f"Added {added} to {folder}, through position {done.position}.", soft_wrap=True)


def _ask(request: type[_T], start: str | None, end: str | None, **fields: Any) -> _T:
    """A query's request, checked as the server checks it."""
    for flag, text in (("--from", start), ("--to", end)):
        try:
            if text is not None:
                parse_time(text)
        except ValueError:
            fail(f"{flag} must be a date, such as 2030-01-31, and not {text!r}", 2)
    try:
        return msgspec.convert({"from": start, "to": end, **fields}, request)
    except msgspec.ValidationError as error:
        name = re.findall(r"\$\.(\w+)", str(error))[-1]
        if name in ("table", "kind", "player"):
            fail(f"--{name} must be 1 to 64 letters, digits, _ or -", 2)
        fail(f"--{name} is not valid: {error}", 2)


def _table(names: Sequence[str], figures: Sequence[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in names:
        table.add_column(heading)
    for heading in figures:
        table.add_column(heading, justify="right")
    return table


def _print_whole(table: Table) -> None:
    """However narrow the terminal: a figure that is cut short is a wrong figure."""
    Console(markup=False, highlight=False, emoji=False, width=1000).print(table)
