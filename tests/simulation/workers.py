"""A simulated process: the real engine, guard, projector, relay and timers, each on a thread of its own.

In place of the leader election, every worker runs every role all the time: the worst that it could do.
"""

from contextlib import suppress
from typing import NamedTuple

import msgspec

from craps.domain.house import House
from craps.projections.asking import Ask
from craps.projections.projector import Projector
from craps.services.engine import Engine
from craps.services.engine.queue import STALL_SECONDS
from craps.services.messages.requests import Request, Route, tick_request
from craps.services.relay.fence import SETTLE_SECONDS, Fence
from craps.services.relay.outbox import MismatchError, Relay, StreamError
from craps.services.runtime.readiness import Readiness
from craps.services.store import EventStore, ReadModelStore, StoreError
from craps.services.worker.scheduler import Scheduler
from tests.simulation.scheduler import Mailbox, finish
from tests.simulation.storage import Link
from tests.support.play import RULEBOOKS

HEALTH = Request(Route("", "query", "health"), Ask())
BROKEN = "broken"  # Opening a table with this rulebook raises, as a bug in one command would.


class Author(NamedTuple):
    """The batch behind an append: its requests, the store's head when it began, and its clock."""

    requests: tuple = ()
    began: int = 0
    now: str = ""


class Inline:
    """In place of `Threads`: a simulated thread may block."""

    def __init__(self, *_):
        pass

    async def run(self, job):
        return job()


class NoPeers:
    """In place of membership: only the stream tells a worker whose deployment this is."""

    def standings(self):
        return []

    def declare(self, standing):
        pass


class Process:
    def __init__(self, world):
        self.world, self.threads = world, []

    def spawn(self, job, seconds=0.0):
        self.threads.append(self.world.scheduler.spawn(job, seconds))

    def link(self):
        return Link(self.world, self, self.world.disks.store.database)

    def open_views(self):
        return ReadModelStore(Link(self.world, self, self.world.disks.views.database))

    def author(self):
        return Author(began=self.world.ledger.head)

    def crash(self):
        threads, self.threads = self.threads, []
        self.world.scheduler.after(0, lambda: self.world.scheduler.kill(threads))


class Worker(Process):
    def __init__(self, world, name):
        super().__init__(world)
        self.name, self.skew, self.keys = name, 0.0, dict(world.keys)
        self.listening = self.held_down = False

    def clock(self):
        return self.world.time(self.skew)

    @property
    def _closed(self):
        return self._readiness.refusal

    def author(self):
        return Author(self._batch, self._began, self._decided_at)

    def start(self):
        if not self.threads and not self.held_down:
            self.spawn(self._boot)

    def crash(self):
        super().crash()
        self.listening = False
        self.world.scheduler.after(0.05 + self.world.random.random(), self.start)

    def receive(self, request, respond):
        if self._closed is None:
            self._queue.put((request, respond))
        else:
            self.world.counts["request turned away by the guard"] += 1

    def _boot(self):
        world = self.world
        self._queue, self._readiness = Mailbox(world.scheduler), Readiness()
        self._doubts, self._prepared = Mailbox(world.scheduler), (world.now, world.disks.restores)
        try:
            self._store, self._views = EventStore(self.link()), self.open_views()
            self._views.prepare(self._store)
            self._guard = Fence(
                self._store,
                self._views,
                world.stream,
                NoPeers(),
                self._readiness,
                monotonic=lambda: world.now,
            )
            self._check()
        except StoreError:
            self.crash()
            return
        self._projector = Projector(self._store, self._views, self._views.models)
        self._relay = Relay(self._store, world.stream, Inline().run)
        self._timers = Scheduler(self._store, self._views, self.clock)
        self.listening = True
        self.spawn(self._serve)
        self.spawn(self._watch)
        for step in (self._project, self._publish, self._tick):
            self.spawn(lambda step=step: self._repeat(step))

    def _repeat(self, step):
        """A step that returns something true has more to do at once."""
        world = self.world
        while True:
            world.sleep(world.random.random() * world.poll_seconds * (4 if world.disks.down else 1))
            with suppress(StoreError, StreamError):
                while step():
                    pass

    def _house(self, unit, rulebooks, now, *rest):
        self._decided_at = now
        return House(unit, rulebooks, now, *rest)

    def _serve(self):
        world = self.world
        rulebooks = {**RULEBOOKS, BROKEN: object()}
        engine = Engine(
            self._store, rulebooks, lambda: dict(self.keys), self.clock, world.new_salt, house=self._house
        )
        while True:
            tickets = self._queue.take(world.batch_limit, timeout=1.5)
            if not tickets and (world.bus.down or self._closed):
                continue  # An idle worker shows that it is serving only while it is.
            self._batch = tuple(request for request, _ in tickets) or (HEALTH,)
            self._began, conflicts = world.ledger.head, engine.counts.conflicts
            started, restores = world.now, world.disks.restores
            replies = engine.run(self._batch)
            if world.disks.restores != restores:
                tickets = []  # Its first append went down with the old database: there is nothing to check.
            if engine.trouble is not None or world.now - started > STALL_SECONDS:
                self._queue.items.clear()  # The real queue answers these with `unavailable`.
            world.counts["batch of several"] += len(tickets) > 1
            world.counts["append conflict"] += engine.counts.conflicts - conflicts
            for (request, respond), reply in zip(tickets, replies, strict=bool(tickets)):
                world.trace(reply.body)
                world.ledger.check_reply(request, reply, self._began)
                respond(reply)
            if engine.trouble is not None:
                self._readiness.doubt(engine.trouble)
                self._doubts.put(None)
            elif world.random.random() < 0.3:
                engine.tidy()

    def _check(self):
        while not finish(self._guard.check()):
            self.world.sleep(SETTLE_SECONDS)

    def _watch(self):
        while True:
            self._doubts.take(1000, timeout=1 if self._closed else 2)
            with suppress(StoreError):
                self._check()
            self.world.counts["stream found ahead of the store"] += self._guard.mismatch is not None
            self.world.sleep(0.1)

    def _project(self):
        now, restores = self.world.now, self.world.disks.restores
        # The real loop checks every second. That takes many calls, and finds something only after a restore.
        if now - self._prepared[0] > (1 if restores != self._prepared[1] else 15):
            self._views.prepare(self._store)
            self._prepared = now, restores
        applied = self._projector.step()
        if applied:
            self.world.ledger.check_views_add_up(self.world.disks.views)
        return applied and self.world.ledger.is_far_ahead_of(self.world.disks.views)

    def _publish(self):
        try:
            published = finish(self._relay.step())
        except MismatchError:
            return False
        if not published:
            self._relay.forget()
        return published >= 3

    def _tick(self):
        if self.world.timers_stopped:
            return
        for table, ticks in self._timers.due().items():
            replies = [self.world.bus.request(tick_request(table, tick), 1) for tick in ticks]
            if all(reply and msgspec.json.decode(reply.body).get("events") == 0 for reply in replies):
                self._timers.rest(table, ticks)
