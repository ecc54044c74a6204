"""Keeping a worker out of a deployment that is not its store's, or whose history its store has lost."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Final

import structlog
from msgspec.structs import replace

from ...domain.clock import Time
from ..engine.monitor import NotServingError
from ..followers.relay import claim
from ..followers.relay.claim import RIVAL, GossipedPeers, Standing
from ..followers.relay.jetstream import JetStream
from ..followers.relay.outbox import MismatchError, StreamError, StreamSetupError, Tail, published_through
from ..ops.roll_forward import RollForward
from ..runtime.clock import now
from ..runtime.errors import DamageError, SetupError
from ..runtime.jobs import Job, until_tick
from ..runtime.readiness import EVERYTHING, HISTORY, STARTING, Readiness
from ..runtime.settings import Settings
from ..store import ConflictError, EventStore, ReadModelStore, StoreError
from ..store.holds import RestoreHold, change_restore_hold, hold_on, restore_hold
from ..store.identity import Identity, Recovery

SETTLE_SECONDS: Final = 0.1  # Between checks while claiming: time for the other workers to answer.
_HOME: Final = "home"  # The bookmark of the place where the store was last served.
_PATIENCE_SECONDS: Final = 5  # A new NATS cluster may still be choosing its leader.

log = structlog.get_logger()


@dataclass
class Fence(Job):
    """Fencing: a worker serves only while its store's epoch holds the claim, and has all that was published.

    A claimant announces itself, listens for rivals, writes its claim and reads it back, with one check for
    each. A store that is behind the stream would roll again with seeds that have been revealed, so it
    is held until it has been rolled forward.
    """

    name, stuck_seconds = "the check of the store", 10
    store: EventStore
    read_models: ReadModelStore
    stream: JetStream
    peers: GossipedPeers
    readiness: Readiness
    settings: Settings
    monotonic: Callable[[], float] = time.monotonic
    wall_clock: Callable[[], Time] = now
    roll_forward: RollForward | None = None  # A worker with no seed key leaves that to the others.

    def __post_init__(self) -> None:
        self.mismatch: str | None = None
        self.published = 0  # The position up to which the stream has the store's events.
        self._home = str(getattr(self.store.database, "path", self.store.database.description))
        self._is_home_noted = False
        self._standing = Standing(state="stray")
        self._claiming_since = 0.0
        self._written = ""  # The epoch whose claim this worker has written.
        self._noted: str | None = None
        self._strays: set[str] = set()
        self._tail: Tail | None = None  # The last that was read. It holds while JetStream is silent.
        self._server: str | None = None  # The database server that last passed the check.
        self._trouble: StreamError | None = None
        self.readiness.report(HISTORY, STARTING, stops=EVERYTHING)

    async def start(self) -> None:
        deadline = self.monotonic() + _PATIENCE_SECONDS
        while True:
            settled, late = await self.check(), self.monotonic() > deadline
            refused = "relay" in self.settings.roles and isinstance(self._trouble, StreamSetupError)
            # If JetStream gave no answer at all, a leaf node may still be connecting.
            if refused and (late or self._tail):
                raise SetupError(str(self._trouble))
            if late or (settled and not refused):
                return
            await asyncio.sleep(SETTLE_SECONDS)

    async def step(self) -> None:
        await self.peers.reachable()
        if await self.check() and not self.readiness.doubted.is_set():
            # A worker that takes commands checks more often, as its heartbeat tells the store from a copy.
            is_follower = not self.readiness.reason and "commands" not in self.readiness.roles
            with suppress(TimeoutError):
                async with asyncio.timeout(until_tick(6 if is_follower else 3)):
                    await self.readiness.doubted.wait()
        else:
            await asyncio.sleep(SETTLE_SECONDS)

    def require_checked_server(self) -> None:
        """For the engine, which can reach a promoted standby with no error on the way. Blocks."""
        if self.store.database.server_id() != self._server:
            raise NotServingError("the database server has changed, and is being checked against the stream")

    async def check(self) -> bool:
        """False if it should be called again soon. Raises StoreError."""
        self.readiness.doubted.clear()
        peers = self.peers.standings()  # First, so that nothing in them is newer than our reading.
        server = await self.thread.run(self.store.database.server_id)  # Any later one is checked anew.
        try:
            tail, self._trouble = await self.stream.peek(), None
        except StreamError as error:
            tail, self._trouble = None, error
        try:
            identity, ours, hold = await self.thread.run(self._read)
            self._tail = tail or (self._tail if ours.epoch == self._standing.epoch else None)
            behind = None if hold else await self.thread.run(self._compare)
        except (SetupError, DamageError) as error:
            return self._shut_out(replace(self._standing, where=self.store.database.description), str(error))
        rival = claim.rival(ours, tail.claim if tail else None, peers)
        if hold:  # The stream has no end yet while anyone adds to it.
            rival = rival or next((peer for peer in peers if peer.serving), None)
        await self._note(ours, rival, peers)
        misplaced = claim.obstacle(ours, rival, identity.epochs, self._tail, hold.since if hold else "")
        self.mismatch = misplaced or str(behind or "") or (hold and hold.recovery.gap) or None
        if misplaced:
            return self._shut_out(ours, misplaced)
        if hold:
            return await self._recover(ours, hold, tail)
        if tail and behind and behind.is_behind and await self.thread.run(self._is_home):
            self._declare(replace(ours, state="stray"), self.mismatch)
            await self.thread.run(self._hold, identity)
            return False
        if behind:  # The right store, having lost commits, can still show what it has.
            return self._shut_out(ours, str(behind), "commands")
        self._server = server
        return await self._advance(ours, tail, peers)

    def _read(self) -> tuple[Identity, Standing, RestoreHold | None]:
        store, where = self.store, self.store.database.description
        store.check_format()
        hold = restore_hold(store.database)  # First: it is lifted in the commit that changes the identity.
        if not (identity := store.identity()).epochs:
            raise SetupError(
                f"there is no store in {where} yet: check --db and --data, or start a worker with commands"
            )
        epoch = str(identity.epoch)
        state = self._standing.state if epoch == self._standing.epoch else "stray"
        return identity, Standing(epoch, where, store.last_pulse(), state), hold

    def _compare(self) -> MismatchError | None:
        try:
            self.published = published_through(self.store, self._tail) if self._tail else self.published
        except MismatchError as error:
            return error
        return None

    def _is_home(self) -> bool:
        """A copy in another place may be a stale one that was named by mistake."""
        was_served_here = self._is_home_noted or self.read_models.bookmark(_HOME) == self._home
        return was_served_here and not hold_on(self.store.database)

    def _hold(self, identity: Identity) -> None:
        """As `craps restore --in-place` would."""
        with suppress(ConflictError), self.store.database.locked() as session:
            if self.store.identity_version() == identity.version:  # Or another worker has done it all.
                hold = RestoreHold(self.wall_clock(), Recovery(self.store.head()))
                change_restore_hold(session, None, hold)

    async def _recover(self, ours: Standing, hold: RestoreHold, tail: Tail | None) -> bool:
        """Serve nothing, and once the other workers have had time to object, roll forward."""
        is_silent = self._trouble and not isinstance(self._trouble, StreamSetupError)
        waiting = f"{ours.where} was restored, and is held until the stream can be read: {self._trouble}"
        reason = waiting if is_silent else hold.explain(ours.where)
        if reason != self.readiness.refusal:
            log.warning("the store is held", reason=reason)
        self._declare(replace(ours, state="claiming"), reason)
        if is_silent or self.roll_forward is None:
            return True
        try:
            stream_end = tail.id if tail else None
            return ours.state == "claiming" and not await self.roll_forward.step(hold, stream_end)
        except (ConflictError, StreamError) as error:  # Another worker may be at it.
            log.warning("the roll-forward will be tried again", reason=str(error))
            return True

    async def _advance(self, ours: Standing, tail: Tail | None, peers: list[Standing]) -> bool:
        """Nothing stands in the way: take the next step towards holding the claim."""
        if ours.state == "stray":
            self._claiming_since = self.monotonic()
            self._declare(replace(ours, state="claiming"), STARTING)
            return False
        # Each worker writes it once even if it is there, which applies that worker's stream settings.
        if tail and (tail.claim != ours.epoch or self._written != ours.epoch):
            try:
                await self.stream.claim(ours.epoch, tail.claim)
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
                await self.thread.run(self.read_models.set_bookmark, _HOME, self._home)
                self._is_home_noted = True
        return True

    def _may_go_without_stream(self, ours: Standing, peers: list[Standing]) -> bool:
        """Play does not need the stream, so a store that is known to be in service goes on without it."""
        absent = isinstance(self._trouble, StreamSetupError)
        if any(peer.epoch == ours.epoch and peer.state == "holding" for peer in peers):
            return True
        waited = self.monotonic() - self._claiming_since >= _PATIENCE_SECONDS
        return (absent and "relay" not in self.settings.roles) or (waited and bool(absent or ours.heartbeat))

    async def _note(self, ours: Standing, rival: Standing | None, peers: list[Standing]) -> None:
        """Log each stray once. If another copy is served, bookmark it for `craps restore --in-place`."""
        others = peers if ours.state == "holding" else ()
        strays = {str(peer) for peer in others if peer.state == "stray" or not peer.epoch}
        for stray in sorted(strays - self._strays):
            log.error("another worker on this NATS does not match this store", theirs=stray, ours=str(ours))
        self._strays = strays
        note = str(rival) if rival and claim.is_copy(rival, ours) else ""
        if note != self._noted:
            with suppress(StoreError):  # The verdict must not depend on the read models' disk.
                if note:
                    await self.thread.run(self.read_models.set_bookmark, "nats", self.settings.nats.where)
                await self.thread.run(self.read_models.set_bookmark, RIVAL, note)
                self._noted = note

    def _shut_out(self, standing: Standing, reason: str, stops: str = EVERYTHING) -> bool:
        if reason != self.readiness.refusal:
            what = "commands are refused" if stops == "commands" else "this worker serves nothing"
            log.error(what, reason=reason)
        self._declare(replace(standing, state="stray"), reason, stops)
        return True

    def _declare(self, standing: Standing, fault: str | None, stops: str = EVERYTHING) -> None:
        if fault or not self.readiness.doubted.is_set():
            self.readiness.report(HISTORY, fault, stops=stops)
        self._standing = standing
        self.peers.declare(standing)
