"""Metrics of the store and its vaults. Every worker gives the same."""

import asyncio
from collections.abc import Iterator
from importlib.metadata import version
from typing import Final

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ...projections import lobby
from ..runtime.jobs import Job
from ..runtime.threads import Threads
from ..store import EventStore, ReadModelStore

MOST_VAULTS: Final = 100  # A series for every table would swamp Prometheus, so only the thinnest have one.
_SECONDS: Final = 2


class StoreGauges(Job, Collector):
    """It polls, so that a scrape never waits for the database."""

    name, vital = "measuring the store", False

    def __init__(self, store: EventStore, read_models: ReadModelStore) -> None:
        self._store, self._read_models, self._thread = store, read_models, Threads(1, "store gauges")
        self._version = version("craps-backend")
        self._measured_at: object = None
        self._position = 0
        self._bytes: dict[str, int] = {}
        self._vaults: list[lobby.Cover] = []
        self._tables: dict[str, int] = {}

    async def step(self) -> None:
        await self._thread.run(self.measure)
        await asyncio.sleep(_SECONDS)

    def measure(self) -> None:
        store, read_models = self._store, self._read_models
        self._position = store.head()
        if (checkpoints := read_models.checkpoints()) == self._measured_at:
            return
        self._bytes = {
            "events": store.database.size_bytes(),
            "read_models": read_models.database.size_bytes(),
        }
        if {"vault", "lobby"} <= checkpoints.keys() - read_models.building:  # Or they would show the past.
            with read_models.reading() as reader:
                self._vaults, self._tables = lobby.thinnest(reader, MOST_VAULTS), lobby.counts(reader)
            self._measured_at = checkpoints

    def collect(self) -> Iterator[Metric]:
        build = GaugeMetricFamily("craps_build_info", "What this worker runs", labels=["version", "format"])
        build.add_metric([self._version, str(self._store.format)], 1)
        yield build
        yield GaugeMetricFamily("craps_store_position", "The store's last position", self._position)
        vaults = self._vaults
        for name, text, label, values in (
            ("store_bytes", "Space on disk", "part", self._bytes),
            ("tables", "Tables", "status", self._tables),
            ("vault_balance", "What a vault holds", "table", {v.table: v.balance for v in vaults}),
            ("vault_liability", "What it could owe", "table", {v.table: v.liability for v in vaults}),
            (
                "vault_cover",
                "Maximum bets that it could lose besides",
                "table",
                {v.table: v.bets for v in vaults},
            ),
        ):
            gauge = GaugeMetricFamily(f"craps_{name}", text, labels=[label])
            for key, value in values.items():
                gauge.add_metric([key], value)
            yield gauge
