"""What each bet is worth, exactly. The figures come from playing `judge` and `payment` over all 36 throws."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from fractions import Fraction
from math import lcm
from typing import Any, Final

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ..dice import ALL_THROWS, Dice
from ..rulebooks.rules import BetRule, Rules
from .bet import MOVED, NEW_HAND, Bet, Hand, Roll, Verdict, next_point
from .payouts import commission, payment
from .terms import BetName

MAX_CACHED: Final = 4096


class Edge(Struct, frozen=True, omit_defaults=True):
    """`edge` is the house's share of the stake plus commission. Without a `stake`, nothing is rounded."""

    kind: str
    number: int | None
    dice: Dice | None
    chance: Fraction
    edge: Fraction
    stake: int | None = None


class _State(Struct, frozen=True):
    """All that an undecided bet's future depends on."""

    number: int | None
    point: int | None
    hand: Hand


_Row = dict[Any, Fraction]  # The chance of each ending, and under _ROLLS the mean number of rolls.
_Ending = tuple[Verdict, Fraction, int]  # With its chance, and the player's gain.
_ROLLS: Final = "rolls"
_cache: dict[Hashable, _Row] = {}


def _solve(start: _State, step: Callable[[_State, Dice], Hashable]) -> _Row:
    """Follow `step` until it gives something other than a state.

    A state's row is written in terms of the states still being worked out, which are substituted once they
    are known; so loops, such as a point made twice, are solved and not cut short.
    """
    rows: dict[_State, _Row | None] = {}

    def add(row: _Row, target: Hashable, chance: Fraction) -> None:
        known = solved(target) if isinstance(target, _State) else None
        if known is None:
            row[target] = row.get(target, 0) + chance
        else:
            for further, share in known.items():
                add(row, further, chance * share)

    def solved(state: _State) -> _Row | None:
        if state not in rows:
            rows[state] = None
            row: _Row = {_ROLLS: Fraction(1)}
            for target, ways in Counter(step(state, dice) for dice in ALL_THROWS).items():
                add(row, target, Fraction(ways, len(ALL_THROWS)))
            leaves = 1 - row.pop(state, 0)
            rows[state] = {target: chance / leaves for target, chance in row.items()}
        return rows[state]

    return solved(start) or {}


def _endings(rules: Rules, bet: Bet, on: int | None) -> _Row:
    """How one decision ends, for a bet that starts on the number `on`.

    Being off only puts a decision back, so a bet that does not follow the puck is played with a point on.
    """
    rule = rules.bets[bet.kind]
    key = msgspec.json.encode(rule), rules.points, bet.number, bet.dice, on
    if known := _cache.get(key):
        return known
    follows_puck = rule.way.follows_puck()

    def step(state: _State, dice: Dice) -> Hashable:
        total = dice[0] + dice[1]
        roll = Roll(dice, total, state.point, state.hand)
        verdict = rule.way.judge(rules, replace(bet, number=state.number), roll)
        if verdict and verdict is not MOVED:
            return verdict
        point = next_point(rules.points, state.point, total) if follows_puck else state.point
        hand = rule.way.remembered(bet, state.hand, total, state.point)
        return _State(total if verdict else state.number, point, hand)

    row = _solve(_State(bet.number, on if follows_puck else on or rules.points[0], NEW_HAND), step)
    if len(_cache) >= MAX_CACHED:
        _cache.clear()
    _cache[key] = row
    return row


def _nets(rules: Rules, name: BetName, stake: int, point: int | None) -> Iterator[_Ending]:
    kind, number, dice = name
    rule = rules.bets[kind]
    on = rule.way.rides_on(number or point, number or point)
    if rule.way.needs_flat_bet and on is None:
        raise ValueError(f"the worth of {kind} depends on its number, and none was given")
    if on:
        number = on if rule.travels or rule.takes == "number" else None
    bet = Bet("", kind, number, dice, 0, stake, None, 0, commission(rule, stake, number))
    for verdict, chance in _endings(rules, bet, on).items():
        if verdict != _ROLLS:
            due, _, stays = payment(rule, bet, verdict)
            yield verdict, chance, due if stays else due - stake - bet.fee


def gains(rules: Rules, name: BetName, stake: int, point: int | None = None) -> dict[int, Fraction]:
    """The chance of each gain that one decision can give the player. It takes what `expectation` takes."""
    found: dict[int, Fraction] = {}
    for _, chance, net in _nets(rules, name, stake, point):
        found[net] = found.get(net, 0) + chance
    return found


def expectation(
    rules: Rules, name: BetName, stake: int, point: int | None = None
) -> tuple[Fraction, Fraction]:
    """The mean and the variance of the player's gain on one decision, with rounding and commission.

    A line bet with a `number` or a `point` starts on it, as a put bet does. Odds need one of the two.
    """
    mean = square = Fraction(0)
    for _, chance, net in _nets(rules, name, stake, point):
        mean += chance * net
        square += chance * net * net
    return mean, square - mean * mean


def edge_of(
    rules: Rules, kind: str, number: int | None = None, dice: Dice | None = None, stake: int | None = None
) -> Edge:
    """A `stake` that is no legal multiple for this bet is raised to the next one."""
    rule = rules.bets[kind]
    if stake is None:  # One that every price and percentage divides.
        amount = 100 * lcm(*(risks for _, risks in rule.pays.values()))
        amount *= lcm(*(charge.share[1] for charge in rule.commission.values()))
    else:
        amount = stake = -(-stake // rule.multiple) * rule.multiple
    chance = mean = Fraction(0)
    for verdict, share, net in _nets(rules, (kind, number, dice), amount, None):
        chance += share if verdict[0] == "won" else 0
        mean += share * net
    return Edge(kind, number, dice, chance, -mean / (amount + commission(rule, amount, number)), stake)


def edges(rules: Rules, stake: int | None = None) -> list[Edge]:
    """Every bet of a rulebook: line bets from their come-out, and odds once for each number."""
    found = []
    for (kind, number, dice), rule in rules.offers.items():
        if rule.way.needs_flat_bet and number is None:
            found += [edge_of(rules, kind, point, None, stake) for point in rules.points]
        elif not rule.way.has_come_out or number is None:
            found.append(edge_of(rules, kind, number, dice, stake))
    return found


def put_edges(rules: Rules, stake: int | None = None) -> list[Edge]:
    """Money that goes on a line bet whose number is already set, where the rulebook allows that."""
    kinds = [kind for kind, rule in rules.bets.items() if rule.put or rule.raisable]
    return [edge_of(rules, kind, point, None, stake) for kind in kinds for point in rules.points]


def rolls_per_decision(rules: Rules, kind: str) -> Fraction:
    """The mean number of rolls that decide a line bet."""
    return _endings(rules, Bet("", kind, None, None, 0, 1, None, 0), None)[_ROLLS]


def rolls_per_hand(rules: Rules) -> Fraction:
    def step(state: _State, dice: Dice) -> Hashable:
        total = dice[0] + dice[1]
        if not state.hand.after(total, state.point).started:
            return "seven-out"
        return _State(None, next_point(rules.points, state.point, total), NEW_HAND)

    return _solve(_State(None, None, NEW_HAND), step)[_ROLLS]


def player_edges(rules: Rules) -> Iterator[tuple[str, str]]:
    """Every way in which a player could expect to win: the key that opens it, and what it is."""
    for found in edges(rules):
        if found.edge < 0:
            on = "-".join(map(str, found.dice)) if found.dice else found.number
            key = f"bets.{found.kind}.pays" + (f".{on}" if on else "")
            yield key, f"this price gives players an edge of {-found.edge}"
    for found in put_edges(rules):
        if found.edge < 0:
            key = f"bets.{found.kind}.{'put' if rules.bets[found.kind].put else 'raisable'}"
            yield key, f"money added once the number is {found.number} gives players an edge of {-found.edge}"
    for kind, rule in rules.bets.items():
        if rule.way.has_come_out:
            yield from _escapes(rules, kind, rule)


def _escapes(rules: Rules, kind: str, rule: BetRule) -> Iterator[tuple[str, str]]:
    """Ways to keep a line bet's come-out, and then get its stake back from a losing number."""
    losing = {point: edge for point in rules.points if (edge := edge_of(rules, kind, point).edge) > 0}
    if losing and rule.off_on_come_out and rules.idle == "roll":
        yield "idle", f"the house would refund an idle player's moved {kind} bet, which gives players an edge"
    if rule.against:  # It can be taken down at any time, and any table may switch `take_down` on.
        spared = sum(losing.get(a + b, 0) for a, b in ALL_THROWS) / Fraction(len(ALL_THROWS))
        gain = spared - edge_of(rules, kind).edge
        if spared and gain > 0:
            yield f"bets.{kind}", f"taking it down from a losing number gives players an edge of {gain}"
