"""Players and vaults whose results are far beyond chance, as they are if someone knows or chooses the dice.

The statistics name suspects, and cannot judge them: one lucky long shot has a z of 6. So a suspect's rolls
are played again. Before each, the layout gives the exact chance of each gain X. For any rate r,
exp(r X) / E[exp(r X)] has mean 1 with fair dice, however the bets were chosen, so the product over a run of
rolls ever reaches ODDS with a chance of at most 1 / ODDS (Ville's inequality). A roll adds a factor of 36 at
most, so no single win is enough.
"""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from heapq import nlargest
from math import exp, log
from typing import Final

from msgspec import Struct

from ....domain import events as ev
from ....domain.bets.bet import MOVED, Bet, Roll
from ....domain.bets.payouts import payment
from ....domain.clock import Time
from ....domain.dice import ALL_THROWS, Dice
from ....domain.rulebooks.rules import Rules
from ....domain.table.layout import Layout
from ....projections.analytics import slots
from ....projections.analytics.stats import SCALE
from ....projections.analytics.vault_history import Period
from ....projections.model import Reader
from ....projections.rounds import versions_of
from ...store import EventStore
from ...store.codec import decode_event
from ...store.event_store import table_stream

# A run may start at any roll, with any of 128 rates, for a player or for the vault: so with one player at a
# table, fair dice give a false alarm less than once in 10**13 / 256, or 39 billion, rolls.
ODDS: Final = 10**13
MOST_SUSPECTS: Final = 20  # By money, and again by z; of players, and again of vaults.
MOST_EVENTS: Final = 50_000  # Of one suspect's rounds, around their most extreme quarter of an hour.
_SUSPECT_Z: Final = 4
_LEAST_BETS: Final = 8
_MOST_DOUBLINGS: Final = 64
_EXCESS: Final = f"sum(CAST(house AS FLOAT) - CAST(expected AS FLOAT) / {SCALE})"
_VARIANCE: Final = f"sum(CAST(joint_variance AS FLOAT)) / {SCALE}"


class Suspect(Struct, frozen=True):
    """A player, or else a table's vault, and how many of their bets were decided."""

    player: str | None
    table: str | None
    bets: int


class Streak(Struct, frozen=True):
    """A run of rolls beyond chance. `gain` is the players' on those rolls, so it is the vault's loss."""

    player: str | None
    table: str
    rolls: int
    gain: int
    start: Time
    end: Time


class _Thrown(Struct, frozen=True):
    at: Time
    table: str
    gain: int
    gains: tuple[tuple[int, int], ...]  # Each that the roll could have given, and in how many of 36 ways.


def streaks(
    store: EventStore, reader: Reader, period: Period, table: str | None, skip: Container[Suspect] = ()
) -> Iterator[tuple[Suspect, Streak | None]]:
    """Each suspect of a period of whole quarters, and what is found against them."""
    for of_players in (True, False):
        for suspect in _suspects(reader, period, table, of_players=of_players):
            rounds = {} if suspect in skip else _rounds(reader, suspect, period)
            rolls = [
                roll for roll in _rolls(store, rounds, suspect.player) if period[0] <= roll.at < period[1]
            ]
            yield suspect, _streak(sorted(rolls, key=lambda roll: roll.at), suspect.player)


def _quarters(period: Period, *, of_players: bool, **only: str | None) -> tuple[str, list[object]]:
    """SQL for how far each player's or table's result is from its mean, in each quarter of an hour."""
    relation, holder = ("player_stats", "player") if of_players else ("table_stats", "table_name")
    conditions, params = slots.having(**only)
    sql = f"""SELECT {holder} AS holder, slot, sum(bets) AS bets, {_EXCESS} AS excess, {_VARIANCE} AS variance
              FROM {relation} WHERE {slots.any_of(slots.quarters(*period))} {conditions} GROUP BY 1, 2"""
    return sql, params


def _suspects(reader: Reader, period: Period, table: str | None, *, of_players: bool) -> set[Suspect]:
    """Those far out over the period, or in one quarter of it: much honest play must not hide a short run."""
    quarters, params = _quarters(period, of_players=of_players, table_name=table)
    sql = f"""SELECT * FROM (
                  SELECT holder, sum(bets) AS bets, abs(sum(excess)) + max(abs(excess)) AS money,
                         sum(excess) * sum(excess) / sum(variance) AS whole,
                         max(excess * excess / variance) AS part
                  FROM ({quarters}) q WHERE variance > 0 GROUP BY holder
              ) h WHERE bets >= {_LEAST_BETS} AND (whole >= ? OR part >= ?) ORDER BY money DESC LIMIT 10000"""
    rows = reader.select(sql, *params, _SUSPECT_Z**2, _SUSPECT_Z**2)
    chosen = rows[:MOST_SUSPECTS] + nlargest(MOST_SUSPECTS, rows, key=lambda row: max(row[3:]))
    return {Suspect(name, table, n) if of_players else Suspect(None, name, n) for name, n, *_ in chosen}


def _rounds(reader: Reader, suspect: Suspect, period: Period) -> dict[str, list[int]]:
    """By table, the versions of the suspect's rounds."""
    only = {"player": suspect.player, "table_name": suspect.table}
    quarters, params = _quarters(period, of_players=bool(suspect.player), **only)
    ((slot,),) = reader.select(f"SELECT slot FROM ({quarters}) q ORDER BY abs(excess) DESC LIMIT 1", *params)
    middle = f"{slot[1:15]}{int(slot[15:]) + 7:02}"
    relation, time = ("player_rounds", "joined_at") if suspect.player else ("rounds", "started_at")
    conditions, params = slots.having(**only)
    found: dict[str, list[int]] = {}
    for low, high, order in (("", middle, "DESC"), (middle, period[1], "ASC")):
        sql = f"""SELECT table_name, round FROM {relation} WHERE {time} >= ? AND {time} < ? {conditions}
                  ORDER BY {time} {order} LIMIT ?"""
        room = MOST_EVENTS // 2
        for table, round in reader.select(sql, low, high, *params, room // 4):
            found.setdefault(table, []).extend(versions := versions_of(reader, table, round, 0, room))
            if (room := room - len(versions)) <= 0:
                break
    return found


def _rolls(store: EventStore, rounds: dict[str, list[int]], player: str | None) -> Iterator[_Thrown]:
    for table, versions in rounds.items():
        rules, states = store.rules_of(table), store.pick(table_stream(table), sorted(versions))
        layouts: dict[int | None, Layout] = {}
        for event in (decode_event(states[version]) for version in sorted(states)):
            if type(event) is ev.RoundStarted:
                layouts[event.round] = Layout.start(event)
            elif isinstance(event, ev.TableEvent) and (layout := layouts.get(ev.round_of(event))):
                if type(event) is ev.DiceRolled:
                    bets = [bet for bet in layout.bets.values() if player in (None, bet.player)]
                    gains = {dice: _gain(rules, bets, layout, dice) for dice in ALL_THROWS}
                    yield _Thrown(event.at, table, gains[event.dice], tuple(Counter(gains.values()).items()))
                layout.evolve(rules, event)


def _gain(rules: Rules, bets: Sequence[Bet], layout: Layout, dice: Dice) -> int:
    gain, roll = 0, Roll(dice, sum(dice), layout.point, layout.hand)
    for bet in bets:
        rule = rules.bets[bet.kind]
        if (verdict := rule.way.judge(rules, bet, roll)) is not None and verdict is not MOVED:
            due, _, stays = payment(rule, bet, verdict)
            gain += due if stays else due - bet.stake - bet.fee
    return gain


def _streak(rolls: Sequence[_Thrown], player: str | None) -> Streak | None:
    """The run with the most evidence, in either direction, if that is enough."""
    kinds = {roll.gains for roll in rolls}
    sizes = [(max(gains)[0] - min(gains)[0]).bit_length() for gains in kinds if len(gains) > 1]
    powers = range(max(sizes, default=0) + 4, min(sizes, default=0) - 6, -1)[:_MOST_DOUBLINGS]
    most, run = log(ODDS), None
    for rate in (sign * 2.0**-power for power in powers for sign in (1, -1)):
        cost = {gains: _log_mean_exp(rate, gains) for gains in kinds}
        evidence, first = 0.0, 0
        for index, roll in enumerate(rolls):
            if evidence <= 0:
                evidence, first = 0.0, index
            evidence += rate * roll.gain - cost[roll.gains]
            if evidence > most:
                most, run = evidence, slice(first, index + 1)
    if run is None:
        return None
    ((table, _),) = Counter(roll.table for roll in rolls[run]).most_common(1)
    gain = sum(roll.gain for roll in rolls[run])
    return Streak(player, table, len(rolls[run]), gain, rolls[run][0].at, rolls[run][-1].at)


def _log_mean_exp(rate: float, gains: tuple[tuple[int, int], ...]) -> float:
    top = max(rate * gain for gain, _ in gains)
    return top + log(sum(ways * exp(rate * gain - top) for gain, ways in gains) / len(ALL_THROWS))
