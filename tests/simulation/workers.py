"""A simulated process: the real engine, fence, clock, projector, relay and timers, each on its own thread.

In place of the leader election, every worker runs every role all the time: the worst that it could do.
"""

from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

from craps.domain.errors import Refusal
from craps.domain.house import House
from craps.projections.projector import Projector, all_models
from craps.projections.requests import Ask
from craps.services.engine import Engine
from craps.services.followers.relay.outbox import MismatchError, Relay, StreamError
from craps.services.followers.timers import Scheduler
from craps.services.messages.requests import Reply, Request, Route, tick_request
from craps.services.ops.roll_forward import RollForward
from craps.services.runtime.readiness import Readiness
from craps.services.runtime.settings import Settings
from craps.services.server.queue import QueuedRequest
from craps.services.store import EventStore, ReadModelStore, StoreError
from craps.services.store.schema import OldWorkerError
from craps.services.worker.clock import StoreClock
from craps.services.worker.fence import SETTLE_SECONDS, Fence
from tests.simulation.dispatch import Dispatch
from tests.simulation.network import Gossip
from tests.simulation.scheduler import Mailbox, finish
from tests.simulation.storage import Link
from tests.simulation.wallet import WalletWork
from tests.support.inline import Inline
from tests.support.play import RULEBOOKS

HEALTH = Request(Route("", "query", "health"), Ask())
BROKEN = "broken"  # Opening a table with this rulebook raises, as a bug in one command would.


class Author(NamedTuple):
    """The batch behind an append: its requests, the store's head when it began, and when it decided."""

    requests: tuple = ()
    began: int = 0
    now: str = ""
    real_seconds: float = 0.0


class Process:
    def __init__(self, world):
        self.world, self.threads, self.models = world, [], all_models()

    def spawn(self, job, seconds=0.0):
        self.threads.append(self.world.scheduler.spawn(job, seconds))

    def link(self):
        return Link(self.world, self, self.world.disks.store.database)

    def open_views(self):
        return ReadModelStore(Link(self.world, self, self.world.disks.read_models.database), self.models)

    def author(self):
        return Author(began=self.world.ledger.head)

    def crash(self):
        threads, self.threads = self.threads, []
        self.world.scheduler.after(0, lambda: self.world.scheduler.kill(threads))


class Worker(Process):
    def __init__(self, world, name):
        super().__init__(world)
        self.name, self.skew, self.keys = name, 0.0, dict(world.keys)
        self.held_down = False
        self.clock = self.dispatch = self._gossip = None

    def wall_clock(self):
        return self.world.time(self.skew)

    def author(self):
        return Author(self._batch, self._began, *self._decided_at)

    def start(self):
        if not self.threads and not self.held_down:
            self.spawn(self._boot)

    def crash(self):
        super().crash()
        for part in (self.dispatch, self._gossip):
            if part:
                part.died_at = self.world.now
        self.clock = self.dispatch = self._gossip = None
        self.world.scheduler.after(0.05 + self.world.random.random(), self.start)

    def handle(self, request, respond):
        if self._wallet:
            self._wallet.handle(request, respond)
        else:
            self.dispatch.submit(request, respond)

    def _boot(self):
        world = self.world
        world.counts["worker started"] += 1
        self._readiness, self._doubts = Readiness(), Mailbox(world.scheduler)
        self._prepared = world.now, world.disks.restores
        try:
            if world.bus.down:
                raise StoreError("a worker does not start while NATS is away")
            self._store, self._read_models = EventStore(self.link()), self.open_views()
            self._store.upgrade()
            self._read_models.prepare(self._store)
            self._gossip = Gossip(world, self._readiness)
            self._fence = Fence(
                self._store,
                self._read_models,
                world.stream,
                self._gossip,
                self._readiness,
                Settings(roles=("commands",)),
                monotonic=lambda: world.now,
                wall_clock=world.time,
            )
            keyring = SimpleNamespace(read=lambda: dict(self.keys), source="the worker")
            self._fence.roll_forward = RollForward(
                self._store, self._read_models, world.stream, keyring, Inline().run, world.time
            )
            self._check()
            self._start_clock()
        except (StoreError, OldWorkerError) as error:
            world.counts["upgrade held back"] += isinstance(error, OldWorkerError)
            self.crash()
            return
        self._projector = Projector(self._store, self._read_models, self._read_models.models)
        self._relay = Relay(self._store, world.stream, Inline().run)
        self._timers = Scheduler(self._store, self._read_models, self.clock.now)
        self.dispatch = Dispatch(world, self, self._readiness)
        self._wallet = world.wallet and WalletWork(world, self, self._store, self._read_models)
        self.spawn(self._serve)
        self.spawn(self._watch)
        if self._wallet:
            self.commits = Mailbox(world.scheduler)
            self.spawn(self._publish_when_woken)
        for step in (self._project, self._publish, self._tick):
            self.spawn(lambda step=step: self._repeat(step))

    def _start_clock(self):
        world = self.world
        clock = StoreClock(self._store, wall=self.wall_clock, monotonic=lambda: world.now)
        peers = [worker.clock for worker in world.workers if worker.clock]
        told = peers[0].steady.now() if peers and not world.faults.strikes("message dropped") else None
        clock.start(told)
        if told is None:
            world.ledger.clocks.cold_start(clock.steady.now())
        self.clock = clock

    def _repeat(self, step):
        """A step that returns something true has more to do at once."""
        world = self.world
        while True:
            world.sleep(world.random.random() * world.poll_seconds * (4 if world.disks.down else 1))
            with suppress(StoreError, StreamError):
                while self._readiness.halted is None and step():
                    pass

    def _engine(self):
        def noting_the_time(house, unit, rulebooks, now, *rest):
            self._decided_at = now, self.world.now
            return house(unit, rulebooks, now, *rest)

        def on_beat():
            self._fence.require_checked_server()
            clock.catch_up()

        def make(house=House, **parts):
            keys, salt = lambda: dict(self.keys), self.world.new_salt
            house = partial(noting_the_time, house)
            return Engine(
                self._store, rulebooks, keys, clock.now, salt, house=house, on_beat=on_beat, **parts
            )

        clock, rulebooks = self.clock, {**RULEBOOKS, BROKEN: object()}
        return self._wallet.engine(make) if self._wallet else make()

    def _serve(self):
        world, engine, dispatch = self.world, self._engine(), self.dispatch
        queue = dispatch.queue
        while True:
            batch = queue.take()
            queue.check_for_stall()
            if batch:
                self._run(engine, dispatch, batch)
            elif not dispatch.arrivals.take(1000, timeout=1.5) and not (
                world.bus.down or self._readiness.refusal
            ):
                queue.submit(
                    QueuedRequest(HEALTH)
                )  # An idle worker shows that it is serving only while it is.

    def _run(self, engine, dispatch, batch):
        world, queue = self.world, dispatch.queue
        requests = self._batch = tuple(ticket.request for ticket in batch)
        self._began, conflicts, restores = world.ledger.head, engine.counts.conflicts, world.disks.restores

        def watch():
            if self._batch is requests and dispatch.died_at is None:
                queue.check_for_stall()
                world.counts["queue found stalled"] += queue.stalled
                world.scheduler.after(1.1, watch)

        world.scheduler.after(1.1, watch)
        replies = engine.run(requests)
        world.counts["batch of several"] += len(batch) > 1
        world.counts["append conflict"] += engine.counts.conflicts - conflicts
        # If its first append went down with the old database, there is nothing to check.
        for request, reply in zip(requests, replies, strict=True) if world.disks.restores == restores else ():
            if isinstance(reply, Reply):
                world.trace(reply.body)
                world.ledger.check_reply(request, reply, self._began)
        if engine.trouble is not None:
            queue.fail(batch, replies)
            self._doubts.put(None)
        else:
            queue.finish(batch, replies)
            if world.random.random() < 0.3:
                engine.tidy()
        self._batch = ()

    def _check(self):
        while not finish(self._fence.check()):
            self.world.sleep(SETTLE_SECONDS)

    def _watch(self):
        world = self.world
        while True:
            self._doubts.take(1000, timeout=1 if self._readiness.refusal else 2)
            with suppress(StoreError):
                self._check()
                self.clock.sync()
            for other in world.workers if not world.bus.down else ():
                if other.clock:
                    other.clock.steady.observe(self.clock.steady.now())
            world.counts["stream found ahead of the store"] += self._fence.mismatch is not None
            world.sleep(0.1)

    def _project(self):
        now, restores = self.world.now, self.world.disks.restores
        # The real loop checks every second. That takes many calls, and finds something only after a restore.
        if now - self._prepared[0] > (1 if restores != self._prepared[1] else 15):
            self._read_models.prepare(self._store)
            self._prepared = now, restores
        applied = self._projector.step()
        if applied:
            self.world.ledger.check_views_add_up(self.world.disks.read_models)
        return applied and self.world.ledger.is_far_ahead_of(self.world.disks.read_models)

    def _publish(self):
        try:
            published = finish(self._relay.step())
        except MismatchError:
            return False
        if not published:
            self._relay.forget()
        return published >= 3

    def _publish_when_woken(self):
        """A wallet waits for the relay, which in a real worker hears of each commit."""
        relay = Relay(self._store, self.world.stream, Inline().run)
        while self.commits.take(1000):
            with suppress(StoreError, StreamError, MismatchError):
                relay.forget()
                while self._readiness.refusal is None and finish(relay.step()):
                    pass

    def _tick(self):
        if self.world.timers_stopped:
            return
        for table, ticks in self._timers.due().items():
            with suppress(Refusal):
                finish(self._timers.tick(table, ticks, self._ask))

    async def _ask(self, table, tick):
        if reply := self.world.bus.request(tick_request(table, tick), 1):
            return reply.body
        raise Refusal("unavailable", "no worker answered")
