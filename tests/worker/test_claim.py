"""A deployment belongs to one store and one epoch, whatever --db a worker is given."""

import asyncio
import shutil
from contextlib import AsyncExitStack
from unittest.mock import patch

import pytest
from structlog.testing import capture_logs

from craps.services.followers.relay.claim import GossipedPeers
from craps.services.followers.relay.jetstream import JetStream
from craps.services.followers.relay.outbox import StreamError
from craps.services.ops.migration import migrate
from craps.services.ops.restore import Restore
from craps.services.server.freshness import NUDGE
from craps.services.worker import fence
from tests.store.house import code_of
from tests.worker.caller import STREAM
from tests.worker.in_process import calling, ready, running, started, until


def copy_of(house, name):
    folder = house.data.with_name(name)
    folder.mkdir()
    with house.store.database.autocommit() as sql:
        sql.execute("VACUUM INTO ?", str(folder / "events.sqlite3"))
    return folder


async def deposits(caller, count):
    return [code_of(await caller.send("cashier.ann.deposit", amount=1)) for _ in range(count)]


async def test_a_stray_worker_takes_no_request_and_no_role_and_both_sides_log_it(nats_server, new_house):
    ours, other = new_house("ours"), new_house("other")
    with capture_logs() as logs:
        async with started(ours, nats_server.url) as right, calling(nats_server.url) as caller:
            await ready(right)
            async with started(other, nats_server.url) as stray:
                assert await deposits(caller, 20) == ["ok"] * 20
                balances = [(await caller.ask("query.bankroll.ann")).get("balance") for _ in range(20)]
                assert balances == [20] * 20
                assert all(right.membership.leads(role) for role in ("relay", "timers"))
                assert {await right.connection.ask(NUDGE, b"bankroll", 30) for _ in range(20)} == {b"done"}
                assert not any(at.position for at in other.read_models.watermarks().values())
                assert not stray.readiness.roles and not other.store.last_pulse()
                told = await until(lambda: [line for line in logs if "theirs" in line])
    *_, said = [line["reason"] for line in logs if line["event"] == "this worker serves nothing"]
    for text in (said, told[0]["theirs"] + told[0]["ours"]):
        assert ours.store.database.description in text and other.store.database.description in text


@pytest.mark.parametrize("stream", ["missing", "empty", "missing, and no worker hears another"])
async def test_of_stores_that_start_together_exactly_one_serves(nats_server, new_house, stream):
    houses = [new_house(name) for name in "abc"]
    async with calling(nats_server.url) as caller, AsyncExitStack() as stack:
        if stream == "empty":
            await caller.nats.jsm().add_stream(name=STREAM, subjects=["craps.v1.event.>"])
        if "hears" in stream:
            stack.enter_context(patch.object(GossipedPeers, "standings", return_value=[]))
        workers = await asyncio.gather(
            *(stack.enter_async_context(running(h, nats_server.url)) for h in houses)
        )
        await asyncio.gather(*(worker.starting for worker in workers))
        await until(lambda: any(worker.readiness.reason is None for worker in workers))
        acknowledged = (await deposits(caller, 30)).count("ok")
        assert [bool(worker.readiness.halted) for worker in workers].count(False) == 1
    assert acknowledged and sorted(len(house.store.read("a:ann")) for house in houses) == [0, 0, acknowledged]


async def test_the_claim_outlives_the_workers_and_the_streams_events(nats_server, new_house):
    async with calling(nats_server.url) as caller:
        await caller.nats.jsm().add_stream(name=STREAM, subjects=["craps.v1.event.>"], description="Ours")
        async with started(new_house("ours"), nats_server.url):
            await deposits(caller, 1)
        await caller.nats.jsm().purge_stream(STREAM)
        async with started(new_house("other"), nats_server.url):
            for reply in (
                await caller.send("cashier.ann.deposit", amount=1),
                await caller.ask("query.tables"),
            ):
                assert code_of(reply) == "unavailable" and "another store" in reply["error"]["message"]
        assert (await caller.nats.jsm().stream_info(STREAM)).config.description.startswith(
            "Ours [craps epoch"
        )


async def test_a_stream_from_before_there_were_claims_goes_to_the_store_whose_events_it_has(
    nats_server, new_house
):
    ours = new_house("ours")
    async with calling(nats_server.url) as caller:
        async with started(ours, nats_server.url):
            await deposits(caller, 1)
        manager = caller.nats.jsm()
        await manager.update_stream((await manager.stream_info(STREAM)).config, description="")
        async with started(new_house("other"), nats_server.url) as stray:
            assert "another store" in stray.readiness.halted
        async with started(ours, nats_server.url):
            assert await deposits(caller, 1) == ["ok"]


async def test_after_a_restore_the_old_database_is_shut_out(nats_server, new_house):
    old = new_house("old")
    async with calling(nats_server.url) as caller:
        async with started(old, nats_server.url):
            await deposits(caller, 2)
            Restore(copy_of(old, "new"), None, old.keyring).in_place()
            new = new_house("new")
            async with started(new, nats_server.url) as early:  # As when a drill is pointed at the real NATS.
                assert "stop the other workers" in early.readiness.halted
        async with started(new, nats_server.url):
            await deposits(caller, 3)
            epoch = str(new.store.identity().epoch)
            async with started(old, nats_server.url) as stray:
                assert {(await caller.ask("query.bankroll.ann")).get("balance") for _ in range(20)} == {5}
                said = stray.readiness.halted
        assert epoch in said and str(old.store.identity().epoch) in said and "check --db" in said
        assert "--in-place" not in said and epoch in old.read_models.bookmark(fence.RIVAL)
        async with started(old, nats_server.url):
            said = (await caller.ask("query.bankroll.ann"))["error"]["message"]
        assert said.index("check --db") < said.index("--in-place")


async def test_a_plain_copy_of_the_store_is_told_from_the_one_in_service(nats_server, new_house):
    ours = new_house("ours")
    copy_of(ours, "copy")
    async with started(ours, nats_server.url), calling(nats_server.url) as caller:
        await deposits(caller, 1)
        async with started(new_house("ours"), nats_server.url) as second:
            await until(lambda: any(peer.heartbeat for peer in GossipedPeers(second.membership).standings()))
            async with started(new_house("copy"), nats_server.url) as stray:
                assert "another copy" in stray.readiness.halted and not second.readiness.halted
                await stray.connection.round_trip()  # The server has heard it leave the queue group.
                assert await deposits(caller, 20) == ["ok"] * 20
    assert len(ours.store.read("a:ann")) == 21


async def test_a_worker_left_on_a_migrated_store_gives_up_its_roles(nats_server, new_house, postgres):
    old, db = new_house("old"), postgres.new_database()
    async with started(old, nats_server.url) as left, calling(nats_server.url) as caller:
        await deposits(caller, 1)
        await asyncio.to_thread(migrate, old.data, db)
        await until(lambda: not left.membership.serves(left.membership.id, "commands"))
        async with started(new_house("new", db), nats_server.url, followers=()):
            assert "another copy" in await until(lambda: left.readiness.halted)


async def test_a_worker_claims_a_replaced_nats_before_it_serves_again(nats_server, new_house):
    house = new_house("ours")
    async with started(house, nats_server.url) as worker:
        nats_server.kill()
        shutil.rmtree(nats_server.directory / "jetstream")
        await until(lambda: worker.readiness.refusal)
        nats_server.restart()
        await until(lambda: not worker.readiness.refusal)
        assert (await worker.stream.peek()).claim == str(house.store.identity().epoch)


async def test_while_jetstream_is_silent_only_a_store_that_has_served_may_serve(nats_server, new_house):
    known = new_house("known")
    known.player()
    with (
        patch.object(JetStream, "info", side_effect=StreamError("no leader")),
        patch.object(fence, "_PATIENCE_SECONDS", 0.3),
    ):
        async with started(new_house("new"), nats_server.url, followers=()) as unknown:
            await until(lambda: "cannot be claimed: no leader" in unknown.readiness.halted)
        async with started(known, nats_server.url, followers=()) as worker:
            await ready(worker)
