"""One seed's run: build the world, let faults strike while callers play, stop the faults, and judge."""

import hashlib
import traceback
from collections import Counter
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from random import Random
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

from craps.domain.clock import as_time
from craps.services.bus import forwarding
from craps.services.engine import engine
from craps.services.messages.event_ids import Epoch
from craps.services.ops import roll_forward
from craps.services.runtime import clock
from craps.services.server import queue
from craps.services.store import schema
from craps.services.store.identity import EpochStarted, KeyActivated, ModeFixed, StoreMode
from craps.services.store.keyring import key_id
from craps.services.store.snapshots import Snapshots
from craps.services.worker import fence
from tests.simulation import verdict
from tests.simulation.archive import check_archive, with_an_archive
from tests.simulation.callers import PLAYERS, Caller
from tests.simulation.disasters import DISASTERS
from tests.simulation.dispatch import forwarding_patches
from tests.simulation.faults import Faults, shrunk_limits
from tests.simulation.ledger import Ledger
from tests.simulation.network import Bus, Stream
from tests.simulation.scheduler import Scheduler, Violation, require
from tests.simulation.storage import Disks
from tests.simulation.strays import run_release_before
from tests.simulation.wallet import SimulatedWallet
from tests.simulation.workers import Author, Worker
from tests.support.inline import Inline

START = datetime(2027, 1, 31, 23, 59, 56, tzinfo=UTC)  # A day, a week and a month are about to end.
PLAY_SECONDS = 8
PATIENCE_SECONDS = 60  # For anything to finish once the faults have stopped.
WALLET_SECONDS = 10
UPGRADING = 0.2  # The share of the stores with no wallet that start in format 1.


class Result(NamedTuple):
    seed: int
    trace: str  # A hash of every commit, reply and published message, with its time.
    counts: Counter
    rule: str | None = None
    failure: str | None = None


class World:
    def __init__(self, seed, random, show, wallet):
        self.seed, self.random, self._show = seed, random, show
        self.scheduler, self.faults = Scheduler(), Faults(random)
        self.sleep, self.counts = self.scheduler.sleep, self.faults.counts
        self.hash = hashlib.sha256()
        self.postgres = random.random() < 0.6  # Workers on several machines, and gaps between positions.
        self.latency = random.choice((0.002, 0.01, 0.03))
        self.think_seconds = random.choice((0.01, 0.2, 0.5))
        self.poll_seconds = random.choice((1, 2, 3))
        self.queue_limit = random.choice((4, 12, 1000, 1000))
        self.calm = self.timers_stopped = self._busy = False
        self.true_clocks = not self.postgres or random.random() < 0.6
        self.follows_the_wall = random.random() < 0.2  # As after a step that has lasted.
        self.database_skew = self.stalled_until = 0.0
        self.older_copy, self.unseen_epochs = None, set()  # The epochs whose end an operator gave up.
        self.players = PLAYERS[: random.randint(2, 4)]
        has_wallet = seed % 2 == 1 or wallet
        self.wallet = SimulatedWallet(self, self.players) if has_wallet else None
        self.counts["seed with a wallet"] += has_wallet
        self.blackouts, self.tools, self.keys, self.last_error = [], [], {}, None
        self.disks = Disks()
        self.bus, self.stream, self.ledger = Bus(self), Stream(self), Ledger(self)
        self.disks.on_commit = self.ledger.read_commit
        self.record(lambda _: EpochStarted(1, self.time(), str(Epoch("5eed", 1, 0))))
        self.record(lambda _: KeyActivated(2, self.time(), self.new_key()))
        if self.wallet:
            self.record(lambda _: ModeFixed(3, self.time(), StoreMode(wallet=True)))
        self.workers = [Worker(self, f"w{n}") for n in range(random.choice((1, 2, 3, 3)))]
        for worker in () if self.true_clocks else self.workers:
            worker.skew = random.uniform(-1.5, 1.5)

    @property
    def now(self):
        return self.scheduler.now

    def time(self, skew=0.0):
        return as_time(START + timedelta(seconds=self.scheduler.now + skew))

    def trace(self, data):
        self.hash.update(b"%f %b" % (self.scheduler.now, data))
        if self._show:
            self._show(f"{self.scheduler.now:10.4f} {repr(data)[2:-1]}")

    def note(self, happening):
        self.counts[happening] += 1
        self.trace(happening.encode())

    def new_salt(self):
        return self.random.randbytes(8).hex()

    def new_key(self):
        key = self.random.randbytes(32)
        self.keys[key_id(key)] = key
        return key_id(key)

    def record(self, make_event):
        """Append to the store's own stream, as an operator's command does."""
        while self.disks.locked_by:
            self.sleep(0.05)
        identity = self.disks.store.identity()
        self.disks.store.record(identity, make_event(identity))
        self.ledger.read_commit(Author())

    @contextmanager
    def alone(self):
        """For the disasters that would undo one another."""
        while self._busy:
            self.sleep(0.5)
        self._busy = True
        yield
        self._busy = False

    # In place of the modules' loggers.
    def exception(self, *_, **__):
        self.last_error = traceback.format_exc(limit=-4)

    def error(self, *_, **__):
        pass

    warning = info = debug = error

    def run(self):
        random = self.random
        upgrading = not self.wallet and random.random() < UPGRADING
        if upgrading:
            self.disks.go_back_to_format_1()
        for worker in self.workers:
            worker.start()
        if upgrading:
            run_release_before(self, random.choice((0.5, 5)))
        tables = random.randint(1, 3)
        callers = [Caller(self, f"c{n}", f"t{n % tables}") for n in range(random.randint(3, 5))]
        moves = random.choice((30, 45, 90)) // len(callers)
        playing = [self.scheduler.spawn(lambda c=c: c.play(moves)) for c in callers]
        striking = [
            self.scheduler.spawn(lambda d=d: self._strike(d), random.random() * PLAY_SECONDS * 0.7)
            for d in random.choices(DISASTERS, k=random.randint(0, 4))
        ]
        self.sleep(PLAY_SECONDS)
        self._until(lambda: [thread for thread in striking if not thread.dead], 5 * PATIENCE_SECONDS)
        self.sleep(0 if all(thread.dead for thread in playing) else 2)
        self._calm_down()
        self._wait_for_the_wallet()
        self._until(lambda: [c.waiting_for or c for c, t in zip(callers, playing, strict=True) if not t.dead])
        self.sleep(random.choice((0, 0, 4)))
        self._until(lambda: [worker.name for worker in self.workers if not worker.clock])
        cutoff = max(worker.clock.now() for worker in self.workers)
        self._until(lambda: verdict.overdue_rounds(self.ledger, cutoff))
        self.timers_stopped = True
        self.sleep(0.5)
        self._until(lambda: self.wallet and self.wallet.pending())
        self.bus.down = True
        self.stream.reliable = True
        self._until(lambda: verdict.followers_behind(self))

    def _strike(self, disaster):
        self.note(disaster.__name__.replace("_", " "))
        disaster(self)

    def _calm_down(self):
        self.trace(b"the faults stop")
        self.calm = True
        self.faults.stop()
        self.latency, self.poll_seconds = min(self.latency, 0.01), min(self.poll_seconds, 1)
        self.database_skew = 0.0
        for worker in self.workers:
            worker.skew = 0.0

    def _wait_for_the_wallet(self):
        if self.wallet:
            self.sleep(max(0, self.stalled_until - self.now))  # A stall that has begun is still a fault.
            left = self.wallet.pending()
            self._until(lambda: left & self.wallet.pending(), WALLET_SECONDS, "wallet settles")

    def _until(self, unfinished, seconds=PATIENCE_SECONDS, rule="everything finishes"):
        give_up = self.now + seconds
        while left := unfinished():
            require(self.now < give_up, rule, f"still waiting for {left}")
            self.sleep(0.25)


def simulate(seed, show=None, *, wallet=False):
    """Run one seed. `show` is given each line of its trace. With `wallet`, it is sure to have one."""
    random = Random(seed)
    world = World(seed, random, show, wallet)
    latest, stack = Snapshots.latest, ExitStack()
    simulated_time = SimpleNamespace(sleep=world.sleep, monotonic=lambda: world.now)

    def counting(snapshots, streams):
        found = latest(snapshots, streams)
        world.counts["snapshot loaded"] += len(found)
        return found

    try:
        stack.enter_context(with_an_archive(world))
        with (
            shrunk_limits(random),
            patch.object(engine, "log", world),
            patch.object(queue, "log", world),
            patch.multiple(forwarding, **forwarding_patches(world)),
            patch.multiple(schema, time=simulated_time, _LONG_DEAD_SECONDS=10**10),
            patch.object(clock, "PATIENCE_SECONDS", 3 if world.follows_the_wall else clock.PATIENCE_SECONDS),
            patch.object(fence, "log", world),
            patch.object(fence.Fence, "thread", Inline()),
            # Rounds are reseeded at their next command, and a short tail takes several steps.
            patch.multiple(
                roll_forward, log=world, reseed=lambda *_: 0, READS_AT_ONCE=5, MESSAGES_PER_STEP=10
            ),
            patch.object(Snapshots, "latest", counting),
        ):
            world.scheduler.run(world.run)
        lost = world.counts["stream lost its end"] or world.counts["stream deleted"]
        verdict.check_stream(world.ledger, world.stream.messages, regrown=bool(lost and world.disks.restores))
        verdict.check_views(world.ledger, world.disks)
        verdict.check_audit(world.ledger, world.disks)
        check_archive(world)
        if world.wallet:
            world.wallet.check_it_adds_up()
    except Violation as violation:
        return Result(seed, world.hash.hexdigest(), world.counts, violation.rule, str(violation))
    except Exception:
        return Result(
            seed, world.hash.hexdigest(), world.counts, "no crashes", traceback.format_exc(limit=-6)
        )
    finally:
        world.disks.close()
        stack.close()
    world.counts["event"] += len(world.ledger.entries)
    return Result(seed, world.hash.hexdigest(), world.counts)
