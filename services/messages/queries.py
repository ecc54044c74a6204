"""The table of queries. The dispatcher and the API's description read it, as they read `catalog.py`."""

from collections.abc import Sequence
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from ...domain.errors import Refusal
from ...domain.subjects import tokens_of
from ...domain.views import ProtectionView, TableView
from ...projections import bankroll, player_rounds, rounds, vault, wallet_pending
from ...projections.analytics import dice_health, stats
from ...projections.model import Query, ReadModel
from ...projections.projector import all_models
from ...projections.protections import AskProtections, Protections
from ...projections.requests import Ask, AskHistory, AskPage
from . import checkpoints as log
from . import feed, replies
from .books import AskBooks, AskStatement, Books, Statement, VaultStatement
from .requests import Route, check_names
from .round_audit import AskRound, RoundAudit, RoundRecord


class Endpoint(Struct, frozen=True):
    """The subject `query.<name>.<params...>`."""

    name: str
    params: tuple[str, ...]
    request: type[Struct]
    reply: type[Struct]
    reads: tuple[str, ...] = ()  # The read models that have to be up to date for it.
    costly: bool = False  # Its work grows with a page or with history, so it waits apart from cheap queries.
    in_engine: bool = False  # It is answered from the very state that decides commands.
    is_own: bool = False  # It belongs to a read model of the adopter's.


def endpoint_of(model: ReadModel, name: str) -> Endpoint:
    """A query that a read model declares and answers itself."""
    query: Query = next(query for query in model.queries if query.name == name)
    is_costly = issubclass(query.request, AskPage) or "start" in query.request.__struct_fields__
    reads = (model.name, *query.also_reads)
    return Endpoint(name, query.params, query.request, query.reply, reads, is_costly)


_ROWS: Final = (
    # From the aggregates.
    Endpoint("health", (), Ask, replies.Health, in_engine=True),
    Endpoint("layout", ("player", "table"), replies.AskLayout, replies.PlayerLayout, in_engine=True),
    Endpoint("table", ("table",), Ask, TableView, in_engine=True),
    Endpoint("protection", ("player",), Ask, ProtectionView, in_engine=True),
    Endpoint("tables", (), replies.AskTables, replies.Tables, ("lobby",), costly=True),
    # From one read model.
    endpoint_of(bankroll.MODEL, "bankroll"),
    endpoint_of(vault.MODEL, "vault"),
    endpoint_of(rounds.MODEL, "open_rounds"),
    endpoint_of(player_rounds.MODEL, "rounds"),
    endpoint_of(player_rounds.MODEL, "table_rounds"),
    # From the event store.
    Endpoint("receipt", (), replies.AskReceipt, replies.Receipt),
    Endpoint("roll_receipt", ("player", "table"), replies.AskRollReceipt, replies.Receipt),
    Endpoint("feed", (), feed.AskFeed, feed.FeedPage, costly=True),
    Endpoint("table_events", ("table",), feed.AskTableEvents, feed.TableEvents, costly=True),
    Endpoint("round", ("table",), AskRound, RoundAudit, ("rounds",), costly=True),
    Endpoint("round_record", ("table",), AskRound, RoundRecord, ("rounds",), costly=True),
    Endpoint("statement", ("player",), AskStatement, Statement, costly=True),
    Endpoint("staff_statement", ("player",), AskStatement, Statement, costly=True),
    Endpoint("vault_statement", ("table",), AskHistory, VaultStatement, ("books",), costly=True),
    # The wallet's.
    endpoint_of(wallet_pending.MODEL, "wallet_pending"),
    # The signed log's.
    Endpoint("checkpoint", (), Ask, log.Checkpoint),
    Endpoint("consistency", (), log.AskConsistency, log.Consistency, costly=True),
    Endpoint("inclusion", ("table",), log.AskInclusions, log.Inclusions, costly=True),
    Endpoint("declaration", ("table",), log.AskDeclaration, log.Declared, ("rounds",), costly=True),
    # The back office's.
    Endpoint("books", (), AskBooks, Books, ("books",), costly=True),
    Endpoint("protections", (), AskProtections, Protections, ("protections",), costly=True),
    endpoint_of(stats.MODEL, "stats"),
    endpoint_of(dice_health.MODEL, "dice"),
)
QUERIES: Final = {row.name: row for row in _ROWS}


def added_by(own: Sequence[ReadModel]) -> dict[str, Endpoint]:
    """The rows for the adopter's read models, which may also be files that they added to `projections/`."""
    return {
        query.name: replace(endpoint_of(model, query.name), costly=True, is_own=model in own)
        for model in (*all_models(), *own)
        for query in model.queries
        if query.name not in QUERIES
    }


def models_read(endpoint: Endpoint, ask: Struct) -> tuple[str, ...]:
    """Only a statement's detail needs the books, so a plain one does not wait for them."""
    return ("books",) if type(ask) is AskStatement and ask.detail else endpoint.reads


def query_route(subject: str) -> Route:
    _, name, *names = tokens_of(subject)
    endpoint = QUERIES.get(name)
    if endpoint is None:
        raise Refusal("bad_request", f"unknown query {name[:80]!a}; there are {', '.join(sorted(QUERIES))}")
    shape = ".".join(["query", name, *(f"<{param}>" for param in endpoint.params)])
    named = check_names(endpoint.params, names, shape)
    return Route(subject, "query", name, named.get("player"), named.get("table"))
