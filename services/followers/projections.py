"""The projections role: keeps the read models up to date."""

import asyncio
import time
from typing import Final

from nats.aio.subscription import Subscription

from ...projections.projector import BATCH_EVENTS, ProjectionError, Projector
from ..bus.connection import Connection, frame, is_inbox
from ..bus.membership import COMMITTED, NUDGE, READ_MODELS, Membership
from ..runtime.jobs import Job, Wakeup, rest, until_tick
from ..runtime.readiness import Readiness
from ..store import EventStore, ReadModelStore, StoreError

MAX_NUDGES: Final = 2000
# The least time from one batch to the next, unless a query is waiting. Changes to one row within a batch
# are one write, so while commands are queueing a slower pace leaves them more of the machine.
_PACE_SECONDS: Final = 0.04
_STRAINED_PACE_SECONDS: Final = 0.35
_IDLE_TICKS: Final = 3  # For a commit that nobody announced.
_RECHECK_SECONDS: Final = 2.0
_OWN_RETRY_SECONDS: Final = 5  # Each try folds a whole batch, and a mistake in a file does not go away.


class ProjectionRunner(Job):
    """Runs the projector after each commit while this worker leads the role, and whenever a query asks."""

    name = "a projection"
    stuck_seconds: float | None = 60

    def __init__(
        self, store: EventStore, read_models: ReadModelStore, connection: Connection, peers: Membership
    ) -> None:
        self._store, self._read_models = store, read_models
        self._connection, self._membership = connection, peers
        # Each set of read models in use has a leader, so two releases can run side by side.
        self.role: str = f"projections:{read_models.signature}"
        self._projector = Projector(store, read_models, read_models.models)
        self._wakeup, self._nudged = Wakeup(), Wakeup()
        self._waiting: list[tuple[bytes, bytes]] = []  # A reply subject, and the models that it waits for.
        self._nudges: Subscription | None = None
        self._checked_at = 0.0
        self._is_far_behind = False
        self._names = {model.name.encode() for model in read_models.models}
        if read_models.is_own:
            self.name = f"the read model {read_models.models[0].name}"
            self.vital, self.stuck_seconds = False, None

    async def start(self) -> None:
        await self._connection.listen(COMMITTED, self._wakeup.set)

    async def _take_nudges(self) -> None:
        """A stray worker must not take those that are meant for the deployment's own read models."""
        is_able = self._membership.offers(self.role)
        if is_able and not self._nudges:
            group = f"craps-{self._read_models.signature}"
            self._nudges = await self._connection.listen(NUDGE, self._nudge, group)
        elif self._nudges and not is_able:
            nudges, self._nudges = self._nudges, None
            await nudges.unsubscribe()

    def _nudge(self, _subject: bytes, reply: bytes, body: bytes, _headers: bytes) -> None:
        if is_inbox(reply) and len(self._waiting) < MAX_NUDGES and self._names.intersection(body.split()):
            self._waiting.append((reply, body))
            self._wakeup.set()
            self._nudged.set()

    async def step(self) -> None:
        await self._take_nudges()
        started, waiting, self._waiting = time.monotonic(), self._waiting, []
        leads = self._membership.leads(self.role)
        if waiting and self._is_far_behind:  # A model that is being built must not hold up the others.
            names = b" ".join(names for _, names in waiting).decode("latin-1").split()
            wanted = [model for model in self._read_models.models if model.name in names]
            await self._run(Projector(self._store, self._read_models, wanted), waiting)
            waiting = []
        applied = await self._run(self._projector, waiting) if waiting or leads else 0
        self._is_far_behind = applied >= BATCH_EVENTS
        if not (leads and self._is_far_behind):
            pace = _STRAINED_PACE_SECONDS if self._membership.strained else _PACE_SECONDS
            if applied or not leads:
                await self._nudged.wait(pace - (time.monotonic() - started))
            await self._wakeup.wait(until_tick(_IDLE_TICKS))

    async def _run(self, projector: Projector, waiting: list[tuple[bytes, bytes]]) -> int:
        outcome = b""
        try:
            applied = await self.thread.run(lambda: self._project(projector))
            outcome = b"done"
        except ProjectionError:
            await asyncio.sleep(_OWN_RETRY_SECONDS if self._read_models.is_own else 0)
            raise
        finally:
            for reply, _ in waiting:
                self._connection.send(frame(reply, outcome))
        return applied

    def _project(self, projector: Projector) -> int:
        if time.monotonic() - self._checked_at > _RECHECK_SECONDS:
            self._read_models.prepare(self._store)  # The store may have been restored under us.
            self._checked_at = time.monotonic()
        try:
            return projector.step()
        except ProjectionError as error:
            self._read_models.report_faults(error.faults)
            raise
        except StoreError as error:
            if not self._read_models.is_own:
                raise
            (model,) = self._read_models.models
            faults = {model.name: f"({error}): if its rows have changed, raise its version"}
            self._read_models.report_faults(faults)  # This fails too if it is the database that is away.
            raise ProjectionError(faults) from error

    async def finish(self) -> None:
        await self.thread.run(self._projector.catch_up)


class ReadModelWatch(Job):
    """Fails readiness while a read model is stuck or being built, whichever worker projects it."""

    name, vital = "the check of the read models", False

    def __init__(
        self, store: EventStore, read_models: ReadModelStore, readiness: Readiness, *, projects: bool
    ) -> None:
        """An adopter's model, or any on a worker that does not project, only decides where queries go."""
        self._projects = projects and not read_models.is_own
        self.role: str = f"{READ_MODELS}:{read_models.models[0].name}" if read_models.is_own else READ_MODELS
        self._is_stuck = False
        self._store, self._read_models, self._readiness = store, read_models, readiness

    async def start(self) -> None:
        status = await self.thread.run(lambda: self._read_models.status(self._store))
        self.able, self._is_stuck = not status.building, bool(status.faults)
        self._readiness.report(self.role, status.trouble if self._projects else None)

    async def step(self) -> None:
        await (rest(6) if self.able or self._is_stuck else asyncio.sleep(0.1))
        await self.start()
