"""What a query is made of. Any module of this package that has `ENDPOINTS` is served."""

from collections.abc import Awaitable, Callable
from typing import Any

from msgspec import Struct

from ..bus.connection import Connection
from ..messages.replies import MAX_REPLY_BYTES
from ..messages.requests import Reply, Request
from ..store import EventStore, ReadModelStore


class Sources(Struct, frozen=True):
    """What a blocking answer reads from, and how large its JSON may be on this NATS server."""

    store: EventStore
    read_models: ReadModelStore
    max_reply_bytes: int = MAX_REPLY_BYTES


class AsyncSources(Sources, frozen=True, kw_only=True):
    """What an `async` answer gets. It runs on the event loop, so it reads the stores through `in_thread`."""

    in_thread: Callable[[Callable[[], Any]], Awaitable[Any]]
    ask_engine: Callable[[Request], Awaitable[Reply]]
    nats: Connection


class Endpoint(Struct, frozen=True):
    """The subject `query.<name>.<params...>`.

    `answer` gets the sources, the request and each param, and returns a `reply` or raises a Refusal.
    Without one, the engine answers from the aggregates.
    """

    name: str
    params: tuple[str, ...]
    request: type[Struct]
    reply: type[Struct]
    answer: Callable[..., Any] | None = None
    models: tuple[str, ...] = ()  # The read models that have to be up to date for it.
    costly: bool = False  # Its work grows with a page or with history, so it waits apart from cheap queries.
    models_for: Callable[[Any], tuple[str, ...]] | None = None  # In place of `models`, by the request.
