"""craps.services.queries, as released."""

from typing import Any

from msgspec.structs import asdict

from ...projections.requests import AskPeriod
from ...services.messages.replies import MAX_REPLY_BYTES, Statement
from ...services.messages.statements import AskStatement
from ...services.queries import statements
from ...services.queries.audit import round_audit
from ...services.queries.endpoint import Endpoint
from ...services.queries.receipts import receipt
from ...services.queries.registry import endpoints, query_route
from ...services.store import EventStore, ReadModelStore

__all__ = ["Endpoint", "Sources", "endpoints", "query_route", "receipt", "round_audit", "statement"]


class Sources:
    max_reply_bytes = MAX_REPLY_BYTES

    def __init__(self, store: EventStore, views: ReadModelStore) -> None:
        self.store, self.views, self.read_models = store, views, views


def statement(sources: Any, ask: AskPeriod, player: str) -> Statement:
    return statements.statement(sources, AskStatement(**asdict(ask)), player)
