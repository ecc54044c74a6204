"""Figures as people read them, in the terminal and in the report."""

import re
from typing import Final

# Among a thousand fair groups, one this far out turns up about once in sixteen looks.
UNUSUAL_Z: Final = 4
NOTHING: Final = "–"
# Control characters but tabs and line breaks, and those that change the direction of what follows.
HIDDEN: Final = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]"
)


def visible(text: str, but: str = "") -> str:
    """Users' text with each such character spelled out, as JSON spells it."""
    return HIDDEN.sub(lambda found: found[0] if found[0] in but else f"\\u{ord(found[0]):04x}", text)


def percent(share: float | None) -> str:
    return NOTHING if share is None else f"{share:z.2%}"


def z_score(z: float | None) -> str:
    return NOTHING if z is None else f"{z:+z.1f}"


def is_unusual(z: float | None) -> bool:
    return z is not None and abs(z) >= UNUSUAL_Z


def p_value(p: float | None) -> str:
    return NOTHING if p is None else "<0.0001" if p < 0.0001 else f"{p:.4f}"
