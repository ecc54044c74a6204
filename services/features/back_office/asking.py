"""One way to ask the back office's queries, whether a server answers or the store itself is read."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Final, TypeVar, cast

import msgspec
from msgspec.structs import replace

from ....domain.account.state import unknown_player
from ....domain.table.state import unknown_table
from ....projections.analytics.dice_health import dice
from ....projections.analytics.stats import stats
from ....projections.lobby import table_names
from ....projections.model import Reader
from ...cli.command import Data, Db, Flag, Period, Shared
from ...cli.connection import Server
from ...cli.output import fail
from ...people.money import Currency
from ...store import EventStore, ReadModelStore, StoreError, opened
from ...store.event_store import FORMAT, account_stream, table_stream

_PROJECTOR_SECONDS: Final = 3
_T = TypeVar("_T")
Query = Callable[[str, Any], Awaitable[Any]]  # Given a query's name and request, it gives the reply as JSON.
OnlyTable = Annotated[str | None, Flag("Only this table.", "TABLE")]


def request(kind: type[_T], when: Period, /, **fields: Any) -> _T:
    """A query's request, checked as the server checks it."""
    try:
        return msgspec.convert({"from": when.start, "to": when.end, "tz": when.tz, **fields}, kind)
    except msgspec.ValidationError as error:
        name = re.findall(r"\$\.(\w+)", str(error))[-1]
        if name in ("table", "kind", "player"):
            fail(f"--{name} must be 1 to 64 letters, digits, _ or -", 2)
        fail(f"--{name} is not valid: {error}", 2)


async def every(query: Query, name: str, ask: Any, key: str) -> list[Any]:
    """The items under `key` of every page."""
    items = list((page := await query(name, ask))[key])
    while page["next"] is not None:
        items += (page := await query(name, replace(ask, after=page["next"])))[key]
    return items


@dataclass
class _Source:
    server: Server
    data: Data
    db: Db

    def ask(
        self, work: Callable[[Query], Coroutine[Any, Any, _T]], *models: str, **names: str | None
    ) -> tuple[_T, Currency | None]:
        """`work` reads these models. `names` are as for `up_to_date`."""

        async def over_nats(craps: Any) -> tuple[_T, Currency | None]:
            from ...cli.remote import store_currency  # It loads the client.

            if table := names.get("table"):
                await craps.vault(table)
            if player := names.get("player"):
                await craps.bankroll(player)
            found = await work(lambda name, ask: craps.query(name, body=msgspec.json.encode(ask)))
            return found, await store_currency()

        if self.server:
            return cast(tuple[_T, Currency | None], self.server(over_nats))
        with up_to_date(self.data, self.db, *models, **names) as (store, reader):
            return asyncio.run(work(_query_of(store, reader))), store.identity().currency


Source = Annotated[_Source, Shared(_Source)]


def _query_of(store: EventStore, reader: Reader) -> Query:
    @cache  # One for all the pages, and with no limit on its work.
    def books_of(start: str, end: str) -> Any:
        from .books import PeriodBooks  # It loads the server.

        return PeriodBooks(store, reader, start, end)

    async def query(name: str, ask: Any) -> Any:
        await asyncio.sleep(0)  # Where Ctrl-C takes effect.
        if name == "tables":  # Only their names.
            names = table_names(reader, ask.after or "", ask.limit)
            return {"tables": [{"table": one} for one in names], "next": names[-1] if names else None}
        if name == "books":
            return msgspec.to_builtins(books_of(*ask.period()).page(ask.by, ask.after or "", ask.limit))
        return msgspec.to_builtins((stats if name == "stats" else dice)(reader, ask))

    return query


@contextmanager
def up_to_date(
    data: Path, db: str | None, *models: str, table: str | None = None, player: str | None = None
) -> Iterator[tuple[EventStore, Reader]]:
    """Refuses a table or player that does not exist: a misspelt name must not look like no play."""
    with opened(data, db) as (store, every), ExitStack() as stack:
        if table and not store.versions([table_stream(table)]):
            raise unknown_table(table)
        if player and not store.versions([account_stream(player)]):
            raise unknown_player(player)
        read_models = ReadModelStore(every.database, [one for one in every.models if one.name in models])
        if not _caught_up(store, read_models):
            folder = stack.enter_context(TemporaryDirectory(prefix="craps-"))
            read_models = stack.enter_context(closing(read_models.scratch(Path(folder))))
            read_models.catch_up(store)
        with read_models.reading() as reader:
            yield store, reader


def _caught_up(store: EventStore, read_models: ReadModelStore) -> bool:
    """Whether the store's own read models have every event. If not, the caller builds a copy."""
    if store.format < FORMAT:  # The release that wrote it may be serving it, so leave it as it is.
        return False
    head, deadline = store.head(), time.monotonic() + _PROJECTOR_SECONDS
    try:
        read_models.catch_up(store)
    except StoreError:  # This login may only read, so leave it to a worker.
        while read_models.exists() and time.monotonic() < deadline:
            found = read_models.watermarks()
            if len(found) == len(read_models.models) and min(at.position for at in found.values()) >= head:
                return all(map(store.has_passed, found.values()))
            time.sleep(0.05)
        return False
    return True
