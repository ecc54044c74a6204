"""`craps play`."""

import sys
from typing import Annotated

import typer

from ..common import console, fail, whole
from ..remote import Client, Player, Table, remote


async def play(
    craps: Client,
    player: Player,
    table: Table,
    seat: Annotated[
        int | None,
        typer.Option(parser=whole(), metavar="N", help="At a shared table; by default the lowest free."),
    ] = None,
) -> None:
    """Play at a table in the terminal, alone or with others."""
    from .terminal import play

    if not (sys.stdin.isatty() and sys.stdout.isatty()) or console.is_dumb_terminal:
        fail("`craps play` needs a terminal; a program can use the client", 2)
    await play(craps, player, table, seat, console)


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Play")(remote(play, checks_dice=True))
