"""An account's dealings with an outside wallet: the debits that it has asked for, and what it owes."""

from collections.abc import Iterable
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from .. import events as ev
from ..events import Cause, CreditDue, DebitRequested, RollbackDue, TransferFailed

Transfer = CreditDue | RollbackDue
NOTHING_TAKEN: Final = ("unknown_debit", "unknown_player")  # The refusals that can settle a rollback.
_UNKNOWN_BET: Final = 0  # A debit of format 2 does not say which bets it paid for.


class Stake(Struct, frozen=True, array_like=True, gc=False):
    """A debit's part in a bet that is still on a layout."""

    table: str
    bet_id: int
    ref: str
    epoch: str  # The store's, when the debit was made.
    credits: int = 0  # How many have named this debit.


class Wallet(Struct, frozen=True, omit_defaults=True, gc=False):
    """The process manager's state. It is part of the Account, so that one version check guards both."""

    last_word: int = 0  # The balance in the wallet's last answer.
    intents: tuple[DebitRequested, ...] = ()  # Asked for, and not yet taken, refused or rolled back.
    due: tuple[Transfer, ...] = ()  # Credits and rollbacks that are not settled, oldest first.
    rounds: tuple[tuple[str, str], ...] = ()  # The open wallet round at each table.
    stakes: tuple[Stake, ...] = ()
    failure: TransferFailed | None = None  # The last, until a transfer is settled.
    failures: int = 0

    @property
    def owed(self) -> int:
        """A rollback counts only if its debit is known to have been taken."""
        known = (due for due in self.due if isinstance(due, CreditDue) or due.wallet_balance is not None)
        return sum(due.amount for due in known)

    def pending(self, ref: str) -> DebitRequested | Transfer | None:
        for transfer in self.intents + self.due:
            if transfer.ref == ref:
                return transfer
        return None

    def debits_of(self, table: str, bets: Iterable[int]) -> dict[str, int]:
        """The debits that paid for these bets, in the bets' order, with how many credits have named each."""
        stakes: dict[int, list[Stake]] = {}
        for stake in self.stakes:
            if stake.table == table:
                stakes.setdefault(stake.bet_id, []).append(stake)
        unknown = stakes.get(_UNKNOWN_BET, ())
        return {stake.ref: stake.credits for bet in bets for stake in stakes.get(bet, unknown)}

    def intent_of(self, cause: Cause) -> DebitRequested | None:
        for intent in self.intents:
            if intent.cause and (intent.cause.subject, intent.cause.id) == (cause.subject, cause.id):
                return intent
        return None

    def open_round(self, table: str) -> str | None:
        return dict(self.rounds).get(table)

    def awaited_round(self, table: str) -> str | None:
        """The wallet round of a debit that is on its way. It cannot close before that debit has ended."""
        for intent in self.intents:
            if intent.table == table:
                return intent.wallet_round
        return None


def verb_of(transfer: DebitRequested | Transfer) -> ev.TransferVerb:
    if isinstance(transfer, DebitRequested):
        return "debit"
    return "credit" if isinstance(transfer, CreditDue) else "rollback"


def settles(due: Transfer, refusal: str) -> bool:
    """Whether a refusal ends this transfer. A debit that the wallet said it took must still be given back."""
    return isinstance(due, RollbackDue) and due.wallet_balance is None and refusal in NOTHING_TAKEN


def evolve(wallet: Wallet, event: ev.AccountEvent) -> Wallet:
    match event:
        case ev.DebitRequested():
            return replace(wallet, intents=(*wallet.intents, event))
        case ev.DebitTaken():
            return _debit_taken(wallet, event)
        case ev.CreditDue():
            return _credit_due(wallet, event)
        case ev.TransferAccepted():
            return _settled(wallet, event.ref, event.wallet_balance)
        case ev.RollbackRefused() | ev.TransferWrittenOff() | ev.DebitRefused():
            return _settled(wallet, event.ref, wallet.last_word)
        case ev.RollbackDue():
            if isinstance(intent := wallet.pending(event.ref), DebitRequested):  # Format 2 left it out.
                event = replace(event, wallet_round=intent.wallet_round)
            word = wallet.last_word if event.wallet_balance is None else event.wallet_balance
            intents = _other_intents(wallet, event.ref)
            return replace(wallet, last_word=word, intents=intents, due=(*wallet.due, event))
        case ev.TransferFailed():
            return replace(wallet, failure=event, failures=wallet.failures + 1)
        case ev.AccountOpened():
            return replace(wallet, last_word=event.wallet_balance)
    raise TypeError(f"{type(event).__name__} is no event of an account")


def _debit_taken(wallet: Wallet, event: ev.DebitTaken) -> Wallet:
    stakes, intent = wallet.stakes, wallet.pending(event.ref)
    if isinstance(intent, DebitRequested) and intent.reason == "bet":
        bets = event.bet_ids or (_UNKNOWN_BET,)
        stakes += tuple([Stake(event.table, bet, event.ref, intent.epoch) for bet in bets])
    rounds = (*_elsewhere(wallet, event.table), (event.table, event.wallet_round))
    return Wallet(event.wallet_balance, _other_intents(wallet, event.ref), wallet.due, rounds, stakes)


def _credit_due(wallet: Wallet, event: CreditDue) -> Wallet:
    named = set(event.debits)
    stakes = [
        replace(stake, credits=stake.credits + 1) if stake.ref in named else stake
        for stake in wallet.stakes
        if stake.table != event.table or not (event.closes or stake.bet_id in event.ended_bets)
    ]
    rounds = _elsewhere(wallet, event.table) if event.closes else wallet.rounds
    return replace(wallet, due=(*wallet.due, event), rounds=rounds, stakes=tuple(stakes))


def _settled(wallet: Wallet, ref: str, last_word: int) -> Wallet:
    """The wallet is answering again, or staff have stepped in, so the failure is forgotten too."""
    due = tuple([due for due in wallet.due if due.ref != ref])
    return Wallet(last_word, _other_intents(wallet, ref), due, wallet.rounds, wallet.stakes)


def _other_intents(wallet: Wallet, ref: str) -> tuple[DebitRequested, ...]:
    return tuple(intent for intent in wallet.intents if intent.ref != ref)


def _elsewhere(wallet: Wallet, table: str) -> tuple[tuple[str, str], ...]:
    return tuple(entry for entry in wallet.rounds if entry[0] != table)
