"""Queries of a stream's history: a player's statement, and a round."""

from bisect import bisect_left
from typing import Final

from msgspec import Raw

from ...domain.account.state import unknown_player
from ...domain.events import BankrollChanged, Deposited, Withdrawn
from ...projections.asking import AskPeriod, number_in
from ..audit.round_query import answer_round
from ..messages.replies import Statement
from ..messages.round_audit import AskRound, RoundAudit
from ..store.event_store import account_stream
from ..store.hash_chain import decode_event
from .endpoint import Endpoint, Sources


def statement(sources: Sources, ask: AskPeriod, player: str) -> Statement:
    store, stream = sources.store, account_stream(player)
    last = store.versions([stream]).get(stream)
    if last is None:
        raise unknown_player(player)
    start, end = ask.period()
    after = number_in(ask.after)
    if start and not after:
        after = bisect_left(
            range(last), start, key=lambda before: decode_event(store.read(stream, before, 1)[0]).at
        )
    movements: list[Raw] = []
    room = sources.max_reply_bytes - 100
    for state in store.read(stream, after, ask.limit):
        event = decode_event(state)
        if event.at >= end:
            return Statement(movements, None)
        if (room := room - len(state) - 1) < 0:
            break
        after = event.version
        if isinstance(event, Deposited | Withdrawn | BankrollChanged):
            movements.append(Raw(state))
    return Statement(movements, str(after) if after < last else None)


def round_audit(sources: Sources, ask: AskRound, table: str) -> RoundAudit:
    return answer_round(sources.store, sources.read_models, ask, table)


ENDPOINTS: Final = (
    Endpoint("statement", ("player",), AskPeriod, Statement, statement, costly=True),
    Endpoint("round", ("table",), AskRound, RoundAudit, round_audit, ("rounds",), costly=True),
)
