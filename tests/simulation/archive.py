"""Two archivers that prune during play, in a real folder, through every other fault and every restore."""

import re
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from craps.services.followers import pruner
from craps.services.followers.archiver import Archiver
from craps.services.ops.backup import Source
from craps.services.runtime.errors import DamageError, SetupError
from craps.services.store import EventStore, StoreError
from craps.services.store.archive import destinations, segments
from craps.services.store.archive.destinations import ArchiveError, Folder
from tests.simulation.scheduler import require
from tests.simulation.workers import Process


@contextmanager
def with_an_archive(world):
    with (
        TemporaryDirectory() as folder,
        patch("os.fsync"),
        patch.object(segments, "ROWS", 10),
        patch.object(destinations, "_EPOCH", re.compile(".+")),
        patch.object(pruner, "_lapses", lambda *_: False),  # Callers here may repeat an id of any age.
    ):
        world.archive = Folder(Path(folder))
        yield


class _Unreliable(Folder):
    def __init__(self, world):
        super().__init__(Path(world.archive.location))
        self._world = world

    def put(self, name, content):
        world = self._world
        world.sleep(world.random.random() * 0.3)
        if world.random.random() < 0.9:
            super().put(name, content)
        if world.random.random() < 0.1 or not self.has(name):
            raise ArchiveError("", "cannot be written")


def history_pruned(world):
    def work(tool):
        while not world.calm:
            # A restore under its feet may show as any of these.
            with suppress(StoreError, SetupError, DamageError):
                store, place = EventStore(tool.link()), _Unreliable(world)
                archiver, pruning = Archiver(store, place, Path(), world.time), pruner.Pruner(store, place)
                while not world.calm:
                    archiver.step()
                    world.counts["segment pruned"] += bool(pruning.step(world.time(-world.random.random())))
            world.sleep(0.1)

    for tool in (Process(world), Process(world)):
        tool.spawn(lambda tool=tool: work(tool))


def check_archive(world):
    """Whatever was left half done, the next archiver finishes it, and a restore would get the whole log."""
    store = world.disks.store
    if world.archive.epochs():
        Archiver(store, world.archive, Path(), world.time).catch_up()
        archived = [row for page in Source(world.archive.location).pages() for row in page]
        require(archived == store.entries(0, 10**6, everything=True), "archive", "it is not the store's log")
        world.counts["archive forked by a restore"] += len(world.archive.epochs()) > 1
