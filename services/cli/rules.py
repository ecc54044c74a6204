"""`craps rules` and `craps edges`: what a rulebook says, and what each of its bets is worth."""

from collections import defaultdict
from fractions import Fraction
from typing import Annotated, Any

from msgspec import to_builtins
from msgspec.structs import asdict

from ...domain.bets.bet import ANY
from ...domain.bets.edges import Edge, put_edges, rolls_per_decision, rolls_per_hand
from ...domain.bets.edges import edges as exact_edges
from ...domain.commands import MAX_BET
from ...domain.rulebooks.rules import BetRule, Rules
from ...domain.table.betting import describe
from ..people.rulebook_files import load_rulebook
from .flags import Argument, Flag, Json, Rulebooks
from .output import Figure, columns, print_json, say

_WIDEST_FRACTION = 14
Settings = dict[tuple[str, str], str]  # By kind of bet (or "the table") and setting, in words.


def rules(
    rulebook: Annotated[str, Argument("A rulebook's name, or its file.")],
    diff: Annotated[str | None, Flag("Show only what differs from this rulebook.", "BASE")],
    json: Json,
    rulebooks: Rulebooks,
) -> None:
    rules = load_rulebook(rulebook, rulebooks)
    if diff is not None:
        _show_differences(load_rulebook(diff, rulebooks), rules, ("for", "setting", diff, rulebook), json)
    elif json:
        print_json(to_builtins(rules))
    else:
        rows = [(*key, value) for key, value in _settings(rules).items()]
        say(columns(("for", "setting", "value"), _without_repeats(rows)))


def _show_differences(base: Rules, rules: Rules, headings: tuple[str, ...], json: bool) -> None:
    old, new = _settings(base), _settings(rules)
    kinds = list(dict.fromkeys(kind for kind, _ in (*new, *old)))
    changed = sorted(
        (key for key in new | old if old.get(key) != new.get(key)), key=lambda key: kinds.index(key[0])
    )
    if json:
        print_json([{"for": k[0], "setting": k[1], "base": old.get(k), "value": new.get(k)} for k in changed])
    elif changed:
        rows = [(*key, old.get(key, "-"), new.get(key, "-")) for key in changed]
        say(columns(headings, _without_repeats(rows)))
    else:
        say("The two rulebooks play the same game.")


def _without_repeats(rows: list[Any]) -> list[tuple[str, ...]]:
    """Name each kind of bet on its first row only."""
    return [("" if n and rows[n - 1][0] == row[0] else row[0], *row[1:]) for n, row in enumerate(rows)]


def _settings(rules: Rules) -> Settings:
    found = {("the table", name): _word(value) for name, value in asdict(rules).items() if name != "bets"}
    for kind, rule in rules.bets.items():
        found |= {(kind, name): text for name, text in _of_bet(rule).items()}
    return found


def _of_bet(rule: BetRule) -> dict[str, str]:
    """Only the settings that are not at their defaults."""
    settings = to_builtins(rule)
    settings["pays"] = {on: f"{wins}:{risks}" for on, (wins, risks) in rule.pays.items()}
    if rule.commission:
        settings["commission"] = {
            on: f"{float(Fraction(*charge.share) * 100):g}% of the {charge.of} when {charge.when}"
            for on, charge in rule.commission.items()
        }
    return {
        name: _by_number(value) if isinstance(value, dict) else _word(value)
        for name, value in settings.items()
    }


def _by_number(values: dict[str, Any]) -> str:
    """Numbers with the same value go together."""
    numbers = defaultdict(list)
    for on, value in sorted(values.items(), key=lambda item: item[0] == ANY):
        numbers[value].append("other" if on == ANY else on)
    if list(values) == [ANY]:
        return str(values[ANY])
    return " · ".join(f"{value} on {', '.join(on)}" for value, on in numbers.items())


def _word(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return str(value).lower()


def edges(
    rulebook: Annotated[str, Argument("A rulebook's name, or its file.")],
    json: Json,
    stake: Annotated[
        int | None,
        Flag("The edge after rounding at this stake, or a bet's next multiple.", min=1, max=MAX_BET),
    ],
    put: Annotated[bool, Flag("Show money added to a line bet once its number is set.")],
    rulebooks: Rulebooks,
) -> None:
    rules = load_rulebook(rulebook, rulebooks)
    found = put_edges(rules, stake) if put else exact_edges(rules, stake)
    if json:
        print_json([_as_json(edge) for edge in found])
    elif not found:
        say("This rulebook has no put bets.")
    else:
        _print_edges(found)
        _print_lengths(rules)


def _as_json(edge: Edge) -> dict[str, object]:
    name = {"kind": edge.kind, "number": edge.number, "dice": edge.dice}
    stake = {"stake": edge.stake} if edge.stake else {}
    return {**name, **stake, "chance": str(edge.chance), "edge": str(edge.edge)}


def _print_edges(found: list[Edge]) -> None:
    rows = []
    for edge in found:
        name, stake = describe((edge.kind, edge.number, edge.dice)), [str(edge.stake)] if edge.stake else []
        rows.append((name, *map(Figure, (*stake, *_figure(edge.chance), *_figure(edge.edge)))))
    headings = ["bet", *(["stake"] if found[0].stake else []), "chance of a win", "%", "house edge", "%"]
    say(columns(headings, rows, ruled=True))


def _figure(share: Fraction) -> tuple[str, str]:
    exact = str(share)
    return exact if len(exact) <= _WIDEST_FRACTION else "see --json", f"{float(share * 100):.2f}"


def _print_lengths(rules: Rules) -> None:
    line = next((kind for kind, rule in rules.bets.items() if rule.way.has_come_out), None)
    lengths = {f"a {line} decision": rolls_per_decision(rules, line)} if line else {}
    say("")
    for what, rolls in (lengths | {"a shooter's hand": rolls_per_hand(rules)}).items():
        say(f"On average {what} takes {rolls} rolls ({float(rolls):.2f}).")
