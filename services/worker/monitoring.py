"""What a worker tells monitoring tools: metrics and probes over HTTP, and service discovery over NATS."""

import socket
import threading
import time
from collections.abc import Iterator
from functools import partial
from http.server import ThreadingHTTPServer
from importlib.metadata import version
from typing import Any, Final

import msgspec
from prometheus_client import CollectorRegistry, MetricsHandler, ProcessCollector, disable_created_metrics
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import InfoMetricFamily, Metric

from ...projections import lobby
from ..bus.connection import frame, is_inbox
from ..engine.engine import Counts
from ..followers.relay.outbox import lag_seconds
from ..messages.subjects import PREFIX
from ..runtime.clock import now
from ..runtime.errors import SetupError
from ..server.dispatcher import QUEUE_GROUP
from ..server.responder import EndpointCounts
from ..store.archive.catalogue import Reach
from .plugin import Gauges, labelled
from .wiring import Wiring

MOST_VAULTS: Final = 100  # A series for every table would swamp Prometheus, so only the thinnest have one.
MAX_CONNECTIONS: Final = 32
_STUCK_SECONDS: Final = 10
_SERVICE: Final = "craps"
_VERSION: Final = version("craps-backend")


class WorkerMetrics(Gauges):
    name = "measuring lag"

    def __init__(self, wiring: Wiring) -> None:
        self._wiring, self._relay_lag, self._lags = wiring, 0.0, dict[str, float]()

    def measure(self) -> None:
        store, clock, published = self._wiring.store, self._wiring.clock.now, self._wiring.fence.published
        positions = self._wiring.all_read_models.status(store).positions
        lags = {at: lag_seconds(store, at, clock) for at in {published, *positions.values()}}
        self._relay_lag, self._lags = lags[published], {name: lags[at] for name, at in positions.items()}

    def collect(self) -> Iterator[Metric]:
        wiring, served, queue, lags = self._wiring, self._wiring.counts, self._wiring.queue, self._lags
        engine = queue.engine.counts if queue else Counts()
        for name, by, tally in (("commands", "verb", served.commands), ("queries", "query", served.queries)):
            text = f"{name.title()} answered, by {by} and outcome"
            counter = Counter(f"craps_{name}", text, labels=[by, "outcome"])
            for labels, count in dict(tally).items():
                counter.add_metric(labels, count)
            yield counter
        for histogram in (served.command_seconds, served.batch_size, engine.commit_seconds):
            yield from histogram.collect()
        yield Counter("craps_appends", "Appends committed", engine.appends)
        yield Counter("craps_conflicts", "Appends that met another worker's", engine.conflicts)
        yield Counter("craps_busts", "Vaults that could not pay a roll", engine.busts)
        yield Counter("craps_dropped_requests", "Requests with no inbox to answer", served.dropped)
        yield Gauge("craps_queue_depth", "Requests waiting for the engine", queue.depth if queue else 0)
        yield Gauge("craps_ready", "Whether this worker can serve", wiring.readiness.reason is None)
        yield Gauge("craps_stream_mismatch", "The stream is not this store's", bool(wiring.fence.mismatch))
        yield Gauge("craps_relay_lag_seconds", "Age of the oldest event not published", self._relay_lag)
        yield labelled("craps_projection_lag_seconds", "Age of the oldest event not applied", "model", lags)
        build = {"version": _VERSION, "format": str(wiring.store.format)}
        yield InfoMetricFamily("craps_build", "What this worker runs, by version and format", build)


class StoreGauges(Gauges):
    """Every worker gives the same."""

    name, every_seconds = "measuring the store", 2

    def __init__(self, wiring: Wiring) -> None:
        self._wiring = wiring
        self._measured_at: object = None
        self._position, self._reach, self._lag = 0, Reach(), 0.0
        self._bytes: dict[str, int] = {}
        self._vaults: list[lobby.Cover] = []
        self._tables: dict[str, int] = {}

    def measure(self) -> None:
        store, read_models = self._wiring.store, self._wiring.read_models
        self._position, self._reach = store.head(), store.archive.reach()
        if self._reach.location or store.archive.location:
            self._lag = lag_seconds(store, self._reach.archived, self._wiring.clock.now)
        if (watermarks := read_models.watermarks()) == self._measured_at:
            return
        parts = {"events": store.database, "read_models": read_models.database}
        self._bytes = {part: database.size_bytes() for part, database in parts.items()}
        if {"vault", "lobby"} <= watermarks.keys() - read_models.building:  # Or they would show the past.
            with read_models.reading() as reader:
                self._vaults, self._tables = lobby.thinnest(reader, MOST_VAULTS), lobby.counts(reader)
            self._measured_at = watermarks

    def collect(self) -> Iterator[Metric]:
        yield Gauge("craps_store_position", "The store's last position", self._position)
        yield labelled("craps_store_bytes", "Space on disk", "part", self._bytes)
        if self._reach.location or self._wiring.store.archive.location:
            yield Gauge("craps_archive_lag_seconds", "Age of the oldest event not archived", self._lag)
            yield Gauge("craps_archive_position", "The last position archived", self._reach.archived)
            yield Gauge("craps_pruned_position", "The last position pruned", self._reach.pruned)
        yield labelled("craps_tables", "Tables", "status", self._tables)
        for name, field, text in (
            ("balance", "balance", "What a vault holds"),
            ("liability", "liability", "What a vault could owe"),
            ("cover", "bets", "A vault's balance less its liability, in maximum bets"),
        ):
            values = {vault.table: getattr(vault, field) for vault in self._vaults}
            yield labelled(f"craps_vault_{name}", text, "table", values)


class _Server(ThreadingHTTPServer):
    """Closes connections past MAX_CONNECTIONS, since each takes a thread."""

    _places = threading.Semaphore(MAX_CONNECTIONS)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._places.acquire(blocking=False)

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        try:
            super().process_request_thread(request, client_address)
        finally:
            self._places.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Log nothing when a probe hangs up early."""


def serve_http(wiring: Wiring, host: str, port: int) -> list[Gauges]:
    """On threads of its own, so that it can tell of a stuck event loop. Gives the jobs that measure."""
    gauges: list[Gauges] = [WorkerMetrics(wiring), StoreGauges(wiring)]
    gauges += (one for plugin in wiring.plugins for one in plugin.gauges())
    disable_created_metrics()  # type: ignore[no-untyped-call]
    metrics = CollectorRegistry()
    for collector in (*gauges, ProcessCollector(registry=None)):
        metrics.register(collector)

    class Handler(MetricsHandler):
        timeout, registry = 5, metrics

        def do_GET(self) -> None:  # noqa: N802
            match self.path.partition("?")[0]:
                case "/metrics":
                    super().do_GET()
                case "/readyz":
                    self._probe(wiring.readiness.reason)
                case "/livez":
                    is_stuck = time.monotonic() - wiring.membership.beaten_at >= _STUCK_SECONDS
                    self._probe("the event loop is stuck" if is_stuck else None)
                case _:
                    self._probe("there are /metrics, /livez and /readyz", 404)

        def _probe(self, fault: str | None, status: int = 503) -> None:
            self.send_response(status if fault else 200)
            self.send_header("Content-Type", "text/plain; charset=utf-8")
            self.end_headers()
            self.wfile.write(f"{fault or 'ok'}\n".encode())

    _Server.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        server = _Server((host, port), Handler)
    except OSError as error:
        raise SetupError(f"cannot listen on {host}:{port} (--http-port): {error.strerror}") from None
    threading.Thread(target=server.serve_forever, name="http", daemon=True).start()
    return gauges


def _stats(tally: EndpointCounts) -> dict[str, Any]:
    nanoseconds = int(tally.seconds * 1e9)
    return {
        "num_requests": tally.requests,
        "num_errors": tally.errors,
        "last_error": tally.last_error,
        "processing_time": nanoseconds,
        "average_processing_time": nanoseconds // max(1, tally.requests),
    }


async def advertise(wiring: Wiring) -> None:
    """NATS's service protocol (ADR-32). A request counts at the worker that answers it, until its reply."""
    connection, id, roles = wiring.connection, wiring.membership.id, wiring.settings.roles
    access, started = connection.access, now()
    metadata = {"roles": ",".join(roles)} | ({"namespace": access.namespace} if access.namespace else {})
    about = {"id": id, "version": _VERSION, "metadata": metadata}
    served = wiring.counts.endpoints if "commands" in roles else {}
    endpoints = [
        {"name": name, "subject": access.subject(f"{PREFIX}{name}.>"), "queue_group": QUEUE_GROUP}
        for name in served
    ]

    def respond(name: str, subject: bytes, reply: bytes, _body: bytes, _headers: bytes) -> None:
        verb = subject.split(b".")[1].decode().lower()
        answer: dict[str, Any] = {"type": f"io.nats.micro.v1.{verb}_response", "name": name, **about}
        if verb == "info":
            answer |= {"description": "An event-sourced craps service", "endpoints": endpoints}
        elif verb == "stats":
            answer |= {"started": started, "endpoints": [e | _stats(served[e["name"]]) for e in endpoints]}
        if is_inbox(reply):
            connection.send(frame(reply, msgspec.json.encode(answer)))

    # Standard tools know no namespaces, so they find each as a service with a name of its own.
    names = {access.stream(_SERVICE): connection.listen_as_is, _SERVICE: connection.listen}
    for name, listen in names.items():
        for verb in ("PING", "INFO", "STATS"):
            for suffix in ("", f".{name}", f".{name}.{id}"):
                await listen(f"$SRV.{verb}{suffix}", partial(respond, name))
