"""The one loop that runs every read model. Any number of workers may run it at once."""

import importlib
import pkgutil
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Final, Protocol

from msgspec import Struct

from ..domain.events import Event
from ..domain.rulebooks.rules import Rules
from .model import Batch, ReadModel, Row

BATCH_EVENTS: Final = 10_000


class Watermark(Struct, frozen=True):
    """A model has every event up to `position`. `mark` identifies the last one, to tell stores apart."""

    position: int = 0
    mark: str = ""


class EventLog(Protocol):
    """Where a projector reads."""

    def events_after(self, watermark: Watermark, limit: int) -> tuple[list[Event], Watermark]:
        """About `limit` events, in whole commands, and the watermark that follows them."""

    def rules_of(self, table: str) -> Rules: ...


class ProjectionStore(Protocol):
    """Where a projector writes."""

    def watermarks(self) -> dict[str, Watermark]: ...

    def commit(self, changes: Mapping[str, list[Row]], old: Watermark, new: Watermark) -> bool:
        """Apply each model's changes and move its watermark, or do nothing if any is no longer `old`."""


class ProjectionError(Exception):
    """Some models cannot get past an event. The others have moved on."""

    def __init__(self, faults: dict[str, str]) -> None:
        super().__init__("; ".join(f"read model {name} is stuck {why}" for name, why in faults.items()))
        self.faults = faults


@cache
def all_models() -> tuple[ReadModel, ...]:
    package = importlib.import_module(__package__)
    found = pkgutil.walk_packages(package.__path__, f"{__package__}.")
    modules = (importlib.import_module(module.name) for module in found)
    return tuple(module.MODEL for module in modules if hasattr(module, "MODEL"))


class Projector:
    """A catch-up subscription. Rows and watermark commit together, so each event is applied exactly once."""

    def __init__(self, log: EventLog, store: ProjectionStore, models: Sequence[ReadModel]) -> None:
        self._log, self._store, self._models = log, store, models

    def step(self) -> int:
        """Give each model its next batch, and return the size of the largest."""
        watermarks = self._store.watermarks()
        groups: dict[Watermark, list[ReadModel]] = {}  # Models at one position share a read and a commit.
        for model in self._models:
            if model.name in watermarks:  # Otherwise its tables are not made yet.
                groups.setdefault(watermarks[model.name], []).append(model)
        faults: dict[str, str] = {}
        most = max((self._advance(models, old, faults) for old, models in groups.items()), default=0)
        if faults:
            raise ProjectionError(faults)
        return most

    def catch_up(self) -> None:
        while self.step():
            pass

    def _advance(self, models: list[ReadModel], old: Watermark, faults: dict[str, str]) -> int:
        try:
            events, new = self._log.events_after(old, BATCH_EVENTS)
            if new != old:
                batch = Batch(events, self._log.rules_of)
                self._store.commit({model.name: list(model.fold(batch)) for model in models}, old, new)
        except OSError:
            raise  # The database is unavailable: do not blame a model.
        except Exception as error:
            if len(models) > 1:
                return max(self._advance([model], old, faults) for model in models)
            faults[models[0].name] = f"after position {old.position}: {type(error).__name__}: {error}"
            return 0
        return len(events)
