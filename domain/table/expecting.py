"""Optimistic concurrency for callers: a command is refused if the dice have moved on from what they saw."""

from msgspec import UNSET

from ..commands import Expect
from ..errors import Refusal
from .layout import Layout
from .state import Table


def check_expected(table: Table, layout: Layout | None, player: str | None, expect: Expect) -> None:
    if expect.version is not UNSET:
        last_roll = layout.last_roll if layout else table.last_roll if table.rules.shared else 0
        as_seen = last_roll <= expect.version
    elif layout is None:
        as_seen = (expect.round, expect.rolls) == (None, 0)
    elif expect.round is None:  # They saw no round, and someone else may have started one just before them.
        as_seen = layout.started_by not in (None, player) and expect.rolls == layout.rolls == 0
    else:
        as_seen = (expect.round, expect.rolls) == (layout.round, layout.rolls)
    if not as_seen:
        raise layout_changed(layout, "the layout has moved on")


def layout_changed(layout: Layout | None, why: str) -> Refusal:
    round, rolls = (layout.round, layout.rolls) if layout else (None, 0)
    now = f"round {round} has had {rolls} rolls" if layout else "no round is open"
    return Refusal("layout_changed", f"{why}: {now}", round=round, rolls=rolls)
