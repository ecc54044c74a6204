"""The opt-in HTTP port: Prometheus metrics, and liveness and readiness probes."""

import socket
import threading
import time
from http.server import ThreadingHTTPServer
from typing import Any, Final

from prometheus_client import CollectorRegistry, MetricsHandler, ProcessCollector, disable_created_metrics

from ..runtime.errors import SetupError
from .gauges import Gauges
from .metrics import StoreGauges, WorkerMetrics
from .wiring import Wiring

MAX_CONNECTIONS: Final = 32
_STUCK_SECONDS: Final = 10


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
