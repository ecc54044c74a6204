"""The subscribers: every request is checked, routed, queued and answered here."""

import asyncio
import re
from collections.abc import Callable
from functools import lru_cache
from time import perf_counter
from typing import Final

import structlog
from nats.aio.subscription import Subscription

from ...domain.errors import STATUS, Refusal
from ...projections.asking import Ask
from ..bus.connection import Connection, frame, is_inbox
from ..bus.forwarding import Call, Forwarder
from ..bus.membership import INTERNAL, Membership
from ..engine import Engine
from ..engine.queue import BUSY, EngineQueue, QueuedRequest
from ..messages.fitting import fit
from ..messages.replies import MAX_BODY_BYTES, reply_room
from ..messages.requests import Reply, Request, Route, Tick, check_names, command_route, decode_body, refuse
from ..messages.subjects import COMMANDS, PREFIX
from ..queries.handler import QueryHandler
from ..queries.registry import Sources, endpoints, query_route
from ..telemetry.counts import ENDPOINTS, RequestCounts

QUEUE_GROUP: Final = "craps"
TICKS: Final = INTERNAL + "tick."
_TRACEPARENT: Final = re.compile(
    rb"\n(?i:traceparent): *((?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}) *\r"
)
_HEALTH: Final = Request(Route("", "query", "health"), Ask())
_FAILED: Final = Refusal("internal", "the request failed; the log has the cause")


@lru_cache(maxsize=20_000)
def _route(subject: bytes) -> Route:
    text = subject.decode("latin-1")
    if text.startswith(TICKS):
        return Route("", "timer", "tick", **check_names(("table",), [text.rpartition(".")[2]], ""))
    return query_route(text) if text.startswith(f"{PREFIX}query.") else command_route(text)


def _unknown(subject: bytes) -> Route:
    """For counting a request whose subject is wrong, with no label of the caller's choosing."""
    text = subject[:200].decode("ascii", "replace")
    role = text.removeprefix(PREFIX).partition(".")[0]
    return Route(text, role if role in ENDPOINTS else "timer", "unknown")


def _headers(reply: Reply) -> bytes:
    headers = b"Craps-Replayed: true\r\n" if reply.replayed else b""
    if reply.code:
        message = reply.message.encode("unicode_escape").strip()  # One line of ASCII, whatever it quotes.
        headers += b"Nats-Service-Error: %b\r\nNats-Service-Error-Code: %d\r\n" % (
            message,
            STATUS[reply.code],
        )
    return headers


_COMMAND_PREFIXES: Final = tuple(f"{PREFIX}{role}.".encode() for role in COMMANDS)
_BUSY_FRAME: Final = frame(b"", BUSY.body, _headers(BUSY)).removeprefix(b"HPUB ")


class Dispatcher:
    def __init__(
        self,
        connection: Connection,
        peers: Membership,
        engine: Engine,
        sources: Sources,
        tally: RequestCounts,
        limit: int,
    ) -> None:
        self._connection, self._peers, self._tally = connection, peers, tally
        self.queue = EngineQueue(engine, limit, self._deliver, tally.batch_size.observe)
        self.queue.on_trouble = self._troubled
        self._trouble = ""
        self.closed: str | None = None  # Why commands are refused, whatever the engine could do.
        self.on_trouble: Callable[[str], None] = lambda reason: None
        self._forwarder = Forwarder(connection, peers, limit, self._serve)
        self.answerer = QueryHandler(sources, connection, self._ask_engine)
        self._subscriptions: list[Subscription] = []
        self._log = structlog.get_logger().bind()

    @property
    def ready(self) -> bool:
        return self.closed is None and self.queue.engine.trouble is None and not self.queue.stalled

    @property
    def why_not_ready(self) -> str:
        return self.closed or ("the database is not answering" if self.queue.stalled else self._trouble)

    def _troubled(self, reason: str) -> None:
        self._trouble = reason
        self.on_trouble(reason)

    async def start(self) -> None:
        await self._forwarder.start()
        for subject in (*(f"{PREFIX}{name}.>" for name in ENDPOINTS), f"{TICKS}{self._peers.id}.*"):
            self._subscriptions.append(await self._connection.listen(subject, self._receive, QUEUE_GROUP))

    def pulse(self) -> None:
        """NATS was just seen to work. An idle engine then shows that the database does, and says so there."""
        if not (self.queue.depth or self.queue.is_full or self.queue.stalled) and self.closed is None:
            self.queue.submit(QueuedRequest(_HEALTH))

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(0.1)
            self.queue.check_for_stall()
            self._forwarder.reclaim()

    async def drain(self) -> None:
        """Take nothing new, and finish what was taken."""
        for subscription in self._subscriptions:
            await subscription.unsubscribe()
        await asyncio.sleep(0.1)  # What the server sent before it heard of that is still ours.
        while self.queue.depth or self._forwarder.held or self.answerer.busy:  # noqa: ASYNC110
            await asyncio.sleep(0.01)

    def _receive(self, subject: bytes, reply_to: bytes, body: bytes, headers: bytes) -> None:
        if not is_inbox(reply_to):
            self._tally.dropped += 1
            self._log.warning("dropped: the reply subject is not an inbox", subject=_unknown(subject).subject)
            return
        if self.queue.is_full and subject.startswith(_COMMAND_PREFIXES) and not self.queue.stalled:
            # Unread, because under a flood the cost of refusing is what the engine has to live on.
            self._connection.send(b"HPUB " + reply_to + _BUSY_FRAME)
            self._tally.count_unread_busy(subject)
            return
        traced = _TRACEPARENT.search(headers) if headers else None
        call = Call(subject, reply_to, body, traced[1].decode() if traced else None)
        owner = None if self._peers.alone else self._owner(call)
        if owner is None or owner == self._peers.id:
            self._serve(call, None)
        else:
            self._forwarder.forward(owner, call)

    def _owner(self, call: Call) -> str | None:
        try:
            route = _route(call.subject)
        except Refusal:
            return None
        if len(call.body) > MAX_BODY_BYTES or self._forwarder.is_full:
            return None
        if route.role == "query" and endpoints()[route.verb].answer:
            return None  # It is read from the database, which is as near to any worker.
        key = route.table or route.player
        return self._peers.owner("commands", key) if key else None

    def _serve(self, call: Call, then: Callable[[Reply], None] | None) -> None:
        arrived, route, body = perf_counter(), None, None
        try:
            route = _route(call.subject)
            endpoint = endpoints()[route.verb] if route.role == "query" else None
            kind = (
                endpoint.request
                if endpoint
                else Tick
                if route.role == "timer"
                else COMMANDS[route.role][route.verb]
            )
            body = decode_body(kind, call.body)
            ticket = QueuedRequest(
                Request(route, body, call.traceparent), call.reply_to, len(call.body), arrived, then
            )
            if endpoint and (endpoint.answer or endpoint.models):
                self.answerer.submit(
                    ticket.request, lambda reply: self._deliver([(ticket, reply)]), call.reply_to
                )
            else:
                self._submit(ticket)
        except Exception as error:
            if not isinstance(error, Refusal):
                self._log.exception("a request failed", subject=_unknown(call.subject).subject)
            request = Request(route or _unknown(call.subject), body, call.traceparent)
            reply = refuse(error if isinstance(error, Refusal) else _FAILED)
            self._deliver([(QueuedRequest(request, call.reply_to, 0, arrived, then), reply)])

    def _submit(self, ticket: QueuedRequest) -> None:
        if self.closed is not None:
            raise Refusal("unavailable", self.closed)
        self.queue.submit(ticket)

    def _ask_engine(self, request: Request) -> "asyncio.Future[Reply]":
        reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._submit(
            QueuedRequest(request, then=lambda result: None if reply.done() else reply.set_result(result))
        )
        return reply

    def _deliver(self, done: list[tuple[QueuedRequest, Reply]]) -> None:
        room = reply_room(self._connection.max_payload)
        frames = []
        for ticket, whole in done:
            if ticket.reply_to:
                reply = fit(whole, room, ticket.request.route.player)
                frames.append(
                    frame(
                        ticket.reply_to, reply.body, _headers(reply) if reply.code or reply.replayed else b""
                    )
                )
        if frames:
            self._connection.send(b"".join(frames))
        now = perf_counter()
        for ticket, reply in done:
            if ticket.then:
                ticket.then(reply)
            if ticket.reply_to and ticket.request.route.role != "timer":
                self._record(ticket.request, reply, now - ticket.arrived)

    def _record(self, request: Request, reply: Reply, seconds: float) -> None:
        route = request.route
        outcome = self._tally.count(route, reply, seconds)
        # A line for each "busy" would add to the very load that it reports.
        write = self._log.debug if route.role == "query" or outcome == "busy" else self._log.info
        write(
            "query" if route.role == "query" else "command",
            verb=route.verb,
            outcome=outcome,
            id=getattr(request.body, "id", None),
            table=route.table,
            player=route.player,
            traceparent=request.traceparent,
        )
