"""Metrics that are read from a database."""

import asyncio
from collections.abc import Mapping

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from ..runtime.jobs import Job


class Gauges(Job, Collector):
    """It measures ahead of time, so that a scrape or a probe never waits for the database."""

    vital = False
    every_seconds = 1

    async def step(self) -> None:
        await self.thread.run(self.measure)
        await asyncio.sleep(self.every_seconds)

    def measure(self) -> None:
        """Read what `collect` gives. Blocks."""
        raise NotImplementedError


def labelled(name: str, text: str, label: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(name, f"{text}, by {label}", labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge
