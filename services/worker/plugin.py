"""What a feature may add to a worker: jobs, metrics and findings."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from ..engine import Engine
from ..runtime.errors import Finding
from ..runtime.jobs import Job
from ..runtime.settings import Role
from ..server.ports import Handling
from ..store import EventStore

if TYPE_CHECKING:
    from .wiring import Wiring


class Gauges(Job, Collector):
    """Metrics from a database. It measures ahead of time, so that a scrape or a probe never waits."""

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


class Plugin:
    """One is made for each process. A feature overrides what it needs."""

    def __init__(self, wiring: "Wiring") -> None:
        self.wiring = wiring

    def engine(self, make_engine: Callable[..., Engine]) -> Callable[..., Engine]:
        """The engine's constructor, with any arguments of the feature's own."""
        return make_engine

    def intercept(self, handling: Handling) -> Iterable[Job]:
        """Stand in front of the handlers, by replacing their ports. Gives the jobs that do so."""
        return ()

    def followers(self, roles: tuple[Role, ...]) -> Iterable[Job]:
        return ()

    def gauges(self) -> Iterable[Gauges]:
        return ()

    @staticmethod
    def findings(store: EventStore) -> Iterable[Finding]:
        """For `craps doctor`."""
        return ()
