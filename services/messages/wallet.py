"""What the backend asks of an outside wallet on `wallet.<player>.<verb>`, and what the wallet answers."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Final, get_args

import msgspec
from msgspec import Meta, Struct

from ...domain.events.wallet import CreditReason, DebitReason, Debits, Ref, WalletRound
from ...domain.meanings import Kind, Number, means
from .subjects import PREFIX

WALLET: Final = PREFIX + "wallet."

Money = Annotated[int, Meta(ge=0, description="In the currency's smallest unit.")]
TableName = Annotated[str, means("The table whose vault the money goes to or comes from.")]


class DebitedBet(Struct, frozen=True, gc=False):
    """A bet that a debit places or raises. Commission is in the debit's amount, and not in this one."""

    kind: Kind
    number: Number
    amount: Money


class Debit(Struct, frozen=True, gc=False):
    """Take the cash, or refuse. Give a repeat of the `ref` the same answer, even a refusal."""

    ref: Ref
    amount: Money
    table: TableName
    wallet_round: WalletRound
    reason: Annotated[DebitReason, means("What the cash is for.")]
    bets: Annotated[tuple[DebitedBet, ...], means("Empty unless `reason` is `bet`.")] = ()
    id: Annotated[str, means("The command's. One command can cause more than one debit.")] = ""


class Credit(Struct, frozen=True, gc=False):
    """Add the cash, once for each `ref`. The amount may be 0. If refused, it is sent again."""

    ref: Ref
    amount: Money
    table: TableName
    wallet_round: WalletRound
    reason: Annotated[CreditReason, means("Why the cash is paid.")]
    closes: Annotated[bool, means("This is the last transfer of its wallet round.")]
    debits: Debits = ()


class Rollback(Struct, frozen=True, gc=False):
    """Give back the debit with this `ref` if it was taken, and refuse it if it comes later.

    If that debit was never seen, the rollback may be refused with `unknown_debit` or `unknown_player`.
    """

    ref: Ref
    amount: Money
    table: TableName = ""
    wallet_round: WalletRound = ""


class Balance(Struct, frozen=True):
    """Say how much cash the player has."""


WalletRequest = Debit | Credit | Rollback | Balance
VERBS: Final = {kind.__name__.lower(): kind for kind in get_args(WalletRequest)}


class WalletProblem(Struct, frozen=True, omit_defaults=True):
    """Why a wallet refuses."""

    code: Annotated[str, Meta(min_length=1, max_length=200, description="`insufficient_funds`, or your own.")]
    message: Annotated[str, means("For people.")] = ""

    def describe(self) -> str:
        return f"refused with {self.code}" + (f": {self.message}" if self.message else "")


class WalletAnswer(Struct, frozen=True, omit_defaults=True, gc=False):
    """Any reply of another shape, like none at all, leaves the outcome unknown."""

    ok: Annotated[bool, means("Whether the wallet has done it, durably.")]
    balance: Annotated[
        Annotated[int, Meta(ge=-(2**62), le=2**62)] | None, means("With `ok`, the player's cash afterwards.")
    ] = None
    error: Annotated[WalletProblem | None, means("Without `ok`, the refusal.")] = None

    def __post_init__(self) -> None:
        if self.ok and (self.balance is None or self.error):
            raise ValueError('with "ok": true it needs `balance`, and no `error`')
        if not self.ok and self.error is None:
            raise ValueError('with "ok": false it needs `error`')


AskWallet = Callable[[str, WalletRequest], Awaitable[WalletAnswer]]


class UnknownOutcomeError(Exception):
    """The wallet may or may not have done what it was asked."""


def wallet_subject(player: str, request: WalletRequest) -> str:
    return f"{WALLET}{player}.{type(request).__name__.lower()}"


def read_answer(data: bytes) -> WalletAnswer:
    try:
        return msgspec.json.decode(data, type=WalletAnswer)
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        shown = data[:100].decode("ascii", "replace")
        raise UnknownOutcomeError(f"the wallet's answer is malformed ({str(error)[:150]}): {shown}") from None
