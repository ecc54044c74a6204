"""A standby that was behind takes over, and no call of the worker's fails."""

import asyncio
import json
from unittest.mock import patch

import pytest

from craps.services.engine import monitor
from craps.services.followers.relay.jetstream import JetStream
from craps.services.followers.relay.outbox import MismatchError, Relay
from craps.services.ops.restore import Restore
from craps.services.runtime.settings import StreamSettings
from tests.ops.helpers import check_the_books, lose_commits
from tests.store.house import code_of
from tests.support.inline import Inline
from tests.traps.test_nats import connected
from tests.worker.in_process import calling, ready, running, until


async def test_a_worker_that_wrote_none_of_the_lost_commits_adds_nothing_before_the_roll_forward(
    nats_server, new_house, db_url
):
    house = new_house("data", db_url)
    house.must("cashier.ann.deposit", amount=1000)
    head, database = house.store.head(), house.store.database
    assert bool(database.server_id()) == bool(db_url)
    house.must("cashier.ann.withdraw", amount=900)
    async with running(house, nats_server.url, ("relay",)) as worker, calling(nats_server.url) as caller:
        await ready(worker)
        await until(lambda: worker.fence.published > head)
        with patch.object(monitor, "PULSE_SECONDS", 0):  # No failover is quicker than a heartbeat.
            await asyncio.sleep(0.4)
            lose_commits(house, head)
            database.server_id = lambda: "the standby"
            while code_of(reply := await caller.send("cashier.ann.withdraw", amount=900)) == "unavailable":
                await asyncio.sleep(0.02)
    assert code_of(reply) == "insufficient_funds"


@pytest.mark.parametrize(("shared", "taken_since"), [(0, 1), (2, 1), (2, 5)])
async def test_commands_taken_after_a_failover_reach_the_stream_in_the_next_epoch(
    nats_server, new_house, shared, taken_since
):
    house = new_house("data")
    for _ in range(shared):
        house.player()
    parting = house.store.head()
    for _ in range(3):
        house.player()
    async with connected(nats_server) as client:
        relay = Relay(house.store, stream := JetStream(client, StreamSettings()), Inline().run)
        await relay.step()
        lose_commits(house, parting)
        house = new_house("data")  # A worker that wrote none of them.
        players = [house.player() for _ in range(taken_since)]
        with pytest.raises(MismatchError):  # It does not join the new commands to the lost ones.
            assert await relay.step() == await relay.step() == 0
        Restore(house.data, None, house.keyring, accept_loss=True).in_place()
        async with running(house, nats_server.url, ("relay",)) as worker:
            await until(lambda: worker.fence.published == house.store.last_event()[0])
        later = [json.loads(body) for body in await stream.read(shared + 4, (await stream.extent()).end)]
    epoch = house.store.identity().epoch
    assert [event["data"]["player"] for event in later] == players
    assert all(event["id"].startswith(f"{epoch}:") for event in later)
    assert len(house.store.entries(0, 100, epoch.base)) == shared  # Consumers undo all that came after.
    check_the_books(house)
