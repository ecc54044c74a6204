"""The `round` query's request and reply. A client can import these without loading the server."""

from typing import Annotated

from msgspec import Meta, Raw, Struct

from ...domain.commands import RoundNumber
from ...domain.meanings import means
from ...domain.replay.round import DiceProof, RoundVerdict
from ...projections.requests import After, Ask, NextPage

_VERDICT = "`verified`: it has ended, and the replay agrees. `open`: it agrees so far. `failed`: it does not."
_DICE = (
    "`proven` by the revealed seed; `sealed` until the round ends; reported by a `dealer`; "
    "`forced` by a test; beyond proof (`key_lost`); or `failed`."
)
_LIMIT = Meta(ge=1, le=10_000, description="The most events on a page. Leave it out for as many as fit.")


class AskRound(Ask, frozen=True):
    """Without a `limit`, a page holds as many events as fit in a reply."""

    round: Annotated[RoundNumber, means("The round's number. Each table counts from 1.")]
    after: After = None
    limit: Annotated[int, _LIMIT] | None = None


class RoundAudit(Struct, frozen=True):
    """A round's events, and what a replay makes of them. Every page has the verdict on the whole round."""

    events: Annotated[list[Raw], means("The round's events, in order.")]
    verdict: Annotated[RoundVerdict, means(_VERDICT)]
    problems: Annotated[list[str], means("Each disagreement, in words.")]
    dice: Annotated[DiceProof, means(_DICE)]
    next: NextPage


class RoundRecord(Struct, frozen=True):
    """A round as it is stored, with what it takes to check it elsewhere. It has no verdict."""

    events: Annotated[dict[int, Raw], means("By version: `TableOpened`, then the round's events.")]
    links: Annotated[
        dict[int, str], means("By version, the link of each other event that one of these follows.")
    ]
    next: NextPage
