"""Rounds: when each ran, where its events are, and which clocks are about to run out."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Annotated, Any, Final

from msgspec import Struct

from ..domain import events as ev
from ..domain.clock import Time, later
from ..domain.meanings import Deadline, Round, means
from ..domain.table.state import unknown_table
from .model import Appended, Batch, Changes, First, Key, Latest, Query, Reader, ReadModel, Row, Total
from .requests import AskPage, NextPage, Rolls, StartedAt, number_in, page
from .vault import fold_status

_CHUNK_BITS: Final = 14  # Bounds a row of versions, however long a round goes on.
_OF_ROUNDS: Final = [kind for kind in ev.TABLE_EVENTS if hasattr(kind, "round")]


class RoundRow(Row):
    relation = "rounds"
    indexes = (
        "(table_name, started_at, round)",
        "(table_name, deadline, round) WHERE ended_at IS NULL",
        "(deadline, table_name) WHERE ended_at IS NULL",
        "(player) WHERE ended_at IS NULL",
    )
    table_name: Key[str]
    round: Key[int]
    player: First[str] = None
    started_at: First[str] = None
    ended_at: Latest[str] = None
    reason: Latest[str] = None
    rolls: Latest[int] = None
    deadline: Latest[str] = None


class VersionsRow(Row):
    """A solo table's rounds are interleaved in its stream, so a range would not do."""

    relation = "round_versions"
    table_name: Key[str]
    round: Key[int]
    chunk: Key[int]
    versions: Appended = ""


class ClockRow(Row):
    relation = "clocks"
    indexes = ("(table_name) WHERE closed AND open_rounds > 0", "(restarted_to) WHERE restarted_to > ''")
    table_name: Key[str]
    open_rounds: Total = 0
    paused: Latest[bool] = None
    busted: Latest[bool] = None
    closed: Latest[bool] = None
    restarted_to: Latest[str] = None
    stopped_at: Latest[str] = None


class SeatRow(Row):
    """When each seat falls idle, at tables with `unseat_seconds`."""

    relation = "idle_seats"
    indexes = ("(due, table_name) WHERE seated",)
    table_name: Key[str]
    player: Key[str]
    seated: Latest[bool] = None
    stakes: Total = 0
    due: Latest[str] = None


def fold(batch: Batch) -> Iterable[Row]:
    rounds, clocks = Changes(RoundRow), Changes(ClockRow)
    for opened in batch.of(ev.TableOpened):
        clocks[opened.table] = ClockRow(opened.table, 0, False, False, False, restarted_to="", stopped_at="")
    fold_status(batch, clocks)
    for restarted in batch.of(ev.ClockRestarted):
        clock = clocks[restarted.table]
        clock.restarted_to, clock.stopped_at = restarted.deadline, restarted.stopped_at
    for started in batch.of(ev.RoundStarted):
        key = started.table, started.round
        rounds[key] = RoundRow(*key, started.player, started.at, rolls=0, deadline=started.deadline)
        clocks[started.table].open_rounds += 1
    timed: list[Any] = batch.of(ev.DiceRolled, ev.DicePassed, ev.ClockExtended)
    for event in timed:
        if type(event) is ev.DiceRolled:
            row = rounds[event.table, event.round]
            row.rolls, row.deadline = event.roll, event.deadline
        elif event.round and event.deadline:
            rounds[event.table, event.round].deadline = event.deadline
    for ended in batch.of(ev.RoundEnded):
        row = rounds[ended.table, ended.round]
        row.ended_at, row.reason = ended.at, ended.reason
        clocks[ended.table].open_rounds -= 1
    return [*rounds.values(), *clocks.values(), *_versions(batch), *_seats(batch)]


def _versions(batch: Batch) -> Iterable[Row]:
    found: dict[tuple[str, int, int], list[int]] = defaultdict(list)
    for kind in _OF_ROUNDS:
        for event in batch.of(kind):
            if event.round:
                found[event.table, event.round, event.version >> _CHUNK_BITS].append(event.version)
    return [VersionsRow(*key, " " + " ".join(map(str, sorted(some)))) for key, some in found.items()]


def _seats(batch: Batch) -> Iterable[Row]:
    rows = Changes(SeatRow)
    events: list[Any] = batch.of(ev.BetPlaced, ev.BetSettled, ev.PlayerJoined, ev.PlayerLeft)
    rules = {table: batch.rules_of(table) for table in {event.table for event in events}}
    seconds = {table: its.unseat_seconds for table, its in rules.items() if its.shared and its.unseat_seconds}
    for event in events:
        if event.table in seconds:
            row = rows[event.table, event.player]
            row.due = later(event.at, seconds[event.table])
            if type(event) is ev.BetPlaced:
                row.stakes += event.amount
            elif type(event) is ev.BetSettled:
                row.stakes -= 0 if event.stays else event.stake
            else:
                row.seated = type(event) is ev.PlayerJoined
    return rows.values()


def versions_of(
    reader: Reader, table: str, round: int, after: int = 0, limit: int | None = None
) -> list[int]:
    """Where a round's events are in its table's stream, past version `after`; empty for no such round."""
    sql = """SELECT chunk, versions FROM round_versions WHERE table_name = ? AND round = ? AND chunk >= ?
             ORDER BY chunk LIMIT 2"""
    found: list[int] = []
    chunk = after >> _CHUNK_BITS
    while limit is None or len(found) < limit:
        rows = reader.select(sql, table, round, chunk)
        found += [version for _, text in rows for version in map(int, text.split()) if version > after]
        if len(rows) < 2:
            break
        chunk = rows[-1][0] + 1
    return found[:limit]


def overdue(reader: Reader, now: Time, most: int) -> dict[str, list[int]]:
    """For each table that needs the timer, up to `most` rounds to look at. The engine decides what happens.

    It reads only the rounds whose deadline has passed, however many are in play.
    """
    cutoff = "CASE WHEN c.restarted_to > ? THEN c.stopped_at ELSE ? END"
    tables = reader.select(
        f"""SELECT c.table_name, c.closed, {cutoff} FROM clocks c
            WHERE c.table_name IN (SELECT table_name FROM rounds WHERE ended_at IS NULL AND deadline <= ?)
                AND NOT c.closed AND NOT c.paused AND NOT c.busted AND (
                SELECT min(r.deadline) FROM rounds r WHERE r.table_name = c.table_name AND r.ended_at IS NULL
            ) <= {cutoff}
            UNION ALL SELECT table_name, closed, '' FROM clocks WHERE closed AND open_rounds > 0""",
        *[now] * 5,
    )
    sql = "SELECT round FROM rounds WHERE table_name = ? AND ended_at IS NULL{} ORDER BY deadline LIMIT ?"
    due = {}
    for table, closed, by in tables:
        if closed:
            rows = reader.select(sql.format(""), table, most)
        else:
            rows = reader.select(sql.format(" AND deadline <= ?"), table, by, most)
        due[table] = [number for (number,) in rows]
    return due


def next_deadline(reader: Reader, now: Time) -> Time | None:
    """The earliest time after `now` at which a round or seat may fall due. It is never too late."""
    (times,) = reader.select(
        """SELECT (SELECT min(deadline) FROM rounds WHERE ended_at IS NULL AND deadline > ?),
                  (SELECT min(restarted_to) FROM clocks WHERE restarted_to > '' AND restarted_to > ?),
                  (SELECT min(due) FROM idle_seats WHERE seated AND due > ?)""",
        *(now, now, now),
    )
    return min(filter(None, times), default=None)


def tables_in_play(reader: Reader) -> list[str]:
    return [table for (table,) in reader.select("SELECT table_name FROM clocks WHERE open_rounds > 0")]


class OpenRound(Struct, frozen=True):
    """A round in play."""

    round: Round
    player: Annotated[str | None, means("Whose round it is; null at a shared table.")]
    started_at: StartedAt
    rolls: Rolls
    deadline: Deadline


class OpenRounds(Struct, frozen=True):
    """The rounds in play at a table, oldest first."""

    rounds: Annotated[list[OpenRound], means("Oldest first.")]
    next: NextPage


def open_rounds(reader: Reader, ask: AskPage, table: str) -> OpenRounds:
    clock = reader.select("SELECT restarted_to, stopped_at FROM clocks WHERE table_name = ?", table)
    if not clock:
        raise unknown_table(table)
    restarted_to, stopped_at = clock[0]
    # "+ 0" keeps the planner on the index of open rounds, away from the table's whole history.
    rows = reader.select(
        """SELECT round, player, started_at, rolls,
                  CASE WHEN deadline > ? AND deadline < ? THEN ? ELSE deadline END
           FROM rounds WHERE table_name = ? AND ended_at IS NULL AND round + 0 > ?
           ORDER BY round + 0 LIMIT ?""",
        *(stopped_at, restarted_to, restarted_to, table, number_in(ask.after), ask.limit + 1),
    )
    return OpenRounds(*page([OpenRound(*row) for row in rows], ask.limit, lambda last: str(last.round)))


def tables_with_idle_seats(reader: Reader, now: Time) -> list[str]:
    """After a pause it names a table early. The engine decides, so that costs only a spare tick."""
    sql = """SELECT DISTINCT s.table_name FROM idle_seats s JOIN clocks c ON c.table_name = s.table_name
             WHERE s.seated AND s.due <= ? AND s.stakes = 0 AND NOT (c.paused OR c.busted OR c.closed)"""
    return [table for (table,) in reader.select(sql, now)]


QUERY = Query("open_rounds", ("table",), AskPage, OpenRounds, open_rounds)
MODEL = ReadModel("rounds", 2, (RoundRow, VersionsRow, ClockRow, SeatRow), fold, (QUERY,))
