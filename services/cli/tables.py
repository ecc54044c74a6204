"""The operator's commands."""

from enum import StrEnum
from typing import Annotated, Any

import typer

from ...domain.commands import RuleChanges
from .common import fail, whole
from .remote import OPERATE, Amount, Client, Player, Reason, Result, Table, Yes, changing, confirm, number

Round = Annotated[int, number("ROUND", "The round's number at this table.")]
Refund = Annotated[bool, typer.Option(help="Return the open bets, or forfeit them.")]


class DiceSource(StrEnum):
    FAIR = "fair"
    DEALER = "dealer"


def _rule(help: str, **more: Any) -> Any:
    return typer.Option(help=help, rich_help_panel="Changes to the rulebook", show_default=False, **more)


def _number_rule(help: str) -> Any:
    return _rule(help, parser=whole(), metavar="N")


def _labels(given: list[str]) -> dict[str, str]:
    for label in given:
        if "=" not in label:
            fail(f"--label takes NAME=TEXT, and not {label!r}", 2)
    return {name: text for name, _, text in (label.partition("=") for label in given)}


async def open(
    craps: Client,
    table: Table,
    rulebook: Annotated[
        str,
        typer.Argument(metavar="RULEBOOK", help="vault, italian, american, crapless, or one of your own."),
    ],
    vault: Annotated[int, number("AMOUNT", "What the vault starts with.")],
    min_bet: Annotated[
        int, typer.Option(parser=whole(), metavar="N", help="The least amount that may be placed.")
    ] = 1,
    max_bet: Annotated[
        int, typer.Option(parser=whole(), metavar="N", help="The most that one bet may hold.")
    ] = 10_000,
    dice_source: Annotated[DiceSource, typer.Option(help="Who throws the dice.")] = DiceSource.FAIR,
    label: Annotated[list[str] | None, typer.Option(metavar="NAME=TEXT", help="May be repeated.")] = None,
    idle_seconds: Annotated[int | None, _number_rule("How long a layout may be left idle.")] = None,
    betting_seconds: Annotated[int | None, _number_rule("How long the shooter has to wait.")] = None,
    cover_bets: Annotated[bool | None, _rule("Refuse bets that the vault could not pay.")] = None,
    take_down: Annotated[bool | None, _rule("Let players take bets down.")] = None,
    odds_multiple: Annotated[int | None, _number_rule("Odds, as a multiple of the flat bet.")] = None,
    **options: Any,
) -> Result:
    """Open a table, and fund its vault."""
    rules = RuleChanges(idle_seconds, betting_seconds, cover_bets, take_down, odds_multiple)
    return await craps.operator(table).open(
        rulebook,
        vault,
        min_bet=min_bet,
        max_bet=max_bet,
        dice_source=dice_source.value,
        rules=None if rules == RuleChanges() else rules,
        labels=_labels(label or []),
        **options,
    )


async def fund(craps: Client, table: Table, amount: Amount, **options: Any) -> Result:
    """Put money into a vault."""
    return await craps.operator(table).fund(amount, **options)


async def skim(craps: Client, table: Table, amount: Amount, **options: Any) -> Result:
    """Take money out of a vault, down to its liability."""
    return await craps.operator(table).skim(amount, **options)


async def limits(
    craps: Client,
    table: Table,
    min_bet: Annotated[int, number("MIN", "The least amount that may be placed.")],
    max_bet: Annotated[int, number("MAX", "The most that one bet may hold.")],
    **options: Any,
) -> Result:
    """Set a table's limits, for bets from now on."""
    return await craps.operator(table).set_limits(min_bet, max_bet, **options)


async def pause(craps: Client, table: Table, **options: Any) -> Result:
    """Stop a table's bets, rolls and clocks."""
    return await craps.operator(table).pause(**options)


async def resume(craps: Client, table: Table, **options: Any) -> Result:
    """End a pause. Every clock starts again in full."""
    return await craps.operator(table).resume(**options)


async def void(
    craps: Client, table: Table, round: Round, reason: Reason, refund: Refund = True, **options: Any
) -> Result:
    """End an open round."""
    return await craps.operator(table).void(round, reason, refund=refund, **options)


async def adjust(
    craps: Client,
    table: Table,
    round: Round,
    player: Player,
    amount: Annotated[int, number("AMOUNT", "To the player; negative takes it back.")],
    reason: Reason,
    **options: Any,
) -> Result:
    """Correct a round, between the vault and a bankroll."""
    return await craps.operator(table).adjust(player, round, amount, reason, **options)


async def unseat(craps: Client, table: Table, player: Player, **options: Any) -> Result:
    """Remove a player from a shared table, as if they had left."""
    return await craps.operator(table).unseat(player, **options)


async def close(
    craps: Client, table: Table, refund: Refund = True, yes: Yes = False, **options: Any
) -> Result:
    """Close a table for good, and void its open rounds."""
    confirm(f"Close {table} for good?", yes)
    return await craps.operator(table).close(refund=refund, **options)


def register(app: typer.Typer) -> None:
    for command in (open, fund, skim, limits, pause, resume, void, adjust, unseat, close):
        # A negative amount looks like an option.
        settings = {"ignore_unknown_options": command is adjust}
        app.command(rich_help_panel=OPERATE, context_settings=settings)(changing(command))
