"""The house's result by day, table, kind of bet and player, beside what the exact edges predict.

Bets that one roll decides are not independent: sixteen pass line bets are one big bet. So within a roll
standard deviations are added, as if its bets moved together, and only across rolls are variances added.
How much moves together depends on what a query lumps together, so a row keeps one variance for each case.
"""

from collections.abc import Iterable
from fractions import Fraction
from math import sqrt
from typing import Annotated, Any, Final, Literal

from msgspec import Meta, Struct, field

from ..domain import events as ev
from ..domain.commands import Name
from .days import days_of, within
from .expectation import SCALE, Pricing, expected_result, pricing_of
from .meanings import Adjusted, NextPage
from .model import Batch, Key, Query, Reader, ReadModel, Row, Total
from .requests import AskPeriod, bad_cursor, page

_NO_KIND: Final = ""  # An adjustment is about no bet.
_EVERYONE: Final = ""


class PlayerStatsRow(Row):
    relation = "player_stats"
    indexes = ("(player, day)",)
    day: Key[str]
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


class TableStatsRow(PlayerStatsRow):
    """All players together: far fewer rows to read."""

    relation = "table_stats"
    indexes = ()  # type: ignore[assignment]


_Decided = tuple[PlayerStatsRow, TableStatsRow, int]  # A bet's two rows, and its standard deviation.


class _Rows(dict[tuple[str, str, str, str], tuple[PlayerStatsRow, TableStatsRow, Pricing]]):
    """By day, table, player and kind: the player's row, the table's, and the table's rules."""

    def __init__(self, batch: Batch) -> None:
        self._rules_of = batch.rules_of
        self._tables: dict[tuple[str, str, str], tuple[TableStatsRow, Pricing]] = {}

    def __missing__(self, key: tuple[str, str, str, str]) -> tuple[PlayerStatsRow, TableStatsRow, Pricing]:
        day, table, _, kind = key
        shared = self._tables.get((day, table, kind))
        if shared is None:
            shared = TableStatsRow(day, table, _EVERYONE, kind), pricing_of(self._rules_of(table))
            self._tables[day, table, kind] = shared
        found = self[key] = PlayerStatsRow(*key), shared[0], shared[1]
        return found

    def changes(self) -> Iterable[Row]:
        for own, table, _ in self.values():
            table.bets += own.bets
            table.decided += own.decided
            table.house += own.house
            table.expected += own.expected
            table.forfeited += own.forfeited
            table.expired += own.expired
            table.shortfall += own.shortfall
            table.adjusted += own.adjusted
            yield own
        yield from (table for table, _ in self._tables.values())


def fold(batch: Batch) -> Iterable[Row]:
    rows = _Rows(batch)
    roll: list[_Decided] = []
    forfeits: list[tuple[PlayerStatsRow, ev.BetSettled]] = []
    for event in batch.events:
        if type(event) not in _READ:
            continue
        if type(event) is ev.BetSettled:
            if event.outcome == "returned":
                continue
            own, table, pricing = rows[event.at[:10], event.table, event.player, event.kind]
            if event.outcome == "forfeited":
                own.forfeited -= event.net
                forfeits.append((own, event))
                continue
            mean, deviation = expected_result(pricing, event)
            shortfall = event.due - event.payout
            own.bets += 1
            own.decided += event.stake
            own.house -= event.net + shortfall
            own.shortfall += shortfall
            own.expected += mean
            roll.append((own, table, deviation))
        elif type(event) is ev.DiceRolled:
            if roll:
                _add_variances(roll)
                roll = []
        elif type(event) is ev.RoundExpired:
            for own, lost in forfeits:
                if (lost.table, lost.round) == (event.table, event.round):
                    own.expired -= lost.net
            forfeits = []
        elif type(event) is ev.PayoutAdjusted:
            rows[event.at[:10], event.table, event.player, _NO_KIND][0].adjusted += event.amount
    _add_variances(roll)
    return rows.changes()


_READ: Final = frozenset({ev.BetSettled, ev.DiceRolled, ev.RoundExpired, ev.PayoutAdjusted})


def _add_variances(roll: list[_Decided]) -> None:
    """A group's variance is the square of its summed deviations; each bet adds its own share of that."""
    if len(roll) == 1:
        own, table, deviation = roll[0]
        variance = deviation * deviation
        own.variance += variance
        own.joint_variance += variance
        table.variance += variance
        table.joint_variance += variance
        return
    everything = 0
    by_player: dict[str, int] = {}
    by_kind: dict[str, int] = {}
    by_both: dict[int, int] = {}
    for own, _, deviation in roll:
        everything += deviation
        by_player[own.player] = by_player.get(own.player, 0) + deviation
        by_kind[own.kind] = by_kind.get(own.kind, 0) + deviation
        by_both[id(own)] = by_both.get(id(own), 0) + deviation
    for own, table, deviation in roll:
        own.variance += deviation * by_both[id(own)]
        own.joint_variance += deviation * by_player[own.player]
        table.variance += deviation * by_kind[own.kind]
        table.joint_variance += deviation * everything


Grouping = Literal["table", "kind", "player", "day"]
_COLUMNS: Final = {"table": "table_name", "kind": "kind", "player": "player", "day": "day"}
_SUMS: Final = ("bets", "decided", "house", "expected", "forfeited", "expired", "shortfall", "adjusted")


class AskStats(AskPeriod, frozen=True):
    by: Annotated[
        tuple[Grouping, ...],
        Meta(max_length=4, description="What to group by. With nothing, there is one row for all."),
    ] = ()
    table: Annotated[Name | None, Meta(description="Only this table.")] = None
    kind: Annotated[Name | None, Meta(description="Only this kind of bet.")] = None
    player: Annotated[Name | None, Meta(description="Only this player.")] = None


class Figures(Struct, frozen=True, kw_only=True):
    """One group's play."""

    table: Annotated[str | None, Meta(description="Null unless it is in `by`.")] = None
    kind: Annotated[str | None, Meta(description="Null unless it is in `by`.")] = None
    player: Annotated[str | None, Meta(description="Null unless it is in `by`.")] = None
    day: Annotated[str | None, Meta(description="The UTC date. Null unless it is in `by`.")] = None
    bets: Annotated[int, Meta(description="How many bets were won, lost or pushed.")]
    decided: Annotated[int, Meta(description="The sum of their stakes.")]
    house: Annotated[int, Meta(description="The house's result on them, had every win been paid in full.")]
    expected: Annotated[int, Meta(description="The result that the rules predict for those bets.")]
    deviation: Annotated[int, Meta(description="The standard deviation of that result.")]
    hold: Annotated[
        float | None,
        Meta(description="The house's result as a share of what was decided; null if nothing was."),
    ]
    expected_hold: Annotated[float | None, Meta(description="The hold that the rules predict.")]
    z: Annotated[float | None, Meta(description="How many standard deviations `house` is above `expected`.")]
    forfeited: Annotated[int, Meta(description="What the house gained from forfeited bets.")]
    expired: Annotated[int, Meta(description="The part of that which was lost to the clock.")]
    shortfall: Annotated[int, Meta(description="What busts left unpaid.")]
    adjusted: Adjusted
    total: Annotated[int, Meta(description="The house's result with forfeits, shortfalls and corrections.")]


class Stats(Struct, frozen=True):
    """The house's result against the exact edges. `from` and `to` are the period, widened to whole days."""

    rows: Annotated[list[Figures], Meta(description="One for each group.")]
    next: NextPage
    start: Annotated[
        str | None, Meta(description="The first day counted; null if the period has no start.")
    ] = field(name="from")
    end: Annotated[
        str | None, Meta(description="The end of the period, widened to a whole day; null if it has none.")
    ] = field(name="to")


def stats(reader: Reader, ask: AskStats) -> Stats:
    by = list(dict.fromkeys(ask.by))
    keys = [_COLUMNS[name] for name in by]
    days = days_of(ask)
    conditions, params = within(days, table_name=ask.table, kind=ask.kind, player=ask.player)
    if ask.after is not None:
        if len(cursor := ask.after.split("/")[1:]) != len(keys) or not keys:
            raise bad_cursor()
        conditions += f" AND ({', '.join(keys)}) > ({', '.join('?' * len(keys))})"
        params += cursor
    relation = "player_stats" if ask.player or "player" in by else "table_stats"
    variance = "variance" if ask.kind or "kind" in by else "joint_variance"
    columns = [*keys, *(f"big_sum({column})" for column in (*_SUMS, variance))]
    grouping = f"GROUP BY {', '.join(keys)} ORDER BY {', '.join(keys)}" if keys else ""
    sql = f"SELECT {', '.join(columns)} FROM {relation} WHERE {conditions} {grouping} LIMIT ?"
    found = reader.select(sql, *params, ask.limit + 1)
    rows, following = page(found, ask.limit, lambda last: "/" + "/".join(last[: len(keys)]))
    return Stats([_figures(by, row) for row in rows], following, *days)


def _figures(by: list[Grouping], row: tuple[Any, ...]) -> Figures:
    sums = (value or 0 for value in row[len(by) :])
    bets, decided, house, expected, forfeited, expired, shortfall, adjusted, variance = sums
    deviation = sqrt(variance / SCALE)
    return Figures(
        **{name: value or None for name, value in zip(by, row, strict=False)},
        bets=bets,
        decided=decided,
        house=house,
        expected=round(Fraction(expected, SCALE)),
        deviation=round(deviation),
        hold=house / decided if decided else None,
        expected_hold=expected / (SCALE * decided) if decided else None,
        z=round((house * SCALE - expected) / SCALE / deviation, 3) if variance else None,
        forfeited=forfeited,
        expired=expired,
        shortfall=shortfall,
        adjusted=adjusted,
        total=house + forfeited + shortfall - adjusted,
    )


MODEL = ReadModel(
    "stats", 1, (PlayerStatsRow, TableStatsRow), fold, (Query("stats", (), AskStats, Stats, stats),)
)
