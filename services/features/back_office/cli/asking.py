"""One way to ask the back office's queries, whether a server answers or the store itself is read."""

import asyncio
import re
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar, cast

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from .....projections.analytics.dice_health import dice
from .....projections.analytics.stats import stats
from .....projections.model import Reader
from .....projections.vault import table_names
from ....cli.connection import Server
from ....cli.flags import DATA, Data, Db, Flag, Period, Shared
from ....cli.output import fail
from ....messages.queries import QUERIES
from ....messages.requests import decode_body
from ....people.money import Currency
from ....store import EventStore
from ..direct_queries import up_to_date

_T = TypeVar("_T")
OnlyTable = Annotated[str | None, Flag("Only this table.", "TABLE")]


class _StoreQueries:
    """The client's `query`, answered from the store and not over NATS."""

    def __init__(self, store: EventStore, reader: Reader) -> None:
        self._store, self._reader = store, reader
        self._books: Any = None

    async def query(self, name: str, body: bytes) -> Any:
        await asyncio.sleep(0)  # Where Ctrl-C takes effect.
        ask: Any = decode_body(QUERIES[name].request, body)
        if name == "tables":  # Only their names.
            names = table_names(self._reader, ask.after or "", ask.limit)
            return {"tables": [{"table": one} for one in names], "next": names[-1] if names else None}
        if name == "books":
            from ..books import PeriodBooks  # It loads the server.

            # One for all the pages, and with no limit on the work.
            self._books = self._books or PeriodBooks(self._store, self._reader, *ask.period())
            return msgspec.to_builtins(self._books.page(ask.by, ask.after or "", ask.limit))
        return msgspec.to_builtins((stats if name == "stats" else dice)(self._reader, ask))


def request(kind: type[_T], when: Period, /, **fields: Any) -> _T:
    """A query's request, checked as the server checks it."""
    try:
        return msgspec.convert({"from": when.start, "to": when.end, "tz": when.tz, **fields}, kind)
    except msgspec.ValidationError as error:
        name = re.findall(r"\$\.(\w+)", str(error))[-1]
        if name in ("table", "kind", "player"):
            fail(f"--{name} must be 1 to 64 letters, digits, _ or -", 2)
        fail(f"--{name} is not valid: {error}", 2)


async def answer(craps: Any, name: str, ask: Struct) -> Any:
    return await craps.query(name, body=msgspec.json.encode(ask))


async def every(craps: Any, name: str, ask: Any, key: str) -> list[Any]:
    """The items under `key` of every page."""
    items = (page := await answer(craps, name, ask))[key]
    while page["next"] is not None:
        items += (page := await answer(craps, name, replace(ask, after=page["next"])))[key]
    return list(items)


@dataclass
class _Source:
    server: Server
    data: Data = DATA
    db: Db = None

    def ask(
        self,
        work: Callable[[Any], Coroutine[Any, Any, _T]],
        *models: str,
        table: str | None = None,
        player: str | None = None,
    ) -> tuple[_T, Currency | None]:
        """`work` reads these models. A table or player that does not exist must not look like no play."""

        async def over_nats(craps: Any) -> tuple[_T, Currency | None]:
            from ....cli.remote import store_currency  # It loads the client.

            if table:
                await craps.vault(table)
            if player:
                await craps.bankroll(player)
            return await work(craps), await store_currency()

        if self.server:
            return cast(tuple[_T, Currency | None], self.server(over_nats))
        with up_to_date(self.data, self.db, table, player, models) as (store, reader):
            return asyncio.run(work(_StoreQueries(store, reader))), store.identity().currency


Source = Annotated[_Source, Shared(_Source)]
