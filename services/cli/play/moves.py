"""What a player types, as a move."""

import re
from collections.abc import Collection, Mapping
from typing import Final

from msgspec import Struct

from ....domain.dice import Dice
from ....domain.rulebooks.rules import BetRule
from ....domain.views import BetView
from ...people.money import TypingError, parse_amount, parse_money

_ALONE: Final = {
    **dict.fromkeys(("r", "roll"), "roll"),
    **dict.fromkeys(("q", "quit", "exit", "leave"), "quit"),
    **dict.fromkeys(("?", "h", "help"), "help"),
    **dict.fromkeys(("clear", "take all"), "clear"),
    **dict.fromkeys(("u", "undo", "take new"), "undo"),
    "dice": "dice",
    "sit": "sit",
}
_ON_A_BET: Final = ("bet", "take", "on", "off", "auto")
_SHORT: Final = {"pass": "pass_line", "dont": "dont_pass", "hard": "hardway"}


class Move(Struct, frozen=True):
    """A typed line, parsed."""

    verb: str
    kind: str = ""
    number: int | None = None
    dice: Dice | None = None
    amount: int | None = None


def parse(line: str, kinds: Mapping[str, BetRule], own: Collection[BetView], decimals: int = 0) -> Move:
    """`kinds` are the table's, and `own` are the player's bets. An amount is typed as it is shown."""
    words = line.lower().replace("'", "").split()
    if alone := _ALONE.get(" ".join(words)):
        return Move(alone)
    verb = words.pop(0) if words and words[0] in _ON_A_BET else "bet"
    rolls = verb == "bet" and len(words) > 2 and _ALONE.get(words[-1]) == "roll"
    if rolls:
        words.pop()
    name = []
    while words and not words[0][0].isdigit():
        name.append(words.pop(0))
    if not name:
        raise TypingError("name a bet, as in `pass 10`; ? lists the commands")
    kind = _kind("_".join(name), kinds, {bet.kind for bet in own})
    dice, numbered = None, kinds[kind].takes == "number"
    if words and (faces := re.fullmatch(r"([1-6])-([1-6])", words[0])):
        dice, words = (int(faces[1]), int(faces[2])), words[1:]
    if any("-" in word for word in words):
        raise TypingError("numbers and amounts are whole numbers, and dice are written 2-3")
    if any(len(word) == 3 and word[0] == "0" for word in words[1:]):
        raise TypingError("a space ends a number here: write 5000 or 5,000")
    # In `take come 6`, the 6 is where the bet stands, if the player has one there.
    mine = {str(bet.number) for bet in own if bet.kind == kind}
    leads = numbered or len(words) == 2 or (verb != "bet" and bool(mine & set(words[:1])))
    number = parse_amount(words.pop(0)) if words and leads else None
    numbers = [parse_money(word, decimals) for word in words]
    fits = {"bet": (1,), "take": (0, 1)}.get(verb, (0,))
    if len(numbers) not in fits or (numbered and number is None):
        amount = {"bet": " AMOUNT", "take": " [AMOUNT]"}.get(verb, "")
        shape = f"{verb} {kind}{' NUMBER' * numbered}{amount}".removeprefix("bet ")
        raise TypingError(f"that is written `{shape}`")
    return Move("tap" if rolls else verb, kind, number, dice, numbers[0] if numbers else None)


def _kind(name: str, kinds: Collection[str], flats: Collection[str]) -> str:
    if name == "odds" and name not in kinds:
        name = "dont_pass_odds" if "dont_pass" in flats and "pass_line" not in flats else "pass_odds"
    by_lower = {kind.lower(): kind for kind in kinds}
    if exact := by_lower.get(name) or by_lower.get(_SHORT.get(name, "")):
        return exact
    found = [kind for lower, kind in by_lower.items() if lower.startswith(name)]
    if len(found) != 1:
        choice = " or ".join(found)
        raise TypingError(f"{name} could be {choice}" if found else f"this table has no bet called {name}")
    return found[0]
