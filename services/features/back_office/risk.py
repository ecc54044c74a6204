"""`craps risk`: how large a vault has to be, for a rulebook's bets or for those that a table has taken."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Final

from msgspec import Struct

from ....domain.bets.bet import MOVED, NEW_HAND, Bet, Roll
from ....domain.bets.edges import gains
from ....domain.bets.payouts import commission, liability_of, payment
from ....domain.bets.terms import BetName
from ....domain.commands import MAX_AMOUNT, MAX_BET
from ....domain.dice import ALL_THROWS, Dice
from ....domain.events import BetSettled
from ....domain.rulebooks.rules import BetRule, Rules
from ....domain.table.betting import describe
from ....projections.lobby import max_bet_of
from ....projections.requests import Ask
from ....projections.vault import vault
from ...cli.command import Argument, Data, Db, Flag, Json, Rulebooks, identity_in
from ...cli.output import columns, console, fail, print_json, say
from ...people.money import show_money
from ...people.rulebook_files import load_rulebook
from ...store import EventStore
from ...store.codec import decode_event
from ...store.event_store import table_stream
from .asking import up_to_date
from .ruin import Ruin, Step, mixed, together

MAX_EVENTS_SAMPLED: Final = 50_000
_DEFAULT_MAX_BET: Final = 10_000
_SMALLEST_CHANCE: Final = Fraction(1, 10**15)


class Play(Struct, frozen=True):
    """A way of betting, repeated. `step` is what one decision of it gains the players."""

    kind: str
    name: str
    step: Step


class WorstRoll(Struct, frozen=True):
    """The most that one roll can cost a vault, besides the stakes that it returns."""

    dice: Dice
    point: int | None
    loss: int


class _Line(Struct):
    play: str
    vault_needed: int | None  # None if no vault is enough.
    chance_of_bust: float | None  # None unless there is a vault to ask about.

    def cells(self) -> tuple[object, ...]:
        needed = "none is enough" if self.vault_needed is None else self.vault_needed
        return self.play, needed, f"{(self.chance_of_bust or 0) * 100:.3g}%"


def maximum_plays(rules: Rules, max_bet: int, players: int = 1) -> Iterator[Play]:
    """Each bet at the maximum, made alike by so many players. Odds are played with their line bet."""
    for (kind, number, dice), rule in rules.offers.items():
        stake = max_bet - max_bet % rule.multiple
        if not stake or (rule.travels and number) or (rule.behind and rule.behind not in rules.line_kinds):
            continue
        if rule.behind:
            name, step = f"{rule.behind} with full odds", _with_odds(rules, kind, max_bet)
        else:
            name, step = describe((kind, number, dice)), _step(rules, (kind, number, dice), stake)
        yield Play(kind, name, {gain * players: chance for gain, chance in step.items()})


def _step(rules: Rules, name: BetName, stake: int, point: int | None = None) -> Step:
    return {gain: float(chance) for gain, chance in gains(rules, name, stake, point).items()}


def _with_odds(rules: Rules, kind: str, max_bet: int) -> Step:
    odds, flat = rules.bets[kind], rules.bets[kind].behind
    bet = _bet(rules, (flat, None, None), max_bet)
    after_come_out: list[tuple[Step, float]] = []
    for dice in ALL_THROWS:
        if (total := sum(dice)) in rules.points:
            behind = _step(rules, (kind, None, None), _greatest_stake(rules, odds, max_bet, total), total)
            after_come_out.append((together([_step(rules, (flat, None, None), bet.stake, total), behind]), 1))
        else:
            after_come_out.append(({_gain(rules, bet, Roll(dice, total, None, NEW_HAND)): 1.0}, 1))
    return mixed(after_come_out)


def _greatest_stake(rules: Rules, rule: BetRule, max_bet: int, number: int | None) -> int:
    cap = rule.odds_cap(rules, max_bet, number) if rule.behind and number else None
    most = max_bet if cap is None else cap
    return most - most % rule.multiple


def _bet(rules: Rules, name: BetName, max_bet: int, point: int | None = None) -> Bet:
    """As large as it can be, and called on if it can be."""
    rule = rules.bets[name[0]]
    stake = _greatest_stake(rules, rule, max_bet, name[1] or point)
    return Bet("", *name, 0, stake, rule.callable or None, 0, commission(rule, stake, name[1]))


def _gain(rules: Rules, bet: Bet, roll: Roll) -> int:
    """Without the commission that was paid to place it, which the vault has already."""
    rule = rules.bets[bet.kind]
    if rule.way.spans_rolls:  # Any roll that counts for it could be the one that completes it.
        totals = (roll.point,) if rule.way.follows_puck() else (bet.number, *rule.totals)
        due = liability_of(rule, bet.stake, bet.number, bet.dice, roll.point)
        return due - bet.stake if roll.total in totals else 0
    verdict = None if rule.way.is_off(rules, bet, roll.point) else rule.way.judge(rules, bet, roll)
    if verdict is None or verdict is MOVED:
        return 0
    due, _, stays = payment(rule, bet, verdict)
    return due if stays else due - bet.stake


def worst_roll(rules: Rules, max_bet: int, players: int = 1) -> WorstRoll:
    """If every bet that the roll wins is on the layout at its maximum, for each player."""
    rolls = []
    for point in (*rules.points, None):
        bets = [
            _bet(rules, name, max_bet, point)
            for name, rule in rules.offers.items()
            if point or name[1] or not (rule.behind or rule.travels or rule.needs_point)
        ]
        for dice in (dice for dice in ALL_THROWS if dice[0] <= dice[1]):
            roll = Roll(dice, sum(dice), point, NEW_HAND)
            loss = players * sum(max(0, _gain(rules, bet, roll)) for bet in bets)
            rolls.append(WorstRoll(dice, point, loss))
    return max(rolls, key=lambda roll: roll.loss)


def own_mix(store: EventStore, table: str) -> tuple[Step, int]:
    """A step for the table's latest rolls that decided a bet, and how many they are.

    Only the bets are taken from history. Their chances are the exact ones, so past luck does not count.
    """
    stream, rules = table_stream(table), store.rules_of(table)
    last = store.versions([stream])[stream]
    rolls: dict[tuple[int, int], list[tuple[BetName, int, int | None]]] = defaultdict(list)
    for event in map(decode_event, store.stream(stream, max(0, last - MAX_EVENTS_SAMPLED))):
        if type(event) is BetSettled and event.roll and event.outcome in ("won", "lost", "pushed"):
            is_line = rules.bets[event.kind].way.has_come_out  # Its risk was taken before it had a number.
            name = event.kind, None if is_line else event.number, event.dice
            rolls[event.round, event.roll].append((name, event.stake, None if is_line else event.point))
    step_of = cache(lambda bet: _step(rules, *bet))
    alike = Counter(map(tuple, rolls.values()))
    return mixed((together(map(step_of, bets)), count) for bets, count in alike.items()), len(rolls)


def risk(
    rulebook: Annotated[str | None, Argument("A rulebook's name, or its file.")],
    table: Annotated[str | None, Flag("In place of a rulebook: this table's own mix of bets.", "TABLE")],
    max_bet: Annotated[int | None, Flag("By default 10,000.", min=1, max=MAX_BET)],
    vault: Annotated[int | None, Flag("Also give this vault's chance.", min=0, max=MAX_AMOUNT)],
    kind: Annotated[str | None, Flag("Only this bet, on each number.", "KIND")],
    decisions: Annotated[int | None, Flag("Play ends after so many.", min=1, max=10**12)],
    rulebooks: Rulebooks,
    json: Json,
    data: Data,
    db: Db,
    chance: Annotated[str, Flag("The chance of a bust to accept: 1%, 0.01 or 1/100.")] = "1%",
    players: Annotated[int, Flag("How many make the same bet at a shared table.", min=1)] = 1,
) -> None:
    accepted, identity = _chance_in(chance), None if json else identity_in(data, db)
    currency = identity.currency if identity else None
    money = partial(show_money, currency=currency, code=True)
    if table and not (rulebook or max_bet or kind or players > 1):
        rules, max_bet, held, plays, first = _of_table(table, data, db)
        vault = held if vault is None else vault
    elif rulebook and not table:
        rules, max_bet = load_rulebook(rulebook, rulebooks), max_bet or _DEFAULT_MAX_BET
        plays = _of_rulebook(rules, max_bet, players, kind)
        who = f"{players} players bet" if players > 1 else "One player bets"
        first = f"{who} the maximum of {money(max_bet)}, on one bet at a time, with unlimited money."
    else:
        fail("give a rulebook, or --table without --max-bet, --kind and --players", 2)
    groups = defaultdict(list)  # Of each kind, only the worst number is shown.
    for play in plays:
        ruin = Ruin(play.step, decisions)
        line = _Line(play.name, ruin.vault_for(accepted), None if vault is None else ruin.chance(vault))
        groups[play.name if kind else play.kind].append(line)
    lines = [max(one, key=lambda it: (it.vault_needed is None, it.vault_needed)) for one in groups.values()]
    seats = rules.seats if rules.shared else 1
    roll, assumed = worst_roll(rules, max_bet, seats), [first, *_assumptions(rules, decisions)]
    if json:
        asked = {"chance": accepted, "vault": vault, "max_bet": max_bet, "players": players}
        found = {"decisions": decisions, "plays": lines, "worst_roll": roll, "assumptions": assumed}
        print_json(asked | found)
        return
    headings = ["play", f"vault for {accepted * 100:.6g}%"]
    headings += [] if vault is None else [f"chance of a bust with {money(vault)}"]
    say(columns(headings, (line.cells()[: len(headings)] for line in lines), currency=currency))
    puck = f"with the point on {roll.point}" if roll.point else "on a come-out"
    who = f" at all {seats} seats" if seats > 1 else ""
    worst = f"The worst single roll is {roll.dice[0]}-{roll.dice[1]} {puck}."
    cost = f"With every bet that it wins at the maximum{who}, it costs the vault up to {money(roll.loss)}."
    console.print("", f"{worst} {cost}", "", *(f"- {assumption}" for assumption in assumed), sep="\n")


def _chance_in(text: str) -> float:
    plain = re.sub(r" in ", "/", text.strip().lower()).replace(" ", "")
    plain = re.sub(r"(?<=/)\d{1,3}(,\d{3})+$", lambda grouped: grouped[0].replace(",", ""), plain)
    chance = Fraction(0)
    with suppress(ValueError, ZeroDivisionError):
        if re.fullmatch(r"[\d./]{1,40}(e-\d\d?)?%?", plain):
            chance = Fraction(plain.removesuffix("%")) / (100 if plain.endswith("%") else 1)
    if not _SMALLEST_CHANCE <= chance < 1:
        fail(f"--chance must be above 0 and below 100%, such as 1%, 0.01 or 1/100, and not {text[:40]!r}", 2)
    return float(chance)


def _of_rulebook(rules: Rules, max_bet: int, players: int, kind: str | None) -> list[Play]:
    if players > 1 and not rules.shared:
        fail("--players is for shared tables: here each player has their own dice, which adds no risk", 2)
    if players > 1 and players > rules.seats:
        fail(f"--players: this rulebook has {rules.seats} seats", 2)
    plays = list(maximum_plays(rules, max_bet, players))
    if kind and kind not in (kinds := dict.fromkeys(play.kind for play in plays)):
        fail(f"--kind must be one of {', '.join(kinds)}", 2)
    return [play for play in plays if kind in (None, play.kind)]


def _of_table(table: str, data: Path, db: str | None) -> tuple[Rules, int, int, list[Play], str]:
    """Its rules, its maximum, its vault without the stakes on it, its play, and what that assumes."""
    with up_to_date(data, db, "vault", "lobby", table=table) as (store, reader):
        rules, max_bet, now = store.rules_of(table), max_bet_of(reader, table), vault(reader, Ask(), table)
        step, rolls = own_mix(store, table)
    if not rolls:
        fail(f"no bet was decided lately at {table}: give its rulebook and --max-bet {max_bet}")
    assumed = (
        f"Players go on betting as in the table's last {rolls:,} rolls that decided a bet. "
        "The bets of one roll are taken to win or lose together."
    )
    return rules, max_bet, max(0, now.balance - now.at_stake), [Play("", "its own mix", step)], assumed


def _assumptions(rules: Rules, decisions: int | None) -> Iterator[str]:
    length = f"Play lasts {decisions:,} decisions" if decisions else "Play never ends"
    yield f"{length}, the dice are fair, and nothing is funded or skimmed."
    yield "Chances are upper bounds. They are exact for flat bets at even money, in play that never ends."
    if rules.cover_bets:
        yield "This table refuses bets that its vault could not pay, so it stops short of a bust."
