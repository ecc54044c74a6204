"""`craps wallet`: what an outside wallet has not settled, and whether it keeps its side of the contract."""

from typing import Annotated

from ...cli.command import Argument, Flag, Group, Json, Player
from ...cli.output import fail, print_json, printable, say
from ...cli.remote import Craps, Reason, Send, Show
from ...messages.wallet import UnknownOutcomeError
from .conformance import WrongAnswerError, balance_of, check_wallet


async def pending(craps: Craps, show: Show) -> None:
    """List the debits, credits and rollbacks that the wallet has not settled, oldest first."""
    await show(
        craps.wallet_pending(),
        "since player verb amount table ref last_error",
        lambda one: (one.since, one.player, one.verb, one.amount, one.table, one.ref, one.last_error),
    )


async def write_off(
    craps: Craps,
    send: Send,
    player: Player,
    ref: Annotated[str, Argument("From `craps wallet pending`.")],
    reason: Reason,
) -> None:
    """End a credit or rollback that the wallet will not take, so that the player can bet again.

    No money moves: what the player is owed is then yours to pay them.
    """
    await send(craps.cashier(player).write_off, ref, reason)


async def check(
    craps: Craps,
    player: Annotated[str, Argument("A test player, whom nothing else is using just now.")],
    amount: Annotated[int, Flag("Of each debit.", min=1)] = 1,
    json: Json = False,
) -> None:
    """Put your wallet through repeats and early rollbacks, and say what it gets wrong. It needs no backend.

    It moves the player's cash. A wallet that passes is left with the balance that it had.
    """
    try:
        cash = await balance_of(craps.ask_wallet, player)
    except (UnknownOutcomeError, WrongAnswerError) as error:
        fail(f"the wallet does not give the balance of {player}: {error}")
    if cash < amount:
        fail(f"{player} has {cash:,} in the wallet, and the checks need {amount:,}", 2)
    results = []
    async for result in check_wallet(craps.ask_wallet, player, amount):
        results.append(result)
        if result.problem and not json:
            say(printable(f"FAILED  {result.check}: {result.problem}"), "red")
        elif not json:
            say(f"ok      {result.check}")
    if json:
        print_json(results)
    if wrong := sum(result.problem is not None for result in results):
        fail(f"the wallet failed {wrong} of {len(results)} checks")


wallet = Group({"pending": pending, "write-off": write_off, "check": check})
