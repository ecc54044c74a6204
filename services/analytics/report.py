"""The operator's report: one HTML page that needs nothing else."""

from heapq import nlargest
from pathlib import Path
from typing import Final

import jinja2
from msgspec import Struct
from msgspec.structs import replace

from ...domain.clock import Time
from ...domain.events import TableOpened
from ...projections import dice_health, slots
from ...projections.dice_health import AskDice, DiceHealth
from ...projections.model import Reader
from ...projections.stats import AskStats, Figures
from ...projections.vault import Vault, vault
from ...projections.vault_history import history, latest_adjustments
from ..runtime.files import FileKind, opens_with
from ..store import EventStore
from ..store.event_store import table_stream
from ..store.hash_chain import decode_event
from . import charts
from . import figures as wording
from .direct_queries import dice_by_table, every_group, total_of

MOST_KINDS: Final = 50
MOST_TABLES: Final = 25
MOST_PLAYERS: Final = 10
MOST_ADJUSTMENTS: Final = 10
MOST_FINDINGS: Final = 10  # Of each sort.
REPORT: Final = FileKind("report", opens_with(rb"\s*<!doctype html>.*<title>Craps report: "))


class TableLine(Struct, frozen=True):
    opened: TableOpened
    vault: Vault
    figures: Figures
    dice: DiceHealth


def render(store: EventStore, reader: Reader, ask: AskStats, now: Time) -> str:
    """`ask` gives the period, and the table if the report is about one."""
    days = slots.stated(ask)
    about_dice = AskDice(table=ask.table, start=ask.start, end=ask.end)
    dice = dice_health.dice(reader, about_dice)
    points = history(reader, ask.table, days)
    kinds = [kind for kind in every_group(reader, replace(ask, by=("kind",))) if kind.bets]
    tables = list(every_group(reader, replace(ask, by=("table",))))
    ahead = (player for player in every_group(reader, replace(ask, by=("player",))) if player.house < 0)
    winners = nlargest(MOST_PLAYERS, ahead, key=lambda player: -player.house)
    each_table = () if ask.table else dice_by_table(reader, about_dice)
    unusual = (group for group in (*tables, *kinds, *winners) if wording.is_unusual(group.z))
    return _template().render(
        now=now,
        table=ask.table,
        days=days,
        total=total_of(reader, ask),
        unusual=nlargest(MOST_FINDINGS, unusual, key=lambda group: abs(group.z or 0)),
        suspect=[found for found in (dice, *each_table) if found.verdict == "suspect"][:MOST_FINDINGS],
        last_point=points[-1] if points else None,
        vault_chart=charts.vault_chart(points) if points else None,
        kinds=_busiest(kinds, MOST_KINDS),
        tables=[_line(store, reader, about_dice, figures) for figures in _busiest(tables, MOST_TABLES)],
        table_count=len(tables),
        dice=dice,
        faces_chart=charts.count_chart(1, dice.faces.counts, [1] * 6, 300) if dice.rolls else None,
        totals_chart=charts.count_chart(2, dice.totals.counts, dice_health.WAYS, 420) if dice.rolls else None,
        residuals=_residuals(dice.pairs.counts),
        bands=["–".join(map(str, sorted({band[0], band[-1]}))) for band in dice_health.BANDS],
        winners=winners,
        adjustments=latest_adjustments(reader, ask.table, days, MOST_ADJUSTMENTS),
    )


def _busiest(groups: list[Figures], most: int) -> list[Figures]:
    return nlargest(most, groups, key=lambda group: group.decided)


def _line(store: EventStore, reader: Reader, ask: AskDice, figures: Figures) -> TableLine:
    assert figures.table is not None
    opened = decode_event(store.read(table_stream(figures.table), limit=1)[0])
    assert isinstance(opened, TableOpened)
    dice = dice_health.dice(reader, replace(ask, table=figures.table))
    return TableLine(opened, vault(reader, ask, figures.table), figures, dice)


def _residuals(pairs: list[list[int]]) -> list[list[float]]:
    """About how many standard deviations each count is from what unrelated rolls would give."""
    columns = [sum(column) for column in zip(*pairs, strict=True)]
    expected = [[sum(row) * column / (sum(columns) or 1) for column in columns] for row in pairs]
    return [
        [(count - mean) / mean**0.5 if mean else 0 for count, mean in zip(row, means, strict=True)]
        for row, means in zip(pairs, expected, strict=True)
    ]


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "amount": wording.amount,
        "counted": wording.counted,
        "percent": wording.percent,
        "z": wording.z_score,
        "p": wording.p_value,
    }
    environment.tests["unusual"] = wording.is_unusual
    environment.globals |= {"UNUSUAL_Z": wording.UNUSUAL_Z, "SUSPECT_BELOW": dice_health.SUSPECT_BELOW}
    return environment.get_template("report.html")
