"""Following events: in order and once, whatever happens to the reader, the stream or the store."""

import asyncio
import json
import shutil

import nats
import pytest

from craps.services.client import Client, ClientError, NatsAccess, consumer, refusals
from craps.services.client.fairness import DiceVerifier
from craps.services.client.feed import Reader
from craps.services.messages.subjects import STREAM
from tests.deploy.topology import DEPLOY, connect_as, make_secrets, password_of
from tests.support.servers import Backend, NatsServer


async def take(feed, count):
    async with asyncio.timeout(60):
        return [await anext(feed) for _ in range(count)]


def versions(deliveries):
    return [delivery.event.version for delivery in deliveries]


async def deposit(craps, player, times):
    await asyncio.gather(*(craps.cashier(player).deposit(1) for _ in range(times)))


async def test_a_feed_goes_on_where_it_left_off_and_repeats_only_what_failed(craps, ann):
    await deposit(craps, ann, 599)
    async with craps.follow(ann, player=ann) as feed:
        assert versions(await take(feed, 300)) == list(range(1, 301))
    with pytest.raises(ZeroDivisionError):
        async with craps.follow(ann, player=ann) as feed:
            assert versions(await take(feed, 2)) == [301, 302]
            raise ZeroDivisionError
    with pytest.raises(ClientError, match="used once"):
        await feed.__aenter__()
    async with craps.follow(ann, player=ann) as feed:
        assert versions(await take(feed, 299)) == list(range(302, 601))


async def test_what_a_crashed_reader_held_comes_before_anything_newer(
    shared_craps_backend, craps, ann, monkeypatch
):
    monkeypatch.setitem(consumer._SETTINGS, "ack_wait", 3 * 10**8)
    await deposit(craps, ann, 4)
    async with shared_craps_backend.client() as crashing:
        feed = await crashing.follow(ann, player=ann).__aenter__()
        handled = await take(feed, 2)
    await deposit(craps, ann, 3)
    async with craps.follow(ann, player=ann, after=handled[-1].id) as feed:
        assert versions(await take(feed, 6)) == [3, 4, 5, 6, 7, 8]


async def test_a_consumer_is_not_taken_over_for_other_events(craps, ann):
    async with craps.follow(ann, player=ann):
        pass
    with pytest.raises(ClientError, match="choose another name"):
        await craps.follow(ann).__aenter__()


async def test_a_consumer_that_an_administrator_made_is_used(craps, raw, ann):
    subject = f"craps.v1.event.account.{ann}.*"
    await raw.jetstream().add_consumer(STREAM, durable_name=ann, filter_subject=subject, max_ack_pending=2)
    await deposit(craps, ann, 4)
    async with craps.follow(ann, player=ann) as feed:
        assert versions(await take(feed, 5)) == [1, 2, 3, 4, 5]


async def test_a_watch_sees_its_table_live_and_checks_the_dice(craps, ann, new_table):
    table, other = await new_table(), await new_table()
    async with craps.watch(table=table) as watch:
        await craps.operator(other).fund(1)
        await craps.player(ann, table).bet("field", 1)
        await craps.player(ann, table).roll()
        seen = await take(watch, 1)
        while not seen[-1].verified:
            seen += await take(watch, 1)
    assert {delivery.event.table for delivery in seen} == {table}
    assert versions(seen)[-5:] == [3, 4, 5, 6, 7]


async def test_a_watch_that_is_cancelled_just_as_an_event_arrives_stops_and_loses_nothing(craps, raw, ann):
    seen, readers = [], []

    async def read_for_ever():
        async for delivery in watch:
            seen.append(delivery.event.version)

    async def cancel(message):
        if (version := json.loads(message.data)["data"]["version"]) > 1:
            for _ in range(version - 2):  # One turn of the loop later each time.
                await asyncio.sleep(0)
            readers[-1].cancel()

    await raw.subscribe(f"craps.v1.event.account.{ann}.*", cb=cancel)
    async with Client(raw).watch(player=ann) as watch:
        for _ in range(8):
            readers.append(asyncio.create_task(read_for_ever()))
            await deposit(craps, ann, 1)
            await asyncio.wait(readers, timeout=20)
            assert readers[-1].cancelled()
        while 9 not in seen:
            seen += versions(await take(watch, 1))
    assert [version for version in seen if version > 1] == list(range(2, 10))


async def test_a_stream_that_is_lost_and_published_again_repeats_nothing(craps_backend):
    admin = await nats.connect(craps_backend.url)
    async with craps_backend.client() as craps, craps.follow("reader") as feed:
        await deposit(craps, "ann", 5)
        assert versions(await take(feed, 3)) == [1, 2, 3]
        await admin.jetstream().delete_stream(STREAM)
        await deposit(craps, "ann", 2)
        assert versions(await take(feed, 4)) == [4, 5, 6, 7]
    await admin.close()


async def test_the_shipped_analytics_login_follows_the_stream_through_a_restart_of_nats(tmp_path):
    secrets = make_secrets(tmp_path)
    shutil.copy(DEPLOY / "nats/accounts.conf", tmp_path)
    with NatsServer(tmp_path, "include accounts.conf", env=secrets) as server:

        def client(user):
            login = NatsAccess((server.url,), user=user, password=password_of(user, secrets))
            return Client(login, timeout_seconds=0.5, patience_seconds=60)

        url = server.url.replace("//", f"//backend:{password_of('backend', secrets)}@")
        with Backend(tmp_path / "data", url, wait=False):
            async with client("cashier") as cashier, client("analytics") as analytics:
                await deposit(cashier, "ann", 3)
                admin = await connect_as("stream-admin", server.url, secrets)
                async with asyncio.timeout(60):
                    while not await admin.jetstream().streams_info():
                        await asyncio.sleep(0.05)
                await admin.jetstream().add_consumer(STREAM, durable_name="analytics", ack_wait=1)
                await admin.close()
                async with analytics.follow("analytics", api_prefix="craps.js") as feed:
                    assert versions(await take(feed, 2)) == [1, 2]
                    server.stop()
                    server.start()
                    await deposit(cashier, "ann", 3)
                    assert versions(await take(feed, 4)) == [3, 4, 5, 6]


def test_only_ids_that_rise_by_epoch_and_position_are_admitted():
    def message(id):
        event = {"type": "AccountUnfrozen", "version": 1, "at": "", "cause": None, "player": "ann"}
        return json.dumps({"id": id, "data": event}).encode()

    def admit(body):
        published = reader._if_new(body)
        return published and reader._deliver(published)

    reader = Reader("", "aa-f-0:8", DiceVerifier())
    ids = ["aa-f-0:8", "aa-f-0:10", "aa-f-0:9", "aa-10-5:6", "aa-f-0:11", "aa-10-5:6", "bb-1-0:1", "junk"]
    assert [id for id in ids if admit(message(id))] == ["aa-f-0:10", "aa-10-5:6", "bb-1-0:1"]
    assert [admit(body) for body in (b"", b"[]", b"\xff", b'{"id": 1}')] == [None] * 4
    with pytest.raises(refusals.BadRequest):
        Reader("", "42", DiceVerifier())
