"""The `craps` command: the table of its commands, of which it loads only the one that is asked for."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, Final

import typer
from typer.core import TyperCommand, TyperGroup

from ..plugins import commands_of_features
from .streams import safe_streams

# Under each heading of the help: a command's module, its name, and its summary, which is here so that the
# help loads no command. `player-limit` is the function `player_limit`; a docstring is its longer help.
COMMANDS: Final = {
    "Run": (
        ("serve", "serve", "Run the backend. With no flags it uses SQLite and starts its own nats-server."),
        ("api", "api", "Print this release's AsyncAPI document, for code generators and validators."),
        ("demo", "demo", "Start a backend in a temporary folder, play some rounds, audit one, and clean up."),
        ("serve", "doctor", "Check a worker's database, keys, clock and NATS. It changes nothing."),
        ("gateway", "gateway", "Serve players' browsers: HTTP, live feeds and the table page."),
        ("nats_accounts", "nats-accounts", "Print a NATS server's accounts and logins, with no passwords."),
    ),
    "Look after the store": (
        ("store", "rebuild", "Build the read models again. A running server goes on answering."),
        ("store", "archive", "Add what is new to the archive, even while the store is served."),
        ("store", "backup", "Copy the store, without its seed key, to one file, even while it serves."),
        ("store", "restore", "Fill an empty store from a backup or an archive."),
        ("store", "lost", "After a restore: what was recovered, and what may be missing."),
        ("store", "migrate", "Move the embedded store in --data to an empty PostgreSQL database, whole."),
        ("store", "upgrade", "Bring the store to this release's format."),
        ("store", "keys", "List, rotate and retire the keys that seeds come from."),
    ),
    "Operate tables and accounts": (
        ("verbs", "deposit", "Add to a bankroll. The first deposit creates the account."),
        ("verbs", "withdraw", "Take an amount, or all, out of a bankroll."),
        ("verbs", "player-limit", "Limit a player's deposits or losses. Loosening takes 24 hours."),
        ("verbs", "exclude", "Record a self-exclusion. It can never be shortened."),
        ("verbs", "freeze", "Stop an account's deposits, withdrawals and new bets."),
        ("verbs", "unfreeze", "Lift a freeze."),
        ("verbs", "open", "Open a table, and fund its vault."),
        ("verbs", "fund", "Put money into a vault."),
        ("verbs", "skim", "Take money out of a vault, down to its liability."),
        ("verbs", "set-labels", "Replace a table's labels, as when it changes owner."),
        ("verbs", "limits", "Set a table's limits, for bets from now on."),
        ("verbs", "pause", "Stop a table's bets, rolls and clocks."),
        ("verbs", "resume", "End a pause. Every clock starts again in full."),
        ("verbs", "void", "End an open round."),
        ("verbs", "adjust", "Correct a round, between the vault and a bankroll."),
        ("verbs", "unseat", "Remove a player from a shared table, as if they had left."),
        ("verbs", "close", "Close a table for good, and void its open rounds."),
    ),
    "Audit and analyse": (
        ("audit", "audit", "Replay a round through the rules and the dice, or check the whole store."),
        ("audit", "verify", "Check an exported round, with no server or store."),
        ("rules", "edges", "Show each bet's chance of a win and its house edge, as exact fractions."),
        ("rules", "rules", "Show a rulebook's prices, caps and switches, with all that it inherits."),
    ),
    "Play": (("play", "play", "Play at a table in the terminal, alone or with others."),),
    "Look things up": (
        ("queries", "bankroll", "Show a player's balance and lifetime totals."),
        ("queries", "statement", "List each movement of a bankroll: what it was for, and who was behind it."),
        ("queries", "rounds", "List a player's rounds, to find the one for `craps audit`."),
        ("queries", "protection", "Show a player's limits, self-exclusion and freeze."),
        ("queries", "protections", "List the players who are excluded, frozen or limited."),
        ("queries", "tables", "List the tables."),
        ("queries", "table", "Show a table's rules, seats and layout."),
        ("queries", "vault", "Show a vault's balance, liability and lifetime totals."),
        ("queries", "vault-statement", "List each movement of a vault, and each change of its labels."),
        ("queries", "table-rounds", "List a table's rounds, with all of their players' amounts together."),
        ("queries", "open-rounds", "List the rounds in play at a table."),
        ("queries", "receipt", "Show the reply that a command was given."),
        ("queries", "health", "Exit with 0 if commands can be served."),
        ("tail", "tail", "Print events as they happen, until Ctrl-C."),
    ),
    "Test controls": (
        ("verbs", "next-dice", "Choose what the next rolls at a table give."),
        ("verbs", "advance", "Move the backend's clock on, and wait for all that falls due."),
    ),
}


def _rows() -> dict[str, tuple[str, str, str]]:
    return {
        name: (f"..{folder}{module}", panel, summary)
        for folder, table in {"cli.": COMMANDS, **commands_of_features()}.items()
        for panel, rows in table.items()
        for module, name, summary in rows
    }


class _Craps(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, found, rest = super().resolve_command(ctx, args)
        return name, found and load(str(name)), rest


def load(name: str) -> Any:
    from .command import Command, Group

    module, _, summary = _rows()[name]
    found = getattr(import_module(module, __name__), name.replace("-", "_"))
    command = found if isinstance(found, Command | Group) else Command(found)
    command.name, command.help = name, command.help or summary
    return command


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"craps {version('craps-backend')}")
        raise typer.Exit


def _craps(
    _: bool = typer.Option(False, "--version", help="Print the version.", callback=_show_version),
) -> None:
    """An event-sourced craps service, driven over NATS. Start with `craps demo` or `craps serve`."""


def build() -> Any:
    """Its commands are stand-ins, which are all that the help needs."""
    app = typer.Typer(name="craps", cls=_Craps, callback=_craps, no_args_is_help=True, add_completion=False)
    group: Any = typer.main.get_command(app)
    for name, (_, panel, summary) in _rows().items():
        group.commands[name] = TyperCommand(name, help=summary, rich_help_panel=panel)
    return group


def main(args: Sequence[str] | None = None) -> None:
    with safe_streams():
        build().main(args, "craps")
