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
from .asking import AskPeriod, bad_cursor, page
from .days import days_of, within
from .model import Batch, Key, Query, Reader, ReadModel, Row, Total
from .worth import SCALE, Book, book_of, worth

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


class _Rows(dict[tuple[str, str, str, str], tuple[PlayerStatsRow, TableStatsRow, Book]]):
    """By day, table, player and kind: the player's row, the table's, and the table's rules."""

    def __init__(self, batch: Batch) -> None:
        self._rules_of = batch.rules_of
        self._tables: dict[tuple[str, str, str], tuple[TableStatsRow, Book]] = {}

    def __missing__(self, key: tuple[str, str, str, str]) -> tuple[PlayerStatsRow, TableStatsRow, Book]:
        day, table, _, kind = key
        shared = self._tables.get((day, table, kind))
        if shared is None:
            shared = TableStatsRow(day, table, _EVERYONE, kind), book_of(self._rules_of(table))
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
            own, table, book = rows[event.at[:10], event.table, event.player, event.kind]
            if event.outcome == "forfeited":
                own.forfeited -= event.net
                forfeits.append((own, event))
                continue
            mean, deviation = worth(book, event)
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
    by: Annotated[tuple[Grouping, ...], Meta(max_length=4)] = ()
    table: Name | None = None
    kind: Name | None = None
    player: Name | None = None


class Figures(Struct, frozen=True, kw_only=True):
    """One group's play. Of `table`, `kind`, `player` and `day`, those that are not in `by` are null.

    `house` is the result of the decided bets, paid in full, and `z` how many standard deviations it is above
    `expected`. Apart from play: `forfeited` (of which `expired` to the clock), a bust's `shortfall`, and what
    was `adjusted` in players' favour. `total` is the house's result with all of those.
    """

    table: str | None = None
    kind: str | None = None
    player: str | None = None
    day: str | None = None
    bets: int
    decided: int
    house: int
    expected: int
    deviation: int
    hold: float | None
    expected_hold: float | None
    z: float | None
    forfeited: int
    expired: int
    shortfall: int
    adjusted: int
    total: int


class Stats(Struct, frozen=True):
    """The house's result against the exact edges. `from` and `to` are the period, widened to whole days."""

    rows: list[Figures]
    next: str | None
    start: str | None = field(name="from")
    end: str | None = field(name="to")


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
