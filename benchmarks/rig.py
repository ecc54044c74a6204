"""Starting each service on fresh servers, and watching the backend from outside while it is measured."""

import asyncio
import os
import re
import resource
import sys
import tempfile
import time
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from nats.js.errors import NotFoundError

from benchmarks.load import Caller, Result
from craps.services.store import opened
from tests.support.gateway import GatewayServer
from tests.support.processes import Server
from tests.support.servers import Backend, NatsServer, is_healthy


class Baseline(Server):
    def __init__(self, name, folder, nats_url, db):
        super().__init__(folder / f"{name}.log")
        self.name, self.url = name, nats_url
        self.env = {"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": str(folder / "library.db")}
        if db:
            address = urlsplit(db)
            self.env = {
                "PERSISTENCE_MODULE": "eventsourcing.postgres",
                "POSTGRES_DBNAME": address.path[1:],
                "POSTGRES_HOST": address.hostname,
                "POSTGRES_PORT": str(address.port),
                "POSTGRES_USER": address.username,
                "POSTGRES_PASSWORD": "unused",
            }

    def start(self):
        command = [sys.executable, "-m", "benchmarks.baselines", self.name, self.url]
        self._spawn(command, env=os.environ | self.env)
        self._wait_until(lambda: is_healthy(self.url))
        return self


def family(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *map(int, children)]


def megabytes(pid, field="VmRSS"):
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def waiting_seconds(pid):
    """How long its threads have been ready to run, with no core to run on."""
    return (
        sum(int(stat.read_text().split()[1]) for stat in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
    )


class Machine:
    """How all the cores' time has been spent since this was made."""

    def __init__(self):
        self._before = self._ticks()

    def _ticks(self):
        return [*map(int, Path("/proc/stat").read_text().split()[1:9])]

    def shares(self):
        """`stolen` is what a virtual machine's host gave to others while we wanted it."""
        spent = [now - then for now, then in zip(self._ticks(), self._before, strict=True)]
        ticks = max(1, sum(spent))
        idle, stolen = (spent[3] + spent[4]) / ticks, spent[7] / ticks
        return {"busy": 1 - idle - stolen, "stolen": stolen}


class Rig:
    """One service with its own nats-server. `store` and `read_models` are None for a baseline."""

    def __init__(self, folder, nats, workers, caller, store=None, read_models=None):
        self.folder, self.nats, self.workers, self.caller = folder, nats, workers, caller
        self.store, self.read_models = store, read_models

    async def measure(self, load):
        result = self.caller.result = Result()
        started = time.perf_counter()
        await load
        await self.caught_up()
        result.seconds = time.perf_counter() - started
        return result

    async def caught_up(self):
        if self.store is None:
            return
        head = self.store.head()
        last = self.store.entries(max(0, head - 5000), 5000)[-1][0]
        while (
            min(at.position for at in self.read_models.watermarks().values()) < head
            or await self._published() < last
        ):
            await asyncio.sleep(0.005)

    async def _published(self):
        jetstream = self.caller.connection.jetstream()
        sequence = (await jetstream.stream_info("CRAPS_EVENTS")).state.last_seq
        if not sequence:
            return 0
        message = await jetstream.get_msg("CRAPS_EVENTS", sequence)
        return int(msgspec.json.decode(message.data)["id"].rpartition(":")[2])

    def megabytes(self, field="VmRSS"):
        """Of the first worker and its child; nats-server is not ours."""
        return sum(megabytes(pid, field) for pid in family(self.workers[0].pid))

    def cpu(self):
        worker, *children = family(self.workers[0].pid)
        return {
            "commands": cpu_seconds(worker),
            "following": sum(map(cpu_seconds, children)),
            "nats-server": cpu_seconds(self.nats.pid),
            "load": time.process_time(),
        }

    def stored_bytes(self):
        """Of the events with their receipts and snapshots, and of the read models; indexes included."""
        sizes = []
        for database, wanted in ((self.store.database, "IN"), (self.read_models.database, "NOT IN")):
            sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            if self.workers[0].db:
                sql = f"""SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables
                          WHERE relname {wanted} ('stored_events', 'snapshots')"""
            with database.autocommit() as session:
                sizes.append(session.select(sql)[0][0])
        return sizes

    def metric(self, name):
        pages = (worker.get("/metrics")[1] for worker in self.workers)
        return sum(float(re.search(rf"^{name} (\S+)", page, re.MULTILINE)[1]) for page in pages)


class OutsideRig(Rig):
    async def caught_up(self):
        """One last deposit has been published, and the read models that take longest have it."""
        reply = msgspec.json.decode(await self.caller.send("cashier.last.deposit", '"amount":1'))
        connection, link = self.caller.connection, reply["events"][0]["link"].encode()
        for query in ("bankroll.last", "rounds.last", "stats"):
            while (await connection.request(f"craps.v1.query.{query}", timeout=30)).headers:  # A refusal.
                await asyncio.sleep(0.005)
        subject = "craps.v1.event.account.last.Deposited"
        while True:
            with suppress(NotFoundError):
                if link in (await connection.jetstream().get_last_msg("CRAPS_EVENTS", subject)).data:
                    return
            await asyncio.sleep(0.005)


@contextmanager
def gateway_for(visitors):
    """A backend and a gateway before it, with enough open files for so many."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, visitors + 1_024), hard))
    with (
        tempfile.TemporaryDirectory() as folder,
        Backend(Path(folder) / "data", args=["--log-level", "warning"]) as backend,
        GatewayServer(Path(folder), backend.url) as gateway,
    ):
        yield backend, gateway


@asynccontextmanager
async def running(service, postgres=None, workers=1, args=(), env=None):
    """`service` is "echo", "library" or "craps". The files are on the disk that holds the checkout.

    With an `env`, which may choose another release, the backend is watched only through NATS.
    """
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".bench-", dir="."))).absolute()
        db = postgres.new_database() if postgres else None
        nats = stack.enter_context(NatsServer(folder / "nats"))
        store = read_models = None
        if service == "craps":
            started = [
                Backend(folder / "data", nats.url, db, args, env, http=workers > 1) for _ in range(workers)
            ]
        else:
            started = [Baseline(service, folder, nats.url, db)]
        for worker in started:
            stack.enter_context(worker)
        if service == "craps" and env is None:
            store, read_models = stack.enter_context(opened(folder / "data", db))
        caller = await Caller.connect(nats.url)
        try:
            yield (Rig if env is None else OutsideRig)(folder, nats, started, caller, store, read_models)
        finally:
            await caller.connection.close()
