"""`craps stats` and `dice`. Both can read the store, with no server running."""

from typing import Annotated, Final

import msgspec
import typer
from msgspec.structs import replace

from ....projections.analytics.dice_health import SUSPECT_BELOW, AskDice, DiceHealth
from ....projections.analytics.stats import AskStats, Figures, Stats
from ...cli.flags import Flag, Json, Period, When, listed
from ...cli.output import Figure, columns, count, fail, print_json, say
from ...messages.replies import AskTables
from ...people.money import Currency
from ...people.times import read_time, show_period
from .asking import OnlyTable, Query, Source, every, request

_GROUPINGS: Final = ("table", "kind", "player", "day")
_APART: Final = ("forfeited", "expired", "shortfall", "adjusted")
# Among a thousand fair groups, one this far out turns up about once in sixteen looks.
UNUSUAL_Z: Final = 4
NOTHING: Final = "–"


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
    start, end = (bound and read_time(bound) for bound in counted)
    if start or end or always:
        widened = ", which is the period widened to quarters of an hour" * ((start, end) != when[:2])
        days = f" Days are in {when.tz}." * (not (start or end))
        say(f"Counted {show_period(start, end, when.tz)}{widened}.{days}")
