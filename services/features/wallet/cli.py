"""`craps wallet`: whether an outside wallet keeps its side of the contract, and what it has not settled."""

import asyncio
from collections.abc import AsyncIterator
from secrets import token_hex
from typing import Annotated, Final

from msgspec import Struct
from msgspec.structs import replace

from ....domain.account.wallet import NOTHING_TAKEN
from ...cli.command import Argument, Flag, Group, Json, Player
from ...cli.output import fail, print_json, printable, say
from ...cli.remote import Craps, Reason, Send, Show
from ...messages.wallet import AskWallet, Balance, Credit, Debit, DebitedBet, Rollback, UnknownOutcomeError

TABLE: Final = "wallet-check"
_NOBODY: Final = f"{TABLE}-nobody"


class CheckResult(Struct, frozen=True):
    check: str
    problem: str | None


class WrongAnswerError(Exception):
    """The wallet broke the contract."""


class _Step(Struct, frozen=True):
    """A request, and by how much the balance must then differ from what it was before the check."""

    what: str
    request: Debit | Credit | Rollback
    change: int
    may_accept: bool = True
    may_refuse: tuple[str, ...] | None = ()  # With these codes. None is with any.
    copies: int = 1
    player: str | None = None


def _debit(amount: int, wallet_round: str = "") -> Debit:
    bets = (DebitedBet("field", None, amount),)
    return Debit(token_hex(16), amount, TABLE, wallet_round or token_hex(16), "bet", bets, token_hex(16))


def _credit(amount: int, debit: Debit, *, closes: bool = True) -> Credit:
    return Credit(token_hex(16), amount, TABLE, debit.wallet_round, "payout", closes, (debit.ref,))


def _rollback(debit: Debit) -> Rollback:
    return Rollback(debit.ref, debit.amount, TABLE, debit.wallet_round)


def _checks(amount: int, cash: int) -> dict[str, list[_Step]]:
    """With new refs, for debits of `amount` from a player who has `cash`."""
    debit, too_large = _debit(amount), _debit(cash + 1)
    take, pay = _Step("a debit", debit, -amount), _Step("a credit", _credit(amount, debit), 0)
    refused = _Step("a debit of more than the balance", too_large, 0, may_accept=False, may_refuse=None)
    in_round = replace(refused, request=_debit(cash + 1, debit.wallet_round), change=-amount)
    second, rollback = _debit(1, debit.wallet_round), _rollback(debit)
    correction = Credit(token_hex(16), amount, TABLE, token_hex(16), "correction", closes=True)
    return {
        "a debit takes the cash, and a credit adds it": [take, pay],
        "a repeated ref does nothing more": [
            take,
            replace(take, what="a repeated debit"),
            pay,
            replace(pay, what="a repeated credit"),
            _Step("a debit that is repeated after its round has closed", debit, 0),
        ],
        "nor do copies that arrive together": [
            replace(take, what="a debit in 8 copies at once", copies=8),
            replace(pay, what="a credit in 8 copies at once", copies=8),
        ],
        "a rollback gives a debit back, once": [
            take,
            _Step("a rollback", rollback, 0),
            _Step("a repeated rollback", rollback, 0),
            _Step("a debit that is repeated after its rollback", debit, 0, may_refuse=None),
        ],
        "a rollback before its debit stops that debit": [
            _Step("a rollback before its debit", rollback, 0, may_refuse=NOTHING_TAKEN),
            _Step("a debit after its rollback", debit, 0, may_accept=False, may_refuse=None),
        ],
        "too little cash is insufficient_funds": [
            replace(refused, may_refuse=("insufficient_funds",)),
            _Step("the rollback of a refused debit", _rollback(too_large), 0, may_refuse=NOTHING_TAKEN),
        ],
        "a refusal is final, and a credit may be 0": [
            take,
            in_round,
            _Step("a credit", _credit(amount + 1, debit, closes=False), 1),
            replace(in_round, what="a refused debit that is repeated when the cash is there", change=1),
            _Step("a second debit in one wallet round", second, 0),
            _Step("a credit of 0", _credit(0, second), 0),
        ],
        "a bet that stays is settled more than once": [
            take,
            _Step("a credit", _credit(amount, debit, closes=False), 0),
            _Step("a second credit for one debit", _credit(0, debit), 0),
        ],
        "a rollback for an unknown player is settled": [
            _Step("a rollback for a stranger", rollback, 0, may_refuse=NOTHING_TAKEN, player=_NOBODY),
        ],
        "a correction needs no bet": [
            _Step("a credit with no debit, which staff would have to write off,", correction, amount),
            _Step("a debit with no bet", replace(debit, reason="correction", bets=()), 0),
            _Step("a credit of 0 that only closes a round", replace(_credit(0, debit), debits=()), 0),
        ],
    }


async def balance_of(ask: AskWallet, player: str) -> int:
    answer = await ask(player, Balance())
    if answer.error or answer.balance is None:
        raise WrongAnswerError(f"`balance` was refused with {answer.error and answer.error.code}")
    return answer.balance


async def _take(step: _Step, ask: AskWallet, player: str, cash: int, *, is_repeat: bool) -> None:
    """A repeat may be given its first answer, with the balance of that time."""
    answers = await asyncio.gather(*(ask(step.player or player, step.request) for _ in range(step.copies)))
    for answer in answers:
        if answer.error is None and not step.may_accept:
            raise WrongAnswerError(f"{step.what} was accepted, and must be refused")
        if answer.error and step.may_refuse is not None and answer.error.code not in step.may_refuse:
            instead = f", not {' or '.join(step.may_refuse)}" if step.may_refuse else ""
            raise WrongAnswerError(f"{step.what} was refused with {answer.error.code}{instead}")
    if (left := await balance_of(ask, player)) != cash + step.change:
        raise WrongAnswerError(f"after {step.what} the balance is off by {left - cash - step.change:+,}")
    if not (is_repeat or step.player or step.copies > 1) and (told := answers[0].balance) not in (None, left):
        raise WrongAnswerError(f"{step.what} left {left:,}, and its answer said {told:,}")


async def check_wallet(ask: AskWallet, player: str, amount: int) -> AsyncIterator[CheckResult]:
    """Moves one player's cash, who needs `amount`. A wallet that passes is left with the balance it had."""
    for name in _checks(amount, 0):
        try:
            cash, sent = await balance_of(ask, player), set[object]()
            for step in _checks(amount, cash)[name]:  # A check that failed may have moved the cash.
                await _take(step, ask, player, cash, is_repeat=step.request in sent)
                sent.add(step.request)
        except (WrongAnswerError, UnknownOutcomeError) as error:
            yield CheckResult(name, str(error))
        else:
            yield CheckResult(name, None)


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
