"""The `round` query's request and reply. A client can import these without loading the server."""

from typing import Annotated

from msgspec import Meta, Raw, Struct

from ...domain.commands import RoundNumber
from ...domain.replay.round import DiceProof, RoundVerdict
from ...projections.asking import Ask


class AskRound(Ask, frozen=True):
    """Without a `limit`, a page holds as many events as fit in a reply."""

    round: RoundNumber
    after: Annotated[str, Meta(max_length=512, pattern=r"^[ -~]*$(?!\n)")] | None = None
    limit: Annotated[int, Meta(ge=1, le=10_000)] | None = None


class RoundAudit(Struct, frozen=True):
    """A round's events, and what a replay makes of them. Every page has the verdict on the whole round."""

    events: list[Raw]
    verdict: RoundVerdict
    problems: list[str]
    dice: DiceProof
    next: str | None
