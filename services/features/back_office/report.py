"""`craps report`: one HTML page for the operator, which needs nothing else."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from heapq import nlargest, nsmallest
from math import hypot
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, Final, NamedTuple

import jinja2
from msgspec.structs import replace

from ....domain.clock import Time
from ....domain.postings import postings
from ....projections import lobby
from ....projections.analytics import dice_health, slots, vault_history
from ....projections.analytics.dice_health import AskDice, DiceHealth
from ....projections.analytics.stats import AskStats, Figures, stats
from ....projections.flows import BLOCK_BITS
from ....projections.model import Reader
from ....projections.requests import END_OF_TIME
from ....projections.vault import vault
from ...cli.flags import Data, Db, Flag, When
from ...cli.output import say
from ...people.money import Currency, show_money
from ...people.times import show_period, show_time, zone_name
from ...runtime.clock import now
from ...runtime.files import FileKind, opens_with, writing_file
from ...store import EventStore
from ...store.codec import decode_event
from ...store.event_store import table_stream
from . import analytics as wording
from . import charts, luck
from .asking import OnlyTable, request, up_to_date
from .formats import visible

MOST_DAYS: Final = 62  # A longer report gives months.
MOST_KINDS: Final = 50
MOST_TABLES: Final = 25
MOST_PLAYERS: Final = 10
MOST_ADJUSTMENTS: Final = 10
MOST_FINDINGS: Final = 10  # Of each sort.
MAX_CORRECTIONS_CHECKED: Final = 10_000
THIN_BETS: Final = 5  # As in the alert CrapsVaultLow.
MOST_BLOCKS_READ: Final = 50
_GROUPS_AT_ONCE: Final = 50_000  # Each page adds up the whole period again, so take few.
MODELS = ("stats", "dice_health", "books", "vault", "vault_history", "rounds", "player_rounds", "lobby")
REPORT: Final = FileKind("report", opens_with(rb"\s*<!doctype html>.*<title>Craps report: "))
Html = Annotated[Path, Flag("The page to write.", "FILE")]


class Low(NamedTuple):
    balance: int
    at: Time
    exact: bool = True  # Or else the search was cut short, and the vault may have been lower.


def report(when: When, html: Html, table: OnlyTable, data: Data, db: Db) -> None:
    ask = request(AskStats, when, table=table)
    with writing_file(html, REPORT) as file, up_to_date(data, db, *MODELS, table=table) as found:
        file.write(render(*found, ask, now()).encode())
    say(f"Wrote {html}")


def every_group(reader: Reader, ask: AskStats, *by: Any, **only: str | None) -> Iterator[Figures]:
    ask = replace(ask, by=by, limit=_GROUPS_AT_ONCE, **only)
    yield from (found := stats(reader, ask)).rows
    while found.next is not None:
        yield from (found := stats(reader, replace(ask, after=found.next))).rows


def render(store: EventStore, reader: Reader, ask: AskStats, now: Time) -> str:
    """`ask` gives the period and its zone, and the table if the report is about one."""

    def dice_at(table: str | None) -> DiceHealth:
        return dice_health.dice(reader, AskDice(table=table, start=ask.start, end=ask.end, tz=ask.tz))

    start, end = period = slots.widened(*ask.period())
    groups, dice = partial(every_group, reader, ask), dice_at(ask.table)
    kinds, tables = [kind for kind in groups("kind") if kind.bets], list(groups("table"))
    unusual = [group for group in (*tables, *kinds) if wording.is_unusual(group.z)]
    unusual = nlargest(MOST_FINDINGS, unusual, key=lambda group: abs(group.z or 0))
    beyond = [streak for _, streak in luck.streaks(store, reader, start, end, ask.table) if streak]
    covers, currency = lobby.thinnest(reader, sys.maxsize, ask.table), store.identity().currency
    risks = [cover for cover in covers if cover.busted or cover.bets < THIN_BETS]  # The worst are first.
    names = [] if ask.table else lobby.table_names(reader, "", sys.maxsize)
    suspect = [found for found in map(dice_at, names) if found.verdict == "suspect"]
    shortfall, decided = attrgetter("shortfall"), attrgetter("decided")
    moved = [ask.table] if ask.table else vault_history.tables_moved(reader, period)
    corrected = vault_history.adjusted_by_table(reader, ask.table, period)
    corrections = vault_history.latest_adjustments(reader, ask.table, period, MAX_CORRECTIONS_CHECKED)
    return _template(ask.tz, currency).render(
        currency=currency,
        risks=risks[:MOST_TABLES],
        risk_count=len(risks),
        streaks=sorted(beyond, key=lambda streak: (not streak.player, -abs(streak.gain))),
        now=now,
        table=ask.table,
        period=show_period(start or None, None if end == END_OF_TIME else end, ask.tz),
        zone=zone_name(ask.tz),
        total=next(groups()),
        results=_results(list(groups("day"))),
        busts=nlargest(MOST_FINDINGS, filter(shortfall, tables), key=shortfall),
        unusual=[(group, _mostly_at(reader, ask, group)) for group in unusual if _lasts(reader, ask, group)],
        suspect=suspect[:MOST_FINDINGS] or ([dice] if dice.verdict == "suspect" else []),
        corrected=nlargest(MOST_FINDINGS, corrected, key=lambda one: abs(one[2])),
        flagged=[made for made in corrections if not made.staked or made.in_round > 1][:MOST_FINDINGS],
        vaults=list(_vault_charts(store, reader, _ranked(moved, tables, risks), period, ask.tz)),
        vault_count=len(moved),
        kinds=nlargest(MOST_KINDS, kinds, key=decided),
        tables=nlargest(MOST_TABLES, tables, key=decided),
        table_count=len(tables),
        event_at=lambda table, version: decode_event(store.read(table_stream(table), version - 1, 1)[0]),
        vault_of=partial(vault, reader, ask),
        dice_at=dice_at,
        labels_of=partial(lobby.labels_of, reader),
        dice=dice,
        faces_chart=charts.count_chart(1, dice.faces.counts, [1] * 6, 300) if dice.rolls else None,
        totals_chart=charts.count_chart(2, dice.totals.counts, dice_health.WAYS, 420) if dice.rolls else None,
        residuals=list(_residuals(dice.pairs.counts)),
        bands=["–".join(map(str, sorted({band[0], band[-1]}))) for band in dice_health.BANDS],
        winners=nsmallest(MOST_PLAYERS, (p for p in groups("player") if p.house < 0), key=lambda p: p.house),
        adjustments=corrections[:MOST_ADJUSTMENTS],
    )


def _results(days: list[Figures]) -> list[dict[str, object]]:
    """A line for each day, or for each month."""
    lines: dict[str, Counter[str]] = defaultdict(Counter)
    for day in days:
        name = str(day.day)[: 7 if len(days) > MOST_DAYS else 10]
        lines[name].update(decided=day.decided, expected=day.expected, total=day.total)
    return [{"name": name, **sums} for name, sums in lines.items()]


def _lasts(reader: Reader, ask: AskStats, group: Figures) -> bool:
    """Whether the hold is still unusual without its most extreme day. One lucky long shot is not."""
    days = every_group(reader, ask, "day", table=group.table or ask.table, kind=group.kind)
    rest = sorted(days, key=lambda day: abs(day.house - day.expected))[:-1]
    deviation = hypot(*(day.deviation for day in rest))
    return deviation > 0 and wording.is_unusual(sum(day.house - day.expected for day in rest) / deviation)


def _mostly_at(reader: Reader, ask: AskStats, group: Figures) -> str | None:
    """The table that adds most to a kind's distance from what was expected."""
    if group.table:
        return None
    parts = every_group(reader, ask, "table", kind=group.kind)
    return max(parts, key=lambda part: (part.house - part.expected) * (group.z or 0)).table


def _ranked(moved: list[str], tables: list[Figures], risks: list[lobby.Cover]) -> list[str]:
    """Those at risk come first, then those that went bust, and then the busiest."""
    rank = {figures.table: (figures.shortfall > 0, figures.decided) for figures in tables}
    danger = {risk.table: len(risks) - index for index, risk in enumerate(risks)}
    return nlargest(MOST_TABLES, moved, key=lambda name: (danger.get(name, 0), rank.get(name, (False, 0))))


def _vault_charts(
    store: EventStore, reader: Reader, shown: list[str], period: vault_history.Period, tz: str
) -> Iterator[dict[str, object]]:
    found = vault_history.histories(reader, shown, period) if shown else {}
    for name in filter(found.get, shown):
        points = found[name]
        low = _lowest(store, reader, name, *period) or Low(points[0].balance, points[0].minute)
        step = next((point for point in reversed(points) if point.minute <= low.at), points[0])
        svg = charts.vault_chart([replace(step, balance=low.balance), *points], tz, store.identity().currency)
        yield {"table": name, "last": points[-1], "lowest": low, "svg": svg}


def _residuals(pairs: list[list[int]]) -> Iterator[list[float]]:
    """About how many standard deviations each count is from what unrelated rolls would give."""
    columns = [sum(column) for column in zip(*pairs, strict=True)]
    for row in pairs:
        means = (sum(row) * column / (sum(columns) or 1) for column in columns)
        yield [(count - mean) / mean**0.5 if mean else 0 for count, mean in zip(row, means, strict=True)]


def _template(tz: str, currency: Currency | None) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    environment.filters |= {
        "amount": "{:,}".format,
        "money": partial(show_money, currency=currency),
        "counted": lambda number, thing: f"{number:,} {thing}{'' if number == 1 else 's'}",
        "percent": wording.percent,
        "z": wording.z_score,
        "p": wording.p_value,
        "signed": partial(show_money, currency=currency, signed=True),
        "time": lambda at: show_time(at, tz),
    }
    environment.tests["unusual"] = wording.is_unusual
    environment.globals |= {"THIN_BETS": THIN_BETS, "SUSPECT_BELOW": dice_health.SUSPECT_BELOW}
    return environment.get_template("report.html")


def _lowest(store: EventStore, reader: Reader, table: str, start: Time, end: Time) -> Low | None:
    """At any moment of the period, however soon it was refilled. None if nothing moved the vault."""
    sql = "SELECT block, day, change, outflow, busts FROM vault_blocks WHERE table_name = ? ORDER BY 1, 2"
    balance, openings, floors = 0, dict[int, int](), dict[int, int]()
    in_period = set()
    for block, day, change, outflow, busts in reader.select(sql, table):
        floors[block] = floors.get(block, openings.setdefault(block, balance)) - int(outflow)
        balance += int(change)
        if start[:10] <= day <= end[:10]:
            in_period.add((not busts, block))
    low = None
    for count, (_, block) in enumerate(sorted(in_period, key=lambda one: (one[0], floors[one[1]]))):
        if low and max(0, floors[block]) >= low.balance:
            continue
        if low and count >= MOST_BLOCKS_READ:
            return Low(low.balance, low.at, exact=False)
        for found in _balances(store, table, block, openings[block]):
            if start <= found.at < end and (low is None or found.balance < low.balance):
                low = found
    return low


def _balances(store: EventStore, table: str, block: int, balance: int) -> Iterator[Low]:
    first, past = max(1, block << BLOCK_BITS), block + 1 << BLOCK_BITS
    for event in map(decode_event, store.read(table_stream(table), first - 1, past - first)):
        for posting in postings(event):
            if event.version > 2:  # Before its first funding, there was no vault.
                yield Low(balance, event.at)
            balance += posting.vault
            yield Low(balance, event.at)
