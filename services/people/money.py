"""Amounts as people type and read them. They are whole units: a currency is only how they are shown."""

import re
from typing import Final

from msgspec import Struct

from ..runtime.errors import SetupError

MAX_DECIMALS: Final = 8
# The currencies of ISO 4217 whose minor unit is not a hundredth.
_DECIMALS: Final = {
    0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF",
    3: "BHD IQD JOD KWD LYD OMR TND",
    4: "CLF UYW",
}
MAX_CHARACTERS: Final = 40
_SIGNS: Final = {"-": -1, "\N{MINUS SIGN}": -1, "+": 1}
_SPACES: Final = r"[\s'\N{RIGHT SINGLE QUOTATION MARK}]"
_AMBIGUOUS: Final = re.compile(r"(?!0)\d{1,3}\.\d{3}")
# Each form captures the whole part, and allows only zeros after the decimal mark.
_FORMS: Final = [
    re.compile(form)
    for form in (
        r"(\d+(?:_\d+)*)(?:\.0+)?",
        r"((?!0)\d{1,3}(?:,\d{3})+)(?:\.0+)?",
        r"((?!0)\d{1,2}(?:,\d{2})+,\d{3})(?:\.0+)?",  # Lakhs and crores.
        r"((?!0)\d{1,3}(?:\.\d{3})+)(?:,0{1,2})?",
        rf"((?!0)\d{{1,3}}(?:{_SPACES}\d{{3}})+)(?:[.,]0{{1,2}})?",
    )
]


class Currency(Struct, frozen=True):
    """With 2 `decimals`, the amount 1250 is shown as 12.50."""

    code: str
    decimals: int

    def __str__(self) -> str:
        return f"{self.code} with {self.decimals} decimals"


def parse_currency(code: str | None, decimals: int | None) -> Currency | None:
    """From the flags. By default three letters have ISO 4217's decimals, and a game's own money has none."""
    if not code:
        if decimals is not None:
            raise SetupError("--decimals needs --currency", status=2)
        return None
    code = code.strip().upper()
    if not re.fullmatch(r"[A-Z][A-Z0-9]{1,11}", code):
        rule = "a code of 2 to 12 letters and digits, such as EUR or GOLD"
        raise SetupError(f"--currency takes {rule}, and not {code[:50]!r}", status=2)
    if decimals is None:
        usual = 2 if len(code) == 3 else 0
        decimals = next((places for places, codes in _DECIMALS.items() if code in codes.split()), usual)
    return Currency(code, decimals)


def show_money(amount: int, currency: Currency | None, *, signed: bool = False, code: bool = False) -> str:
    """Such as 1,250, or +12.50, or 12.50 EUR. It is exact at any size."""
    decimals = currency.decimals if currency else 0
    whole, part = divmod(abs(amount), 10**decimals)
    sign = "-" if amount < 0 else "+" if signed and amount else ""
    text = f"{sign}{whole:,}.{part:0{decimals}}" if decimals else f"{sign}{whole:,}"
    return f"{text} {currency.code}" if code and currency else text


class TypingError(ValueError):
    """What was typed has no meaning, or two. The message tells the person how to write it."""


def parse_amount(text: str) -> int:
    """Read `1000`, `1,000`, `1 000`, `1.000.000`, `10.0` or `-5`. Raises TypingError."""
    typed = text.strip()
    if len(typed) > MAX_CHARACTERS:
        raise TypingError(f"{typed[:MAX_CHARACTERS]!r}… is too long for a number")
    sign, digits = (_SIGNS[typed[0]], typed[1:]) if typed[:1] in _SIGNS else (1, typed)
    if _AMBIGUOUS.fullmatch(digits):
        raise TypingError(
            f"{typed!r} is ambiguous, since the dot may mark decimals or thousands: "
            f"write {typed.partition('.')[0]} or {typed.replace('.', '')}"
        )
    for form in _FORMS:
        if found := form.fullmatch(digits):
            return sign * int(re.sub(r"\D", "", found[1]))
    if re.fullmatch(r"\d+,\d+", digits):
        raise TypingError(f"{typed!r} is ambiguous: a comma marks thousands, so three digits must follow it")
    raise TypingError(f"{typed!r} is not a whole number, such as 1000 or 1,000")


def parse_money(text: str, decimals: int) -> int:
    """An amount as it is shown: with 2 decimals, `12.5` is 1250. Raises TypingError."""
    whole, _, part = text.strip().rpartition(".")
    if not (whole[:1].isdigit() and "." not in whole and part.isdecimal() and len(part) <= decimals):
        whole, part = text, ""
    return int(parse_amount(whole) * 10**decimals + int(part.ljust(decimals, "0") or 0))
