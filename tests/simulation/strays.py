"""Processes that do not belong: a worker on the wrong store, and one of the release before."""

from craps.services.messages.event_ids import Epoch
from craps.services.runtime.readiness import Readiness
from craps.services.runtime.settings import Settings
from craps.services.store import EventStore
from craps.services.store.identity import EpochStarted
from craps.services.worker.fence import SETTLE_SECONDS, Fence
from tests.simulation.network import Gossip
from tests.simulation.scheduler import finish, require
from tests.simulation.storage import Disks

_BEAT_SECONDS = 0.4


def run_stray(world, seconds):
    """It is stopped as soon as nothing could tell it: no worker is heard, and no claim can be read."""
    disks, readiness = _wrong_store(world), Readiness()
    gossip, until = Gossip(world, readiness), world.now + seconds
    fence = Fence(
        disks.store,
        disks.read_models,
        _WhileOwned(world, gossip),
        gossip,
        readiness,
        Settings(roles=("commands",)),
        monotonic=lambda: world.now,
    )
    try:
        while world.now < until:
            settled = finish(fence.check())
            require(readiness.halted, "one store", f"a worker on {disks.store.identity().epoch} is let in")
            world.counts["stray worker shut out"] += fence.mismatch is not None
            world.sleep(1 if settled else SETTLE_SECONDS)
    except _UnownedError:
        pass
    finally:
        gossip.died_at = world.now
        disks.close()


def _wrong_store(world):
    disks = Disks()
    if world.older_copy and world.random.random() < 0.7:
        world.note("stray worker on the store from before a restore")
        disks.restore(world.older_copy)
    else:
        # Either side of ours in the order that claimants agree on.
        epoch = Epoch(world.random.choice(("0000", "ffff")), 1, 0)
        disks.store.record(disks.store.identity(), EpochStarted(1, world.time(), str(epoch)))
    return disks


class _UnownedError(Exception):
    pass


class _WhileOwned:
    def __init__(self, world, gossip):
        self._world, self._gossip = world, gossip

    async def peek(self):
        world, epoch = self._world, str(self._world.ledger.identity.epoch)
        is_served = any(peer.serving and peer.epoch == epoch for peer in self._gossip.standings())
        tail = world.stream.last()
        if world.bus.down or not (is_served or tail.claim == epoch):
            raise _UnownedError
        return tail

    async def claim(self, epoch, replacing):
        require(self._world.stream.claimed != replacing, "one store", f"{epoch} took the claim")


def run_release_before(world, seconds):
    """The schema is format 1's, and a worker of that format beats until it is stopped."""
    raw = world.disks.store.database.raw
    with world.alone():
        for _ in range(int(seconds / _BEAT_SECONDS)):
            found = raw.execute("SELECT version FROM store_format").fetchone()[0]
            require(found == 1, "upgrades", "the store was upgraded under a worker of the release before")
            raw.execute("UPDATE pulse SET seen = ?", (world.time(),))
            world.sleep(_BEAT_SECONDS)
        while EventStore(world.disks.store.database).format == 1:
            world.sleep(0.1)
        world.note("store upgraded")
