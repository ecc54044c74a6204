"""The way in: every request is checked and routed here."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from time import perf_counter
from typing import Final

import structlog
from msgspec import Struct
from nats.aio.subscription import Subscription
from nats.errors import Error as NatsError

from ...domain.errors import Refusal
from ...domain.subjects import tokens_of
from ..bus.connection import Connection, is_inbox
from ..bus.forwarding import Call, Forwarder
from ..bus.membership import READ_MODELS, TICKS, Membership
from ..engine.engine import BROKEN
from ..messages.queries import QUERIES, query_route
from ..messages.replies import MAX_BODY_BYTES
from ..messages.requests import Reply, Request, Route, Tick, check_names, command_route, decode_body, refuse
from ..messages.subjects import BODIES, COMMANDS, PREFIX
from ..runtime.jobs import Job, Wakeup, until_tick
from ..runtime.readiness import Readiness
from .fair_shares import sender_of
from .penalty_box import PenaltyBox
from .ports import Handling
from .queue import QueuedRequest
from .responder import ENDPOINTS, Responder

QUEUE_GROUP: Final = "craps"
_TRACEPARENT: Final = re.compile(
    rb"\n(?i:traceparent): *((?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}) *\r"
)
_COMMAND_PREFIXES: Final = tuple(f"{PREFIX}{role}.".encode() for role in COMMANDS)

log = structlog.get_logger()


@lru_cache(maxsize=20_000)
def _route(subject: bytes) -> Route:
    text = subject.decode("latin-1")
    if text.startswith(TICKS):
        return Route("", "timer", "tick", **check_names(("table",), [text.rpartition(".")[2]], ""))
    return query_route(text) if text.startswith(f"{PREFIX}query.") else command_route(text)


def _body_of(route: Route) -> type[Struct]:
    return Tick if route.role == "timer" else BODIES[route.role][route.verb]


def _unknown(subject: bytes) -> Route:
    """For counting a request whose subject is wrong, with no label of the caller's choosing."""
    text = subject[:200].decode("ascii", "replace")
    role = tokens_of(text)[0]
    return Route(text, role if role in ENDPOINTS else "timer", "unknown")


class Dispatcher(Job):
    """The message router: it hands a request to the worker that has its table, or to this one's handlers."""

    name = "the dispatcher"

    def __init__(
        self,
        connection: Connection,
        membership: Membership,
        readiness: Readiness,
        responder: Responder,
        handling: Handling,
        limit: int,
    ) -> None:
        self._connection, self._membership, self._readiness = connection, membership, readiness
        self._commands, self._queries, self._is_full = handling.commands, handling.queries, handling.is_full
        self._responder = responder
        self._forwarder = Forwarder(connection, membership, limit, self._serve)
        self._penalties = PenaltyBox(responder.deliver)
        self._subscriptions: list[Subscription] = []
        self._draining = False
        self._halted = Wakeup()
        readiness.on_halt = self._halted.set

    async def start(self) -> None:
        await self._forwarder.start()
        await self._connection.listen(f"{TICKS}{self._membership.id}.*", self._receive)
        await self._take_requests()
        with suppress(NatsError):
            await self._connection.round_trip()  # So that a worker that says it is ready can be reached.

    async def step(self) -> None:
        await self._halted.wait(0.1 if self._readiness.halted else until_tick())
        self._forwarder.reclaim()
        await self._take_requests()

    async def _take_requests(self) -> None:
        """A halted worker leaves the queue group to those who can serve. With none, it tells callers why."""
        if self._draining or (self._readiness.halted and self._membership.is_served("commands")):
            while self._subscriptions:
                await self._subscriptions.pop().unsubscribe()
        elif not self._subscriptions:
            for subject in (f"{PREFIX}{name}.>" for name in self._responder.counts.endpoints):
                self._subscriptions.append(await self._connection.listen(subject, self._receive, QUEUE_GROUP))

    async def drain(self) -> None:
        self._draining = True
        await self._take_requests()
        await asyncio.sleep(0.1)  # What the server sent before it heard of that is still ours.
        while self._commands.busy or self._forwarder.held or self._queries.busy:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        self._responder.write_log()

    def _receive(self, subject: bytes, reply_to: bytes, body: bytes, headers: bytes) -> None:
        if not is_inbox(reply_to):
            self._responder.counts.dropped += 1
            log.warning("dropped: the reply subject is not an inbox", subject=_unknown(subject).subject)
            return
        if self._is_full() and subject.startswith(_COMMAND_PREFIXES):
            self._responder.shed(subject, reply_to)
            return
        traced = _TRACEPARENT.search(headers) if headers else None
        call = Call(subject, reply_to, body, traced[1].decode() if traced else None)
        owner = self._owner(call) if self._membership.is_shared("commands") else None
        if owner is None or owner == self._membership.id:
            self._serve(call, None)
        else:
            self._forwarder.forward(owner, call)

    def _owner(self, call: Call) -> str | None:
        try:
            route = _route(call.subject)
        except Refusal:
            return None
        if len(call.body) > MAX_BODY_BYTES or self._forwarder.is_full or self._readiness.halted:
            return None
        if route.role == "query" and not (endpoint := QUERIES[route.verb]).in_engine:
            # The database is as near to any worker. But a new release may still be building its read models.
            role = f"{READ_MODELS}:{endpoint.reads[0]}" if endpoint.is_own else READ_MODELS
            is_building = endpoint.reads and role not in self._readiness.roles
            return self._membership.owner(role) if is_building else None
        key = route.table or route.player
        return self._membership.owner("commands", key) if key else None

    def _serve(self, call: Call, then: Callable[[Reply], None] | None) -> None:
        arrived, route, body = perf_counter(), None, None
        try:
            route = _route(call.subject)
            if halted := self._readiness.halted:
                raise Refusal("unavailable", halted)
            if self._penalties.senders and sender_of(route, call.reply_to) in self._penalties.senders:
                self._penalties.refuse(QueuedRequest(Request(route, None), call.reply_to, 0, arrived, then))
                return
            endpoint = QUERIES[route.verb] if route.role == "query" else None
            body = decode_body(endpoint.request if endpoint else _body_of(route), call.body)
            request = Request(route, body, call.traceparent)
            queued = QueuedRequest(request, call.reply_to, len(call.body), arrived, then)
            if endpoint and not endpoint.in_engine:
                self._queries.submit(
                    request, lambda it: self._responder.deliver([(queued, it)]), call.reply_to
                )
            else:
                self._commands.submit(queued)
        except Exception as error:
            if not isinstance(error, Refusal):
                log.exception("a request failed", subject=_unknown(call.subject).subject)
            elif route and error.code == "busy" and (sender := sender_of(route, call.reply_to)):
                self._penalties.add(sender)
            request = Request(route or _unknown(call.subject), body, call.traceparent)
            reply = refuse(error) if isinstance(error, Refusal) else BROKEN
            self._responder.deliver([(QueuedRequest(request, call.reply_to, 0, arrived, then), reply)])
