"""A round's events: with the verdict of their replay, or with what it takes to replay them elsewhere."""

from typing import Final

from ..audit.round_query import answer_record, answer_round
from ..messages.round_audit import AskRound, RoundAudit, RoundRecord
from .endpoint import Endpoint, Sources


def round_audit(sources: Sources, ask: AskRound, table: str) -> RoundAudit:
    return answer_round(sources.store, sources.read_models, ask, table, sources.max_reply_bytes)


def round_record(sources: Sources, ask: AskRound, table: str) -> RoundRecord:
    return answer_record(sources.store, sources.read_models, ask, table, sources.max_reply_bytes)


ENDPOINTS: Final = (
    Endpoint("round", ("table",), AskRound, RoundAudit, round_audit, ("rounds",), costly=True),
    Endpoint("round_record", ("table",), AskRound, RoundRecord, round_record, ("rounds",), costly=True),
)
