"""`craps demo --web`: a backend and a gateway on loopback, with guests and play money."""

import secrets
import socket
import time
from typing import Final

import jwt
import uvloop
from rich.console import Console

from ...client import ClientError, NatsAccess, RuleChanges, player_id
from ...gateway.errors import Denial
from ...gateway.server import serve
from ...gateway.settings import DEFAULT_PORT, GatewaySettings, TokenSettings
from ...runtime import logs
from ...testing.sandbox import Sandbox

_GUEST_CHIPS: Final = 1_000
_GUEST_SECONDS: Final = 7 * 86_400
_VAULT: Final = 10_000_000
_SHARED: Final = RuleChanges(idle_seconds=45, unseat_seconds=300)
# Each table's name, rulebook, changes to the rules, and title.
_TABLES: Final = (
    ("solo", "vault", None, "The Vault"),
    ("american", "american", _SHARED, "Las Vegas"),
    ("italian", "italian", _SHARED, "San Remo"),
    ("crapless", "crapless", _SHARED, "Never Ever"),
)


def play_in_browser(console: Console, port: int | None) -> None:
    logs.configure("warning", "console")
    with Sandbox() as backend:
        uvloop.run(_serve(console, backend, _usual_port() if port is None else port))


def _usual_port() -> int:
    try:
        socket.create_server(("127.0.0.1", DEFAULT_PORT)).close()
    except OSError:
        return 0
    return DEFAULT_PORT


async def _serve(console: Console, backend: Sandbox, port: int) -> None:
    secret = secrets.token_hex(32)

    async def new_guest() -> str:
        subject = secrets.token_hex(16)
        try:
            await craps.cashier(player_id(subject)).deposit(_GUEST_CHIPS)
        except ClientError:
            raise Denial("unavailable", "the cashier did not answer") from None
        return jwt.encode({"sub": subject, "name": "Guest", "exp": int(time.time()) + _GUEST_SECONDS}, secret)

    def announce(url: str) -> None:
        console.print(f"The tables are open at {url}", style="bold")
        console.print("Each browser tab is a guest with play money. Ctrl-C stops it all.")

    async with backend.client() as craps:
        for name, rulebook, rules, title in _TABLES:
            await craps.operator(name).open(
                rulebook, _VAULT, min_bet=1, max_bet=1_000, rules=rules, labels={"name": title}
            )
        settings = GatewaySettings(
            NatsAccess((backend.url,)), TokenSettings(secret), port=port, spectators=True
        )
        await serve(settings, announce, new_guest)
