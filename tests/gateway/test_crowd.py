"""Many players at once. How fast they get in is for benchmarks/crowd.py."""

import asyncio

import pytest

from benchmarks import crowd
from craps.services.gateway import backend
from craps.services.gateway.errors import Denial
from craps.services.gateway.limits import SharedReads
from tests.support.gateway import GatewayServer
from tests.support.servers import Backend
from tests.traps.test_nats import connected


async def test_a_crowd_gets_in_beside_a_noisy_player(tmp_path):
    with Backend(tmp_path / "data") as worker, GatewayServer(tmp_path, worker.url) as gateway:
        await crowd.open_the_house(worker.url, 600)
        statuses, _ = await crowd.arrive(gateway.port, 600)
    assert statuses == {200: 3 * 600}


async def test_a_query_that_is_lost_or_turned_away_is_asked_again(nats_server, monkeypatch):
    monkeypatch.setattr(backend, "_ATTEMPT_SECONDS", 0.5)
    answers = [None, b'{"ok":false,"error":{"code":"busy","message":""}}']

    async def answer(message):
        if body := answers.pop(0) if answers else b'{"ok":true}':
            await message.respond(body)

    async with connected(nats_server) as nats:
        await nats.subscribe("craps.v1.query.tables", cb=answer)
        assert await backend.Backend(nats, nats.access).query("tables") == {"ok": True}


async def test_a_reply_that_is_not_the_backends_is_no_answer(nats_server):
    async def answer(message):
        await message.respond(b"hello")

    async with connected(nats_server) as nats:
        await nats.subscribe("craps.v1.query.health", cb=answer)
        with pytest.raises(Denial, match="did not answer"):
            await backend.Backend(nats, nats.access).query("health")


async def test_a_shared_read_begins_after_all_who_share_it_have_asked():
    reads, begun, may_end = SharedReads(), [], asyncio.Event()

    async def read():
        begun.append(number := len(begun) + 1)
        await may_end.wait()
        return number

    def ask():
        return asyncio.gather(*(reads.share("lobby", read) for _ in range(3)))

    early = ask()
    while not begun:
        await asyncio.sleep(0)
    late = ask()
    may_end.set()
    assert (await early, await late) == ([1, 1, 1], [2, 2, 2])
