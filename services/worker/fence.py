"""Keeping a worker out of a deployment that is not its store's, or whose history its store has lost."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Final, Protocol

import structlog
from msgspec.structs import replace

from ...domain.clock import Time
from ..engine.monitor import NotServingError
from ..followers.relay import claim
from ..followers.relay.claim import RIVAL, Standing
from ..followers.relay.outbox import (
    BehindError,
    MismatchError,
    StreamError,
    StreamSetupError,
    Tail,
    published_through,
)
from ..ops.roll_forward import RollForward
from ..runtime.clock import now
from ..runtime.errors import DamageError, SetupError
from ..runtime.jobs import Job, until_tick
from ..runtime.readiness import EVERYTHING, HISTORY, STARTING, Readiness
from ..runtime.threads import Threads
from ..store import ConflictError, EventStore, ReadModelStore, StoreError
from ..store.holds import RestoreHold, change_restore_hold, hold_on, restore_hold
from ..store.identity import Identity, Recovery

SETTLE_SECONDS: Final = 0.1  # Between checks while claiming: time for the other workers to answer.
_HOME: Final = "home"  # The bookmark of the place where the store was last served.
_PATIENCE_SECONDS: Final = 5  # A new NATS cluster may still be choosing its leader.

log = structlog.get_logger()


class ClaimedStream(Protocol):
    """The stream, as the record of which store the deployment belongs to."""

    async def peek(self) -> Tail:
        """The tail, with nothing created or changed."""

    async def claim(self, epoch: str, replacing: str | None) -> None:
        """Write the claim, unless it is no longer `replacing`."""


class Peers(Protocol):
    """The other workers on this NATS, whatever their stores."""

    def standings(self) -> list[Standing]: ...

    def declare(self, standing: Standing) -> None: ...

    async def reachable(self) -> None:
        """Return once they can be heard."""


class Fence(Job):
    """Fencing: a worker serves only while its store's epoch holds the claim, and has all that was published.

    A claimant announces itself, listens for rivals, writes its claim and reads it back, with one check for
    each. A store that is behind the stream would roll again with seeds that have been revealed, so it
    is held until it has been rolled forward.
    """

    name, stuck_seconds = "the check of the store", 10

    def __init__(
        self,
        store: EventStore,
        read_models: ReadModelStore,
        stream: ClaimedStream,
        peers: Peers,
        readiness: Readiness,
        *,
        needs_stream: bool = False,
        nats_address: str = "",
        monotonic: Callable[[], float] = time.monotonic,
        wall_clock: Callable[[], Time] = now,
    ) -> None:
        self._store, self._read_models, self._stream, self._peers = store, read_models, stream, peers
        self._readiness, self._needs_stream, self._monotonic = readiness, needs_stream, monotonic
        self._nats_address, self._wall_clock = nats_address, wall_clock
        self._home = str(getattr(store.database, "path", store.database.description))
        self._is_home_noted = self._is_put_back = False
        self.roll_forward: RollForward | None = None  # A worker with no seed key leaves that to the others.
        self._thread = Threads(1, "fence")
        self._standing = Standing(state="stray")
        self._claiming_since = 0.0
        self._written: str | None = None
        self._noted: str | None = None
        self._seen: set[str] = set()
        self._tail: Tail | None = None  # The last that was read. It holds while JetStream is silent.
        self._server: str | None = None  # The database server that last passed the check.
        self._trouble: StreamError | None = None
        self._behind: str | None = None
        self.mismatch: str | None = None
        self.published = 0  # The position up to which the stream has the store's events.
        readiness.report(HISTORY, STARTING, stops=EVERYTHING)

    async def start(self) -> None:
        deadline = self._monotonic() + _PATIENCE_SECONDS
        while True:
            settled, late = await self.check(), self._monotonic() > deadline
            refused = self._needs_stream and isinstance(self._trouble, StreamSetupError)
            # If JetStream gave no answer at all, a leaf node may still be connecting.
            if refused and (late or self._tail):
                raise SetupError(str(self._trouble))
            if late or (settled and not refused):
                return
            await asyncio.sleep(SETTLE_SECONDS)

    async def step(self) -> None:
        await self._peers.reachable()
        if await self.check() and not self._readiness.doubted.is_set():
            # A worker that takes commands checks more often, as its heartbeat tells the store from a copy.
            is_follower = not self._readiness.reason and "commands" not in self._readiness.roles
            with suppress(TimeoutError):
                async with asyncio.timeout(until_tick(6 if is_follower else 3)):
                    await self._readiness.doubted.wait()
        else:
            await asyncio.sleep(SETTLE_SECONDS)

    def require_checked_server(self) -> None:
        """For the engine, which can reach a promoted standby with no error on the way. Blocks."""
        if self._store.database.server_id() != self._server:
            raise NotServingError("the database server has changed, and is being checked against the stream")

    async def check(self) -> bool:
        """False if it should be called again soon. Raises StoreError."""
        self._readiness.doubted.clear()
        peers = self._peers.standings()  # First, so that nothing in them is newer than our reading.
        server = await self._thread.run(self._store.database.server_id)  # Any later one is checked anew.
        tail = await self._peek()
        where = self._store.database.description
        try:
            identity, heartbeat, hold = await self._thread.run(lambda: self._read(tail))
        except (SetupError, DamageError) as error:
            return self._shut_out(replace(self._standing, where=where), str(error))
        if not identity.epochs:
            reason = (
                f"there is no store in {where} yet: check --db and --data, or start a worker with commands"
            )
            return self._shut_out(replace(self._standing, where=where), reason)
        epoch = str(identity.epoch)
        state = self._standing.state if epoch == self._standing.epoch else "stray"
        ours = Standing(epoch, where, heartbeat, state)
        superseded = claim.superseded(
            ours, identity.epochs, self._tail or Tail(0), hold.since if hold else ""
        )
        rival = claim.rival(ours, tail.claim if tail else None, peers)
        if hold:  # The stream has no end yet while anyone adds to it.
            rival = rival or next((peer for peer in peers if peer.serving), None)
        await self._note(ours, rival, peers)
        misplaced = claim.explain(ours, rival) if rival else superseded
        self.mismatch = misplaced or self._behind or (hold and hold.recovery.gap) or None
        if hold and not misplaced:
            return await self._recover(ours, hold, tail)
        if tail and self._is_put_back and not misplaced:
            self._declare(replace(ours, state="stray"), self._behind)
            await self._thread.run(lambda: self._hold(identity))
            return False
        if self.mismatch:  # The right store, having lost commits, can still show what it has.
            return self._shut_out(ours, self.mismatch, EVERYTHING if misplaced else "commands")
        self._server = server
        return await self._advance(ours, tail, peers)

    async def _recover(self, ours: Standing, hold: RestoreHold, tail: Tail | None) -> bool:
        """Serve nothing, and once the other workers have had time to object, roll forward."""
        is_silent = self._trouble and not isinstance(self._trouble, StreamSetupError)
        waiting = f"{ours.where} was restored, and is held until the stream can be read: {self._trouble}"
        reason = waiting if is_silent else hold.explain(ours.where)
        if reason != self._readiness.refusal:
            log.warning("the store is held", reason=reason)
        self._declare(replace(ours, state="claiming"), reason)
        if is_silent or self.roll_forward is None:
            return True
        try:
            return ours.state == "claiming" and not await self.roll_forward.step(
                hold, tail.id if tail else None
            )
        except (ConflictError, StreamError) as error:  # Another worker may be at it.
            log.warning("the roll-forward will be tried again", reason=str(error))
            return True

    def _hold(self, identity: Identity) -> None:
        """As `craps restore --in-place` would."""
        with suppress(ConflictError), self._store.database.locked() as session:
            if self._store.identity_version() == identity.version:  # Or another worker has done it all.
                change_restore_hold(
                    session, None, RestoreHold(self._wall_clock(), Recovery(self._store.head()))
                )

    async def _advance(self, ours: Standing, tail: Tail | None, peers: list[Standing]) -> bool:
        """Nothing stands in the way: take the next step towards holding the claim."""
        if ours.state == "stray":
            self._claiming_since = self._monotonic()
            self._declare(replace(ours, state="claiming"), STARTING)
            return False
        # Each worker writes it once even if it is there, which applies that worker's stream settings.
        if tail and (tail.claim != ours.epoch or self._written != ours.epoch):
            try:
                await self._stream.claim(ours.epoch, tail.claim)
                self._written = ours.epoch
                if tail.claim != ours.epoch:
                    return False
            except StreamError as error:
                self._trouble = error
        if ours.state == "claiming" and not (tail and tail.claim == ours.epoch):
            if not self._may_go_without_stream(ours, peers):
                self._declare(ours, f"the deployment cannot be claimed: {self._trouble}")
                return False
            log.warning("serving with no claim on the stream", reason=str(self._trouble))
        self._declare(replace(ours, state="holding"), None)
        if not self._is_home_noted:
            with suppress(StoreError):
                await self._thread.run(lambda: self._read_models.set_bookmark(_HOME, self._home))
                self._is_home_noted = True
        return True

    def _may_go_without_stream(self, ours: Standing, peers: list[Standing]) -> bool:
        """Play does not need the stream, so a store that is known to be in service goes on without it."""
        absent = isinstance(self._trouble, StreamSetupError)
        if any(peer.epoch == ours.epoch and peer.state == "holding" for peer in peers):
            return True
        waited = self._monotonic() - self._claiming_since >= _PATIENCE_SECONDS
        return (absent and not self._needs_stream) or (waited and bool(absent or ours.heartbeat))

    async def _peek(self) -> Tail | None:
        self._trouble = None
        try:
            return await self._stream.peek()
        except StreamError as error:
            self._trouble = error
            return None

    def _read(self, tail: Tail | None) -> tuple[Identity, str, RestoreHold | None]:
        """The store's identity, heartbeat and hold. It also compares the store's events with the stream's."""
        store = self._store
        store.check_format()
        hold = restore_hold(store.database)  # First: it is lifted in the commit that changes the identity.
        identity, heartbeat = store.identity(), store.last_pulse()
        is_same_epoch = identity.epochs and str(identity.epoch) == self._standing.epoch
        self._tail = tail or (self._tail if is_same_epoch else None)
        self._behind, self._is_put_back = None, False
        if self._tail and not hold:
            try:
                self.published = published_through(store, self._tail)
            except MismatchError as error:
                # A copy in another place may be a stale one that was named by mistake.
                is_home = self._is_home_noted or self._read_models.bookmark(_HOME) == self._home
                self._behind = str(error)
                self._is_put_back = isinstance(error, BehindError) and is_home and not hold_on(store.database)
        return identity, heartbeat, hold

    async def _note(self, ours: Standing, rival: Standing | None, peers: list[Standing]) -> None:
        """Log each stray once. If another copy is served, bookmark it for `craps restore --in-place`."""
        strays = {str(peer) for peer in peers if peer.state == "stray" or not peer.epoch}
        for stray in sorted(strays - self._seen) if ours.state == "holding" else ():
            log.error("another worker on this NATS does not match this store", theirs=stray, ours=str(ours))
        self._seen = strays if ours.state == "holding" else set()
        note = str(rival) if rival and claim.is_copy(rival, ours) else ""
        if note != self._noted:
            with suppress(StoreError):  # The verdict must not depend on the read models' disk.
                await self._thread.run(lambda: self._bookmark_rival(note))

    def _bookmark_rival(self, note: str) -> None:
        if note:
            self._read_models.set_bookmark("nats", self._nats_address)
        self._read_models.set_bookmark(RIVAL, note)
        self._noted = note

    def _shut_out(self, standing: Standing, reason: str, stops: str = EVERYTHING) -> bool:
        if reason != self._readiness.refusal:
            log.error(
                "commands are refused" if stops == "commands" else "this worker serves nothing", reason=reason
            )
        self._declare(replace(standing, state="stray"), reason, stops)
        return True

    def _declare(self, standing: Standing, fault: str | None, stops: str = EVERYTHING) -> None:
        if fault or not self._readiness.doubted.is_set():
            self._readiness.report(HISTORY, fault, stops=stops)
        self._standing = standing
        self._peers.declare(standing)
