"""The JSON of a shared table's bets. Most commands change one or two, so the rest is not encoded again."""

from functools import lru_cache
from typing import Any, Final

from msgspec import Raw, Struct

from ...domain.bets.bet import Bet
from ...domain.table.state import Table
from ...domain.views import bet_view
from ..messages.requests import encode

_CROWDED_BETS: Final = 8


class _Encoded(Struct, frozen=True, gc=False):
    context: tuple[object, ...]  # All that a bet's view depends on, besides the bet.
    bets: list[Bet]
    parts: list[bytes]


@lru_cache(maxsize=512)
def _latest(table: str) -> list[_Encoded]:
    """Holds one item. It is matched by content, so a roll-back or a restore cannot make it wrong."""
    return [_Encoded((), [], [])]


def encoded_bets(table: Table, player: str | None) -> Any:
    """JSON that stands in for a LayoutView's `bets`, or None if there are too few to be worth it."""
    layout = table.layout_of(player)
    if layout is None or len(layout.bets) < _CROWDED_BETS:
        return None
    context = (table.rules, table.stopped_at, layout.bets_closed, layout.point, layout.hand)
    bets, latest = list(layout.bets.values()), _latest(table.name)
    old = latest[0] if latest[0].context == context else _Encoded(context, [], [])
    if bets[: len(old.bets)] == old.bets:
        parts = old.parts + [encode(bet_view(table, layout, bet)) for bet in bets[len(old.bets) :]]
    else:  # A Bet never changes, and `old` keeps each alive, so its identity stands for its content.
        known = dict(zip(map(id, old.bets), old.parts, strict=True))
        parts = [known.get(id(bet)) or encode(bet_view(table, layout, bet)) for bet in bets]
    latest[0] = _Encoded(context, bets, parts)
    return Raw(b"[%b]" % b",".join(parts))
