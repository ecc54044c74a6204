"""The function that answers each query. It gets the sources, the request and each param of the subject.

The short answers are here too.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any, Final

from msgspec import Raw, Struct

from ....domain.errors import Refusal
from ....domain.subjects import PREFIX
from ....projections.lobby import table_names
from ....projections.model import Query, ReadModel
from ....projections.requests import Ask
from ...audit.round_reader import answer_record, answer_round
from ...engine.receipts import recall, receipt_stream
from ...messages.fitting import fit
from ...messages.replies import AskReceipt, AskRollReceipt, AskTables, Receipt, Tables
from ...messages.requests import Request, Route, command_route
from ...messages.round_audit import AskRound, RoundAudit, RoundRecord
from ...plugins import provided
from .feed import feed, table_events
from .sources import AsyncSources, Sources
from .statements import staff_statement, statement, vault_statement

TABLES_PER_PAGE: Final = 100
_TABLES_AT_ONCE: Final = 16


def answers(models: Iterable[ReadModel]) -> dict[str, Callable[..., Any]]:
    """By the query's name. Those that the engine answers are not here."""
    ours = (tables, receipt, roll_receipt, feed, table_events, statement, staff_statement, vault_statement)
    found: dict[str, Callable[..., Any]] = {function.__name__: function for function in ours}
    found |= {"round": _round, "round_record": _round_record}
    for of_feature in provided("queries", "ANSWERS"):
        found |= of_feature
    return {query.name: _from_model(query) for model in models for query in model.queries} | found


def _from_model(query: Query) -> Callable[..., Struct]:
    return lambda sources, *args: sources.read(query.answer, *args)


def _round(sources: Sources, ask: AskRound, table: str) -> RoundAudit:
    return answer_round(sources.store, sources.read_models, ask, table, sources.max_reply_bytes)


def _round_record(sources: Sources, ask: AskRound, table: str) -> RoundRecord:
    return answer_record(sources.store, sources.read_models, ask, table, sources.max_reply_bytes)


def receipt(sources: Sources, ask: AskReceipt) -> Receipt:
    first, _, rest = ask.subject.partition(".")  # A caller may give the subject just as it was sent.
    has_namespace = rest.startswith(PREFIX) and first == sources.store.identity().mode.namespace
    route = command_route(rest if has_namespace else ask.subject)
    found = sources.store.read(receipt_stream(route.subject, ask.id))
    if not found:
        raise Refusal("unknown_receipt", f"no command with this id has an outcome on {route.subject}")
    _, reply = recall(sources.store, route, found[-1])
    return Receipt(Raw(fit(reply, sources.max_reply_bytes - len(b'{"ok":true,"reply":}'), route.player).body))


def roll_receipt(sources: Sources, ask: AskRollReceipt, player: str, table: str) -> Receipt:
    """The player is in the subject, so a login that acts for players may have it."""
    return receipt(sources, AskReceipt(f"player.{player}.{table}.roll", ask.id))


async def tables(sources: AsyncSources, ask: AskTables) -> Tables:
    """The names are from a read model, and each table is as the engine has it."""
    limit = min(ask.limit, TABLES_PER_PAGE)
    wanted = ask.after or "", limit + 1, ask.labels, ask.status
    names = await sources.in_thread(lambda: sources.read(table_names, *wanted))
    bodies = _as_many_as_fit(sources, "table_brief" if ask.brief else "table", names[:limit])
    found = [Raw(body.replace(b'"ok":true,', b"", 1)) async for body in bodies]
    return Tables(found, names[len(found) - 1] if len(names) > len(found) else None)  # type: ignore[arg-type]


async def _as_many_as_fit(sources: AsyncSources, verb: str, names: list[str]) -> AsyncIterator[bytes]:
    room = whole_page = sources.max_reply_bytes - 200
    for start in range(0, len(names), _TABLES_AT_ONCE):
        routes = [Route("", "query", verb, table=name) for name in names[start : start + _TABLES_AT_ONCE]]
        for whole in await asyncio.gather(*(sources.ask_engine(Request(route, Ask())) for route in routes)):
            reply = fit(whole, whole_page)
            if reply.code:
                raise Refusal(reply.code, reply.message)
            if (room := room - len(reply.body)) < 0:
                return
            yield reply.body
