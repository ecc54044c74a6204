"""Where a command that only reads gets its answer: from the store itself, or from a server over NATS."""

import functools
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, Protocol, TypeVar

from ..runtime.settings import DEFAULT_DATA, NatsAccess
from .options import options_of, with_nats, with_options
from .remote import Client, connection_options, with_client

_T = TypeVar("_T")


class Server(Protocol):
    """Connects, does the work with the client, and gives its result."""

    def __call__(self, work: Callable[[Client], Awaitable[_T]]) -> _T: ...


def is_nats_typed() -> bool:
    """CRAPS_NATS does not count: it is set for every command, also on the machine that has the store."""
    return any(word.partition("=")[0] == "--nats" for word in sys.argv)


def _has_store(data: Path, db: str | None) -> bool:
    """Whether one was named, or is in the usual folder."""
    from ..store import EVENTS_FILE

    return bool(db) or data != Path(DEFAULT_DATA) or (data / EVENTS_FILE).exists()


def store_or_server(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options for NATS to a command that has `data` and `db`. Its `server` is None for the store."""

    @functools.wraps(command)
    def run(nats: NatsAccess, timeout: float, **given: Any) -> None:
        server = functools.partial(with_client, nats=nats, timeout=timeout, json=given.get("as_json", False))
        reads_store = not is_nats_typed() and _has_store(given["data"], given["db"])
        command(**given, server=None if reads_store else server)

    return with_nats(with_options(run, [*options_of(command, ["server"]), *options_of(connection_options)]))
