"""Where a command that only reads gets its answer: from the store itself, or from a server over NATS."""

import functools
import os
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, Protocol, TypeVar

from ..runtime.settings import DEFAULT_DATA
from .remote import Client, _connection_options, _parameters, _takes, remote

_T = TypeVar("_T")


class Server(Protocol):
    """Connects, does the work with the client, and gives its result."""

    def __call__(self, work: Callable[[Client], Awaitable[_T]]) -> _T: ...


def over_nats(data: Path, db: str | None, nats: str | None) -> bool:
    """Yes if --nats was typed, or if there is no store to read and none was named.

    CRAPS_NATS alone does not decide: it is set for every command, also on the machine that has the store.
    """
    from ..store import EVENTS_FILE

    if nats and nats != os.environ.get("CRAPS_NATS"):
        return True
    return not db and data == Path(DEFAULT_DATA) and not (data / EVENTS_FILE).exists()


def store_or_server(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options for NATS to a command that has `data` and `db`. Its `server` is None for the store."""

    @functools.wraps(command)
    def run(**given: Any) -> None:
        connection = {option.name: given.pop(option.name) for option in _parameters(_connection_options)}
        typed = connection["nats"] if any(word.partition("=")[0] == "--nats" for word in sys.argv) else None

        def server(work: Callable[[Client], Awaitable[_T]]) -> _T:
            results: list[_T] = []

            async def ask(craps: Client, json: bool) -> None:
                results.append(await work(craps))

            remote(ask)(json=given.get("as_json", False), **connection)
            return results[0]

        command(**given, server=server if over_nats(given["data"], given["db"], typed) else None)

    return _takes(run, [*_parameters(command, ["server"]), *_parameters(_connection_options)])
