"""`craps gateway`."""

import gc
import os
from functools import partial
from importlib.util import find_spec
from typing import Annotated, Any, Final

import structlog
import uvloop

from ..gateway.settings import DEFAULT_LABELS, GatewaySettings, TokenSettings, parse_network, parse_origin
from ..runtime import logs
from .command import Flag, Setting, fields_of, listed
from .connection import Nats
from .output import fail

_SAFE_KEY_LENGTH: Final = 16
_PROXIES_HELP: Final = "Addresses or networks whose X-Forwarded-For is believed."
_LABELS: Final = ",".join(DEFAULT_LABELS)


def require_extra() -> None:
    if not all(map(find_spec, ("starlette", "uvicorn", "httptools", "jwt"))):
        fail("the gateway needs an extra: install craps-backend with [gateway]")


def _player_id_key(*, unkeyed: bool) -> str:
    """It is taken exactly as it is, since any change would make everyone a new player."""
    key, log = os.environ.get("CRAPS_PLAYER_ID_KEY", ""), structlog.get_logger()
    if key and unkeyed:
        fail("CRAPS_PLAYER_ID_KEY and --unkeyed-player-ids give different players: keep the one in use", 2)
    if not key.strip() and not unkeyed:
        fail(
            "set CRAPS_PLAYER_ID_KEY (`openssl rand -hex 32`), or anyone can work out a player's id; but if "
            "players have played without it, give --unkeyed-player-ids, which keeps their ids and balances",
            2,
        )
    if key.encode(errors="replace").decode() != key:
        fail("CRAPS_PLAYER_ID_KEY is not UTF-8: make one with `openssl rand -hex 32`", 2)
    if key != key.strip():
        log.warning("CRAPS_PLAYER_ID_KEY begins or ends with a blank, which your cashier's copy needs too")
    if len(key) < _SAFE_KEY_LENGTH:
        log.warning("with so short a CRAPS_PLAYER_ID_KEY, or none, a guess at a player's `sub` can be tested")
    return key


_Token = partial(Setting, panel="Tokens")
_Limit = partial(Setting, panel="Limits")
_FIELDS: Final = fields_of(
    GatewaySettings,
    host=Flag("The address to listen on.", envvar="CRAPS_GATEWAY_HOST"),
    port=Flag("0 takes a free one.", envvar="CRAPS_GATEWAY_PORT", min=0, max=65535),
    spectators=Setting("Let anyone watch, with no token."),
    decimals=Setting("For a store with no currency: 2 shows 150 as 1.50.", min=0, max=8),
    forced_dice=Setting("The page accepts a test store's forced dice, and says so."),
    strings=Setting("The page's own words and language, as JSON.", "FILE"),
    stylesheet=Setting("CSS that is loaded after the page's own.", "FILE"),
    rate=_Limit("Requests a second for each caller.", min=1),
    connections=_Limit("Open connections in all.", min=4),
)


def gateway(
    nats: Nats,
    fields: Annotated[dict[str, Any], _FIELDS],
    origins: Annotated[str | None, Setting("Other sites whose pages may call it.", "URL,…")],
    jwks: Annotated[str | None, _Token("A key set, in place of CRAPS_JWT_SECRET.", "URL|FILE")],
    jwt_issuer: Annotated[str | None, _Token("Their `iss`. --jwks needs it, and the next.")],
    jwt_audience: Annotated[str | None, _Token("Their `aud`, or else `client_id` or `azp`.")],
    unkeyed_player_ids: Annotated[bool, _Token("Keep ids made with no CRAPS_PLAYER_ID_KEY.")],
    trusted_proxies: Annotated[str | None, _Limit(_PROXIES_HELP)],
    labels: Annotated[str, Setting("The labels that players see and filter by.", "NAME,…")] = _LABELS,
) -> None:
    """Serve players' browsers: HTTP, live feeds and the table page.

    Its secrets are the variables CRAPS_JWT_SECRET and CRAPS_PLAYER_ID_KEY, which have no flags.
    """
    require_extra()
    from ..gateway.server import serve  # It needs the extra.

    logs.configure("info", "auto")
    secret, id_key = os.environ.get("CRAPS_JWT_SECRET"), _player_id_key(unkeyed=unkeyed_player_ids)
    jwks, jwt_issuer, jwt_audience = (text and text.strip() for text in (jwks, jwt_issuer, jwt_audience))
    settings = GatewaySettings(
        nats=nats,
        tokens=TokenSettings(secret, jwks, jwt_issuer, jwt_audience, id_key),
        origins=tuple(map(parse_origin, listed(origins))),
        trusted_proxies=tuple(map(parse_network, listed(trusted_proxies))),
        labels=tuple(name.strip() for name in labels.split(",")),
        **fields,
    )
    # Each open feed is hundreds of objects, and a full collection would hold every roll up.
    gc.freeze()
    gc.set_threshold(50_000, 10, 10)
    uvloop.run(serve(settings, lambda url: structlog.get_logger().info("serving", url=url)))
