"""Queries that the engine answers, from the very state that decides commands."""

import asyncio
from typing import Final

from msgspec import Raw

from ...domain.errors import Refusal
from ...domain.views import ProtectionView, TableView
from ...projections.asking import Ask, AskPage
from ...projections.vault import table_names
from ..messages.replies import Health, PlayerLayout, Tables
from ..messages.requests import Request, Route
from .endpoint import AsyncSources, Endpoint

TABLES_PER_PAGE: Final = 100


async def tables(sources: AsyncSources, ask: AskPage) -> Tables:
    """The names are from a read model, and each table is as the engine has it."""
    limit = min(ask.limit, TABLES_PER_PAGE)

    def read_names() -> list[str]:
        with sources.read_models.reading() as reader:
            return table_names(reader, ask.after or "", limit + 1)

    names = await sources.in_thread(read_names)
    asked = [sources.ask_engine(Request(Route("", "query", "table", table=n), Ask())) for n in names[:limit]]
    found, room = [], sources.max_reply_bytes - 200
    for reply in await asyncio.gather(*asked):
        if reply.code:
            raise Refusal(reply.code, reply.message)
        if (room := room - len(reply.body)) < 0:
            break
        found.append(Raw(reply.body.replace(b'"ok":true,', b"", 1)))
    return Tables(found, names[len(found) - 1] if len(names) > len(found) else None)  # type: ignore[arg-type]


ENDPOINTS: Final = (
    Endpoint("health", (), Ask, Health),
    Endpoint("layout", ("player", "table"), Ask, PlayerLayout),
    Endpoint("table", ("table",), Ask, TableView),
    Endpoint("tables", (), AskPage, Tables, tables, ("vault",), costly=True),
    Endpoint("protection", ("player",), Ask, ProtectionView),
)
