"""The HTTP API: one row for each operation, from which both the routes and the OpenAPI document follow."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, nullcontext
from functools import partial
from typing import Annotated, Final, Literal, Protocol

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ...domain import commands as cmd
from ...domain.errors import Refusal
from ...domain.table.state import Status
from ...projections.requests import MAX_PAGE
from ..messages.replies import MAX_BODY_BYTES
from ..messages.requests import decode_body
from ..messages.subjects import COMMANDS
from . import redaction as public
from .backend import Backend
from .errors import Denial
from .feed import Hub, Watcher
from .limits import MAX_READS_EACH, FeedSlots, RateLimiter, SharedReads, Turns, caller_at
from .redaction import Audience, Json, Shape
from .settings import GatewaySettings
from .tokens import Authenticator, Identity, bearer_token

VERBS: Final = COMMANDS["player"]
_HEAVY: Final = 5  # What a page, a feed or a guest counts as against the rate limit.
MAX_FEED_SECONDS: Final = 86_400
_FEED_HEADERS: Final = (
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),  # Or nginx would hold events back.
)
_is_name = re.compile(cmd.NAME_PATTERN).match


class Guests(Protocol):
    """The demo's cashier. `admit` gives a new player's token, and `refill` chips to one who has none."""

    async def admit(self) -> str: ...
    async def refill(self, player: str) -> None: ...


class Call(Struct, frozen=True):
    """A request that has been let in. `caller` is the player, or a spectator's address."""

    operation: "Operation"
    request: Request
    identity: Identity | None
    caller: str
    asked: Json

    @property
    def player(self) -> str:
        assert self.identity is not None
        return self.identity.player

    @property
    def table(self) -> str:
        name: str = self.request.path_params["table"]
        if not _is_name(name):  # A dot or a wildcard would make it another subject.
            raise Denial("bad_request", "a table's name is 1 to 64 of A-Z, a-z, 0-9, _ and -")
        return name


class NoParameters(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Page(NoParameters, frozen=True):
    after: Annotated[
        str, Meta(max_length=512, pattern=r"^[ -~]*$", description="The `next` of the page before.")
    ] = ""
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE, description="The most items on a page.")] = 100


class RoundsPage(Page, frozen=True):
    table: Annotated[str, Meta(max_length=64, description="Only this table's.")] = ""
    open: Annotated[bool, Meta(description="Only open rounds, or only ended ones.")] | UnsetType = UNSET
    newest_first: bool = False


class TablesPage(Page, frozen=True):
    status: Status | UnsetType = UNSET
    label: Annotated[str, Meta(max_length=600, description="Only tables with this label: `NAME=TEXT`.")] = ""


class Config(Struct, frozen=True):
    """What the table page needs to know before anyone has signed in."""

    spectators: bool
    guests: bool
    origins: tuple[str, ...]
    currency: str | None
    decimals: int
    forced_dice: bool


class Me(Struct, frozen=True):
    """The player that the token stands for. `name` is the token's own `name` claim."""

    player: str
    name: str | None


class Guest(Struct, frozen=True):
    """A new player with play money."""

    token: str


def json_response(body: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", **(headers or {})}
    return Response(msgspec.json.encode(body), status, headers, "application/json")


class Api:
    """The handlers. Every subject is built from the token's player, and every answer goes through a Shape."""

    def __init__(self, settings: GatewaySettings, backend: Backend, guests: Guests | None = None) -> None:
        self._settings, self._backend, self._guests = settings, backend, guests
        self._authenticator = Authenticator(settings.tokens)
        self._limiter, self._slots = RateLimiter(settings.rate), FeedSlots(settings.connections)
        self._turns, self._lobbies = Turns(MAX_READS_EACH), SharedReads()
        self.hub = Hub(backend, settings.labels)
        self.operations = [each for each in OPERATIONS if guests or not each.path.startswith("/v1/guests")]

    async def handle(self, operation: "Operation", request: Request) -> ASGIApp:
        identity, token = None, bearer_token(request.headers.get("authorization", ""))
        is_spectator = operation.access == "spectator" and self._settings.spectators and token is None
        if not (is_spectator or operation.access == "anyone"):
            identity = await self._authenticator.identify(token)
        caller = identity.player if identity else caller_at(request.client.host if request.client else "")
        self._limiter.spend(caller, operation.cost)
        try:
            asked = msgspec.convert(dict(request.query_params), operation.parameters, strict=False)
        except msgspec.ValidationError as error:
            raise Denial("bad_request", f"in the query string: {str(error)[:200]}") from None
        call = Call(operation, request, identity, caller, msgspec.to_builtins(asked))
        # So one caller's reads cannot fill the line that all wait in. For commands the backend sees to that.
        async with self._turns.of(caller) if operation.method == "GET" else nullcontext():
            answer = await operation.handler(self, call)
        if isinstance(answer, Struct | dict):
            return json_response({"ok": True, **msgspec.to_builtins(answer)})
        return answer

    async def relay(self, call: Call) -> Json:
        """Answers with the backend's query that the operation names."""
        shape, subject = call.operation.reply, call.operation.query.format(call=call)
        assert isinstance(shape, Shape)
        kept: Json = shape.keep(await self._backend.query(subject, **call.asked), self._settings.labels)
        return kept

    async def command(self, call: Call) -> Response:
        table, verb = call.table, call.request.path_params["verb"]
        if verb not in VERBS:
            raise Denial("bad_request", f"unknown verb {verb[:80]!a}; a player has {', '.join(VERBS)}")
        body = await _body(call.request)
        try:
            command = decode_body(VERBS[verb], body)
        except Refusal as refusal:
            raise Denial(refusal.code, refusal.message[:400], refusal.details) from None
        if command.actor is not None:
            raise Denial("bad_request", "`actor` cannot be set: the token says who is playing")
        reply, replayed = await self._backend.command(call.player, table, verb, body)
        if layout := reply.get("layout"):
            self.hub.expect(table, layout["version"])
        events = public.redact_own_events(call.player, reply["events"])
        answer = {"ok": True, "events": events, **public.STANDING.keep(reply), **public.OVERFLOW.keep(reply)}
        return json_response(answer, headers={"Craps-Replayed": "true"} if replayed else None)

    async def config(self, _: Call) -> Config:
        given, health = self._settings, await self._backend.last_health()
        money = health.get("currency"), health.get("decimals", given.decimals)
        return Config(given.spectators, bool(self._guests), given.origins, *money, given.forced_dice)

    async def new_guest(self, _: Call) -> Guest:
        assert self._guests is not None
        return Guest(await self._guests.admit())

    async def new_chips(self, call: Call) -> Json:
        assert self._guests is not None
        await self._guests.refill(call.player)
        return await self.relay(call)

    async def me(self, call: Call) -> Me:
        return Me(call.player, call.identity.name if call.identity else None)

    async def tables(self, call: Call) -> Response:
        name, _, text = call.asked.pop("label", "").partition("=")
        shown, labels = self._settings.labels, {name: text} if name else {}
        if name and name not in shown:  # The answer would give its text away.
            raise Denial("bad_request", f"the label {name[:80]!a} is not in the gateway's --labels")

        async def read() -> msgspec.Raw:
            page = public.TABLES.keep(await self._backend.query("tables", labels=labels, **call.asked), shown)
            return msgspec.Raw(msgspec.json.encode({"ok": True, **page}))

        return json_response(await self._lobbies.share(repr((labels, call.asked)), read))

    async def round(self, call: Call) -> Json:
        subject, digits = f"round.{call.table}", call.request.path_params["round"]
        if not re.fullmatch(r"[0-9]{1,16}", digits):
            raise Denial("bad_request", "a round is a whole number from 1")
        number = int(digits)
        # Another's round and no round at all get the same words, so neither can be told from the other.
        unknown = Denial("unknown_round", f"you have no round {number} at this table")
        try:
            first = await self._backend.query(subject, round=number, limit=1)
        except Denial as denial:
            raise unknown if denial.code == "unknown_round" else denial from None
        owner = first["events"][0]["player"] if first["events"] else ""
        viewer = call.identity.player if call.identity else None
        if owner not in (None, viewer):
            raise unknown
        page = await self._backend.query(subject, round=number, **{"limit": Page().limit, **call.asked})
        audience = Audience(shared=owner is None, labels=self._settings.labels)
        return {"events": audience.view(viewer, number, page["events"]), **public.ROUND.keep(page)}

    async def feed(self, call: Call) -> ASGIApp:
        return partial(self._stream, call)

    async def _stream(self, call: Call, scope: Scope, receive: Receive, send: Send) -> None:
        """It opens in its caller's turn, and lasts until they leave, the token expires or the hub stops."""
        identity, cursor = call.identity, call.request.headers.get("last-event-id", "")
        watcher = Watcher(identity.player if identity else None, scope["state"]["hang_up"])
        seconds = min(MAX_FEED_SECONDS, identity.expires - time.time() if identity else MAX_FEED_SECONDS)
        async with AsyncExitStack() as stack:
            stack.enter_context(self._slots.taken(call.caller, spectator=identity is None))
            stack.callback(asyncio.get_running_loop().call_later(seconds, watcher.end).cancel)
            stack.callback(asyncio.create_task(_end_on_disconnect(receive, watcher)).cancel)
            async with self._turns.of(call.caller):
                chunk = await stack.enter_async_context(self.hub.watching(call.table, watcher, cursor))
            await send({"type": "http.response.start", "status": 200, "headers": list(_FEED_HEADERS)})
            while chunk and scope["method"] != "HEAD":
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
                chunk = await watcher.take()
        await send({"type": "http.response.body"})


async def _end_on_disconnect(receive: Receive, watcher: Watcher) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    watcher.end()


async def _body(request: Request) -> bytes:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise Denial("too_large", f"the body is over {MAX_BODY_BYTES} bytes", {"limit": MAX_BODY_BYTES})
    return body


class Operation(Struct, frozen=True):
    """`access`: a "spectator" needs no token if the gateway allows spectators."""

    method: Literal["GET", "POST"]
    path: str
    access: Literal["anyone", "spectator", "player"]
    handler: Callable[[Api, Call], Awaitable[Struct | Json | ASGIApp]]
    reply: Shape | type[Struct] | None  # None for the feed.
    summary: str
    parameters: type[NoParameters] = NoParameters
    cost: int = 1
    has_events: bool = False
    query: str = ""  # For `Api.relay`: the subject, after `query.`.

    @property
    def name(self) -> str:
        return self.query.partition(".")[0] if self.handler is Api.relay else self.handler.__name__


_TABLE: Final = "/v1/tables/{table}"
# fmt: off
OPERATIONS: Final = (
    Operation("GET", "/v1/config", "anyone", Api.config, Config, "How this gateway is set up"),
    Operation("POST", "/v1/guests", "anyone", Api.new_guest, Guest, "A token for a new guest", cost=_HEAVY),
    Operation("POST", "/v1/guests/chips", "player", Api.new_chips, public.BANKROLL, "More play money",
              query="bankroll.{call.player}"),
    Operation("GET", "/v1/me", "player", Api.me, Me, "Who the token stands for"),
    Operation("GET", "/v1/me/bankroll", "player", Api.relay, public.BANKROLL, "Your balance",
              query="bankroll.{call.player}"),
    Operation("GET", "/v1/me/protection", "player", Api.relay, public.PROTECTION, "Your limits",
              query="protection.{call.player}"),
    Operation("GET", "/v1/me/rounds", "player", Api.relay, public.ROUNDS,
              "The rounds that you had a stake in", RoundsPage, _HEAVY, query="rounds.{call.player}"),
    Operation("GET", "/v1/tables", "spectator", Api.tables, public.TABLES, "The lobby", TablesPage, _HEAVY),
    Operation("GET", _TABLE, "spectator", Api.relay, public.TABLE, "A table as it stands",
              query="table.{call.table}"),
    Operation("GET", f"{_TABLE}/layout", "player", Api.relay, public.PLAYER_LAYOUT,
              "Your layout, and the bets that you may place", query="layout.{call.player}.{call.table}"),
    Operation("GET", f"{_TABLE}/rounds/{{round}}", "spectator", Api.round, public.ROUND,
              "A round of your own or of a shared table", Page, _HEAVY, has_events=True),
    Operation("GET", f"{_TABLE}/feed", "spectator", Api.feed, None, "The table, live", cost=_HEAVY),
    Operation("POST", f"{_TABLE}/{{verb}}", "player", Api.command, public.STANDING,
              "A player's command", has_events=True),
)
# fmt: on
