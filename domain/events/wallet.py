"""An account's dealings with an outside wallet. A store that keeps its own bankrolls has none of these."""

from typing import Annotated, Literal

from ..meanings import TableName, Why, means
from .account import AccountEvent

DebitReason = Literal["bet", "funding", "correction"]
CreditReason = Literal["payout", "refund", "correction", "skim"]
TransferVerb = Literal["debit", "credit", "rollback"]

Ref = Annotated[str, means("Names the transfer, in any store and after any restore.")]
WalletRound = Annotated[
    str, means("Lasts from a player's first stake at a table until they have none there.")
]
WalletBalance = Annotated[int, means("The balance that the wallet answered with.")]
Debits = Annotated[
    tuple[str, ...], means("The `ref` of each debit whose stake it settles. Those that it pays come first.")
]
Behind = Annotated[int, means("How many of the player's credits and rollbacks have to be accepted first.")]


class AccountOpened(AccountEvent, frozen=True):
    """The wallet knows a player whose first command needed no debit."""

    wallet_balance: WalletBalance


class TransferEvent(AccountEvent, frozen=True):
    ref: Ref


class DebitRequested(TransferEvent, frozen=True):
    """The intent to debit. It ends in exactly one of DebitTaken, DebitRefused and RollbackDue."""

    amount: Annotated[int, means("What the command costs.")]
    table: TableName
    wallet_round: WalletRound
    reason: Annotated[DebitReason, means("What the cash is for.")]
    epoch: Annotated[str, means("The store's. After a restore the debit can only be rolled back.")]
    digest: Annotated[str, means("Of the command, so that only its repeat takes this debit up.")]


class DebitTaken(TransferEvent, frozen=True):
    """The wallet gave the cash, and the command stands. Its table events come next."""

    amount: Annotated[int, means("How much came into the bankroll.")]
    table: TableName
    wallet_round: WalletRound
    balance: Annotated[int, means("The bankroll afterwards, until the table takes it.")]
    wallet_balance: WalletBalance
    bet_ids: Annotated[tuple[int, ...], means("The bets that it placed or raised.")] = ()


class DebitRefused(TransferEvent, frozen=True):
    """The wallet took nothing, and the command is refused."""

    code: Annotated[str, means("The wallet's.")]


class RollbackDue(TransferEvent, frozen=True):
    """A debit's command does not stand, so the wallet has to give back whatever it took."""

    amount: Annotated[int, means("The debit's.")]
    table: TableName
    wallet_balance: Annotated[int | None, means("After the debit; null if its outcome is unknown.")]
    behind: Behind = 0
    wallet_round: WalletRound = ""


class CreditDue(TransferEvent, frozen=True):
    """What a table paid has left the bankroll, and is owed to the wallet."""

    amount: Annotated[int, means("How much. It is 0 if it only settles lost stakes, or closes the round.")]
    table: TableName
    wallet_round: WalletRound
    reason: Annotated[CreditReason, means("Why the cash is paid.")]
    closes: Annotated[bool, means("This is the last transfer of its wallet round.")]
    balance: Annotated[int, means("The bankroll afterwards: 0.")]
    behind: Behind = 0
    debits: Debits = ()
    ended_bets: Annotated[tuple[int, ...], means("The settled bets that have left the layout.")] = ()


class TransferAccepted(TransferEvent, frozen=True):
    """The wallet has done a credit or a rollback."""

    wallet_balance: WalletBalance


class RollbackRefused(TransferEvent, frozen=True):
    """The wallet never saw the debit, so there is nothing to give back. The rollback is settled."""

    code: Annotated[str, means("The wallet's: `unknown_debit` or `unknown_player`.")]


class TransferWrittenOff(TransferEvent, frozen=True):
    """Staff ended a transfer that the wallet will not settle. It is never sent again, and no money moves."""

    verb: Annotated[TransferVerb, means("What the wallet was to be asked.")]
    amount: Annotated[int, means("The transfer's.")]
    table: TableName
    reason: Why


class TransferFailed(TransferEvent, frozen=True):
    """The wallet did not settle a transfer. It is stored only when the error is new."""

    error: Annotated[str, means("The wallet's refusal, or why there was no answer.")]
