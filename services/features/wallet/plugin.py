"""The wallet's part in a worker, and its metrics. It adds nothing unless the store has an outside wallet."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial
from typing import Final

from prometheus_client.core import GaugeMetricFamily, Metric

from ....domain.clock import Time, seconds_between
from ....domain.events import CreditDue, RollbackDue
from ....projections.wallet_pending import backlog
from ...engine import Engine
from ...runtime.jobs import Job
from ...server.ports import Handling
from ...store.codec import TOPICS, decode_event
from ...store.database import NewRows
from ...worker.plugin import Gauges, Plugin, labelled
from ...worker.wiring import Wiring
from .handlers import wallet_engine
from .publication import Publication, announce
from .runner import WalletRunner

_DUE: Final = (TOPICS[CreditDue], TOPICS[RollbackDue])


class WalletPlugin(Plugin):
    _runner: WalletRunner | None = None

    def __init__(self, wiring: Wiring) -> None:
        super().__init__(wiring)
        if wiring.settings.wallet:
            wiring.stream.on_stored = partial(announce, wiring.connection)

    def engine(self, make_engine: Callable[..., Engine]) -> Callable[..., Engine]:
        settings = self.wiring.settings
        if not settings.wallet:
            return make_engine
        on_commit = partial(self._send_what_is_due, asyncio.get_running_loop())
        return partial(wallet_engine, make_engine, on_commit, settings.wallet_timeout)

    def _send_what_is_due(self, loop: asyncio.AbstractEventLoop, rows: NewRows) -> None:
        """On the engine's thread: each transfer is passed on as soon as it is durable, and never before."""
        due = [decode_event(row.state) for row in rows if row.topic in _DUE]
        if due and self._runner and not loop.is_closed():
            loop.call_soon_threadsafe(self._runner.lanes.send, due)  # type: ignore[arg-type]

    def intercept(self, handling: Handling) -> Iterator[Job]:
        if self.wiring.settings.wallet:
            publication = Publication(self.wiring)
            runner = self._runner = WalletRunner(handling, self.wiring, publication)
            handling.commands, handling.queries = runner, runner.queries
            yield from (publication, runner)

    def gauges(self) -> Iterator[Gauges]:
        if self._runner:
            yield WalletMetrics(self._runner, self.wiring)


class WalletMetrics(Gauges):
    name = "measuring the wallet"

    def __init__(self, runner: WalletRunner, wiring: Wiring) -> None:
        self._runner, self._wiring = runner, wiring
        self._backlog: list[tuple[str, int, Time]] = []

    def measure(self) -> None:
        with self._wiring.read_models.reading() as reader:
            self._backlog = backlog(reader)

    def collect(self) -> Iterator[Metric]:
        yield from self._runner.calls.collect()
        yield from self._runner.seconds.collect()
        counts = {verb: count for verb, count, _ in self._backlog}
        none = {"debit": 0, "credit": 0, "rollback": 0}
        yield labelled("craps_wallet_pending", "Transfers not settled", "verb", none | counts)
        ages = (seconds_between(since, self._wiring.clock.roughly_now()) for *_, since in self._backlog)
        text = "Age of the oldest transfer not settled"
        yield GaugeMetricFamily("craps_wallet_oldest_seconds", text, max(ages, default=0))


PLUGIN: Final = WalletPlugin
