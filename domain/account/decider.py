"""The Account's decisions: one function for each of the cashier's commands."""

from typing import Final

from .. import commands as cmd
from .. import events as ev
from ..clock import Time, later, parse_time
from ..context import Context
from ..errors import Refusal
from ..events import AccountEvent, Cause
from .state import Account, unknown_player
from .wallet import verb_of

LOOSENING_SECONDS: Final = 24 * 3600


def stamp(account: Account, context: Context) -> tuple[int, Time, Cause | None, str]:
    """The fields that the account's next event starts with."""
    return account.version + 1, context.now, context.cause, account.player


def deposit(command: cmd.Deposit, account: Account, context: Context) -> list[AccountEvent]:
    account.check_not_barred(context.wall or context.now)
    account.check_limits("deposit", command.amount, context.now, context.wall)
    balance = account.balance + command.amount
    if balance > cmd.MAX_AMOUNT:
        message = f"a deposit may not take a balance above {cmd.MAX_AMOUNT}"
        raise Refusal("above_maximum", message, limit=cmd.MAX_AMOUNT, balance=account.balance)
    return [ev.Deposited(*stamp(account, context), amount=command.amount, balance=balance)]


def withdraw(command: cmd.Withdraw, account: Account, context: Context) -> list[AccountEvent]:
    if not account.opened:
        raise unknown_player(account.player)
    account.check_not_frozen()
    amount = command.amount or account.balance
    account.check_can_pay(amount, "this withdrawal is")
    if not amount:
        return []
    return [ev.Withdrawn(*stamp(account, context), amount=amount, balance=account.balance - amount)]


def set_limit(command: cmd.SetPlayerLimit, account: Account, context: Context) -> list[AccountEvent]:
    kind, period, wanted = command.kind, command.period, command.amount
    old = account.limit(kind, period)
    if wanted == old.amount:
        return []
    holds = old.at(context.now)
    looser = holds is not None and (wanted is None or wanted > holds)
    starts = later(context.now, LOOSENING_SECONDS) if looser else context.now
    return [ev.PlayerLimitSet(*stamp(account, context), kind, period, amount=wanted, effective_at=starts)]


def exclude(command: cmd.Exclude, account: Account, context: Context) -> list[AccountEvent]:
    until = parse_time(command.until)
    if until <= (context.wall or context.now):
        raise Refusal("bad_request", f"`until` must be in the future, and {until} is not")
    if until < account.excluded_until:
        message = f"the exclusion until {account.excluded_until} cannot be shortened"
        raise Refusal("self_excluded", message, until=account.excluded_until)
    return [] if until == account.excluded_until else [ev.SelfExcluded(*stamp(account, context), until=until)]


def freeze(command: cmd.Freeze, account: Account, context: Context) -> list[AccountEvent]:
    return [] if account.frozen else [ev.AccountFrozen(*stamp(account, context), reason=command.reason)]


def unfreeze(_: cmd.Unfreeze, account: Account, context: Context) -> list[AccountEvent]:
    return [ev.AccountUnfrozen(*stamp(account, context))] if account.frozen else []


def write_off(command: cmd.WriteOff, account: Account, context: Context) -> list[AccountEvent]:
    transfer = account.wallet.pending(command.ref)
    if transfer is None:
        raise Refusal("unknown_transfer", f"{account.player} has no unsettled transfer with this ref")
    what = transfer.ref, verb_of(transfer), transfer.amount, transfer.table
    return [ev.TransferWrittenOff(*stamp(account, context), *what, command.reason)]
