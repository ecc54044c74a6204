"""A gateway's settings."""

import ipaddress
from pathlib import Path
from typing import Final
from urllib.parse import urlsplit

from msgspec import Struct

from ..runtime.errors import SetupError
from ..runtime.settings import NatsAccess

DEFAULT_PORT: Final = 8080
DEFAULT_LABELS: Final = ("name",)


class TokenSettings(Struct, frozen=True):
    """How a JWT is checked. `jwks` is the URL or the file of a key set."""

    secret: str | None = None
    jwks: str | None = None
    issuer: str | None = None
    audience: str | None = None
    player_id_key: str = ""

    def __repr__(self) -> str:
        return "TokenSettings()"  # The secrets must not reach a log.


class GatewaySettings(Struct, frozen=True):
    """`forced_dice`, and `decimals` for a store with no currency, are only passed on to the table page."""

    nats: NatsAccess
    tokens: TokenSettings
    host: str = "127.0.0.1"
    port: int = DEFAULT_PORT
    origins: tuple[str, ...] = ()
    trusted_proxies: tuple[str, ...] = ()
    labels: tuple[str, ...] = DEFAULT_LABELS
    spectators: bool = False
    rate: int = 50
    connections: int = 10_000
    decimals: int = 0
    forced_dice: bool = False
    strings: Path | None = None
    stylesheet: Path | None = None


def parse_origin(text: str) -> str:
    """An origin as browsers write it: in lower case, with no default port and no final slash."""
    try:
        url = urlsplit(text.lower())
        host, port = (url.hostname or "").encode("idna").decode(), url.port
        default = {"http": 80, "https": 443}.get(url.scheme)  # An app's own is such as capacitor://localhost.
        has_more = url.path.strip("/") or url.query or url.username
        if has_more or not (url.scheme and host) or set(host) & set("*;'\","):
            raise ValueError
    except ValueError:
        message = f"an origin is a scheme and a host, such as https://casino.example, and not {text[:80]!r}"
        raise SetupError(message, status=2) from None
    host = f"[{host}]" if ":" in host else host
    return f"{url.scheme}://{host}" + ("" if port in (None, default) else f":{port}")


def parse_network(text: str) -> str:
    try:
        return str(ipaddress.ip_network(text, strict=False))
    except ValueError:
        message = f"a proxy is an address or a network, such as 10.0.0.0/8, and not {text[:80]!r}"
        raise SetupError(message, status=2) from None
