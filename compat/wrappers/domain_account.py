"""craps.domain.account, as released."""

from collections.abc import Iterable

from ...domain import postings
from ...domain.account.decider import LOOSENING_SECONDS
from ...domain.account.limits import PERIODS, Limit
from ...domain.account.limits import Totals as Tally
from ...domain.account.state import Account, evolve, unknown_player
from ...domain.catalog import BY_BODY
from ...domain.clock import Time
from ...domain.commands import Command
from ...domain.decider import ACCOUNT, Context
from ...domain.events import AccountEvent, BankrollChanged, Cause, TableEvent

__all__ = [
    "LOOSENING_SECONDS",
    "PERIODS",
    "Account",
    "Limit",
    "Tally",
    "bankroll_changed",
    "decide",
    "evolve",
    "movements",
    "unknown_player",
]


def decide(account: Account, command: Command, now: Time, cause: Cause | None) -> list[AccountEvent]:
    if BY_BODY[type(command)].role != "cashier":
        raise TypeError(f"{type(command).__name__} is not a cashier's command")
    return ACCOUNT.decide(command, account, Context(now, cause))


def movements(events: Iterable[TableEvent]) -> dict[str, tuple[int, int]]:
    return {player: (moved.change, moved.round) for player, moved in postings.movements(events).items()}


def bankroll_changed(account: Account, change: int, round: int, last: TableEvent) -> BankrollChanged:
    return postings.bankroll_changed(account, postings.Movement(change, round), last)
