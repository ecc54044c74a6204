"""An outside wallet's transfers: each debit has its bet or its rollback, and each payout its credit.

The sums are its own, so a mistake in the WalletHouse is not repeated here.
"""

from collections.abc import Callable, Sequence
from typing import Final

from ....domain import events as ev
from ....domain.account.state import Account
from ....domain.events import Cause, Event, TableEvent
from ...audit.copies import Found
from ...audit.store_replay import GAINS, TransferCheck


class WalletCheck:
    """It holds only the transfers that are not settled."""

    def __init__(self, found: Found) -> None:
        self._found = found
        self._intents: dict[str, ev.DebitRequested] = {}
        self._due: dict[str, ev.CreditDue | ev.RollbackDue] = {}
        self._taken: ev.DebitTaken | None = None  # Its command's events come next.
        self._owed: dict[str, tuple[int, TableEvent]] = {}  # What the last step paid each player.
        self.compared = 0

    def resume(self, account: Account) -> None:
        """For a replay that starts in mid-history: take up what this account has not settled."""
        self._intents |= {intent.ref: intent for intent in account.wallet.intents}
        self._due |= {due.ref: due for due in account.wallet.due}

    def step(self, step: Sequence[TableEvent]) -> None:
        """One command at a table, or one act of the house."""
        self._miss_credits()
        taken, self._taken = self._taken, None
        costs: dict[str, int] = {}
        for event in step:
            player = getattr(event, "player", None) or ""
            gain = GAINS[type(event)](event) if player and type(event) in GAINS else 0
            if gain > 0:
                self._owed[player] = self._owed.get(player, (0,))[0] + gain, event
            elif gain < 0:
                costs[player] = costs.get(player, 0) - gain
        if taken and (taken.table, taken.cause) == (step[0].table, step[0].cause):
            if (cost := costs.pop(taken.player, 0)) != taken.amount:
                self._found(taken, f"debit {taken.ref} took {taken.amount}, and its command costs {cost}")
        elif taken:
            self._miss_bet(taken)
        for player, cost in costs.items():
            self._found(step[0], f"it takes {cost} from {player}, with no debit")

    def see(self, event: Event) -> None:
        """An event of a wallet."""
        self.compared += 1
        match event:
            case ev.DebitRequested():
                self._check_new(event)
                self._intents[event.ref] = event
            case ev.DebitTaken():
                self._end_intent(event)
                if self._taken:
                    self._miss_bet(self._taken)
                self._taken = event
            case ev.DebitRefused() | ev.TransferWrittenOff(verb="debit"):
                self._end_intent(event)
            case ev.RollbackDue():
                self._end_intent(event)
                self._due[event.ref] = event
            case ev.CreditDue():
                self._credit(event)
            case ev.TransferAccepted() | ev.RollbackRefused() | ev.TransferWrittenOff():
                self._end_due(event)

    def finish(self) -> None:
        self._miss_credits()
        if self._taken:
            self._miss_bet(self._taken)

    def notes(self) -> list[str]:
        if not (self._intents or self._due):
            return []
        waiting = f"{len(self._intents)} debits and {len(self._due)} credits or rollbacks"
        return [f"{waiting} are not settled with the wallet: `craps wallet pending` lists them"]

    def _check_new(self, event: ev.DebitRequested | ev.CreditDue) -> None:
        if event.ref in self._intents or event.ref in self._due:
            self._found(event, f"the ref {event.ref} is already in use")

    def _end_intent(self, event: ev.TransferEvent) -> None:
        intent, name = self._intents.pop(event.ref, None), type(event).__name__
        if intent is None or intent.player != event.player:
            self._found(event, f"{name} ends debit {event.ref}, which was not requested or has ended")
            return
        for field in ("amount", "table", "wallet_round"):
            if (has := getattr(event, field, None)) not in (None, "", asked := getattr(intent, field)):
                self._found(event, f"{name} has {field} {has}, and debit {event.ref} has {asked}")
        if type(event) is ev.DebitTaken and _command(event.cause) != _command(intent.cause):
            self._found(event, f"debit {event.ref} was requested for another command")

    def _end_due(self, event: ev.TransferEvent) -> None:
        due, name = self._due.pop(event.ref, None), type(event).__name__
        if due is None or due.player != event.player:
            self._found(event, f"{name} ends {event.ref}, which was not due")
        elif type(event) is ev.RollbackRefused and getattr(due, "wallet_balance", 0) is not None:
            self._found(event, f"{name} ends {event.ref}, which is money that the wallet must be given")

    def _credit(self, event: ev.CreditDue) -> None:
        self._check_new(event)
        self._due[event.ref] = event
        owed, source = self._owed.pop(event.player, (0, None))
        if event.amount != owed or (source and source.table != event.table):
            paid = f"table {source.table} paid {owed}" if source else "no table paid anything"
            self._found(event, f"credit {event.ref} is for {event.amount} at {event.table}, and {paid}")

    def _miss_bet(self, taken: ev.DebitTaken) -> None:
        self._found(taken, f"debit {taken.ref} of {taken.amount} has neither its bet nor a rollback")

    def _miss_credits(self) -> None:
        while self._owed:
            player, (amount, source) = self._owed.popitem()
            self._found(source, f"it pays {amount} to {player}, with no credit")


def _command(cause: Cause | None) -> tuple[str, str] | None:
    return (cause.subject, cause.id) if cause else None


TRANSFER_CHECK: Final[Callable[[Found], TransferCheck]] = WalletCheck
