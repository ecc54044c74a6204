"""Looking after a worker's child processes: the one for the following roles, and its own nats-server."""

import asyncio
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Final

import structlog
from msgspec.structs import replace

from ..followers.relay.jetstream import UNACKNOWLEDGED
from ..followers.relay.outbox import StreamError
from ..runtime.jobs import Job, rest
from ..runtime.settings import Settings
from ..runtime.subprocesses import Child
from .wiring import Wiring

MAX_STREAM_BYTES: Final = 10 * 10**9
_PROBE_TICKS: Final = 6
_FAILURES_TO_HUNG: Final = 5  # Counted, and not timed, so that a paused worker does not blame its server.
_ROOM_TO_START_BYTES: Final = 16 * 2**20

log = structlog.get_logger()


def with_own_server(settings: Settings) -> Settings:
    """The stream may take a quarter of the disk. It is what a restore rolls forward from, so no less."""
    limit = min(MAX_STREAM_BYTES, shutil.disk_usage(Path(settings.data, "nats")).total // 4)
    nats = replace(settings.nats, urls=(f"nats://127.0.0.1:{settings.port}",))
    return replace(settings, nats=nats, stream=replace(settings.stream, default_max_bytes=limit))


class Supervisor(Job):
    """Restarts a child process. If that is a member too, its faults count as this worker's."""

    def __init__(self, wiring: Wiring, child: Child, member: str = "") -> None:
        self.name, self._wiring, self._child, self._member = child.name, wiring, child, member
        self._report()

    async def step(self) -> None:
        await rest()
        if not self._child.running:
            status = self._child.process.returncode
            log.error(f"{self.name} stopped, and is being started again", status=status)
            await asyncio.sleep(0.25)
            self._child.start()
        self._report()

    def _report(self) -> None:
        if self._member:
            hello = self._wiring.membership.peers.get(self._member)
            fault = hello.fault if hello and self._child.running else f"{self.name} is not running"
            self._wiring.readiness.report(self.name, fault)


@dataclass
class NatsWatchdog(Job):
    """Kills a server that has stopped answering, so that its supervisor starts it again.

    Once its disk has filled, 2.9 is deadlocked, and 2.15 describes the stream but stores nothing in it.
    """

    name, vital = "the watch on nats-server", False
    wiring: Wiring
    server: Child

    async def step(self) -> None:
        """The life of one process. It counts from when that is seen up: a long stream makes a start slow."""
        process, connection, failures = self.server.process, self.wiring.connection, 0
        is_up = connection.is_connected
        while is_up and process.poll() is None:
            failures = 0 if await self._answers() else failures + 1
            # On a disk that is still full, a server that carries play is better than one that may not start.
            has_room = shutil.disk_usage(Path(self.wiring.settings.data, "nats")).free > _ROOM_TO_START_BYTES
            if failures >= _FAILURES_TO_HUNG and (has_room or not connection.is_connected):
                log.error("nats-server has stopped answering, and is being killed")
                process.kill()
            await rest(_PROBE_TICKS)
        await rest()

    async def _answers(self) -> bool:
        try:
            await self.wiring.stream.info()
        except StreamError:
            return False
        return UNACKNOWLEDGED not in (self.wiring.readiness.reason or "")  # The relay is in another process.
