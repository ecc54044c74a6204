"""The books of a period, and the list of protected players."""

import asyncio
from typing import Final

import msgspec

from ....domain.errors import Refusal
from ....projections.protections import AskProtections, ProtectedPlayer, Protections, candidates
from ....projections.requests import Ask
from ...messages.books import AskBooks, Books
from ...messages.requests import Request, Route
from ...server.queries.sources import AsyncSources, Sources
from .books import PeriodBooks

# A period that ends within a quarter of an hour is completed from the events, again for each page.
MAX_EVENTS_READ: Final = 500_000
MAX_PLAYERS_ASKED: Final = 1000  # For one page, whose candidates' protections may all have ended.
_PLAYERS_AT_ONCE: Final = 16


def books(sources: Sources, ask: AskBooks) -> Books:
    start, end = ask.period()
    with sources.read_models.reading() as reader:
        period = PeriodBooks(sources.store, reader, start, end, MAX_EVENTS_READ)
        return period.page(ask.by, ask.after or "", ask.limit)


async def protections(sources: AsyncSources, ask: AskProtections) -> Protections:
    names: list[str] = await sources.in_thread(lambda: sources.read(candidates, ask, MAX_PLAYERS_ASKED + 1))
    found: list[ProtectedPlayer] = []
    asked = 0
    while some := names[asked:MAX_PLAYERS_ASKED][: min(_PLAYERS_AT_ONCE, ask.limit - len(found))]:
        for one in await asyncio.gather(*(_protection_of(sources, name) for name in some)):
            if one.frozen or one.excluded_until or (one.limits and not ask.barred):
                found.append(one)
        asked += len(some)
    return Protections(found, names[asked - 1] if asked < len(names) else None)


async def _protection_of(sources: AsyncSources, player: str) -> ProtectedPlayer:
    reply = await sources.ask_engine(Request(Route("", "query", "protection", player), Ask()))
    if reply.code:
        raise Refusal(reply.code, reply.message)
    return msgspec.convert(msgspec.json.decode(reply.body) | {"player": player}, ProtectedPlayer)


ANSWERS: Final = {"books": books, "protections": protections}
