"""`craps risk`: how large a vault has to be."""

import re
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Final

from msgspec import Struct

from .....domain.commands import MAX_AMOUNT, MAX_BET
from .....domain.rulebooks.rules import Rules
from .....projections.lobby import max_bet_of
from .....projections.requests import Ask
from .....projections.vault import vault
from ....cli.flags import DATA, Argument, Data, Db, Flag, Json, Rulebooks
from ....cli.output import columns, console, fail, print_json, say
from ....people.rulebook_files import load_rulebook
from ..direct_queries import up_to_date
from ..risk import Play, WorstRoll, maximum_plays, own_mix, worst_roll
from ..ruin import Ruin

_DEFAULT_MAX_BET: Final = 10_000
_SMALLEST_CHANCE: Final = Fraction(1, 10**15)


class _Line(Struct):
    play: str
    vault_needed: int | None  # None if no vault is enough.
    chance_of_bust: float | None  # None unless there is a vault to ask about.


class _Risk(Struct):
    chance: float
    vault: int | None
    max_bet: int
    players: int
    decisions: int | None
    plays: list[_Line]
    worst_roll: WorstRoll
    assumptions: list[str]


def risk(
    rulebook: Annotated[str | None, Argument("A rulebook's name, or its file.")] = None,
    table: Annotated[
        str | None, Flag("In place of a rulebook: this table's own mix of bets.", "TABLE")
    ] = None,
    chance: Annotated[str, Flag("The chance of a bust to accept: 1%, 0.01 or 1/100.")] = "1%",
    max_bet: Annotated[int | None, Flag("By default 10,000.", min=1, max=MAX_BET)] = None,
    vault: Annotated[int | None, Flag("Also give this vault's chance.", min=0, max=MAX_AMOUNT)] = None,
    kind: Annotated[str | None, Flag("Only this bet, on each number.", "KIND")] = None,
    players: Annotated[int, Flag("How many make the same bet at a shared table.", min=1)] = 1,
    decisions: Annotated[int | None, Flag("Play ends after so many.", min=1, max=10**12)] = None,
    rulebooks: Rulebooks = None,
    json: Json = False,
    data: Data = DATA,
    db: Db = None,
) -> None:
    accepted = _chance_in(chance)
    if table and not (rulebook or max_bet or kind or players > 1):
        rules, max_bet, held, plays, first = _of_table(table, data, db)
        vault = held if vault is None else vault
    elif rulebook and not table:
        rules, max_bet = load_rulebook(rulebook, rulebooks), max_bet or _DEFAULT_MAX_BET
        plays = _of_rulebook(rules, max_bet, players, kind)
        who = f"{players} players bet" if players > 1 else "One player bets"
        first = f"{who} the maximum of {max_bet:,}, on one bet at a time, with unlimited money."
    else:
        fail("give a rulebook, or --table without --max-bet, --kind and --players", 2)
    worst: dict[str, _Line] = {}
    for play in plays:
        ruin = Ruin(play.step, decisions)
        line = _Line(play.name, ruin.vault_for(accepted), None if vault is None else ruin.chance(vault))
        group = play.name if kind else play.kind
        worst[group] = max(
            worst.get(group, line), line, key=lambda one: (one.vault_needed is None, one.vault_needed)
        )
    seats = rules.seats if rules.shared else 1
    roll, assumed = worst_roll(rules, max_bet, seats), [first, *_assumptions(rules, decisions)]
    found = _Risk(accepted, vault, max_bet, players, decisions, [*worst.values()], roll, assumed)
    return print_json(found) if json else _print(found, seats)


def _chance_in(text: str) -> float:
    plain = re.sub(r" in ", "/", text.strip().lower()).replace(" ", "")
    plain = re.sub(r"(?<=/)\d{1,3}(,\d{3})+$", lambda grouped: grouped[0].replace(",", ""), plain)
    try:
        if not re.fullmatch(r"[\d./]{1,40}(e-\d\d?)?%?", plain):
            raise ValueError
        chance = Fraction(plain.removesuffix("%")) / (100 if plain.endswith("%") else 1)
    except (ValueError, ZeroDivisionError):
        chance = Fraction(0)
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
    with up_to_date(data, db, table, models=("vault", "lobby")) as (store, reader):
        rules, max_bet, now = store.rules_of(table), max_bet_of(reader, table), vault(reader, Ask(), table)
        step, rolls = own_mix(store, table)
    if not rolls:
        fail(f"no bet was decided lately at {table}: give its rulebook and --max-bet {max_bet}")
    assumed = (
        f"Players go on betting as in the table's last {rolls:,} rolls that decided a bet. "
        "The bets of one roll are taken to win or lose together."
    )
    return rules, max_bet, max(0, now.balance - now.at_stake), [Play("", "its own mix", step)], assumed


def _assumptions(rules: Rules, decisions: int | None) -> list[str]:
    length = f"Play lasts {decisions:,} decisions" if decisions else "Play never ends"
    covered = ["This table refuses bets that its vault could not pay, so it stops short of a bust."]
    return [
        f"{length}, the dice are fair, and nothing is funded or skimmed.",
        "Chances are upper bounds. They are exact for flat bets at even money, in play that never ends.",
        *covered * rules.cover_bets,
    ]


def _print(found: _Risk, seats: int) -> None:
    headings = ["play", f"vault for {found.chance * 100:.6g}%"]
    rows: list[list[object]] = [
        [line.play, "none is enough" if line.vault_needed is None else line.vault_needed]
        for line in found.plays
    ]
    if found.vault is not None:
        headings.append(f"chance of a bust with {found.vault:,}")
        for row, line in zip(rows, found.plays, strict=True):
            row.append(f"{(line.chance_of_bust or 0) * 100:.3g}%")
    say(columns(headings, rows))
    roll = found.worst_roll
    puck = f"with the point on {roll.point}" if roll.point else "on a come-out"
    who = f" at all {seats} seats" * (seats > 1)
    console.print(
        f"\nThe worst single roll is {roll.dice[0]}-{roll.dice[1]} {puck}. "
        f"With every bet that it wins at the maximum{who}, it costs the vault up to {roll.loss:,}.\n"
    )
    for assumption in found.assumptions:
        console.print(f"- {assumption}")
