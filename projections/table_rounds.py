"""A table's rounds, with all of their players' amounts together. It reads the other round models' rows."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from ..domain.clock import Time
from ..domain.events import EndReason
from ..domain.table.state import unknown_table
from .meanings import (
    Adjusted,
    CarriedIn,
    CarriedOut,
    NewestFirst,
    NextPage,
    Paid,
    Rolls,
    RoundNumber,
    StartedAt,
    TableName,
    Wagered,
)
from .model import Reader
from .requests import AskPeriod, bad_cursor, number_in, page


class AskTableRounds(AskPeriod, frozen=True):
    newest_first: NewestFirst = False


class TableRound(Struct, frozen=True):
    """One round of a table. The amounts are those of all its players together."""

    table: TableName
    round: RoundNumber
    player: Annotated[str | None, Meta(description="Whose round it is; null at a shared table.")]
    started_at: StartedAt
    ended_at: Annotated[Time | None, Meta(description="When it ended; null while it is open.")]
    reason: Annotated[EndReason | None, Meta(description="Why it ended; null while it is open.")]
    rolls: Rolls
    players: Annotated[int, Meta(description="How many players had a stake in it, or a correction.")]
    wagered: Wagered
    paid: Paid
    net: Annotated[int, Meta(description="The players' gain from settled bets. The vault's is the opposite.")]
    adjusted: Adjusted
    carried_in: CarriedIn
    carried_out: CarriedOut


class TableRounds(Struct, frozen=True):
    """The rounds that started at a table in a period."""

    rounds: Annotated[list[TableRound], Meta(description="Oldest first, unless you ask otherwise.")]
    next: NextPage


def table_rounds(reader: Reader, ask: AskTableRounds, table: str) -> TableRounds:
    conditions, params = "table_name = ? AND started_at >= ? AND started_at < ?", [table, *ask.period()]
    cursor: tuple[object, ...] = ()
    if ask.after is not None:
        started_at, slash, number = ask.after.partition("/")
        if not slash:
            raise bad_cursor()
        conditions += f" AND (started_at, round) {'<' if ask.newest_first else '>'} (?, ?)"
        cursor = started_at, number_in(number)
    way = "DESC" if ask.newest_first else "ASC"
    rows = reader.select(
        f"""SELECT r.round, r.player, started_at, ended_at, reason, rolls, count(p.player),
                   big_sum(wagered), big_sum(paid), big_sum(net), big_sum(adjusted), big_sum(carried_in)
            FROM (SELECT * FROM rounds WHERE {conditions} ORDER BY started_at {way}, round {way} LIMIT ?) r
            LEFT JOIN player_rounds p ON p.table_name = r.table_name AND p.round = r.round
            GROUP BY 1, 2, 3, 4, 5, 6 ORDER BY started_at {way}, r.round {way}""",
        *(*params, *cursor, ask.limit + 1),
    )
    if not rows and not reader.select("SELECT 1 FROM clocks WHERE table_name = ?", table):
        raise unknown_table(table)
    found = []
    for row in rows:
        wagered, paid, net, adjusted, carried_in = (amount or 0 for amount in row[7:])
        carried_out = net - paid + wagered + carried_in
        fields: tuple[Any, ...] = *row[:7], wagered, paid, net, adjusted, carried_in, carried_out
        found.append(TableRound(table, *fields))
    return TableRounds(*page(found, ask.limit, lambda last: f"{last.started_at}/{last.round}"))
