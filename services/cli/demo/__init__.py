"""`craps demo`: a tour of a real backend, through the client that any caller would use."""

import asyncio
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from rich.text import Text

from ....domain import events as ev
from ...client import Client, ClientError, Refused, Result, RuleChanges
from ...runtime.errors import SetupError
from ...testing.sandbox import Sandbox, own_environment
from ..command import Flag
from ..gateway import require_extra
from ..output import colour_of, columns, console, fail, tell

_PLAYERS = ("ann", "bob", "cat")
_TABLES = ("main", "tiny", "quick")
_FEED_SECONDS = 60


def _chapter(title: str, about: str) -> None:
    console.print(Text.assemble((f"\n{title}\n", "bold cyan"), (about, "dim")))


def _say(text: str, style: str = "") -> None:
    console.print(f"   {text}", style=style or None)


def _did(result: Result) -> None:
    for event in result.events:
        if not isinstance(event, ev.BankrollChanged):
            _say(tell(event), colour_of(event))


def _show(rows: Iterable[object], *fields: str) -> None:
    console.print(columns(fields, ([getattr(row, field) for field in fields] for row in rows), 3), end="\n\n")


async def _open_up(craps: Client) -> None:
    _chapter("1. A table and three players", "Each command is a NATS request, answered once it is on disk.")
    _did(await craps.operator("main").open("vault", 100_000))
    for player in _PLAYERS:
        _did(await craps.cashier(player).deposit(1_000, id=f"welcome-{player}"))
    again = await craps.cashier("ann").deposit(1_000, id="welcome-ann")
    _say(f"ann's deposit is sent again with the same id, and she still has {again.balance:,}")
    try:
        await craps.player("ann", "main").bet("pass_line", 5_000)
    except Refused as refusal:
        _say(f"too big a bet: {refusal}", "yellow")


async def _play_a_round(craps: Client) -> int:
    _chapter("2. Fair dice", "The house commits to a seed before the first roll, and reveals it at the end.")
    ann = craps.player("ann", "main")
    had_point = False
    while not had_point:  # A round that the come-out decides shows little.
        _did(result := await ann.bet("pass_line", 10))
        while result.layout.round:
            if result.layout.point and not had_point:
                had_point = True
                _did(await ann.bet("pass_odds", 30))
            _did(result := await ann.roll())
    [round] = result.verified
    _say("the client checked the seed against the commitment, and the dice against it", "green")
    return round


async def _bust(craps: Client) -> None:
    _chapter("3. A bust", "This table has a small vault, and a dealer who reports the throws.")
    operator = craps.operator("tiny")
    _did(await operator.open("vault", 50, dice_source="dealer"))
    _did(await craps.player("bob", "tiny").bet("field", 100))
    _did(await craps.dealer("tiny").roll((6, 6), player="bob"))
    _did(await operator.fund(1_000))


async def _expiry(craps: Client) -> None:
    _chapter("4. An expiry", "cat leaves a table with a one-second clock. This is the event stream.")
    await craps.operator("quick").open("vault", 10_000, rules=RuleChanges(idle_seconds=1))
    await craps.player("cat", "quick").bet("pass_line", 25)
    try:
        async with asyncio.timeout(_FEED_SECONDS), craps.follow("demo", table="quick") as feed:
            async for delivery in feed:
                _say(tell(delivery.event), colour_of(delivery.event))
                if isinstance(delivery.event, ev.RoundEnded):
                    return
    except TimeoutError:
        raise SetupError(f"the round did not expire within {_FEED_SECONDS} seconds") from None


async def _read_models(craps: Client) -> None:
    _chapter("5. The read models", "Built from the events, and up to date with every command above.")
    bankrolls = [await craps.bankroll(player) for player in _PLAYERS]
    vaults = [await craps.vault(table) for table in _TABLES]
    _show(bankrolls, "player", "deposited", "wagered", "paid", "net", "balance")
    _show(vaults, "table", "funded", "wagered", "paid", "busts", "balance")
    put_in = sum(row.deposited for row in bankrolls) + sum(row.funded for row in vaults)
    held = sum(row.balance for row in bankrolls) + sum(row.balance for row in vaults)
    if put_in != held:
        raise SetupError(f"{put_in:,} was put in, but the bankrolls and vaults hold {held:,}")
    _say(f"{put_in:,} was put in, and the bankrolls and vaults hold {held:,}", "green")


async def _tour(backend: Sandbox) -> int:
    async with backend.client() as craps:
        await _open_up(craps)
        round = await _play_a_round(craps)
        await _bust(craps)
        await _expiry(craps)
        await _read_models(craps)
    _chapter("6. An audit", f"`craps audit main {round}` replays ann's round through the rules and the dice.")
    return round


def _in_the_terminal() -> None:
    console.print("Starting a real backend (SQLite and nats-server) in a temporary folder.")
    with Sandbox() as backend:
        console.print(f"It is serving on {backend.url}.")
        round = asyncio.run(_tour(backend))
        audit = [sys.executable, "-P", "-m", "craps.services.cli", "audit", "main", str(round)]
        if subprocess.run([*audit, "--data", backend.data], env=own_environment(), check=False).returncode:
            raise SetupError("the audit failed")
    console.print(Text("\nThe backend has stopped, and its folder is gone. To go on:", "bold"))
    _say("craps serve                       run your own, and in another terminal:")
    _say("craps open main vault 100000      open a table")
    _say("craps deposit ann 1000            fund a player")
    _say("craps play ann main               play")


def demo(
    web: Annotated[bool, Flag("Serve tables to play in a browser instead.")],
    port: Annotated[int | None, Flag("For --web. By default 8080, or any free one.", min=0, max=65535)],
    data: Annotated[Path | None, Flag("For --web. Keep the guests and their rounds here.", "DIR")],
) -> None:
    if (port is not None or data) and not web:
        fail("--port and --data go with --web", 2)
    try:
        if web:
            require_extra()
            from .web import play_in_browser  # It needs the extra.

            play_in_browser(port, data)
        else:
            _in_the_terminal()
    except ClientError as error:
        fail(str(error))
