"""Each player's amounts in each round, listed by player or by table: where a dispute starts."""

from collections.abc import Iterable
from typing import Annotated, Any, Final

from msgspec import Struct

from ..domain import events as ev
from ..domain.account.state import unknown_player
from ..domain.clock import Time
from ..domain.commands import Name
from ..domain.meanings import Round, TableName, means
from ..domain.table.state import unknown_table
from .model import Batch, First, Key, Query, Reader, ReadModel, Row, Total
from .requests import Adjusted, AskHistory, Keyset, Net, NextPage, Paid, Rolls, StartedAt, Wagered, page

CarriedIn = Annotated[int, means("Stakes and commission that came from the round before.")]
CarriedOut = Annotated[
    int,
    means(
        "Stakes and commission that went on to the next round, or are still riding. "
        "`net` is `paid` − `wagered` − `carried_in` + `carried_out`."
    ),
]


class PlayerRoundRow(Row):
    relation = "player_rounds"
    indexes = ("(player, joined_at, table_name, round)",)
    # Keyed by round first, so that a batch writes to few pages.
    table_name: Key[str]
    round: Key[int]
    player: Key[str]
    joined_at: First[str]
    wagered: Total = 0
    paid: Total = 0
    net: Total = 0
    adjusted: Total = 0
    carried_in: Total = 0


def fold(batch: Batch) -> Iterable[Row]:
    rows: dict[tuple[str, int, str], PlayerRoundRow] = {}
    for started in batch.of(ev.RoundStarted):
        for bet in started.carried:
            key = started.table, started.round, bet.player
            row = rows.get(key) or rows.setdefault(key, PlayerRoundRow(*key, started.at))
            row.carried_in += bet.stake + bet.fee
    for flow in batch.flows:
        if flow.round:
            key = flow.table, flow.round, flow.player
            row = rows.get(key) or rows.setdefault(key, PlayerRoundRow(*key, flow.at))
            row.wagered += flow.wagered
            row.paid += flow.paid
            row.net += flow.net
            row.adjusted += flow.adjusted
    return rows.values()


class AskRounds(AskHistory, frozen=True):
    open: Annotated[bool | None, means("Only the open rounds (true), or only the ended ones (false).")] = None
    table: Annotated[Name | None, means("Only this table's.")] = None


class PlayerRound(Struct, frozen=True):
    """`at` is when the player first had a stake in the round. The amounts are the player's own."""

    table: TableName
    round: Round
    at: Annotated[Time, means("When the player first had a stake in it.")]
    started_at: StartedAt
    ended_at: Annotated[Time | None, means("When it ended; null while it is open.")]
    reason: Annotated[ev.EndReason | None, means("Why it ended; null while it is open.")]
    rolls: Rolls
    wagered: Wagered
    paid: Paid
    net: Net
    adjusted: Adjusted
    carried_in: CarriedIn = 0
    carried_out: CarriedOut = 0


class PlayerRounds(Struct, frozen=True):
    """The rounds that a player had a stake in."""

    rounds: Annotated[list[PlayerRound], means("Oldest first, unless you ask otherwise.")]
    next: NextPage


def rounds(reader: Reader, ask: AskRounds, player: str) -> PlayerRounds:
    keyset = Keyset(("p.joined_at", "p.table_name", "p.round"), ask.after, reverse=ask.newest_first)
    conditions = ["p.joined_at >= ?", "p.joined_at < ?", keyset.condition]
    params = [*ask.period(), *keyset.params]
    if ask.table is not None:
        conditions.append("p.table_name || '' = ?")  # Not by the key: the player has fewer rounds.
        params.append(ask.table)
    if ask.open is False:
        conditions.append("r.ended_at IS NOT NULL")
    rows = reader.select(
        f"""{_OPEN if ask.open else ""}
            SELECT p.table_name, p.round, p.joined_at, r.started_at, r.ended_at, r.reason, r.rolls,
                   p.wagered, p.paid, p.net, p.adjusted, p.carried_in
            FROM {"in_play" if ask.open else "player_rounds"} p
            JOIN rounds r ON r.table_name = p.table_name AND r.round = p.round
            WHERE p.player = ? AND {" AND ".join(conditions)} ORDER BY {keyset.order} LIMIT ?""",
        *[player] * (3 if ask.open else 1),
        *params,
        ask.limit + 1,
    )
    if not rows and not reader.select("SELECT 1 FROM bankrolls WHERE player = ?", player):
        raise unknown_player(player)
    found = [PlayerRound(*_with_carried_out(row)) for row in rows]
    return PlayerRounds(*page(found, ask.limit, lambda last: f"{last.at}/{last.table}/{last.round}"))


def _with_carried_out(row: tuple[Any, ...]) -> tuple[Any, ...]:
    """The row ends in five amounts, which are NULL for a round with no player."""
    wagered, paid, net, adjusted, carried_in = (amount or 0 for amount in row[-5:])
    return *row[:-5], wagered, paid, net, adjusted, carried_in, net - paid + wagered + carried_in


# Start from the open rounds that are the player's own or shared, so that the player's history is not read.
# Only the primary key can serve the join: "|| ''" hides the player from the other index.
_OPEN: Final = """WITH in_play AS MATERIALIZED (
    SELECT p.* FROM (
        SELECT table_name, round FROM rounds WHERE ended_at IS NULL AND player = ?
        UNION ALL SELECT table_name, round FROM rounds WHERE ended_at IS NULL AND player IS NULL
    ) r CROSS JOIN player_rounds p
    WHERE p.table_name = r.table_name AND p.round = r.round AND p.player || '' = ?
)"""


class TableRound(Struct, frozen=True):
    """One round of a table. The amounts are those of all its players together."""

    table: TableName
    round: Round
    player: Annotated[str | None, means("Whose round it is; null at a shared table.")]
    started_at: StartedAt
    ended_at: Annotated[Time | None, means("When it ended; null while it is open.")]
    reason: Annotated[ev.EndReason | None, means("Why it ended; null while it is open.")]
    rolls: Rolls
    players: Annotated[int, means("How many players had a stake in it, or a correction.")]
    wagered: Wagered
    paid: Paid
    net: Annotated[int, means("The players' gain from settled bets. The vault's is the opposite.")]
    adjusted: Adjusted
    carried_in: CarriedIn
    carried_out: CarriedOut


class TableRounds(Struct, frozen=True):
    """The rounds that started at a table in a period."""

    rounds: Annotated[list[TableRound], means("Oldest first, unless you ask otherwise.")]
    next: NextPage


def table_rounds(reader: Reader, ask: AskHistory, table: str) -> TableRounds:
    keyset = Keyset(("r.started_at", "r.round"), ask.after, reverse=ask.newest_first)
    rows = reader.select(
        f"""SELECT r.round, r.player, started_at, ended_at, reason, rolls, count(p.player),
                   big_sum(wagered), big_sum(paid), big_sum(net), big_sum(adjusted), big_sum(carried_in)
            FROM (SELECT * FROM rounds r WHERE table_name = ? AND started_at >= ? AND started_at < ?
                  AND {keyset.condition} ORDER BY {keyset.order} LIMIT ?) r
            LEFT JOIN player_rounds p ON p.table_name = r.table_name AND p.round = r.round
            GROUP BY 1, 2, 3, 4, 5, 6 ORDER BY {keyset.order}""",
        *(table, *ask.period(), *keyset.params, ask.limit + 1),
    )
    if not rows and not reader.select("SELECT 1 FROM clocks WHERE table_name = ?", table):
        raise unknown_table(table)
    found = [TableRound(table, *_with_carried_out(row)) for row in rows]
    return TableRounds(*page(found, ask.limit, lambda last: f"{last.started_at}/{last.round}"))


QUERIES = (
    Query("rounds", ("player",), AskRounds, PlayerRounds, rounds, also_reads=("rounds", "bankroll")),
    Query("table_rounds", ("table",), AskHistory, TableRounds, table_rounds, also_reads=("rounds",)),
)
MODEL = ReadModel("player_rounds", 2, (PlayerRoundRow,), fold, QUERIES)
