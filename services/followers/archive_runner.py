"""The archive role: archives all the time, and prunes if it is asked to."""

import asyncio
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Final

from ...domain.clock import Time, later
from ..bus.membership import Membership
from ..runtime.jobs import Job
from ..runtime.settings import Settings
from ..store import EventStore
from ..store.archive.segments import ROWS
from .archiver import Archiver
from .pruner import Pruner

_SEGMENT_SECONDS: Final = 4  # The longest wait for a segment to fill. Shorter ones would compress worse.


class _Periodic(Job):
    """Every few seconds, while this worker leads the role, it repeats `work` until that has no more to do."""

    role: str
    vital = False

    def __init__(self, name: str, role: str, peers: Membership, work: Callable[[], Any]) -> None:
        self.name, self.role, self._peers, self._work = name, role, peers, work

    async def step(self) -> None:
        await asyncio.sleep(_SEGMENT_SECONDS)  # Before the work, so after a failure too.
        while self._peers.leads(self.role) and await self.thread.run(self._work):
            pass


class ArchiveRunner(_Periodic):
    def __init__(self, store: EventStore, archiver: Archiver, peers: Membership) -> None:
        super().__init__("the archiver", "archive", peers, lambda: archiver.step() + ROWS <= store.head())
        self._archiver = archiver

    async def finish(self) -> None:
        if self._peers.leads(self.role):
            await self.thread.run(self._archiver.catch_up)


def check_archive(store: EventStore, settings: Settings) -> None:
    """Refuse settings that can never work. An archive that is only out of reach stops no worker."""
    if settings.archive:
        destination = store.archive.open(settings.archive)
        if settings.keep_days is not None and "archive" in settings.roles:
            Pruner(store, destination).require_rights()


def archive_jobs(
    store: EventStore, settings: Settings, membership: Membership, clock: Callable[[], Time]
) -> Iterator[Job]:
    if settings.archive:
        destination = store.archive.open(settings.archive)
        yield ArchiveRunner(store, Archiver(store, destination, Path(settings.data), clock), membership)
        if (days := settings.keep_days) is not None:
            # It has a leader of its own, since the worker that archives may lack the right to prune.
            prune = Pruner(store, destination).step
            yield _Periodic("pruning", "pruning", membership, lambda: prune(later(clock(), -days * 86_400)))
