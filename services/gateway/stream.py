"""A feed as an HTTP response."""

import asyncio
import time
from contextlib import AbstractContextManager
from typing import Final

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from .feed import Hub, Watcher
from .tokens import Identity

MAX_FEED_SECONDS: Final = 86_400
_HEADERS: Final = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),  # Or nginx would hold events back.
]


class FeedResponse(Response):
    """It ends when the caller leaves, the token expires, or the hub ends it."""

    def __init__(
        self, hub: Hub, slot: AbstractContextManager[None], table: str, identity: Identity | None, cursor: str
    ) -> None:
        self._hub, self._slot, self._table, self._identity, self._cursor = hub, slot, table, identity, cursor

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        identity = self._identity
        watcher = Watcher(identity.player if identity else None, scope["state"]["hang_up"])
        seconds = min(MAX_FEED_SECONDS, identity.expires - time.time() if identity else MAX_FEED_SECONDS)
        expiry = asyncio.get_running_loop().call_later(seconds, watcher.end)
        leaving = asyncio.create_task(_end_on_disconnect(receive, watcher))
        try:
            with self._slot:
                async with self._hub.watching(self._table, watcher, self._cursor) as chunk:
                    await send({"type": "http.response.start", "status": 200, "headers": list(_HEADERS)})
                    while chunk and scope["method"] != "HEAD":
                        await send({"type": "http.response.body", "body": chunk, "more_body": True})
                        chunk = await watcher.take()  # noqa: PLW2901
            await send({"type": "http.response.body"})
        finally:
            expiry.cancel()
            leaving.cancel()


async def _end_on_disconnect(receive: Receive, watcher: Watcher) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    watcher.end()
