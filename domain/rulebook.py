"""From a rulebook's text to its `Rules`."""

import tomllib
from typing import Any

import msgspec

from .rules import ANY, Rules


class RulebookError(Exception):
    """A mistake in a rulebook, in one line."""


def _price(text: str) -> tuple[int, int]:
    if " for " in text:
        paid, stake = map(int, text.split(" for "))
        return paid - stake, stake
    wins, stake = map(int, text.split(":"))
    return wins, stake


def read_rulebook(text: str, bases: dict[str, Rules]) -> Rules:
    book: dict[str, Any] = tomllib.loads(text)
    base = msgspec.to_builtins(bases[book.pop("extends")]) if "extends" in book else {}
    bets = base.get("bets", {})
    for kind, bet in book.pop("bets").items():
        if bet is False:
            del bets[kind]
            continue
        old = bets.get(kind, {})
        pays = bet.get("pays", {})
        pays = {ANY: pays} if isinstance(pays, str) else pays
        new = {**old, **bet}
        new["pays"] = old.get("pays", {}) | {k: _price(v) for ks, v in pays.items() for k in ks.split(", ")}
        new["caps"] = old.get("caps", {}) | {k: v for s, v in bet.get("caps", {}).items() for k in s.split(", ")}
        if new["rule"] == "odds":
            new["against"] = bets[new["behind"]].get("against", False)
        if new["rule"] == "number" or (new["rule"] == "odds" and bets[new["behind"]].get("travels")):
            new["takes"] = "number"
        bets[kind] = new
    whole = {"seats": 0, "betting_seconds": 0, "odds_multiple": None, **base, **book, "bets": bets}
    whole["odds_multiple"] = whole["odds_multiple"] or None
    return msgspec.convert(whole, Rules)
