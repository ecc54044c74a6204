"""What a starting worker does to its store: upgrade the format, and record `--currency`."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Final

import structlog

from ..bus.membership import BEAT_SECONDS
from ..engine.repository import take_snapshots
from ..followers.relay.claim import GossipedPeers
from ..people.money import Currency
from ..runtime.errors import SetupError
from ..runtime.jobs import Job, rest
from ..runtime.readiness import EVERYTHING, Readiness
from ..store import ConflictError, EventStore, ReadModelStore, StoreError
from ..store.database import FORMAT
from ..store.holds import refuse_if_held
from ..store.identity import CurrencyFixed
from ..store.log_copy import Progress, no_progress
from ..store.schema import OldWorkerError
from .clock import StoreClock

_RETRY_SECONDS: Final = 2 * BEAT_SECONDS  # Long enough to hear every worker.
_STREAMS_AT_ONCE: Final = 200

log = structlog.get_logger()


def upgrade(store: EventStore, progress: Progress = no_progress) -> None:
    """Raises OldWorkerError while the earlier release serves the store.

    That release's snapshots are of no use to this one. They are made again here, or else every command would
    wait while the first one at an old table replayed its whole history.
    """
    refuse_if_held(store.database, may_recover=True)
    store.upgrade()
    streams = store.snapshots.outdated()
    for start in range(0, len(streams), _STREAMS_AT_ONCE):
        progress("Making snapshots", start, len(streams))
        take_snapshots(store, streams[start : start + _STREAMS_AT_ONCE])


@dataclass
class Upgrader(Job):
    """Holds the start back, not ready and saying why, until no worker of an earlier format is left."""

    name = "the upgrade"
    store: EventStore
    read_models: ReadModelStore
    peers: GossipedPeers
    readiness: Readiness
    only_wait: bool  # As a child process does, while its parent upgrades.

    async def start(self) -> None:
        while self.store.format < FORMAT:
            await asyncio.sleep(_RETRY_SECONDS)
            if self.only_wait:
                await self.thread.run(self.store.check_format)
            elif (reason := await self._try()) and reason != self.readiness.halted:
                log.warning("waiting to upgrade the store", reason=reason)
                self.readiness.report(self.name, reason, stops=EVERYTHING)
        await self.thread.run(self.read_models.prepare, self.store)
        self.readiness.report(self.name, None)

    async def _try(self) -> str | None:
        """Why not yet. A worker without the commands role writes no heartbeat, but NATS shows it."""
        try:
            if any(peer.format < FORMAT and peer.state != "stray" for peer in self.peers.standings()):
                raise OldWorkerError(self.store.database.description, self.store.format)
            await self.thread.run(upgrade, self.store)
        except (OldWorkerError, StoreError) as error:
            return str(error)
        log.info("upgraded the store", format=FORMAT)
        return None


@dataclass
class CurrencyRecorder(Job):
    """It writes only to a store that may take commands: one that is recovering has no position to spare."""

    name = "recording the currency"
    store: EventStore
    currency: Currency
    readiness: Readiness
    clock: StoreClock

    async def start(self) -> None:
        await self.thread.run(self._record)

    async def step(self) -> None:
        await (super().step() if await self.thread.run(self._record) else rest())

    def _record(self) -> bool:
        identity = self.store.identity()
        if identity.currency is None and not self.readiness.refusal:
            with suppress(ConflictError):  # Another worker was first, and what it chose is checked below.
                self.store.record(identity, CurrencyFixed(0, self.clock.now(), self.currency))
                log.info("the store keeps this currency for good", currency=str(self.currency))
            identity = self.store.identity()
        if identity.currency not in (None, self.currency):
            raise SetupError(
                f"the store's currency is {identity.currency} for good, and not {self.currency}: "
                "leave out --currency and --decimals, or name another store",
                status=2,
            )
        return identity.currency is not None
