"""Metrics of the signer. They are read from the store, so every worker gives the same."""

import asyncio
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ..relay.outbox import lag_seconds
from ..runtime.jobs import Job
from ..runtime.threads import Threads
from ..store import EventStore
from ..transparency.status import SigningStatus, signing_status


class CheckpointMetrics(Job, Collector):
    """It polls, so that a scrape never waits for the database."""

    name, vital = "measuring the checkpoints", False

    def __init__(self, store: EventStore) -> None:
        self._store, self._thread = store, Threads(1, "checkpoint metrics")
        self._measured = SigningStatus(), 0.0

    async def step(self) -> None:
        self._measured = await self._thread.run(self._measure)
        await asyncio.sleep(1)

    def _measure(self) -> tuple[SigningStatus, float]:
        status = signing_status(self._store)
        return status, lag_seconds(self._store, status.position) if status.signing else 0.0

    def collect(self) -> Iterator[Metric]:
        status, lag = self._measured
        yield GaugeMetricFamily("craps_signing", "Whether the deployment signs checkpoints", status.signing)
        yield GaugeMetricFamily(
            "craps_signer_stopped", "The store does not extend what was signed", status.fault is not None
        )
        yield GaugeMetricFamily("craps_checkpoint_size", "Events in the latest checkpoint", status.size)
        yield GaugeMetricFamily("craps_checkpoint_lag_seconds", "Age of the oldest event not signed", lag)
