"""Reaching NATS. The client is slow to load, so a command that reads the store does without it."""

import asyncio
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from typing import Annotated, Any, Final

from typer._click.globals import get_current_context

from ..runtime.errors import SetupError
from ..runtime.settings import DEFAULT_PORT, NatsAccess
from .command import DATA, Data, Db, Setting, Shared, is_typed, listed, refuse, value_of
from .output import fail

_LOCAL: Final = f"nats://127.0.0.1:{DEFAULT_PORT}"
NatsSetting = partial(Setting, panel="NATS")
_Urls = Annotated[str | None, NatsSetting("NATS URLs, with commas between.", "URL")]
_Timeout = Annotated[float, NatsSetting("Seconds to keep trying.", "SECONDS", min=0.1, max=86_400)]


def _access(
    nats: _Urls,
    nats_creds: Annotated[str | None, NatsSetting("A credentials file.", "FILE")],
    nats_nkey: Annotated[str | None, NatsSetting("A file with an nkey seed.", "FILE")],
    nats_user: Annotated[str | None, NatsSetting("A user name.")],
    nats_password: Annotated[str | None, NatsSetting("Its password. Prefer the variable.")],
    nats_ca: Annotated[str | None, NatsSetting("CA certificates for TLS.", "FILE")],
    nats_cert: Annotated[str | None, NatsSetting("A client certificate.", "FILE")],
    nats_key: Annotated[str | None, NatsSetting("Its private key.", "FILE")],
    nats_inbox_prefix: Annotated[str | None, NatsSetting("A prefix for replies, from _INBOX.")],
    namespace: Annotated[str | None, NatsSetting("A prefix for every subject and stream.", "NAME")],
) -> NatsAccess:
    if nats_inbox_prefix and not nats_inbox_prefix.startswith("_INBOX"):
        fail("--nats-inbox-prefix must start with _INBOX: the server answers no other reply subject", 2)
    login = nats_creds, nats_nkey, nats_user, nats_password, nats_ca, nats_cert, nats_key
    return NatsAccess(listed(nats), *login, nats_inbox_prefix, namespace)


OptionalNats = Annotated[NatsAccess, Shared(_access)]  # Without --nats it has no `urls`.


def _local_by_default(access: OptionalNats, nats: _Urls = _LOCAL) -> NatsAccess:
    return access if access.urls else fail("--nats must not be empty", 2)


Nats = Annotated[NatsAccess, Shared(_local_by_default)]


@asynccontextmanager
async def connect(access: Nats, timeout: _Timeout = 5) -> AsyncIterator[Any]:
    """Gives the client. A failure is explained, and ends the program."""
    from ..client import Client, ClientError, OutcomeUnknown, Refused

    context, forced = get_current_context(), bool(value_of("accept_forced_dice"))
    try:
        async with Client(
            access, timeout_seconds=min(timeout, 3), patience_seconds=timeout, accept_forced_dice=forced
        ) as craps:
            context.obj = craps
            typed = context.meta.get("typed_decimals")
            if typed and (await craps.query("health")).get("decimals"):
                fail(f"{typed!r} is ambiguous: give whole units, so 1250 for what is shown as 12.50", 2)
            yield craps
    except Refused as refused:
        refuse(refused)
    except OutcomeUnknown as error:
        fail(f"the outcome is unknown ({error.reason}): run it again with --id {shlex.quote(error.id)}")
    except ClientError as error:
        if not isinstance(cause := error.__cause__, SetupError):
            fail(str(error))
        if "Connect call failed" in str(cause):
            fail(f"{str(cause).partition(': ')[0]}: start `craps serve`, or say where it is with --nats")
        fail(str(cause), cause.status)


Connection = Annotated[AbstractAsyncContextManager[Any], Shared(connect)]  # Not yet open.


def _server(connection: Connection, data: Data, db: Db) -> Any:
    from ..store import EVENTS_FILE

    async def connected(work: Callable[[Any], Awaitable[Any]]) -> Any:
        async with connection as craps:
            return await work(craps)

    # CRAPS_NATS does not count: it is set for every command, also on the machine that has the store.
    has_store = db or data != DATA or (data / EVENTS_FILE).exists()
    return None if has_store and not is_typed("nats") else lambda work: asyncio.run(connected(work))


# Does some work with the client, and gives its result. It is None if the command is to read the store itself.
Server = Annotated[Callable[[Callable[[Any], Awaitable[Any]]], Any] | None, Shared(_server)]
