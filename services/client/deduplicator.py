"""The idempotent receiver: which published events are new to a reader."""

import re
from typing import Any, Final

import msgspec
from msgspec import Struct

from ...domain.events import Event
from ..messages.event_ids import Epoch
from ..messages.feed import EVENT_ID_PATTERN
from .decoding import read
from .fairness import DiceVerifier
from .refusals import refused

_is_id: Final = re.compile(EVENT_ID_PATTERN).match


class Delivery(Struct, frozen=True):
    """`id` is what to store with your own data, and to give as `after`. `data` is the event's JSON."""

    id: str
    event: Event
    data: dict[str, Any]
    # Set on the first event after a restore from a backup: earlier ones with a higher position are undone.
    restored_to: int | None = None
    verified: bool = False  # It ends a round, whose seed and dice the client has checked.

    @property
    def position(self) -> int:
        return _position(self.id)


class Envelope(Struct, frozen=True):
    """What a CloudEvent and an item of the `feed` query have in common."""

    id: str
    data: dict[str, Any]
    omitted: str = ""  # The fields that were left out, for the event to fit in one message.


def _epoch(id: str) -> Epoch:
    return Epoch.parse(id.rpartition(":")[0])


def _position(id: str) -> int:
    return int(id.rpartition(":")[2])


def follows(id: str, other: str | None) -> bool:
    """Another store's ids cannot be compared with ours, so they count as new."""
    if other is None or (epoch := _epoch(id)).store != (its := _epoch(other)).store:
        return True
    return (epoch.began_ms, _position(id)) > (its.began_ms, _position(other))


class Deduplicator:
    """Turns at-least-once delivery into exactly once. Ids only rise, so it keeps just the highest."""

    def __init__(self, after: str | None, verifier: DiceVerifier) -> None:
        if after is not None and not _is_id(after):
            raise refused("bad_request", f"`after` must be the id of an event, and not {after[:80]!a}")
        self.last_id = self._highest = after
        self.restored_to: int | None = None  # What the store has said of restores since `last_id`.
        self._verifier = verifier

    def if_new(self, body: bytes) -> Envelope | None:
        """None for a repeat, and for a message that is not one of the backend's events."""
        try:
            published = msgspec.json.decode(body, type=Envelope)
        except (ValueError, RecursionError):
            return None
        return published if _is_id(published.id) and follows(published.id, self._highest) else None

    def follows_a_restore(self, published: Envelope) -> bool:
        """Its id has the last restore's base, and only the store knows whether there were others before."""
        epoch, last = _epoch(published.id), _epoch(self.last_id or published.id)
        return epoch != last and epoch.store == last.store

    def pass_over(self, through: str) -> None:
        """The store has given all that is part of its history up to this id."""
        if follows(through, self._highest):
            self._highest = through

    def deliver(self, published: Envelope) -> Delivery:
        epoch, restored_to = _epoch(published.id), None
        if self.last_id and _epoch(self.last_id) != epoch:
            self._verifier.forget()  # Round numbers are about to be used again.
            if self.follows_a_restore(published):
                restored_to = epoch.base if self.restored_to is None else self.restored_to
        event = read(Event, published.data)
        verified = self._verifier.saw(event)
        if restored_to is not None:
            self.restored_to = None
        self.last_id = published.id
        self.pass_over(published.id)
        return Delivery(published.id, event, published.data, restored_to, verified)
