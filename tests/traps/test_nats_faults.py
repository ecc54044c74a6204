"""NATS refuses a login for a while, or hangs. Everything of ours carries on by itself."""

import asyncio
import os
import signal
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from unittest.mock import patch

from msgspec.structs import replace

from craps.services.client import Client
from craps.services.followers.relay.jetstream import UNACKNOWLEDGED, JetStream
from craps.services.messages.wallet import Balance
from craps.services.runtime.settings import Settings, StreamSettings
from craps.services.runtime.subprocesses import start_nats_server
from craps.services.worker import bootstrap
from tests.support.gateway import GatewayServer
from tests.support.servers import NatsServer, free_port
from tests.support.tools import need
from tests.traps.test_nats import connected
from tests.worker.in_process import ready, started, until


async def test_a_gateway_and_a_wallet_come_back_after_a_wrong_password(tmp_path, new_bank, caplog):
    def set_password(password):
        (server.directory / "nats.conf").write_text(f"authorization {{user: craps, password: {password}}}")
        server.process.send_signal(signal.SIGHUP)

    async def seven(*_):
        return 7

    with NatsServer(tmp_path, "authorization {user: craps, password: right}") as server:
        url = server.url.replace("//", "//craps:right@")
        async with (
            started(new_bank(), url) as worker,
            Client(url) as craps,
            craps.serve_wallet(debit=seven, credit=seven, rollback=seven, balance=seven),
        ):
            with ExitStack() as stack:
                stack.callback((gateway := GatewayServer(tmp_path, url)).stop)
                await asyncio.to_thread(gateway.start)
                for password, news in (("wrong", "Authorization Violation"), ("right", "NATS is back")):
                    set_password(password)
                    await until(lambda news=news: news in gateway.log())
                await until(lambda: "craps client: the connection to NATS is back" in caplog.text)
                await ready(worker)
                assert (await craps.ask_wallet("ann", Balance())).balance == 7
                await asyncio.to_thread(gateway.wait_until_ready)


@asynccontextmanager
async def hanging(server):
    """A way to the server that, once `hung` is set, reads no more from whoever calls JetStream."""
    hung, stuck, ended = asyncio.Event(), [], asyncio.Event()

    async def copy(reader, writer):
        with suppress(OSError), closing(writer):
            while data := await reader.read(2**16):
                if hung.is_set() and (b"PUB $JS.API" in data or b"PUB craps.v1.event" in data):
                    stuck.append(data)
                    await ended.wait()
                writer.write(data)

    async def carry(reader, writer):
        theirs = await asyncio.open_connection("127.0.0.1", server.port)
        await asyncio.gather(copy(reader, theirs[1]), copy(theirs[0], writer))

    with closing(await asyncio.start_server(carry, "127.0.0.1", port := free_port())):
        yield f"nats://127.0.0.1:{port}", hung, stuck, ended


async def test_play_goes_on_while_jetstream_hangs(nats_server, new_bank):
    async with (
        hanging(nats_server) as (url, hung, stuck, ended),
        started(new_bank(), url) as worker,
        Client(url) as craps,
    ):
        await ready(worker)
        async with craps.follow("reader") as feed:
            hung.set()
            reading = asyncio.create_task(anext(feed))
            await craps.cashier("ann").deposit(1)
            await until(lambda: len(stuck) >= 2)  # The worker and the feed.
            assert (await craps.cashier("ann").deposit(1)).balance == 2
            assert worker.connection.stats["reconnects"] == craps._wire.nats.stats["reconnects"] == 0
            ended.set()
            assert (await asyncio.wait_for(reading, 60)).event.balance == 1


async def test_our_own_server_has_a_limit_and_is_restarted_when_it_hangs(tmp_path, new_bank):
    server = start_nats_server(tmp_path, port := free_port(), need("nats-server"))
    settings = bootstrap.with_own_server(Settings(data=str(tmp_path), port=port))
    try:
        async with started(new_bank(), settings.nats, stream=settings.stream, data=tmp_path) as worker:
            assert 0 < (await worker.stream.info()).config.max_bytes <= bootstrap.MAX_STREAM_BYTES
            jobs = [bootstrap.Supervisor(worker, server), bootstrap.NatsWatchdog(worker, server)]
            with patch.multiple(bootstrap, _PROBE_TICKS=1, _FAILURES_TO_HUNG=1):
                await worker.worker.start(jobs)
                os.kill(first := server.process.pid, signal.SIGSTOP)
                await until(lambda: server.process.pid != first)
                worker.readiness.report("the child", UNACKNOWLEDGED)  # It answers, but stores nothing.
                second = server.process.pid
                await until(lambda: server.process.pid != second)
                worker.readiness.report("the child", None)
            async with Client(settings.nats, timeout_seconds=30) as craps:
                assert (await craps.cashier("ann").deposit(1)).balance == 1
    finally:
        server.stop(2)


async def test_the_default_limit_replaces_no_other_and_drops_nothing(nats_server):
    async def state_with(settings):
        await (stream := JetStream(client, settings)).tail()
        return await stream.info()

    small = StreamSettings(default_max_bytes=100)
    async with connected(nats_server) as client:
        await state_with(StreamSettings())
        await client.jetstream().publish("craps.v1.event.old", b"x" * 1000)
        info = await state_with(small)
        assert (info.state.messages, info.config.max_bytes) == (1, info.state.bytes)
        assert (await state_with(replace(small, max_bytes=5000))).config.max_bytes == 5000
        assert (await state_with(small)).config.max_bytes == 5000
