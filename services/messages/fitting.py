"""Shortening a reply that is too large for one NATS message. The same reply is always cut in the same way."""

from typing import Final

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from ...domain.errors import Refusal
from .requests import Reply, encode, refuse

_COUNTS_BYTES: Final = 50  # For `more_events` and `more_bets`.
_fields = msgspec.json.Decoder(dict[str, Raw]).decode
_items = msgspec.json.Decoder(list[Raw]).decode


class _Owned(Struct):
    player: str


def fit(reply: Reply, room: int, player: str | None = None) -> Reply:
    """Leave out the last events, then the layout's last bets (`player`'s go last), and say how many."""
    if len(reply.body) <= room:
        return reply
    fields = _fields(reply.body)
    excess = len(reply.body) + _COUNTS_BYTES - room
    has_events = "events" in fields and "next" not in fields  # A page is cut by its own query.
    if has_events:  # They keep a quarter of the room, since the dice come first among them.
        excess -= _cut_events(fields, min(excess, len(fields["events"]) - room // 4))
    if excess > 0 and bytes(fields.get("layout", b"null")) != b"null":
        excess -= _cut_bets(fields, excess, player)
    if has_events:
        excess -= _cut_events(fields, excess)
    if excess > 0:
        message = f"the answer takes {len(reply.body)} bytes, and this NATS server has room for {room}"
        return refuse(Refusal("too_large", message, limit=room))
    return replace(reply, body=encode(fields))


def _cut_events(fields: dict[str, Raw], excess: int) -> int:
    """Gives the bytes saved."""
    events, before = _items(fields["events"]), len(fields["events"])
    kept = _keep(events, list(range(len(events))), excess)
    fields["events"] = Raw(encode(kept))
    _count(fields, "more_events", len(events) - len(kept))
    return before - len(fields["events"])


def _cut_bets(fields: dict[str, Raw], excess: int, player: str | None) -> int:
    """Gives the bytes saved."""
    layout, before = _fields(fields["layout"]), len(fields["layout"])
    bets = _items(layout["bets"])
    is_anothers = [msgspec.json.decode(bet, type=_Owned).player != player for bet in bets]
    kept = _keep(bets, sorted(range(len(bets)), key=is_anothers.__getitem__), excess)
    fields["layout"] = Raw(encode(layout | {"bets": kept}))
    _count(fields, "more_bets", len(bets) - len(kept))
    return before - len(fields["layout"])


def _keep(items: list[Raw], by_priority: list[int], excess: int) -> list[Raw]:
    while excess > 0 and by_priority:
        excess -= len(items[by_priority.pop()]) + 1  # With its comma.
    return [items[index] for index in sorted(by_priority)]


def _count(fields: dict[str, Raw], name: str, more: int) -> None:
    if more:
        fields[name] = Raw(encode(int(bytes(fields.get(name, b"0"))) + more))
