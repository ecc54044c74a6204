"""`craps rules` and `craps edges`: what a rulebook says, and what each of its bets is worth."""

from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from typing import Annotated, Any

from msgspec import to_builtins
from msgspec.structs import asdict

from ...domain.bets import edges as exact
from ...domain.bets.bet import ANY
from ...domain.commands import MAX_BET
from ...domain.rulebooks.rules import BetRule, Rules
from ..people.rulebook_files import load_rulebook
from .command import Argument, Flag, Json, Rulebooks
from .output import Figure, answer, columns, name_of

_WIDEST_FRACTION = 14
Rulebook = Annotated[str, Argument("A rulebook's name, or its file.")]
Diff = Annotated[str | None, Flag("Show only what differs from this rulebook.", "BASE")]
_STAKE = Flag("The edge after rounding at this stake, or a bet's next multiple.", min=1, max=MAX_BET)
Stake = Annotated[int | None, _STAKE]
Put = Annotated[bool, Flag("Show money added to a line bet once its number is set.")]


def rules(rulebook: Rulebook, diff: Diff, json: Json, rulebooks: Rulebooks) -> None:
    new = _settings(rules := load_rulebook(rulebook, rulebooks))
    if diff is None:
        answer(json, rules, _table(["value"], [(*key, value) for key, value in new.items()]))
        return
    old = _settings(load_rulebook(diff, rulebooks))
    kinds = [kind for kind, _ in (*new, *old)]
    keys = sorted(new | old, key=lambda key: kinds.index(key[0]))
    changed = [(*key, old.get(key), new.get(key)) for key in keys if old.get(key) != new.get(key)]
    found = [dict(zip(("for", "setting", "base", "value"), row, strict=True)) for row in changed]
    same = "The two rulebooks play the same game."
    answer(json, found, _table([diff, rulebook], changed) if changed else same)


def _table(headings: list[str], rows: list[Any]) -> Any:
    """It names each kind of bet on its first row only."""
    lines = [["-" if text is None else text for text in row] for row in rows]
    for above, line in zip(rows, lines[1:], strict=False):
        line[0] = "" if line[0] == above[0] else line[0]
    return columns(["for", "setting", *headings], lines)


def _settings(rules: Rules) -> dict[tuple[str, str], str]:
    """By kind of bet (or "the table") and setting, in words."""
    table = {name: value for name, value in asdict(rules).items() if name != "bets"}
    parts = {"the table": table} | {kind: _of_bet(rule) for kind, rule in rules.bets.items()}
    return {(kind, name): _words(value) for kind, part in parts.items() for name, value in part.items()}


def _of_bet(rule: BetRule) -> dict[str, Any]:
    """Only the settings that are not at their defaults."""
    settings: dict[str, Any] = to_builtins(rule)
    settings["pays"] = {on: f"{wins}:{risks}" for on, (wins, risks) in rule.pays.items()}
    for on, charge in rule.commission.items():
        percent = float(Fraction(*charge.share) * 100)
        settings["commission"][on] = f"{percent:g}% of the {charge.of} when {charge.when}"
    return settings


def _words(value: Any) -> str:
    if not isinstance(value, dict):
        return ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value).lower()
    if list(value) == [ANY]:
        return str(value[ANY])
    numbers = defaultdict(list)  # Those with the same value go together.
    for on in sorted(value, key=lambda on: on == ANY):
        numbers[value[on]].append("other" if on == ANY else on)
    return " · ".join(f"{same} on {', '.join(on)}" for same, on in numbers.items())


def edges(rulebook: Rulebook, json: Json, stake: Stake, put: Put, rulebooks: Rulebooks) -> None:
    rules = load_rulebook(rulebook, rulebooks)
    found = (exact.put_edges if put else exact.edges)(rules, stake)
    headings = ["bet", *(["stake"] if stake else []), "chance of a win", "%", "house edge", "%"]
    lines = [columns(headings, map(_edge_row, found), ruled=True), "", *_lengths(rules)]
    answer(json, [*map(_as_json, found)], *(lines if found else ["This rulebook has no put bets."]))


def _as_json(edge: exact.Edge) -> dict[str, object]:
    name = {"kind": edge.kind, "number": edge.number, "dice": edge.dice}
    stake = {"stake": edge.stake} if edge.stake else {}
    return {**name, **stake, "chance": str(edge.chance), "edge": str(edge.edge)}


def _edge_row(edge: exact.Edge) -> list[str]:
    figures = [str(edge.stake)] if edge.stake else []
    for share in (edge.chance, edge.edge):
        fraction = str(share) if len(str(share)) <= _WIDEST_FRACTION else "see --json"
        figures += fraction, f"{float(share * 100):.2f}"
    return [name_of(edge), *map(Figure, figures)]


def _lengths(rules: Rules) -> Iterator[str]:
    line = next((kind for kind, rule in rules.bets.items() if rule.way.has_come_out), None)
    lengths = {f"a {line} decision": exact.rolls_per_decision(rules, line)} if line else {}
    for what, rolls in (lengths | {"a shooter's hand": exact.rolls_per_hand(rules)}).items():
        yield f"On average {what} takes {rolls} rolls ({float(rolls):.2f})."
