"""A rulebook as people type it: its spelling, and each kind of value."""

import re
import tomllib
import unicodedata
from collections.abc import Callable, Collection
from difflib import get_close_matches
from fractions import Fraction
from typing import Any, Final

from ..bets.bet import ANY, Price

MAX_PRICE: Final = 10_000  # Of either side, so that the largest win fits 64 bits.

Reader = Callable[[str, Any], Any]  # From a key and what was written there, to the clean value.

_TYPOGRAPHY: Final = {  # The \udc escapes are the same marks in a file that Windows saved as "ANSI".
    **dict.fromkeys(map(ord, "“”„‟«»\udc84\udc93\udc94\udcab\udcbb"), '"'),
    **dict.fromkeys(map(ord, "‘’‚‛\udc82\udc91\udc92"), "'"),
    **dict.fromkeys(map(ord, "‐‑–—−\udc96\udc97"), "-"),
    ord("\udca0"): " ",
    **dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060\xad\x1a")),
}
_SIDE: Final = r"[0-9]{1,3}(?:,[0-9]{3}){1,2}|[0-9]{1,9}(?:\.[0-9]{1,2})?"
_PRICE: Final = re.compile(rf"({_SIDE})[ -]*(:|/|to|for)[ -]*({_SIDE})")
_BARE_PRICE: Final = re.compile(r"=[ \t]*([0-9.]+[ \t]*(?::|/|to|for)[ \t]*[0-9.]+)")
_SPACED_KEY: Final = re.compile(r"^[ \t]*[a-z_]+(?: +[a-z_]+)+(?=[ \t]*=)", re.MULTILINE)
_SWITCHES: Final = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class RulebookError(Exception):
    """A mistake in a rulebook, in one line: where it is, and what was expected."""


def shown(value: Any) -> str:
    """Part of a file, short and safe to print."""
    text = str(value).lower() if isinstance(value, bool) else repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def mistake(key: str, expected: str, found: Any) -> RulebookError:
    return RulebookError(f"{key}: expected {expected}, found {shown(found)}")


def parse(text: str) -> dict[str, Any]:
    """The file's keys and values. Nothing in a rulebook depends on letter case."""
    text = re.sub(r"\r+\n?", "\n", unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)).lower()
    tidy = _SPACED_KEY.sub(lambda key: "_".join(key[0].split()), _BARE_PRICE.sub(r'= "\1"', text))
    try:
        return tomllib.loads(tidy)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
        reason = str(error)[-160:].encode("ascii", "backslashreplace").decode()
        raise RulebookError(f"expected TOML, found {shown(line.strip())}: {reason}") from None
    except (RecursionError, ValueError):
        raise RulebookError("expected TOML, found a value that is too long or nested too deeply") from None


def word(text: str) -> str:
    """`Pass Line` and `don't-pass` are `pass_line` and `dont_pass`."""
    return re.sub(r"[\s_-]+", "_", text.strip().replace("'", ""))


def section(key: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise mistake(key, "a table of settings, such as { pays = ... }", value)
    clean: dict[str, Any] = {}
    for written, inner in value.items():
        name = word(written)
        if not re.fullmatch(r"[a-z0-9_]{1,64}", name):
            raise mistake(key or "key", "a name of at most 64 letters, digits and underscores", written)
        if name in clean:
            raise mistake(f"{key}.{name}".lstrip("."), "it once", written)
        clean[name] = inner
    return clean


def one_of(known: Collection[str], found: str) -> str:
    close = get_close_matches(found, known, 1, 0.75)
    return f"{close[0]} (or another known name)" if close else f"one of {', '.join(known)}"


def name(key: str, value: Any) -> str:
    if not isinstance(value, str):
        raise mistake(key, "a name in quotes", value)
    return word(value)


def choice(*known: str) -> Reader:
    def read(key: str, value: Any) -> str:
        if not isinstance(value, str) or word(value) not in known:
            raise mistake(key, f"one of {', '.join(known)}", value)
        return word(value)

    return read


def is_false(value: Any) -> bool:
    return value is False or (isinstance(value, str) and _SWITCHES.get(value.strip()) is False)


def switch(key: str, value: Any) -> bool:
    meant = _SWITCHES.get(value.strip()) if isinstance(value, str) else value
    if not isinstance(meant, bool):
        raise mistake(key, "true or false", value)
    return meant


def whole(least: int, most: int) -> Reader:
    def read(key: str, value: Any) -> int:
        is_digits = isinstance(value, str) and re.fullmatch(r"\s*[0-9]{1,16}\s*", value)
        number = int(value) if is_digits else value
        if type(number) is not int or not least <= number <= most:
            raise mistake(key, f"a whole number from {least} to {most}", value)
        return number

    return read


def totals(key: str, value: Any) -> tuple[int, ...]:
    if not isinstance(value, list):
        raise mistake(key, "a list of totals, such as [4, 10]", value)
    found = sorted(whole(2, 12)(key, total) for total in value)
    if len(set(found)) < len(found):
        raise mistake(key, "each total once", value)
    return tuple(found)


def share(key: str, value: Any) -> tuple[int, int]:
    """A percentage such as 5, 2.5 or "2.5%", as an exact fraction."""
    text = str(value).strip().removesuffix("%").strip() if type(value) in (int, float, str) else ""
    if not re.fullmatch(r"[0-9]{1,2}(\.[0-9]{1,4}|,[0-9]{1,2})?", text):
        raise mistake(key, "a percentage below 100 with at most four decimals, such as 5 or 2.5", value)
    return (Fraction(text.replace(",", ".")) / 100).as_integer_ratio()


def price(key: str, value: Any) -> Price:
    text = " ".join(value.split()) if isinstance(value, str) else ""
    match = _PRICE.fullmatch("1:1" if text in ("even", "evens", "even money") else text)
    if match is None:
        raise mistake(key, 'a price such as "7:6", "7 to 6" or "8 for 1"', value)
    paid, stake = (Fraction(side.replace(",", "")) for side in (match[1], match[3]))
    wins = paid - stake if match[2] == "for" else paid  # "For" counts the stake in what is paid.
    if wins <= 0 or not stake:
        raise mistake(key, "a price with a stake and a profit above 0", value)
    ratio = wins / stake
    if max(ratio.numerator, ratio.denominator) > MAX_PRICE:
        raise mistake(key, f"a price with neither side above {MAX_PRICE}", value)
    return ratio.numerator, ratio.denominator


def by_number(read: Reader, key: str, value: Any) -> dict[str, Any]:
    """A table such as { "4, 10" = ..., "2-3" = ... }, with one entry a number. `false` gives None."""
    if not isinstance(value, dict):
        raise mistake(key, 'a table by number, such as { "4, 10" = ... }', value)
    found: dict[str, Any] = {}
    for written, inner in value.items():
        joined = re.sub(r" ?- ?", "-", " ".join(written.split()))
        for part in re.findall(r"[^ ,;&]+", joined.replace("and", " ")) or [""]:
            if not re.fullmatch(r"[0-9]{1,2}|[1-6]-[1-6]|other", part):
                raise mistake(key, 'numbers such as "4, 10" or dice such as "2-3"', written)
            number = ANY if part == "other" else "-".join(sorted(str(int(n)) for n in part.split("-")))
            if number in found:
                raise mistake(f"{key}.{number}", "it once", written)
            found[number] = None if is_false(inner) else read(f"{key}.{number}", inner)
    return found
