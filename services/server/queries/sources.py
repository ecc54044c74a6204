"""What the answer to a query is given to read from."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from msgspec import Struct, field

from ...bus.connection import Connection
from ...messages.replies import MAX_REPLY_BYTES
from ...messages.requests import Reply, Request
from ...runtime.settings import Settings
from ...store import EventStore, ReadModelStore

_T = TypeVar("_T")


class Sources(Struct, frozen=True):
    """What a blocking answer reads from, and how large its JSON may be on this NATS server."""

    store: EventStore
    read_models: ReadModelStore
    max_reply_bytes: int = MAX_REPLY_BYTES
    settings: Settings = field(default_factory=Settings)

    def read(self, query: Callable[..., _T], *args: object) -> _T:
        """Run a function of the read models, which takes a reader first."""
        with self.read_models.reading() as reader:
            return query(reader, *args)


class AsyncSources(Sources, frozen=True, kw_only=True):
    """What an `async` answer gets. It runs on the event loop, so it reads the stores through `in_thread`."""

    ask_engine: Callable[[Request], Awaitable[Reply]]
    nats: Connection
    in_thread: Callable[..., Awaitable[Any]] = asyncio.to_thread
