"""The opt-in HTTP port: Prometheus metrics, and liveness and readiness probes."""

import socket
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import accumulate
from typing import Any, Final

from msgspec import Struct
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from ..engine.engine import Counts
from ..runtime.errors import SetupError
from .counts import Histogram, RequestCounts

MAX_CONNECTIONS: Final = 32


class Vitals(Struct):
    """A worker's state at one moment. Reading it never waits for the database."""

    live: bool
    not_ready: str | None
    queue_depth: int
    counts: Counts
    projection_lag_seconds: Mapping[str, float]
    relay_lag_seconds: float
    stream_mismatch: bool


def _histogram(name: str, text: str, histogram: Histogram) -> Metric:
    bounds = [*(str(float(bound)) for bound in histogram.bounds), "+Inf"]
    buckets = list(zip(bounds, accumulate(histogram.counts), strict=True))
    return HistogramMetricFamily(name, text, buckets=buckets, sum_value=histogram.total)


class _Metrics(Collector):
    def __init__(self, counts: RequestCounts, vitals: Callable[[], Vitals]) -> None:
        self._counts, self._vitals = counts, vitals

    def collect(self) -> Iterator[Metric]:
        counts, vitals = self._counts, self._vitals()
        for name, label, counted in (
            ("commands", "verb", counts.commands),
            ("queries", "query", counts.queries),
        ):
            counter = CounterMetricFamily(
                f"craps_{name}", f"{name.title()} answered", labels=[label, "outcome"]
            )
            for labels, count in dict(counted).items():
                counter.add_metric(labels, count)
            yield counter
        yield _histogram(
            "craps_command_seconds", "From a command's arrival to its reply", counts.command_seconds
        )
        yield _histogram("craps_batch_size", "Commands decided together", counts.batch_size)
        yield _histogram("craps_commit_seconds", "An append, with its sync", vitals.counts.commit_seconds)
        yield CounterMetricFamily("craps_appends", "Appends committed", vitals.counts.appends)
        yield CounterMetricFamily(
            "craps_conflicts", "Appends that met another worker's", vitals.counts.conflicts
        )
        yield CounterMetricFamily("craps_busts", "Vaults that could not pay a roll", vitals.counts.busts)
        yield CounterMetricFamily(
            "craps_dropped_requests", "Requests with no inbox to answer", counts.dropped
        )
        yield GaugeMetricFamily("craps_queue_depth", "Requests waiting for the engine", vitals.queue_depth)
        yield GaugeMetricFamily("craps_ready", "Whether this worker can serve", vitals.not_ready is None)
        yield GaugeMetricFamily(
            "craps_stream_mismatch", "The stream is not this store's", vitals.stream_mismatch
        )
        yield GaugeMetricFamily(
            "craps_relay_lag_seconds", "Age of the oldest event not published", vitals.relay_lag_seconds
        )
        lag = GaugeMetricFamily(
            "craps_projection_lag_seconds", "Age of the oldest event not applied", labels=["model"]
        )
        for model, seconds in vitals.projection_lag_seconds.items():
            lag.add_metric([model], seconds)
        yield lag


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


def serve_http(
    host: str, port: int, tally: RequestCounts, vitals: Callable[[], Vitals], more: Iterable[Collector] = ()
) -> None:
    registry = CollectorRegistry()
    for collector in (_Metrics(tally, vitals), *more):
        registry.register(collector)
    ProcessCollector(registry=registry)

    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                self._send(200, generate_latest(registry))
            elif path in ("/livez", "/readyz"):
                state = vitals()
                stuck = None if state.live else "the event loop is stuck"
                fault = state.not_ready if path == "/readyz" else stuck
                self._send(503 if fault else 200, f"{fault or 'ok'}\n".encode())
            else:
                self._send(404, b"there are /metrics, /livez and /readyz\n")

        def _send(self, status: int, body: bytes) -> None:
            self.send_response(status)
            self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            """Log no requests: there is a probe every few seconds."""

    _Server.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        server = _Server((host, port), Handler)
    except OSError as error:
        raise SetupError(f"cannot listen on {host}:{port} (--http-port): {error.strerror}") from None
    threading.Thread(target=server.serve_forever, name="http", daemon=True).start()
