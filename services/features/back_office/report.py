"""`craps report`: one HTML page for the operator, with its charts, which needs nothing else."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from heapq import nlargest, nsmallest
from math import hypot
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, Final, NamedTuple

import jinja2
import pygal
from markupsafe import Markup
from msgspec.structs import replace
from pygal.style import Style

from ....domain.clock import Time
from ....domain.postings import postings
from ....projections import lobby
from ....projections.analytics import dice_health, slots, vault_history
from ....projections.analytics.dice_health import AskDice, DiceHealth
from ....projections.analytics.stats import AskStats, Figures, stats
from ....projections.analytics.vault_history import Period, VaultPoint
from ....projections.flows import BLOCK_BITS
from ....projections.model import Reader
from ....projections.requests import END_OF_TIME
from ....projections.vault import vault
from ....projections.zones import zone_named
from ...cli.command import Data, Db, Flag, When
from ...cli.output import say
from ...people.money import Currency, show_money
from ...people.times import show_period, show_time, zone_name
from ...runtime.clock import now
from ...runtime.files import FileKind, opens_with, writing_file
from ...store import EventStore
from ...store.codec import decode_event
from ...store.event_store import table_stream
from . import analytics as wording
from . import luck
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

# Importing pygal adds a finder for its map plug-ins, of a kind that breaks other users of sys.meta_path.
sys.meta_path[:] = [finder for finder in sys.meta_path if type(finder).__module__ != "pygal"]

_FIRST, _SECOND, _PALE = "#14694b", "#c2701d", "#b9c2bd"
_TICKS: Final = 2
_DAY: Final = 24 * 60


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
    beyond = [streak for _, streak in luck.streaks(store, reader, period, ask.table) if streak]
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
        vaults=list(_vaults(store, reader, _ranked(moved, tables, risks), period, ask.tz)),
        vault_count=len(moved),
        kinds=nlargest(MOST_KINDS, kinds, key=decided),
        tables=nlargest(MOST_TABLES, tables, key=decided),
        table_count=len(tables),
        event_at=lambda table, version: decode_event(store.read(table_stream(table), version - 1, 1)[0]),
        vault_of=partial(vault, reader, ask),
        dice_at=dice_at,
        labels_of=partial(lobby.labels_of, reader),
        dice=dice,
        faces_chart=_count_chart(1, dice.faces.counts, [1] * 6, 300) if dice.rolls else None,
        totals_chart=_count_chart(2, dice.totals.counts, dice_health.WAYS, 420) if dice.rolls else None,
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


def _vaults(store: EventStore, reader: Reader, shown: list[str], period: Period, tz: str) -> Iterator[object]:
    found = vault_history.histories(reader, shown, period) if shown else {}
    for name in filter(found.get, shown):
        points = found[name]
        low = _lowest(store, reader, name, *period) or Low(points[0].balance, points[0].minute)
        step = next((point for point in reversed(points) if point.minute <= low.at), points[0])
        svg = _vault_chart([replace(step, balance=low.balance), *points], tz, store.identity().currency)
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


def _config(second_color: str, **more: int) -> Any:
    sizes = dict.fromkeys(("label_font_size", "major_label_font_size"), 11)
    greys = dict.fromkeys(("foreground", "foreground_strong", "foreground_subtle"), "#5d6862")
    clear = dict.fromkeys(("background", "plot_background"), "transparent")
    font, colors = "system-ui, sans-serif", (_FIRST, second_color)
    style = Style(colors=colors, opacity=1, font_family=font, **sizes, **greys, **clear)
    plain = {"js": (), "show_legend": False, "show_dots": False, "truncate_label": -1}
    return pygal.Config(style=style, margin=8, value_formatter=_short, **plain, **more)


def _short(value: float) -> str:
    return f"{value:,.0f}" if value == round(value) else f"{value:,.8f}".rstrip("0").rstrip(".")


def _inline(chart: Any) -> Markup:
    """Without the script that pygal adds for its tooltips. A chart has only numbers, never users' text."""
    root = chart.render_tree()
    for parent in list(root.iter()):
        for child in list(parent):
            if child.tag in ("script", "desc", "title") or not isinstance(child.tag, str):
                parent.remove(child)
    root.set("aria-hidden", "true")  # The text beside a chart gives what it shows.
    return Markup(pygal.etree.etree.tostring(root, encoding="unicode"))


def _vault_chart(points: Sequence[VaultPoint], tz: str, currency: Currency | None) -> Markup:
    """On the vault's own scale, and narrow enough for a phone."""
    points, unit = _thinned(points), 10 ** (currency.decimals if currency else 0)
    times = [datetime.fromisoformat(point.minute).replace(tzinfo=UTC) for point in points]
    if times[0] == times[-1]:  # A line needs two ends.
        points, times = [*points, points[-1]], [*times, times[0] + timedelta(minutes=1)]
    minutes = [(time - times[0]) // timedelta(minutes=1) for time in times]
    span, first = minutes[-1], times[0]
    pattern = "%b %Y" if span > 300 * _DAY else "%d %b" if span >= _TICKS * _DAY else "%d %b %H:%M"
    chart = pygal.XY(_config(_SECOND, width=340, height=170, margin_right=36, max_scale=5))
    ticks = sorted({span * step // _TICKS for step in range(_TICKS + 1)})
    clocks = {tick: (first + timedelta(minutes=tick)).astimezone(zone_named(tz)) for tick in ticks}
    chart.x_labels = [{"value": tick, "label": clock.strftime(pattern)} for tick, clock in clocks.items()]
    chart.add("vault", _steps(minutes, [point.balance / unit for point in points]))
    # A liability that stays far below the vault would press its line flat.
    if 10 * max(point.liability for point in points) >= min(point.balance for point in points):
        chart.add("liability", _steps(minutes, [point.liability / unit for point in points]))
    return _inline(chart)


def _thinned(points: Sequence[VaultPoint]) -> list[VaultPoint]:
    """About two points for each pixel, with every peak and trough kept."""
    size, kept = len(points) // 150 + 1, {*points[:2], points[-1]}
    for start in range(0, len(points), size):
        some = points[start : start + size]
        kept |= {pick(some, key=attrgetter(name)) for pick in (min, max) for name in ("balance", "liability")}
    return sorted(kept, key=attrgetter("minute", "balance"))


def _steps(minutes: list[int], values: list[float]) -> list[tuple[int, float]]:
    """A balance holds until it changes: a slope across a quiet night would be made up."""
    corners = [(minutes[0], values[0])]
    for minute, value in zip(minutes[1:], values[1:], strict=True):
        corners += [(minute, corners[-1][1]), (minute, value)]
    return corners


def _count_chart(first: int, counts: Sequence[int], ways: Sequence[int], width: int) -> Markup:
    """How often each face or total came, from `first` upward, beside how often fair dice give it."""
    chart = pygal.Bar(_config(_PALE, width=width, height=220, max_scale=6))
    chart.x_labels = [str(first + index) for index in range(len(counts))]
    chart.add("thrown", counts)
    chart.add("fair", [sum(counts) * way / sum(ways) for way in ways])
    return _inline(chart)
