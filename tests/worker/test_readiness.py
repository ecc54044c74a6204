"""A worker is ready only while its roles work, and says why when it is not."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from craps.services.bus.membership import HELLO
from craps.services.followers import projections as projection_runner
from craps.services.followers import timers as scheduler_runner
from craps.services.followers.relay import runner as relay_runner
from craps.services.followers.relay.jetstream import JetStream
from craps.services.followers.relay.outbox import StreamError
from craps.services.runtime.jobs import Job
from craps.services.runtime.readiness import Readiness
from craps.services.store import opened
from craps.services.store.database import NewRow
from craps.services.store.keyring import Keyring
from craps.services.worker import worker as supervision
from tests.compatibility.rows import load
from tests.store import house as blocking
from tests.store.house import code_of
from tests.support.servers import Backend
from tests.worker.in_process import calling, ready, running, started, until
from tests.worker.test_lifecycle import children_of


def unready_because(worker, cause):
    return until(lambda: cause in (worker.readiness.reason or ""))


def add_row(house, stream, state):
    version = house.store.versions([stream]).get(stream, 0) + 1
    house.store.append([NewRow(stream, version, "v1.Added", state)])


def newer_format(house):
    with house.store.database.writing() as sql:
        sql.execute("UPDATE store_format SET version = 99")


def newer_event(house):
    known = house.store.read(f"a:{(player := house.player())}")[0]
    add_row(house, f"a:{player}", known.replace(b"Deposited", b"Donated"))


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda house: add_row(house, "store", b"not JSON"), "unreadable"),
        (newer_format, "upgrade"),
        (newer_event, "upgrade"),
    ],
    ids=["an unreadable row of the store's own", "a newer format", "a newer event"],
)
async def test_what_a_worker_cannot_read_makes_it_unready(nats_server, new_house, harm, cause):
    async with started(new_house("data"), nats_server.url) as worker, calling(nats_server.url) as caller:
        await ready(worker)
        harm(new_house("data"))
        await unready_because(worker, cause)
        if harm is not newer_event:
            assert code_of(await caller.send("cashier.ann.deposit", amount=1)) == "unavailable"


async def test_a_relay_that_cannot_publish_fails_readiness_and_stops_no_command(nats_server, new_house):
    async with started(new_house("data"), nats_server.url) as worker, calling(nats_server.url) as caller:
        with patch.object(JetStream, "publish", side_effect=StreamError("the disk is full")):
            await caller.must("cashier.ann.deposit", amount=1)
            await unready_because(worker, "the relay failed: the disk is full")
            await caller.must("cashier.ann.deposit", amount=1)
        await ready(worker)


async def test_a_step_that_does_not_return_fails_readiness_until_it_does():
    class Frozen(Job):
        name, stuck_seconds = "the relay", 0.01

        async def step(self):
            await thawed.wait()
            await asyncio.sleep(0)

    readiness, thawed = Readiness(), asyncio.Event()
    task = asyncio.create_task(supervision.supervise(Frozen(), readiness))
    await until(lambda: readiness.reason == "the relay is stuck")
    thawed.set()
    await until(lambda: readiness.reason is None)
    task.cancel()


def test_a_child_that_is_frozen_or_dead_fails_its_parents_probe(tmp_path, nats_server):
    with Backend(tmp_path / "data", nats_server.url, http=True) as backend:
        (child,) = children_of(backend)
        os.kill(child, signal.SIGSTOP)
        blocking.until(lambda: "is not running" in backend.get("/readyz")[1])
        os.kill(child, signal.SIGKILL)
        backend.wait_until_ready()


async def test_the_upgrade_waits_while_a_worker_of_format_1_is_heard(tmp_path, nats_server):
    async def greet_as_the_release(client):
        while True:
            await client.publish(HELLO, b'{"id":"old","roles":["relay"],"strained":false}')
            await asyncio.sleep(0.1)

    load(data := tmp_path / "data", None)
    with opened(data, None) as (store, read_models):
        house = SimpleNamespace(store=store, read_models=read_models, keyring=Keyring(data, None))
        async with calling(nats_server.url) as caller:
            old = asyncio.create_task(greet_as_the_release(caller.nats))
            async with running(house, nats_server.url) as worker:
                await unready_because(worker, "format 1")
                assert (store.format, worker.readiness.roles) == (1, set())
                old.cancel()
                await ready(worker)
                await caller.must("cashier.ann.deposit", amount=1)
        assert store.format == 3


async def test_a_commit_by_another_worker_wakes_each_follower(nats_server, new_house):
    house = new_house("data")
    with (
        patch.object(relay_runner, "_IDLE_TICKS", 10**6),
        patch.object(projection_runner, "_IDLE_TICKS", 10**6),
        patch.object(scheduler_runner, "_IDLE_TICKS", 10**6),
    ):
        async with (
            started(house, nats_server.url) as follower,
            started(new_house("data"), nats_server.url, followers=()),
            calling(nats_server.url) as caller,
        ):
            follower.readiness.report("test", "it leaves the commands to the other", stops="commands")
            follower.membership.announce()
            events = await caller.nats.subscribe("craps.v1.event.table.t.RoundExpired")
            await caller.must("cashier.ann.deposit", amount=10)
            await caller.must("operator.t.open", rulebook="vault", vault=999, rules={"idle_seconds": 1})
            await caller.must("player.ann.t.bet", bets=blocking.PASS_LINE)
            await events.next_msg(30)  # That took the projector, the scheduler and the relay.


@pytest.mark.parametrize("format", ["json", "console"])
def test_no_control_character_reaches_the_log(format):
    text = "a\x1b[2J\u202e\x9b\x7f\u2028\rb"
    script = f"""
import structlog
from craps.services.runtime import logs
logs.configure("info", {format!r})
log = structlog.get_logger()
log.info({text!r}, id={text!r}, many=[{text!r}], forged="x\\nevent=forged")
try:
    raise ValueError({text!r})
except ValueError:
    log.exception("failed")
"""
    written = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stderr.decode()
    lines = written.split("\n")
    assert (
        all(line.isprintable() and not line.startswith("event") for line in lines) and "ValueError" in written
    )
    if format == "json":
        assert json.loads(lines[0])["id"] == text
