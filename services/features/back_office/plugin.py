"""The back office's part in a worker: it watches for results that are far beyond chance."""

import time
from collections.abc import Callable, Iterator
from typing import Final

import structlog
from msgspec.structs import asdict
from prometheus_client.core import Metric

from ....domain.clock import Time, later
from ....projections.analytics import slots
from ....projections.requests import END_OF_TIME
from ...runtime.jobs import Job
from ...runtime.settings import Role
from ...store import EventStore, ReadModelStore
from ...worker.plugin import Gauges, Plugin, labelled
from .luck import Suspect, streaks

WATCHED_SECONDS: Final = 86_400
_MODELS: Final = {"stats", "rounds", "player_rounds"}
_LEAST_REST, _MOST_REST = 3, 300
_REST_PER_SECOND: Final = 20  # So that it takes at most 5% of a core.

log = structlog.get_logger()


class LuckWatch(Gauges):
    """The log names who is beyond chance. The metric only counts them, since an id is personal data."""

    name = "watching for results beyond chance"

    def __init__(self, store: EventStore, read_models: ReadModelStore, clock: Callable[[], Time]) -> None:
        self._store, self._read_models, self._clock = store, read_models, clock
        self._found: set[tuple[str | None, str | None]] = set()
        self._judged: set[Suspect] = set()
        self._looked_at: object = None

    def measure(self) -> None:
        began, start = time.monotonic(), slots.quarter_start(later(self._clock(), -WATCHED_SECONDS))
        built = self._read_models.watermarks()
        if (built, start) != self._looked_at and built.keys() - self._read_models.building >= _MODELS:
            self._look(start)
            self._looked_at = built, start
        self.every_seconds = min(_MOST_REST, _LEAST_REST + int(_REST_PER_SECOND * (time.monotonic() - began)))

    def _look(self, start: Time) -> None:
        """One who is found stays so for as long as they are a suspect."""
        with self._read_models.reading() as reader:
            judged = dict(streaks(self._store, reader, (start, END_OF_TIME), None, self._judged))
        found = self._found & {(suspect.player, suspect.table) for suspect in judged}
        for suspect, streak in judged.items():
            if streak and (suspect.player, suspect.table) not in found:
                found.add((suspect.player, suspect.table))
                whose = "a player's" if suspect.player else "a vault's"
                log.error(f"{whose} results are far beyond chance", **asdict(streak))
        self._found, self._judged = found, set(judged)

    def collect(self) -> Iterator[Metric]:
        players = sum(player is not None for player, _ in self._found)
        counts = {"player": players, "vault": len(self._found) - players}
        yield labelled("craps_beyond_chance", "Those with results that fair dice do not give", "kind", counts)


class BackOfficePlugin(Plugin):
    """The watch runs in the process that serves the metrics, or with the followers if none does."""

    def followers(self, roles: tuple[Role, ...]) -> Iterator[Job]:
        if "projections" in roles and self.wiring.settings.http_port is None:
            yield from self.gauges()

    def gauges(self) -> Iterator[Gauges]:
        yield LuckWatch(self.wiring.store, self.wiring.read_models, self.wiring.clock.now)


PLUGIN: Final = BackOfficePlugin
