"""The store's own stream: its epochs, its mode, its currency, and which seed keys its rounds may use."""

import secrets
from collections.abc import Iterable
from datetime import datetime
from typing import Final

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ...domain.clock import Time
from ..messages.event_ids import Epoch
from ..people.money import Currency
from ..runtime.errors import DamageError, SetupError
from .codec import NO_LINK, EventCodec, link_of
from .database import NewRow

STREAM: Final = "store"


class StoreMode(Struct, frozen=True):
    """What is fixed when a store is made. A store from format 1 has the defaults."""

    namespace: str | None = None
    test: bool = False  # Its dice and its clock can be forced.
    wallet: bool = False  # Its players' cash is in an outside wallet.

    def require(self, asked: "StoreMode", where: str) -> None:
        """Raise SetupError, with each cause, unless a worker's settings are this store's."""
        ours, theirs = self._needs(), asked._needs()
        if causes := [need for need, given in zip(ours, theirs, strict=True) if need != given]:
            raise SetupError(
                f"the store in {where} was made with other settings, and keeps them for good: "
                f"{'; '.join(causes)}. Or name another store with --data or --db",
                status=2,
            )

    def _needs(self) -> tuple[str, str, str]:
        return (
            f"it belongs to the namespace {self.namespace}, so give --namespace {self.namespace}"
            if self.namespace
            else "it has no namespace, so leave out --namespace",
            "it is a test store, so give --test-controls"
            if self.test
            else "it is not a test store, so leave out --test-controls",
            "its cash is in an outside wallet, so give --wallet"
            if self.wallet
            else "it keeps its own bankrolls, so leave out --wallet",
        )


class StoreEvent(Struct, frozen=True, tag=True, tag_field="type"):
    """Something that happened to the store itself. These are not published."""

    version: int
    at: Time


class Recovery(Struct, frozen=True, omit_defaults=True):
    """What a roll-forward put back after the position `restored_to`, and what it could not see."""

    restored_to: int
    events: int = 0
    last_at: Time = ""  # Of the last event that the store had by then.
    gap: str = ""  # Why later commands may be missing. In an epoch that has started, that loss was accepted.
    stream_end: str = ""  # The id of the stream's last event.
    inherited: bool = False  # It was another copy's restore, of which the stream shows only the epoch.


class EpochStarted(StoreEvent, frozen=True, omit_defaults=True):
    """The store was created, or restored."""

    epoch: str
    recovery: Recovery | None = None


class KeyActivated(StoreEvent, frozen=True):
    """New rounds get their seeds from this key."""

    key: str


class KeyRetired(StoreEvent, frozen=True):
    """No round may roll with this key any more, and workers need not hold it."""

    key: str


class ModeFixed(StoreEvent, frozen=True):
    """Stored with the first epoch, unless the mode is the default."""

    mode: StoreMode


class CurrencyFixed(StoreEvent, frozen=True):
    """The store was given its currency, which it keeps."""

    currency: Currency


_KINDS: Final = EpochStarted | KeyActivated | KeyRetired | ModeFixed | CurrencyFixed
STORE_EVENTS: Final = EventCodec[StoreEvent](_KINDS)


class Identity(Struct, frozen=True):
    """The store as an aggregate: the fold of its own stream."""

    version: int = 0
    link: bytes = NO_LINK
    epochs: tuple[Epoch, ...] = ()
    keys: tuple[str, ...] = ()  # Activated and not retired; the last is the active one.
    retired: frozenset[str] = frozenset()
    mode: StoreMode = StoreMode()
    currency: Currency | None = None
    recoveries: dict[Epoch, Recovery] = {}  # By the epoch that each began. Earlier formats recorded none.
    in_doubt: frozenset[str] = frozenset()  # The epochs whose last commands may have been lost unseen.

    @classmethod
    def read(cls, states: Iterable[bytes], before: "Identity | None" = None) -> "Identity":
        identity = before or cls()
        for state in states:
            try:
                event = STORE_EVENTS.decode(state)
                identity = replace(identity._evolve(event), version=event.version, link=link_of(state))
            except (msgspec.MsgspecError, ValueError, TypeError, RecursionError) as error:
                where = f"the stream `{STREAM}` is unreadable after version {identity.version}"
                raise DamageError(f"{where} ({error}): restore from a backup") from None
        return identity

    def _evolve(self, event: StoreEvent) -> "Identity":
        match event:
            case EpochStarted():
                epoch, recovery = Epoch.parse(event.epoch), event.recovery
                is_unseen = recovery and (recovery.gap or recovery.inherited)
                return replace(
                    self,
                    epochs=(*self.epochs, epoch),
                    recoveries=self.recoveries | ({epoch: recovery} if recovery else {}),
                    in_doubt=frozenset(map(str, self.epochs)) if is_unseen else self.in_doubt,
                )
            case KeyActivated():
                return replace(self, keys=(*self._keys_but(event.key), event.key))
            case KeyRetired():
                return replace(self, keys=self._keys_but(event.key), retired=self.retired | {event.key})
            case ModeFixed():
                return replace(self, mode=event.mode)
            case CurrencyFixed():
                return replace(self, currency=event.currency)
        return self

    def _keys_but(self, gone: str) -> tuple[str, ...]:
        return tuple(key for key in self.keys if key != gone)

    @property
    def epoch(self) -> Epoch:
        return self.epochs[-1]

    def epoch_at(self, position: int) -> Epoch:
        return next((epoch for epoch in reversed(self.epochs) if epoch.base < position), self.epochs[0])

    def rows_for(self, events: Iterable[StoreEvent]) -> list[NewRow]:
        """As the stream's next events. They get their versions here."""
        numbered = [replace(event, version=version) for version, event in enumerate(events, self.version + 1)]
        return STORE_EVENTS.to_stored_events(STREAM, numbered, self.link)

    def next_epoch(self, now: Time, head: int, recovery: Recovery | None = None) -> EpochStarted:
        began_ms = int(datetime.fromisoformat(now).timestamp() * 1000)
        if self.epochs:
            epoch = Epoch(self.epoch.store, max(began_ms, self.epoch.began_ms + 1), head)
        else:
            epoch = Epoch(secrets.token_hex(4), began_ms, 0)
        return EpochStarted(0, now, str(epoch), recovery)
