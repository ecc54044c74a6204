"""The metrics of every worker: what it has served, how far the followers are behind, and the store."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Final

from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import InfoMetricFamily, Metric

from ...projections import lobby
from ..engine.engine import Counts
from ..followers.relay.outbox import lag_seconds
from ..store.archive.catalogue import Reach
from .gauges import Gauges, labelled
from .wiring import Wiring

MOST_VAULTS: Final = 100  # A series for every table would swamp Prometheus, so only the thinnest have one.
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
