"""`craps demo --web`: a backend and a gateway on loopback, with guests and play money."""

import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import Final

import jwt
import msgspec
import uvloop
from msgspec import Struct

from ...client import Client, ClientError, NatsAccess, RuleChanges, player_id
from ...client.refusals import TableExists
from ...gateway.errors import Denial
from ...gateway.server import serve
from ...gateway.settings import DEFAULT_PORT, GatewaySettings, TokenSettings
from ...runtime import logs
from ...runtime.errors import SetupError
from ...runtime.files import drafting, prepare_folder
from ...testing.sandbox import Sandbox, free_port
from ..output import console

_GUEST_CHIPS: Final = 1_000
_GUEST_SECONDS: Final = 365 * 86_400
_VAULT: Final = 10_000_000
_SHARED: Final = RuleChanges(idle_seconds=45, unseat_seconds=300)
# Each table's name, rulebook, changes to the rules, and title.
_TABLES: Final = (
    ("solo", "vault", None, "The Vault"),
    ("american", "american", _SHARED, "Las Vegas"),
    ("italian", "italian", _SHARED, "San Remo"),
    ("crapless", "crapless", _SHARED, "Never Ever"),
)


class _Demo(Struct, frozen=True):
    """What a demo keeps beside its store. A browser remembers its guest for one port only."""

    secret: str
    port: int


def play_in_browser(port: int | None, data: Path | None) -> None:
    logs.configure("warning", "console")
    demo = _Demo(secrets.token_hex(32), port or free_port(DEFAULT_PORT if port is None else 0))
    if data:
        demo = _kept(data, demo)
    with Sandbox(*(["--data", str(data / "store")] if data else [])) as backend:
        uvloop.run(_serve(backend, demo.secret, port or demo.port))


def _kept(data: Path, new: _Demo) -> _Demo:
    """The demo gives chips away, so it takes no folder but an empty one or its own."""
    path = data / "demo.json"
    prepare_folder(data)
    try:
        if not any(data.iterdir()):
            with drafting(path, private=True, replace=False) as file:
                file.write(msgspec.json.encode(new))
        return msgspec.json.decode(path.read_bytes(), type=_Demo)
    except (OSError, msgspec.DecodeError) as error:
        raise SetupError(f"--data takes an empty folder or an earlier demo's: {error}", status=2) from None


class _Guests:
    def __init__(self, craps: Client, secret: str) -> None:
        self._craps, self._secret = craps, secret

    async def admit(self) -> str:
        subject = secrets.token_hex(16)
        await self.refill(player_id(subject), is_new=True)
        return jwt.encode({"sub": subject, "exp": int(time.time()) + _GUEST_SECONDS}, self._secret)

    async def refill(self, player: str, *, is_new: bool = False) -> None:
        try:
            if is_new or not (await self._craps.bankroll(player)).balance:
                await self._craps.cashier(player).deposit(_GUEST_CHIPS)
        except ClientError:
            raise Denial("unavailable", "the cashier did not answer") from None


async def _serve(backend: Sandbox, secret: str, port: int) -> None:
    def announce(url: str) -> None:
        console.print(f"The tables are open at {url}", style="bold")
        console.print("Each browser is a guest with play money. Ctrl-C stops it all.")

    async with backend.client() as craps:
        for name, rulebook, rules, title in _TABLES:
            table, labels = craps.operator(name), {"name": title}
            with suppress(TableExists):
                await table.open(rulebook, _VAULT, min_bet=1, max_bet=1_000, rules=rules, labels=labels)
        nats, tokens = NatsAccess((backend.url,)), TokenSettings(secret)
        settings = GatewaySettings(nats, tokens, port=port, spectators=True)
        await serve(settings, announce, _Guests(craps, secret))
