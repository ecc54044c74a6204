"""Sending replies, and counting and logging each."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from time import perf_counter
from typing import Final

import structlog
from msgspec import Struct
from msgspec.structs import asdict
from prometheus_client import Histogram

from ...domain.clock import Time
from ...domain.errors import STATUS
from ...domain.subjects import tokens_of
from ..bus.connection import Connection, frame
from ..engine.handlers import player_of
from ..messages.fitting import fit
from ..messages.replies import reply_room
from ..messages.requests import Reply, Request, Route
from ..messages.subjects import COMMANDS
from ..runtime import logs
from ..runtime.clock import now as wall_clock
from .queue import BUSY, QueuedRequest
from .turned_away import TurnedAway

ENDPOINTS: Final = (*COMMANDS, "query")
_SECONDS: Final = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5)
_VERBS: Final = {verb for verbs in COMMANDS.values() for verb in verbs}


class EndpointCounts(Struct):
    requests: int = 0
    errors: int = 0
    seconds: float = 0.0
    last_error: str = ""


class RequestCounts:
    """What a worker has served, for the metrics and for service discovery. It is kept on the event loop."""

    def __init__(self, endpoints: Sequence[str] = ENDPOINTS) -> None:
        self.commands: Counter[tuple[str, str]] = Counter()  # By verb and outcome.
        self.queries: Counter[tuple[str, str]] = Counter()
        self.endpoints = {name: EndpointCounts() for name in endpoints}
        self.command_seconds = Histogram(
            "craps_command_seconds", "From a command's arrival to its reply", buckets=_SECONDS, registry=None
        )
        self.batch_size = Histogram(
            "craps_batch_size", "Commands decided together", buckets=[2**n for n in range(10)], registry=None
        )
        self.dropped = 0

    def count_unread_busy(self, tokens: Sequence[str]) -> None:
        """The subject is known to start with a command's role, and no more."""
        self.commands[tokens[-1] if tokens[-1] in _VERBS else "unknown", "busy"] += 1
        endpoint = self.endpoints[tokens[0]]
        endpoint.requests += 1
        endpoint.errors += 1
        endpoint.last_error = "busy"

    def count(self, route: Route, reply: Reply, seconds: float) -> str:
        """Gives the outcome."""
        outcome = "replayed" if reply.replayed else reply.code or "ok"
        if route.role == "query":
            self.queries[route.verb, outcome] += 1
        else:
            self.commands[route.verb, outcome] += 1
            self.command_seconds.observe(seconds)
        endpoint = self.endpoints[route.role]
        endpoint.requests += 1
        endpoint.seconds += seconds
        if reply.code:
            endpoint.errors += 1
            endpoint.last_error = reply.code
        return outcome


_LOG_SECONDS: Final = 0.05  # Lines are gathered for so long, since each write wakes a thread.


def _headers(reply: Reply) -> bytes:
    headers = b"Craps-Replayed: true\r\n" if reply.replayed else b""
    if reply.code:
        message = reply.message.encode("unicode_escape")[:400].strip()  # One short line of ASCII, always.
        headers += b"Nats-Service-Error: %b\r\n" % message
        headers += b"Nats-Service-Error-Code: %d\r\n" % STATUS[reply.code]
    return headers


_BUSY_FRAME: Final = frame(b"", BUSY.body, _headers(BUSY)).removeprefix(b"HPUB ")


class _LogLine(Struct, gc=False):
    verb: str
    outcome: str
    id: str | None
    table: str | None
    player: str | None
    traceparent: str | None
    event: str
    timestamp: Time
    level: str = "info"


class Responder:
    """The one way out for replies. A whole batch of them goes in one write."""

    def __init__(self, connection: Connection, counts: RequestCounts, turned_away: TurnedAway) -> None:
        self._connection, self.counts, self._turned_away = connection, counts, turned_away
        self._log = structlog.get_logger().bind()
        self._lines: list[_LogLine] = []

    def shed(self, subject: bytes, reply_to: bytes) -> None:
        """Answer `busy` before parsing, to leave the CPU to the engine."""
        self._connection.send(b"HPUB " + reply_to + _BUSY_FRAME)
        tokens = tokens_of(subject.decode("latin-1"))
        self.counts.count_unread_busy(tokens)
        if tokens[0] == "player" and len(tokens) == 4:
            self._turned_away.note(tokens[2], tokens[1])

    def deliver(self, done: list[tuple[QueuedRequest, Reply]]) -> None:
        room = reply_room(self._connection.max_payload)
        frames = []
        for queued, whole in done:
            if queued.reply_to:
                reply = whole if len(whole.body) <= room else fit(whole, room, queued.request.route.player)
                headers = _headers(reply) if reply.code or reply.replayed else b""
                frames.append(frame(queued.reply_to, reply.body, headers))
        if frames:
            self._connection.send(b"".join(frames))
        now, at, had_lines = perf_counter(), wall_clock(), bool(self._lines)
        for queued, reply in done:
            if queued.then:
                queued.then(reply)
            if queued.reply_to and queued.request.route.role != "timer":
                self._record(queued.request, reply, now - queued.arrived, at)
        if self._lines and not had_lines:
            asyncio.get_running_loop().call_later(_LOG_SECONDS, self.write_log)

    def write_log(self) -> None:
        lines, self._lines = self._lines, []
        logs.info_each(lines)

    def _record(self, request: Request, reply: Reply, seconds: float, at: Time) -> None:
        route = request.route
        outcome = self.counts.count(route, reply, seconds)
        if reply.code and STATUS[reply.code] >= 500 and route.table and (player := player_of(request)):
            self._turned_away.note(route.table, player)
        id, event = getattr(request.body, "id", None), "query" if route.role == "query" else "command"
        line = _LogLine(route.verb, outcome, id, route.table, route.player, request.traceparent, event, at)
        if event == "query" or outcome == "busy":  # A line for each `busy` would add to the overload.
            self._log.debug(**asdict(line))
        else:
            self._lines.append(line)
