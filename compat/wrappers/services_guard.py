"""craps.services.guard, as released."""

from collections.abc import Callable

from ...services.relay.outbox import EventStream
from ...services.relay.rollback_detector import RollbackDetector, lag_seconds, log
from ...services.runtime.readiness import Readiness
from ...services.store import EventStore

__all__ = ["Guard", "lag_seconds", "log"]


class Guard(RollbackDetector):
    def __init__(self, store: EventStore, stream: EventStream, close: Callable[[str | None], None]) -> None:
        super().__init__(store, stream, Readiness())
        self._close = close

    def doubt(self, reason: str) -> None:
        self._readiness.doubt(reason)
        self._close(self._readiness.refusal)

    async def check(self) -> bool:
        asked = await super().check()
        self._close(self._readiness.refusal)
        return asked
