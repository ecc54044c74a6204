"""Connecting to NATS with any kind of login, and saying plainly why it failed."""

import asyncio
import ssl
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from nats.aio.client import Client
from nats.errors import Error as NatsError

from ..runtime.errors import SetupError
from ..runtime.settings import NatsAccess


def _options(access: NatsAccess) -> dict[str, Any]:
    for flag in ("creds", "nkey", "ca", "cert", "key"):
        if (path := getattr(access, flag)) and not Path(path).is_file():
            raise SetupError(f"--nats-{flag}: there is no file {path}", status=2)
    options: dict[str, Any] = {
        "user": access.user,
        "password": access.password,
        "user_credentials": access.creds,
    }
    try:
        if access.nkey:  # The client cannot read a seed file that ends in a line break.
            lines = Path(access.nkey).read_text("utf-8-sig").split()
            options["nkeys_seed_str"] = next((line for line in lines if line.startswith("SU")), "?")
        if access.ca or access.cert:
            options["tls"] = ssl.create_default_context(cafile=access.ca)
            if access.cert:
                options["tls"].load_cert_chain(access.cert, access.key)
    except (OSError, UnicodeError) as error:
        raise SetupError(f"cannot use the NATS key or certificates: {error}", status=2) from None
    if access.inbox_prefix:
        options["inbox_prefix"] = access.inbox_prefix
    return options


async def connect(
    client: Client,
    access: NatsAccess,
    name: str,
    *,
    wait_seconds: float = 5,
    on_error: Callable[[Exception], None] = lambda error: None,
    on_lost: Callable[[], None] = lambda: None,
) -> None:
    """Once connected, the client never gives up. Raises SetupError if that takes over `wait_seconds`."""
    errors: list[Exception] = []
    connected = False

    async def note(error: Exception) -> None:
        if connected:
            on_error(error)
        elif not errors or not isinstance(error, ConnectionResetError):  # A reset hides a refused login.
            errors[:] = [error]

    async def lost() -> None:
        on_lost()

    try:
        async with asyncio.timeout(wait_seconds):
            await client.connect(
                [url if "://" in url else f"nats://{url}" for url in access.urls],
                name=name,
                error_cb=note,
                disconnected_cb=lost,
                max_reconnect_attempts=-1,
                reconnect_time_wait=0.25,  # type: ignore[arg-type]
                ping_interval=1,
                max_outstanding_pings=3,
                **_options(access),
            )
    except SetupError:
        raise
    except Exception as error:
        with suppress(Exception):
            await client.close()
        cause = errors[0] if errors else error
        # Other errors come from reading a key, and might quote it.
        reason = str(cause) if isinstance(cause, OSError | NatsError) else "the login files cannot be read"
        raise SetupError(f"cannot connect to NATS at {access.where}: {reason or 'no answer'}") from None
    connected = True
    if "tls" in client.options and not client._server_info.get("tls_required"):
        await client.close()
        raise SetupError(f"NATS at {access.where} does not use TLS, though certificates were given")
