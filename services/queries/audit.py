"""A round's events, with the verdict of their replay."""

from typing import Final

from ..audit.round_query import answer_round
from ..messages.round_audit import AskRound, RoundAudit
from .endpoint import Endpoint, Sources


def round_audit(sources: Sources, ask: AskRound, table: str) -> RoundAudit:
    return answer_round(sources.store, sources.read_models, ask, table)


ENDPOINTS: Final = (
    Endpoint("round", ("table",), AskRound, RoundAudit, round_audit, ("rounds",), costly=True),
)
