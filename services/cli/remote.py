"""What the commands that talk to a running backend share: the client, the currency, lists and changes."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Final, ParamSpec, TypeVar

from typer._click.globals import get_current_context

from ..client import Client, ClientError, Result
from ..people.money import Currency, parse_currency, show_money
from .command import Flag, Json, Setting, Shared, value_of
from .connection import Connection, connect
from .output import colour_of, columns, fail, json_text, print_json, say, tell
from .streams import is_unread

_ROWS_AT_ONCE: Final = 500
_CURRENCY_SECONDS: Final = 3
_T = TypeVar("_T")
_P = ParamSpec("_P")
Row = tuple[object, ...]

Limit = Annotated[int | None, Flag("Show at most this many.", min=1)]
Reason = Annotated[str, Flag("Why. It is kept on the events.")]
_Forced = Annotated[bool, Setting("Raise no alarm at dice that a test forced.")]


async def store_currency() -> Currency | None:
    """For what people read. If the backend will not say, as while it is held, amounts are whole units."""
    with suppress(ClientError, TimeoutError):
        async with asyncio.timeout(_CURRENCY_SECONDS):
            health = {} if value_of("json") else await get_current_context().obj.query("health")
            return parse_currency(health.get("currency"), health.get("decimals"))
    return None


def _checking_dice(connection: Connection, accept_forced_dice: _Forced) -> Connection:
    return connection


class _Lister:
    def __init__(self, limit: Limit, json: Json) -> None:
        self._limit, self.json = limit, json
        self.currency: Currency | None = None

    async def __call__(self, items: AsyncIterator[_T], headings: str, row: Callable[[_T], Row]) -> None:
        """`row` gives an item's cells, where an int is money. Only a few hundred rows are held at a time."""
        rows, count = [], 0
        async for item in items:
            if self.json:
                print(",\n " if count else "[", json_text(item), sep="", end="")
            else:
                self.currency = self.currency if count else await store_currency()
                rows.append(row(item))
            if len(rows) == _ROWS_AT_ONCE:
                say(columns(headings.split(), rows, currency=self.currency))
                rows.clear()
            if (count := count + 1) == self._limit or is_unread():
                break
        if self.json:
            print("]" if count else "[]")
        elif rows or not count:
            say(columns(headings.split(), rows, currency=self.currency) if rows else "none")


@dataclass
class _Sender:
    id: Annotated[str | None, Flag("Repeat a command with its id, and it happens once.")]
    actor: Annotated[str | None, Setting("Who is doing this. It is kept on the events.")]
    json: Json

    async def __call__(self, call: Callable[_P, Awaitable[Result]], *args: _P.args, **kw: _P.kwargs) -> None:
        id = uuid.uuid4().hex if self.id is None else self.id
        kw.update(id=id, actor=self.actor)
        try:
            result = await call(*args, **kw)
            currency = await store_currency()
        except asyncio.CancelledError:
            fail(f"interrupted, so the outcome is unknown: run it again with --id {id}", 130)
        if self.json:
            print_json(result.reply | {"id": id, "replayed": result.replayed})
        else:
            show_result(result, currency)


def show_result(result: Result, currency: Currency | None) -> None:
    if result.replayed:
        say("Done before, with this id. The outcome was:", "yellow")
    for event in result.events:
        say(tell(event, currency), colour_of(event))
    if result.more_events:
        say(f"and {result.more_events:,} more events")
    if not result.events:
        say("nothing had to change")
    held = [(name, getattr(result, name)) for name in ("balance", "vault") if hasattr(result, name)]
    say(", ".join(f"{name} {show_money(amount, currency, code=True)}" for name, amount in held), "bold")


Craps = Annotated[Client, Shared(connect)]  # For an async command.
CrapsCheckingDice = Annotated[Client, Shared(_checking_dice)]
Show = Annotated[_Lister, Shared(_Lister)]  # Prints a list.
Send = Annotated[_Sender, Shared(_Sender)]  # Calls one of the client's commands, and shows its result.
