"""A caller that stalls loses its connection, and a quiet feed does not."""

import asyncio
import socket

import pytest
import uvicorn

from craps.services.gateway import server

REQUEST = b"GET /%b HTTP/1.1\r\nHost: here\r\n\r\n"


async def app(scope, receive, send):
    await send({"type": "http.response.start", "status": 200})
    if scope["path"] == "/quiet":
        await asyncio.sleep(4 * server.STALL_SECONDS)
    await send({"type": "http.response.body", "body": b"x" * (2**22 if scope["path"] == "/large" else 1)})


@pytest.fixture
async def served(monkeypatch):
    monkeypatch.setattr(server, "STALL_SECONDS", 0.05)
    config = uvicorn.Config(app, http=server._Connection, lifespan="off", ws="none", log_config=None)
    config.load()
    running = uvicorn.Server(config)
    running.lifespan = config.lifespan_class(config)
    with (
        server._listen("127.0.0.1", 0) as listener,
        socket.create_connection(listener.getsockname()) as caller,
    ):
        yield running, listener, caller
        await running.shutdown([listener])


@pytest.mark.parametrize(
    "sent", [b"", REQUEST[:10], REQUEST % b"large"], ids=["silent", "half", "not reading"]
)
async def test_a_caller_that_stalls_is_cut_off(served, sent):
    running, listener, caller = served
    caller.sendall(sent)
    await running.startup([listener])
    async with asyncio.timeout(30):
        for connected in (False, True):
            while bool(running.server_state.connections) == connected:
                await asyncio.sleep(0)


async def test_a_response_may_be_quiet_for_longer(served):
    running, listener, caller = served
    caller.sendall(REQUEST % b"quiet")
    await running.startup([listener])
    reader, writer = await asyncio.open_connection(sock=caller.dup())
    await asyncio.wait_for(reader.readuntil(b"x\r\n0\r\n"), 30)
    writer.close()
