"""Every query: those of the read models, and those in this package's modules."""

import pkgutil
from functools import cache
from importlib import import_module

from msgspec import Struct

from ...domain.errors import Refusal
from ...domain.subjects import tokens_of
from ...projections.model import Query
from ...projections.projector import all_models
from ...projections.requests import AskPage
from ..messages.requests import Route, check_names
from .endpoint import Endpoint
from .endpoint import Sources as Sources


def _from_model(model: str, query: Query) -> Endpoint:
    def answer(sources: Sources, ask: Struct, *names: str) -> Struct:
        with sources.read_models.reading() as reader:
            return query.answer(reader, ask, *names)

    # A page, or a period of history, is costly.
    models, costly = (
        (model, *query.also_reads),
        issubclass(query.request, AskPage) or "start" in query.request.__struct_fields__,
    )
    return Endpoint(query.name, query.params, query.request, query.reply, answer, models, costly=costly)


@cache
def endpoints() -> dict[str, Endpoint]:
    """By name. A module's endpoint replaces a read model's of the same name."""
    modelled = [_from_model(model.name, query) for model in all_models() for query in model.queries]
    found = pkgutil.iter_modules(import_module(__package__).__path__)
    modules = [import_module(f"{__package__}.{module.name}") for module in found]
    own = [endpoint for module in modules for endpoint in getattr(module, "ENDPOINTS", ())]
    return {endpoint.name: endpoint for endpoint in (*modelled, *own)}


def query_route(subject: str) -> Route:
    _, name, *names = tokens_of(subject)
    endpoint = endpoints().get(name)
    if endpoint is None:
        raise Refusal(
            "bad_request", f"unknown query {name[:80]!a}; there are {', '.join(sorted(endpoints()))}"
        )
    shape = ".".join(["query", name, *(f"<{param}>" for param in endpoint.params)])
    named = check_names(endpoint.params, names, shape)
    return Route(subject, "query", name, named.get("player"), named.get("table"))
