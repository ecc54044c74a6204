"""Where a plain publisher would repeat, skip or mix up events in a real JetStream stream."""

import asyncio
import json
from contextlib import suppress
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from craps.services.bus.connection import frame
from craps.services.client.consumer import ClientError, Consumer
from craps.services.followers.relay import jetstream, outbox
from craps.services.followers.relay.cloudevents import Message
from craps.services.followers.relay.jetstream import JetStream
from craps.services.followers.relay.outbox import MismatchError, Relay, StreamError
from craps.services.messages.subjects import STREAM
from craps.services.runtime.settings import StreamSettings
from tests.support.inline import Inline
from tests.traps.test_nats import connected


class Stream(JetStream):
    async def bodies(self):
        manager = self._connection.jsm(timeout=60)
        last = (await manager.stream_info(STREAM)).state.last_seq
        return [(await manager.get_msg(STREAM, sequence)).data for sequence in range(1, last + 1)]

    async def delete(self):
        await self._connection.jsm(timeout=60).delete_stream(STREAM)


@pytest.fixture
async def stream(nats_server):
    with patch.multiple(jetstream, _API_SECONDS=60, _PUBLISH_SECONDS=60):
        async with connected(nats_server) as client:
            stream = Stream(client, StreamSettings())
            await stream.tail()
            yield stream


def message(id, body=None):
    return Message(b"craps.v1.event.table.t.Test", id, body or id, None)


async def offer(stream, messages, after):
    with suppress(StreamError):
        await stream.publish(messages, after)


async def test_a_repeat_is_kept_out_after_the_server_has_forgotten_its_id(trap, stream):
    with trap(patch.object(jetstream, "_AFTER_SEQUENCE", b"Ignored: %d")):
        await stream.publish([message(b"a")], 0)
        await offer(stream, [message(b"an id that it has not seen", b"a")], 0)
        assert await stream.bodies() == [b"a"]


async def send_at_once(stream, messages, after):
    stream._acks = b"_INBOX.nobody"
    await stream._send(messages, after)


async def test_the_rest_of_a_refused_batch_is_refused_though_its_sequence_fits(trap, stream):
    stream._is_lone = False  # As in a cluster.
    with trap(patch.object(JetStream, "publish", send_at_once)):
        await stream.publish([message(b"theirs")], 0)
        await offer(stream, [message(b"a"), message(b"b")], 0)
        assert await stream.bodies() == [b"theirs"]


async def balances_around_a_foreign_message(stream, bank, relay_dies):
    frames = stream._frames

    def interrupted(messages, after, reply):
        ours = frames(messages, after, reply)
        start = ours.rfind(b"HPUB ", 0, ours.rfind(b"HPUB "))  # Of the last message but one.
        return ours[:start] + frame(b"craps.v1.event.theirs", b"{}") + ours[start:] if start > 0 else ours

    for number in range(5):
        bank.deposit(number)
    copying = Relay(bank.store, stream, Inline().run)
    with patch.object(stream, "_frames", interrupted), suppress(StreamError):
        await copying.step()
    copying = Relay(bank.store, stream, Inline().run) if relay_dies else copying
    while copying.position < bank.store.head():
        await asyncio.sleep(0.05)  # JetStream drops a repeated id for a second.
        with suppress(StreamError):
            await copying.step()
    return [json.loads(body).get("data", {}).get("balance") for body in await stream.bodies()]


@pytest.mark.parametrize("relay_dies", [False, True])
async def test_on_a_lone_server_another_message_takes_no_events_place(trap, stream, new_bank, relay_dies):
    with trap(patch.object(jetstream, "_is_clustered", return_value=True)):
        balances = await balances_around_a_foreign_message(stream, new_bank(), relay_dies)
        assert balances == [10, 20, 30, None, 40, 50]


@pytest.mark.parametrize("relay_dies", [False, True])
async def test_in_a_cluster_an_event_whose_place_was_taken_is_published_again(
    trap, stream, new_bank, relay_dies
):
    unguarded = (Relay, "_resume", forgetful) if relay_dies else (JetStream, "_hear_ack", lambda *_: None)
    with patch.object(jetstream, "_is_clustered", return_value=True), trap(patch.object(*unguarded)):
        balances = await balances_around_a_foreign_message(stream, new_bank(), relay_dies)
        assert balances == [10, 20, 30, None, 50, 40, 50]


@pytest.mark.parametrize("is_lone", [True, False])
@pytest.mark.parametrize("pause", [0, 1.5], ids=["at once", "once the id is forgotten"])
async def test_another_historys_event_with_our_id_is_not_taken_for_ours(stream, is_lone, pause):
    stream._is_lone, stream.on_stored = is_lone, (stored := []).extend
    await stream.publish([message(b"1")], 0)
    await stream.publish([message(b"2", b"theirs")], 1)
    await asyncio.sleep(pause)
    with pytest.raises(StreamError):
        await stream._send([message(b"2", b"ours"), message(b"3")], 1)
    assert [one.body for one in stored] == [b"1", b"theirs"]


async def forgetful(relay):
    tail = await relay._stream.tail()
    relay._go_back_to(tail, [])
    return tail.sequence


async def test_a_rejection_is_an_error_and_not_a_success_or_a_wait(trap, stream):
    unguarded = patch.object(jetstream, "_check_stored")
    with trap(unguarded, fails_with=pytest.fail.Exception), pytest.raises(StreamError, match="last sequence"):
        await stream.publish([message(b"a")], 7)


async def test_after_an_error_the_relay_goes_on_from_where_the_stream_really_ends(trap, stream, new_bank):
    bank = new_bank()
    copying = Relay(bank.store, stream, Inline().run)
    step = Relay.step

    async def step_from_memory(relay):
        remembered = relay._sequence
        try:
            return await step(relay)
        except StreamError:
            relay._sequence = remembered
            raise

    with trap(patch.object(Relay, "step", step_from_memory)):
        bank.deposit(1)
        await copying.step()
        await stream.delete()
        await stream.tail()
        bank.deposit(2)
        for _ in range(3):
            with suppress(StreamError):
                await copying.step()
        assert [json.loads(body)["data"]["balance"] for body in await stream.bodies()] == [10, 20]


@pytest.mark.parametrize("whose", ["another store", "ahead of the store"])
async def test_the_relay_stops_at_a_stream_that_is_not_of_its_history(trap, stream, new_bank, whose):
    theirs, ours = new_bank(), new_bank()
    if whose == "ahead of the store":
        with theirs.store.database.autocommit() as source, ours.store.database.autocommit() as copy:
            source.cursor.connection.backup(copy.cursor.connection)
    theirs.deposit("theirs")
    await Relay(theirs.store, stream, Inline().run).step()
    ours.deposit(1)
    ours.deposit(2)
    trusting = patch.object(outbox, "published_through", lambda _, tail: int(tail.id.rpartition(":")[2]))
    with trap(trusting, fails_with=pytest.fail.Exception), pytest.raises(MismatchError, match=whose):
        await Relay(ours.store, stream, Inline().run).step()


async def test_a_consumers_filter_is_one_that_the_oldest_server_obeys(trap, stream):
    """From 2.10 the server obeys both forms, so there the guard is taken away by sending no filter."""
    await stream.publish([message(b"a"), Message(b"craps.v1.event.account.ann.Test", b"b", b"b", None)], 0)
    client = stream._connection
    old = client.connected_server_version.minor < 10
    wire = SimpleNamespace(nats=client, timeout_seconds=60, access=client.access)
    request = client.request

    async def with_the_newer_filter(subject, payload=b"", *args, **options):
        body = json.loads(payload or "{}")
        if wanted := body.get("config", {}).pop("filter_subject", None):
            body["config"] |= {"filter_subjects": [wanted]} if old else {}
            payload = json.dumps(body).encode()
        return await request(subject, payload, *args, **options)

    with trap(patch.object(client, "request", with_the_newer_filter), fails_with=ClientError):
        info = await Consumer(wire, "ann", "craps.v1.event.account.ann.>", "$JS.API")._info()
        assert info["num_pending"] == 1
