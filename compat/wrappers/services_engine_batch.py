"""craps.services.engine.batch, as released."""

from collections.abc import Callable, Mapping

from ...domain.clock import Time
from ...domain.dice import Seeds
from ...domain.errors import Refusal
from ...domain.house import House
from ...domain.rulebooks.rules import Rules
from ...domain.table.upkeep import Outage
from ...services.engine.deltas import Bases
from ...services.engine.engine import MAX_APPEND_BYTES
from ...services.engine.handlers import Handlers, Ticked, player_of
from ...services.engine.receipts import Receipts
from ...services.engine.repository import Stream
from ...services.engine.unit_of_work import UnitOfWork
from ...services.messages.requests import Reply, Request
from ...services.store.identity import Identity

__all__ = ["MAX_APPEND_BYTES", "Batch", "Ticked", "player_of"]


class Batch(UnitOfWork):
    def __init__(
        self,
        streams: dict[str, Stream],
        load: Callable[[list[str]], dict[str, Stream]],
        rulebooks: Mapping[str, Rules],
        now: Time,
        seeds: Seeds,
        outage: Outage,
    ) -> None:
        super().__init__(load)
        self.streams = streams
        self._handlers = Handlers(House(self, rulebooks, now, seeds, outage), self, Identity())
        self._receipts = Receipts(self, Bases())
        self.receipts = self._receipts.known

    @property
    def busts(self) -> int:
        return sum(row.topic == "v1.VaultBusted" for row in self.rows)

    def handle(self, request: Request, receipt_stream: str | None) -> Reply:
        if repeat := self._receipts.replay(receipt_stream, request):
            return repeat
        try:
            return self._receipts.record(receipt_stream, request, self._handlers.handle(request))
        except Refusal as refusal:
            return self._receipts.record(receipt_stream, request, refusal)
