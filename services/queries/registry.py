"""Every query, and the answers to those that are read straight from the store."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache
from typing import Final

from msgspec import Raw, Struct

from ...domain.account.state import unknown_player
from ...domain.errors import Refusal
from ...domain.events import BankrollChanged, Deposited, Withdrawn
from ...domain.views import ProtectionView, TableView
from ...projections.asking import Ask, AskPage, AskPeriod, number_in
from ...projections.model import Query
from ...projections.projector import all_models
from ..audit.round_query import answer_round
from ..engine.receipts import recall, receipt_stream
from ..messages.replies import MAX_REPLY_BYTES, AskReceipt, Health, PlayerLayout, Receipt, Statement, Tables
from ..messages.requests import Route, check_names, command_route
from ..messages.round_audit import AskRound, RoundAudit
from ..messages.subjects import PREFIX
from ..store import EventStore, ReadModelStore
from ..store.event_store import account_stream
from ..store.hash_chain import decode_event


class Sources(Struct, frozen=True):
    store: EventStore
    views: ReadModelStore


class Endpoint(Struct, frozen=True):
    """`answer` blocks, and gets the sources, the request and each param. Without one, the engine answers."""

    name: str
    params: tuple[str, ...]
    request: type[Struct]
    reply: type[Struct]
    answer: Callable[..., Struct] | None = None
    models: tuple[str, ...] = ()  # The read models that have to be up to date for it.


def statement(sources: Sources, ask: AskPeriod, player: str) -> Statement:
    """An account's own stream is its statement, so this needs no read model."""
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
    room = MAX_REPLY_BYTES - 100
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


def receipt(sources: Sources, ask: AskReceipt) -> Receipt:
    route = command_route(PREFIX + ask.subject.removeprefix(PREFIX))
    found = sources.store.read(receipt_stream(route.subject, ask.id))
    if not found:
        raise Refusal("unknown_receipt", f"no command with this id has an outcome on {route.subject}")
    return Receipt(Raw(recall(sources.store, route, found[0])[1].body))


def round_audit(sources: Sources, ask: AskRound, table: str) -> RoundAudit:
    return answer_round(sources.store, sources.views, ask, table)


_OWN: Final = (
    Endpoint("health", (), Ask, Health),
    Endpoint("layout", ("player", "table"), Ask, PlayerLayout),
    Endpoint("table", ("table",), Ask, TableView),
    Endpoint("tables", (), AskPage, Tables, models=("vault",)),
    Endpoint("protection", ("player",), Ask, ProtectionView),
    Endpoint("statement", ("player",), AskPeriod, Statement, statement),
    Endpoint("round", ("table",), AskRound, RoundAudit, round_audit, ("rounds",)),
    Endpoint("receipt", (), AskReceipt, Receipt, receipt),
)


def _from_model(model: str, query: Query) -> Endpoint:
    def answer(sources: Sources, ask: Struct, *names: str) -> Struct:
        with sources.views.reading() as reader:
            return query.answer(reader, ask, *names)

    return Endpoint(query.name, query.params, query.request, query.reply, answer, (model, *query.also_reads))


@cache
def endpoints() -> dict[str, Endpoint]:
    modelled = (_from_model(model.name, query) for model in all_models() for query in model.queries)
    return {endpoint.name: endpoint for endpoint in (*_OWN, *modelled)}


def query_route(subject: str) -> Route:
    name, *names = subject.removeprefix(f"{PREFIX}query.").split(".")
    endpoint = endpoints().get(name)
    if endpoint is None:
        raise Refusal(
            "bad_request", f"unknown query {name[:80]!a}; there are {', '.join(sorted(endpoints()))}"
        )
    shape = ".".join(["query", name, *(f"<{param}>" for param in endpoint.params)])
    named = check_names(endpoint.params, names, shape)
    return Route(subject, "query", name, named.get("player"), named.get("table"))
