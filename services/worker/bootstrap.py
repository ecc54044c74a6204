"""`craps serve`: check the set-up, start and look after the child processes, and run a worker.

Run as a module, this is the child that takes the following roles, to give them the second core.
"""

import asyncio
import gc
import os
import shutil
import sys
from collections.abc import Coroutine, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

import msgspec
import structlog
import uvloop
from msgspec.structs import replace

from ..followers.archiver import check_archive
from ..followers.relay.jetstream import UNACKNOWLEDGED
from ..followers.relay.outbox import StreamError
from ..people.money import parse_currency
from ..people.rulebook_files import load_rulebooks
from ..runtime import logs
from ..runtime.clock import now
from ..runtime.errors import SetupError
from ..runtime.files import prepare_folder
from ..runtime.jobs import Job, rest
from ..runtime.settings import Settings
from ..runtime.subprocesses import Child, start_nats_server
from ..store import StoreError, open_store
from ..store.holds import refuse_if_held
from ..store.keyring import Keyring
from ..store.read_models_own import OwnModelStore, load_models
from .doctor import check_at_start, mode_of
from .monitoring import advertise, serve_http
from .wiring import Wiring
from .worker import FINISH_SECONDS

_HANDED_DOWN: Final = "CRAPS_CHILD_SETTINGS"  # Not on the command line, where other users could read them.
MAX_STREAM_BYTES: Final = 10 * 10**9
_PROBE_TICKS: Final = 6
_FAILURES_TO_HUNG: Final = 5  # Counted, and not timed, so that a paused worker does not blame its server.
_ROOM_TO_START_BYTES: Final = 16 * 2**20

log = structlog.get_logger()


def _run(main: Coroutine[Any, Any, None]) -> None:
    # A batch makes many short-lived objects and no cycles, so frequent collections would only cost time.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    uvloop.run(main)


def serve(settings: Settings) -> None:
    """Until SIGINT or SIGTERM. Raises SetupError, StoreError or RulebookError if it cannot start."""
    logs.configure(settings.log_level, settings.log_format)
    data, takes_commands = Path(settings.data), "commands" in settings.roles
    rulebooks = load_rulebooks(Path(settings.rulebooks) if settings.rulebooks else None)
    parse_currency(settings.currency, settings.decimals)  # Refuse a wrong one before anything is made.
    own = load_models(settings.projections)
    keyring = Keyring(data, settings.seed_key)
    has_key = bool(keyring.read()) if takes_commands else True
    if not (settings.db and settings.nats.urls and has_key):  # Otherwise nothing is written there.
        prepare_folder(data)
    with ExitStack() as stack:
        server = None if settings.nats.urls else start_nats_server(data, settings.port, settings.nats_server)
        if server:
            stack.callback(server.stop, 2)
            settings = with_own_server(settings)
        store, read_models = open_store(data, settings.db, create=True)
        refuse_if_held(store.database, may_recover=True)
        check_archive(store, settings)
        mode = mode_of(settings)
        if takes_commands:
            keyring.unlock(store, now(), mode)
            store.database.checkpoint_in_background()
        elif (identity := store.identity()).version:
            identity.mode.require(mode, store.database.description)
        for model in own:
            OwnModelStore(read_models.database, model).claim(store)

        async def main() -> None:
            wiring = Wiring(settings, store, read_models, own=own)
            await wiring.connect()
            check_at_start(settings, store, wiring.connection)
            roles = settings.roles
            jobs = [*wiring.base()]
            jobs += wiring.commands(rulebooks, keyring) if takes_commands else wiring.followers(roles)
            if server:
                jobs += Supervisor(wiring, server), NatsWatchdog(wiring, server)
            if takes_commands and (others := [role for role in roles if role != "commands"]):
                member = f"{wiring.membership.id}child"
                child = _start_follower(settings, others, member)
                stack.callback(child.stop, FINISH_SECONDS + 1)
                jobs.append(Supervisor(wiring, child, member))
            await advertise(wiring)
            if settings.http_port is not None:
                jobs += serve_http(wiring, settings.http_host, settings.http_port)
            about = {"nats": settings.nats.where, "store": store.database.description}
            await wiring.worker.run(jobs, lambda: log.info("serving", **about, roles=",".join(roles)))

        _run(main())
        if not settings.db:  # The last to close folds the log into the file. PostgreSQL may be frozen.
            store.close()
            read_models.close()
    log.info("stopped")


def _start_follower(settings: Settings, roles: Sequence[str], member: str) -> Child:
    handed = msgspec.json.encode(replace(settings, seed_key=None)).decode()
    env = {name: value for name, value in os.environ.items() if name != "CRAPS_SEED_KEY"}
    env.setdefault("MALLOC_ARENA_MAX", "1")  # glibc would keep each thread's largest batch for ever.
    command = [sys.executable, "-P", "-m", __name__, member]
    return Child("the process for " + ", ".join(roles), command, env | {_HANDED_DOWN: handed})


def _follow(member: str) -> None:
    settings = msgspec.json.decode(os.environ[_HANDED_DOWN], type=Settings)
    logs.configure(settings.log_level, settings.log_format)
    try:
        own = load_models(settings.projections)
    except SetupError as error:  # A file has changed since the worker started. Play needs the other roles.
        log.error("your read models are not run", reason=str(error))
        own = []

    async def main() -> None:
        store, read_models = open_store(Path(settings.data), settings.db)
        wiring = Wiring(settings, store, read_models, member, own)
        await wiring.connect()
        await wiring.worker.run([*wiring.base(), *wiring.followers(settings.roles)])

    try:
        _run(main())
    except (SetupError, StoreError) as error:
        log.error("cannot start", reason=str(error))
        sys.exit(1)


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


if __name__ == "__main__":
    _follow(sys.argv[1])
