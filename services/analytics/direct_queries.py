"""Asking the read models directly, with or without a running server."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from msgspec.structs import replace

from ...domain.account.state import unknown_player
from ...domain.table.state import unknown_table
from ...projections.dice_health import AskDice, DiceHealth, dice
from ...projections.model import Reader
from ...projections.requests import MAX_PAGE
from ...projections.stats import AskStats, Figures, stats
from ...projections.vault import table_names
from ..store import EventStore, ReadModelStore, opened
from ..store.event_store import account_stream, table_stream

_MODELS: Final = ("stats", "dice_health", "vault", "vault_history")


@contextmanager
def up_to_date(
    data: Path, db: str | None, table: str | None = None, player: str | None = None
) -> Iterator[tuple[EventStore, Reader]]:
    """Refuses a table or player that does not exist: a misspelt name must not look like no play."""
    with opened(data, db) as (store, read_models):
        if table and not store.versions([table_stream(table)]):
            raise unknown_table(table)
        if player and not store.versions([account_stream(player)]):
            raise unknown_player(player)
        ReadModelStore(
            read_models.database, [model for model in read_models.models if model.name in _MODELS]
        ).catch_up(store)
        with read_models.reading() as reader:
            yield store, reader


def every_group(reader: Reader, ask: AskStats) -> Iterator[Figures]:
    ask = replace(ask, limit=MAX_PAGE)
    while True:
        found = stats(reader, ask)
        yield from found.rows
        if found.next is None:
            return
        ask = replace(ask, after=found.next)


def total_of(reader: Reader, ask: AskStats) -> Figures:
    return stats(reader, replace(ask, by=(), after=None)).rows[0]


def dice_by_table(reader: Reader, ask: AskDice) -> Iterator[DiceHealth]:
    """Each table that rolled in the period."""
    after = ""
    while names := table_names(reader, after, MAX_PAGE):
        yield from (health for name in names if (health := dice(reader, replace(ask, table=name))).rolls)
        after = names[-1]
