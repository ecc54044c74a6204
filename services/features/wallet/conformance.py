"""`craps wallet check`: testing an adopter's wallet with repeats and requests out of order."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from secrets import token_hex
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from ....domain.account.wallet import NOTHING_TAKEN
from ...messages.wallet import AskWallet, Balance, Credit, Debit, DebitedBet, Rollback, UnknownOutcomeError

TABLE: Final = "wallet-check"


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


def _debit_and_credit(amount: int, _: int) -> Iterator[_Step]:
    yield _Step("a debit", debit := _debit(amount), -amount)
    yield _Step("a credit", _credit(amount, debit), 0)


def _repeats(amount: int, _: int) -> Iterator[_Step]:
    yield _Step("a debit", debit := _debit(amount), -amount)
    yield _Step("a repeated debit", debit, -amount)
    yield _Step("a credit", credit := _credit(amount, debit), 0)
    yield _Step("a repeated credit", credit, 0)
    yield _Step("a debit that is repeated after its round has closed", debit, 0)


def _repeats_at_once(amount: int, _: int) -> Iterator[_Step]:
    yield _Step("a debit in 8 copies at once", debit := _debit(amount), -amount, copies=8)
    yield _Step("a credit in 8 copies at once", _credit(amount, debit), 0, copies=8)


def _rolled_back(amount: int, _: int) -> Iterator[_Step]:
    yield _Step("a debit", debit := _debit(amount), -amount)
    yield _Step("a rollback", _rollback(debit), 0)
    yield _Step("a repeated rollback", _rollback(debit), 0)
    yield _Step("a debit that is repeated after its rollback", debit, 0, may_refuse=None)


def _rollback_first(amount: int, _: int) -> Iterator[_Step]:
    debit = _debit(amount)
    yield _Step("a rollback before its debit", _rollback(debit), 0, may_refuse=NOTHING_TAKEN)
    yield _Step("a debit after its rollback", debit, 0, may_accept=False, may_refuse=None)


def _too_little(_: int, cash: int) -> Iterator[_Step]:
    debit, code = _debit(cash + 1), ("insufficient_funds",)
    yield _Step("a debit of more than the balance", debit, 0, may_accept=False, may_refuse=code)
    yield _Step("the rollback of a refused debit", _rollback(debit), 0, may_refuse=NOTHING_TAKEN)


def _refusal_is_final(amount: int, cash: int) -> Iterator[_Step]:
    yield _Step("a debit", first := _debit(amount), -amount)
    large, second = _debit(cash + 1, first.wallet_round), _debit(1, first.wallet_round)
    refused = _Step("a debit of more than the balance", large, -amount, may_accept=False, may_refuse=None)
    yield refused
    yield _Step("a credit", _credit(amount + 1, first, closes=False), 1)
    yield replace(refused, what="a refused debit that is repeated when the cash is there", change=1)
    yield _Step("a second debit in one wallet round", second, 0)
    yield _Step("a credit of 0", _credit(0, second), 0)


def _bet_that_stays(amount: int, _: int) -> Iterator[_Step]:
    yield _Step("a debit", debit := _debit(amount), -amount)
    yield _Step("a credit", _credit(amount, debit, closes=False), 0)
    yield _Step("a second credit for one debit", _credit(0, debit), 0)


def _stranger(amount: int, _: int) -> Iterator[_Step]:
    what = "a rollback for a player who does not exist"
    yield _Step(what, _rollback(_debit(amount)), 0, may_refuse=NOTHING_TAKEN, player=f"{TABLE}-nobody")


def _correction(amount: int, _: int) -> Iterator[_Step]:
    credit = Credit(token_hex(16), amount, TABLE, token_hex(16), "correction", closes=True)
    yield _Step("a credit with no debit, which staff would have to write off,", credit, amount)
    yield _Step("a debit with no bet", debit := replace(_debit(amount), reason="correction", bets=()), 0)
    yield _Step("a credit of 0 that only closes a round", replace(_credit(0, debit), debits=()), 0)


# Each is given the amount of a debit, and the player's cash.
CHECKS: Final = {
    "a debit takes the cash, and a credit adds it": _debit_and_credit,
    "a repeated ref does nothing more": _repeats,
    "nor do copies that arrive together": _repeats_at_once,
    "a rollback gives a debit back, once": _rolled_back,
    "a rollback before its debit stops that debit": _rollback_first,
    "too little cash is insufficient_funds": _too_little,
    "a refusal is final, and a credit may be 0": _refusal_is_final,
    "a bet that stays is settled more than once": _bet_that_stays,
    "a rollback for an unknown player is settled": _stranger,
    "a correction needs no bet": _correction,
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
    for name, steps in CHECKS.items():
        try:
            cash, sent = await balance_of(ask, player), set[object]()
            for step in steps(amount, cash):
                await _take(step, ask, player, cash, is_repeat=step.request in sent)
                sent.add(step.request)
        except (WrongAnswerError, UnknownOutcomeError) as error:
            yield CheckResult(name, str(error))
        else:
            yield CheckResult(name, None)
