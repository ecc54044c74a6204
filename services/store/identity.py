"""The store's own stream: its epochs, and which seed keys its rounds may use."""

import secrets
from collections.abc import Iterable
from datetime import datetime
from typing import Final

import msgspec
from msgspec import Struct

from ...domain.clock import Time
from ..messages.event_ids import Epoch
from .hash_chain import NO_LINK, link_of

STREAM: Final = "store"


class StoreEvent(Struct, frozen=True, tag=True, tag_field="type"):
    version: int
    at: Time


class EpochStarted(StoreEvent, frozen=True):
    """The store was created, or restored."""

    epoch: str


class KeyActivated(StoreEvent, frozen=True):
    """New rounds get their seeds from this key."""

    key: str


class KeyRetired(StoreEvent, frozen=True):
    """No round may roll with this key any more, and workers need not hold it."""

    key: str


class Identity(Struct, frozen=True):
    version: int = 0
    link: bytes = NO_LINK
    epochs: tuple[Epoch, ...] = ()
    keys: tuple[str, ...] = ()  # Activated and not retired; the last is the active one.
    retired: frozenset[str] = frozenset()

    @classmethod
    def read(cls, states: Iterable[bytes]) -> "Identity":
        version, link = 0, NO_LINK
        epochs: list[Epoch] = []
        keys: list[str] = []
        retired: set[str] = set()
        for state in states:
            event = _decode(state)
            version, link = event.version, link_of(state)
            if isinstance(event, EpochStarted):
                epochs.append(Epoch.parse(event.epoch))
                continue
            keys = [key for key in keys if key != event.key]
            if isinstance(event, KeyActivated):
                keys.append(event.key)
            else:
                retired.add(event.key)
        return cls(version, link, tuple(epochs), tuple(keys), frozenset(retired))

    @property
    def epoch(self) -> Epoch:
        return self.epochs[-1]

    def epoch_at(self, position: int) -> Epoch:
        return next((epoch for epoch in reversed(self.epochs) if epoch.base < position), self.epochs[0])

    def next_epoch(self, now: Time, head: int) -> EpochStarted:
        began_ms = int(datetime.fromisoformat(now).timestamp() * 1000)
        if self.epochs:
            epoch = Epoch(self.epoch.store, max(began_ms, self.epoch.began_ms + 1), head)
        else:
            epoch = Epoch(secrets.token_hex(4), began_ms, 0)
        return EpochStarted(self.version + 1, now, str(epoch))


_decode = msgspec.json.Decoder[EpochStarted | KeyActivated | KeyRetired](
    EpochStarted | KeyActivated | KeyRetired
).decode
