"""The simulator has a stand-in for the engine's queue. This holds the real one to what that assumes."""

import asyncio
from threading import Event
from unittest.mock import patch

from craps.services.followers.relay.outbox import MismatchError
from craps.services.server.queue import EngineQueue
from craps.services.store import EventStore, StoreError
from craps.services.worker import fence
from tests.traps.test_nats import ask, serving, until


async def test_what_was_queued_when_the_database_failed_does_not_get_past_the_guard(
    trap, nats_server, new_bank
):
    bank, hanging, failed_over, queued = new_bank(), Event(), Event(), []
    append, submit = EventStore.append, EngineQueue.submit

    def hang_once(store, rows, expected=None):
        if not hanging.is_set():
            hanging.set()
            failed_over.wait(60)
            raise StoreError("the connection timed out")
        append(store, rows, expected)

    def compare(*_):
        if failed_over.is_set():
            raise MismatchError("the stream is ahead of the standby")
        return 0

    def note(queue, ticket):
        submit(queue, ticket)
        queued.append(ticket.request.route.player)

    with (
        trap(patch.object(EngineQueue, "_turn_away")),
        patch.object(fence, "published_through", compare),
        patch.object(EngineQueue, "submit", note),
    ):
        async with serving(nats_server, bank) as caller:
            with patch.object(EventStore, "append", hang_once):
                first = asyncio.create_task(ask(caller, "cashier.ann.deposit", b'{"id":"1","amount":1}'))
                await until(hanging.is_set)
                second = asyncio.create_task(ask(caller, "cashier.bob.deposit", b'{"id":"1","amount":1}'))
                await until(lambda: "bob" in queued or second.done())
                failed_over.set()
                replies = await asyncio.gather(first, second)
        assert [reply.get("error", {}).get("code") for reply in replies] == ["unavailable"] * 2
        assert bank.store.read("a:bob") == []
