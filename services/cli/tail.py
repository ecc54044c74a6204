"""`craps tail`."""

import asyncio
import sys
from typing import Annotated, Final

import typer

from ...domain.events import Event
from ..client import Client, ClientError, Feed, Watch
from ..client.refusals import UnknownPlayer, UnknownTable
from ..people.money import Currency
from ..people.times import show_time
from .command import Flag, Tz
from .output import by_actor, colour_of, fail, json_text, printable, say, tell
from .remote import CrapsCheckingDice, Limit, store_currency
from .streams import is_unread

_NAME_CHECK_SECONDS: Final = 2


def _line(event: Event, tz: str, currency: Currency | None) -> str:
    where = getattr(event, "table", None) or getattr(event, "player", "")
    where += f"#{number}" if (number := getattr(event, "round", None)) else ""
    actor = f" [{by.strip()}]" if (by := by_actor(event)) else ""
    return f"{show_time(event.at, tz)}  {printable(where):12}  {tell(event, currency)}{actor}"


async def _warn_if_unknown(craps: Client, table: str | None, player: str | None) -> None:
    """Only a warning, since the table may be about to open, or the player about to deposit."""
    try:
        async with asyncio.timeout(_NAME_CHECK_SECONDS):
            if table:
                await craps.table(table)
            elif player:
                await craps.protection(player)
    except (UnknownTable, UnknownPlayer) as unknown:
        print(f"craps: {printable(unknown.message)}, so far", file=sys.stderr)
    except (ClientError, TimeoutError):
        pass  # A login that may read events need not have these queries.


async def tail(
    craps: CrapsCheckingDice,
    table: Annotated[str | None, Flag("Only this table's events.")],
    player: Annotated[str | None, Flag("Only the events of this player's account.")],
    durable: Annotated[str | None, Flag("Miss nothing: go on from where this consumer stopped.", "NAME")],
    limit: Limit,
    json: Annotated[bool, Flag("One line of JSON for each event.")],
    after: Annotated[str | None, Flag("With --durable, go on from the event with this id.", "ID")],
    tz: Tz,
    api_prefix: Annotated[str, Flag("JetStream's API prefix, for --durable.")] = "$JS.API",
) -> None:
    if after is not None and durable is None:
        fail("--after needs --durable", 2)
    if durable is None:
        source: Watch | Feed = craps.watch(table=table, player=player)
    else:
        source = craps.follow(durable, table=table, player=player, after=after, api_prefix=api_prefix)
    count = 0
    async with source as deliveries:
        print("Waiting for events. Ctrl-C stops.", file=sys.stderr)
        await _warn_if_unknown(craps, table, player)
        currency = await store_currency()
        async for delivery in deliveries:
            restored = {} if delivery.restored_to is None else {"restored_to": delivery.restored_to}
            if json:
                print(json_text({"id": delivery.id, "data": delivery.data, **restored}), flush=True)
            else:
                if (position := delivery.restored_to) is not None:
                    say(f"The store was restored: events after position {position} are undone.", "red")
                say(_line(delivery.event, tz, currency), colour_of(delivery.event))
            if is_unread():
                raise typer.Exit  # An exception, so that the event which nobody read comes again.
            if (count := count + 1) == limit:
                return
