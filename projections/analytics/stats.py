"""The house's result by day, table, kind of bet and player, beside what the exact edges predict.

Bets that one roll decides are not independent: sixteen pass line bets are one big bet. So within a roll
standard deviations are added, as if its bets moved together, and only across rolls are variances added.
How much moves together depends on what a query lumps together, so a row keeps one variance for each case.
"""

from collections.abc import Iterable
from difflib import get_close_matches
from fractions import Fraction
from functools import lru_cache
from math import isqrt, sqrt
from typing import Annotated, Any, Final, Literal

from msgspec import Meta, Struct, field

from ...domain import events as ev
from ...domain.bets.edges import expectation
from ...domain.bets.payouts import commission
from ...domain.commands import Name
from ...domain.dice import Dice
from ...domain.errors import Refusal
from ...domain.events import BetSettled
from ...domain.meanings import means
from ...domain.rulebooks.rules import STANDARD_KINDS, Rules
from ..model import Batch, Changes, Key, Query, Reader, ReadModel, Row, Total
from ..requests import Adjusted, AskPeriod, CountedFrom, CountedTo, NextPage, bad_cursor, page, zone_of
from . import slots

Grouping = Literal["table", "kind", "player", "day"]
_COLUMNS: Final = {"table": "table_name", "kind": "kind", "player": "player", "day": "day"}
_SUMS: Final = ("bets", "decided", "house", "expected", "forfeited", "expired", "shortfall", "adjusted")
_NO_KIND: Final = ""  # A correction is about no bet.
_EVERYONE: Final = ""
# What the house expects is kept in fixed point, so that sums do not depend on their order.
DEVIATION_SCALE: Final = 1000
SCALE: Final = DEVIATION_SCALE**2  # Of means and variances.
MAX_PRICED: Final = 32_768


class PlayerFiguresRow(Row):
    """By quarter only: a player plays in few of a day's quarters."""

    relation = "player_stats"
    indexes = ("(player, slot)",)
    slot: Key[str]
    table_name: Key[str]
    player: Key[str]
    kind: Key[str]
    bets: Total = 0
    decided: Total = 0
    house: Total = 0
    expected: Total = 0
    forfeited: Total = 0
    expired: Total = 0
    shortfall: Total = 0
    adjusted: Total = 0
    variance: Total = 0  # Of this kind by itself.
    joint_variance: Total = 0  # This kind's share of the variance of all kinds together.


class TableFiguresRow(PlayerFiguresRow):
    """All players together, by quarter and by day: far fewer rows to read."""

    relation = "table_stats"
    indexes = ()  # type: ignore[assignment]


class KindRow(Row):
    """A kind of bet that some table offers."""

    relation = "kinds"
    kind: Key[str]


def fold(batch: Batch) -> Iterable[Row]:
    players, tables, days = Changes(PlayerFiguresRow), Changes(TableFiguresRow), Changes(TableFiguresRow)
    roll: list[tuple[PlayerFiguresRow, int]] = []  # Each decided bet's row, and its standard deviation.
    forfeits: list[tuple[PlayerFiguresRow, ev.BetSettled]] = []
    for event in batch.of(ev.BetSettled, ev.DiceRolled, ev.RoundExpired):
        if type(event) is ev.BetSettled and event.outcome != "returned":
            row = players[slots.quarter_of(event.at), event.table, event.player, event.kind]
            if event.outcome == "forfeited":
                row.forfeited -= event.net
                forfeits.append((row, event))
                continue
            mean, deviation = expected_result(batch.rules_of(event.table), event)
            shortfall = event.due - event.payout
            row.bets += 1
            row.decided += event.stake
            row.house -= event.net + shortfall
            row.shortfall += shortfall
            row.expected += mean
            roll.append((row, deviation))
        elif roll and type(event) is ev.DiceRolled:
            _add_variances(roll, tables)
            roll = []
        elif type(event) is ev.RoundExpired:
            for row, lost in forfeits:
                if (lost.table, lost.round) == (event.table, event.round):
                    row.expired -= lost.net
            forfeits = []
    _add_variances(roll, tables)
    for made in batch.of(ev.PayoutAdjusted):
        players[slots.quarter_of(made.at), made.table, made.player, _NO_KIND].adjusted += made.amount
    for row in players.values():
        slots.add(tables[row.slot, row.table_name, _EVERYONE, row.kind], row, _SUMS)
    for row in tables.values():
        day = days[slots.day_of(row.slot), row.table_name, _EVERYONE, row.kind]
        slots.add(day, row, (*_SUMS, "variance", "joint_variance"))
    kinds = {kind for opened in batch.of(ev.TableOpened) for kind in opened.rules.bets}
    return [*players.values(), *tables.values(), *days.values(), *map(KindRow, kinds)]


def expected_result(rules: Rules, bet: BetSettled) -> tuple[int, int]:
    """The mean of the house's result (in SCALE) and its standard deviation (in DEVIATION_SCALE)."""
    held = bet.payout - bet.stake - bet.net if bet.fee and not bet.stays else 0
    return _expected_result(rules, bet.kind, bet.number or bet.point, bet.dice, bet.stake, bet.put, held)


@lru_cache(maxsize=MAX_PRICED)
def _expected_result(
    rules: Rules, kind: str, number: int | None, dice: Dice | None, stake: int, put: int, held: int
) -> tuple[int, int]:
    """`number` is the bet's own or the point that it rode on, and `held` the commission paid to place it."""
    rule = rules.bets[kind]
    # A line bet is worth what it was on its come-out, wherever it went from there; only put money is not.
    parts = [(None, stake - put), (number, put)] if rule.way.has_come_out else [(number, stake)]
    mean, deviation = Fraction(0), 0
    for on, amount in parts:
        if amount:
            gain, variance = expectation(rules, (kind, on, dice), amount)
            mean -= gain
            deviation += isqrt(variance.numerator * SCALE // variance.denominator)
    if held:  # Each raise rounds its own commission up.
        mean += held - commission(rule, stake, number)
    return round(mean * SCALE), deviation


def _add_variances(roll: list[tuple[PlayerFiguresRow, int]], tables: Changes[TableFiguresRow]) -> None:
    """A group's variance is the square of its summed deviations; each bet adds its own share of that."""
    everything = 0
    by_player: dict[str, int] = {}
    by_kind: dict[str, int] = {}
    by_both: dict[int, int] = {}
    for row, deviation in roll:
        everything += deviation
        by_player[row.player] = by_player.get(row.player, 0) + deviation
        by_kind[row.kind] = by_kind.get(row.kind, 0) + deviation
        by_both[id(row)] = by_both.get(id(row), 0) + deviation
    for row, deviation in roll:
        table = tables[row.slot, row.table_name, _EVERYONE, row.kind]
        row.variance += deviation * by_both[id(row)]
        row.joint_variance += deviation * by_player[row.player]
        table.variance += deviation * by_kind[row.kind]
        table.joint_variance += deviation * everything


class AskStats(AskPeriod, frozen=True):
    by: Annotated[
        tuple[Grouping, ...],
        Meta(max_length=4, description="What to group by. With nothing, there is one row for all."),
    ] = ()
    table: Annotated[Name | None, means("Only this table.")] = None
    kind: Annotated[Name | None, means("Only this kind of bet.")] = None
    player: Annotated[Name | None, means("Only this player.")] = None


class Figures(Struct, frozen=True, kw_only=True):
    """One group's play."""

    table: Annotated[str | None, means("Null unless it is in `by`.")] = None
    kind: Annotated[str | None, means("Null unless it is in `by`.")] = None
    player: Annotated[str | None, means("Null unless it is in `by`.")] = None
    day: Annotated[str | None, means("The date in `tz`. Null unless it is in `by`.")] = None
    bets: Annotated[int, means("How many bets were won, lost or pushed.")]
    decided: Annotated[int, means("The sum of their stakes.")]
    house: Annotated[int, means("The house's result on them, had every win been paid in full.")]
    expected: Annotated[int, means("The result that the rules predict for those bets.")]
    deviation: Annotated[int, means("The standard deviation of that result.")]
    hold: Annotated[float | None, means("`house` as a share of what was decided; null if nothing was.")]
    expected_hold: Annotated[float | None, means("The hold that the rules predict.")]
    z: Annotated[float | None, means("How many standard deviations `house` is above `expected`.")]
    forfeited: Annotated[int, means("What the house gained from forfeited bets.")]
    expired: Annotated[int, means("The part of that which was lost to the clock.")]
    shortfall: Annotated[int, means("What busts left unpaid.")]
    adjusted: Adjusted
    total: Annotated[int, means("The house's result with forfeits, shortfalls and corrections.")]


class Stats(Struct, frozen=True):
    """The house's result against the exact edges. `from` and `to` are the period that was counted."""

    rows: Annotated[list[Figures], means("One for each group.")]
    next: NextPage
    start: CountedFrom = field(name="from")
    end: CountedTo = field(name="to")


def stats(reader: Reader, ask: AskStats) -> Stats:
    by = list(dict.fromkeys(ask.by))
    keys = [_COLUMNS[name] for name in by]
    if ask.kind:
        _check_kind(reader, ask.kind)
    by_player = bool(ask.player or "player" in by)
    ranges = _ranges(reader, ask, by_player)
    conditions, params = slots.having(table_name=ask.table, kind=ask.kind, player=ask.player)
    if ask.after is not None:
        if len(cursor := ask.after.split("/")[1:]) != len(keys) or not keys:
            raise bad_cursor()
        conditions += f" AND ({', '.join(keys)}) > ({', '.join('?' * len(keys))})"
        params += cursor
    relation = "player_stats" if by_player else "table_stats"
    variance = "variance" if ask.kind or "kind" in by else "joint_variance"
    columns = [*keys, *(f"big_sum({column})" for column in (*_SUMS, variance))]
    grouping = f"GROUP BY {', '.join(keys)} ORDER BY {', '.join(keys)}" if keys else ""
    sql = f"""WITH ranges (day, low, high) AS ({slots.values_of(ranges)})
              SELECT {", ".join(columns)} FROM ranges CROSS JOIN {relation}
              WHERE slot >= low AND slot < high {conditions} {grouping} LIMIT ?"""
    found = reader.select(sql, *params, ask.limit + 1)
    rows, following = page(found, ask.limit, lambda last: "/" + "/".join(last[: len(keys)]))
    return Stats([_figures(by, row) for row in rows], following, *slots.stated(ask))


def _check_kind(reader: Reader, kind: str) -> None:
    """A misspelt kind must not look like no play."""
    kinds = STANDARD_KINDS.union(name for (name,) in reader.select("SELECT kind FROM kinds"))
    if kind not in kinds:
        near = get_close_matches(kind.lower(), kinds, 1)
        advice = f"did you mean {near[0]}?" if near else f"there are {', '.join(sorted(kinds))}"
        raise Refusal("bad_request", f"no table has a kind of bet called {kind}: {advice}")


def _ranges(reader: Reader, ask: AskStats, by_player: bool) -> list[tuple[str, str, str]]:
    """The slots to add up, each under its day in the zone if the days are asked for."""
    start, end = slots.widened(*ask.period())
    parts = [("", start, end)]
    if "day" in ask.by:
        sql = "SELECT DISTINCT slot FROM table_stats WHERE slot >= ? AND slot <= ?"
        played = [day for (day,) in reader.select(sql, start[:10], end[:10])]
        parts = slots.local_days(played, start, end, zone_of(ask.tz)) or parts
    split = slots.quarters if by_player else slots.cover
    return [(day, *span) for day, first, past in parts for span in split(first, past)]


def _figures(by: list[Grouping], row: tuple[Any, ...]) -> Figures:
    *totals, variance = (value or 0 for value in row[len(by) :])
    sums: dict[str, Any] = dict(zip(_SUMS, totals, strict=True))
    group: dict[str, Any] = {name: value or None for name, value in zip(by, row, strict=False)}
    house, decided, expected = sums["house"], sums["decided"], sums.pop("expected")
    deviation = sqrt(variance / SCALE)
    return Figures(
        **group,
        **sums,
        expected=round(Fraction(expected, SCALE)),
        deviation=round(deviation),
        hold=house / decided if decided else None,
        expected_hold=expected / (SCALE * decided) if decided else None,
        z=round((house * SCALE - expected) / SCALE / deviation, 3) if variance else None,
        total=house + sums["forfeited"] + sums["shortfall"] - sums["adjusted"],
    )


QUERY = Query("stats", (), AskStats, Stats, stats)
MODEL = ReadModel("stats", 2, (PlayerFiguresRow, TableFiguresRow, KindRow), fold, (QUERY,))
