"""The function that answers each query. It gets the sources, the request and each param of the subject."""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct

from ....projections.model import Query, ReadModel
from ...audit.round_reader import answer_record, answer_round
from ...messages.round_audit import AskRound, RoundAudit, RoundRecord
from ...plugins import provided
from .feed import feed, table_events
from .receipts import receipt, roll_receipt
from .sources import Sources
from .statements import staff_statement, statement, vault_statement
from .tables import tables


def answers(models: Iterable[ReadModel]) -> dict[str, Callable[..., Any]]:
    """By the query's name. Those that the engine answers are not here."""
    found: dict[str, Callable[..., Any]] = {
        "tables": tables,
        "receipt": receipt,
        "roll_receipt": roll_receipt,
        "feed": feed,
        "table_events": table_events,
        "round": _round,
        "round_record": _round_record,
        "statement": statement,
        "staff_statement": staff_statement,
        "vault_statement": vault_statement,
    }
    for of_feature in provided("queries", "ANSWERS"):
        found |= of_feature
    return {query.name: _from_model(query) for model in models for query in model.queries} | found


def _from_model(query: Query) -> Callable[..., Struct]:
    def answer(sources: Sources, ask: Struct, *names: str) -> Struct:
        with sources.read_models.reading() as reader:
            return query.answer(reader, ask, *names)

    return answer


def _round(sources: Sources, ask: AskRound, table: str) -> RoundAudit:
    return answer_round(sources.store, sources.read_models, ask, table, sources.max_reply_bytes)


def _round_record(sources: Sources, ask: AskRound, table: str) -> RoundRecord:
    return answer_record(sources.store, sources.read_models, ask, table, sources.max_reply_bytes)
