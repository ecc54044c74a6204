"""The process manager: it carries one player's transfers between the engine and the wallet.

It decides nothing and remembers nothing that matters. Every step is stored by the engine before the next is
taken, so it may die anywhere, and several may work for one player at once.
"""

from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Final

from ....domain.account.wallet import Transfer, settles
from ....domain.commands import Command
from ....domain.errors import Refusal
from ....domain.events import CreditDue, DebitRequested, TransferEvent
from ...messages.requests import Reply, Request, refuse
from ...messages.wallet import (
    Balance,
    Credit,
    Debit,
    DebitedBet,
    Rollback,
    UnknownOutcomeError,
    WalletAnswer,
    WalletRequest,
)
from .steps import CallResult, NeedsWallet, RecordResults, RecoverTransfers, resumed

MAX_PASSES: Final = 6  # A command starts again if its cost changes while its debit is on the way.
_REMEMBERED_REFS: Final = 64

AskEngine = Callable[[Request], Awaitable[Reply | NeedsWallet]]
AskWallet = Callable[[str, WalletRequest], Awaitable[WalletAnswer]]
AwaitStream = Callable[[TransferEvent], Awaitable[None]]


class ProcessManager:
    """For one caller at a time. `trouble` is why the wallet's last answer was no good, or None."""

    def __init__(self, player: str, engine: AskEngine, wallet: AskWallet, stream: AwaitStream) -> None:
        self._player, self._engine, self._wallet, self._stream = player, engine, wallet, stream
        self._results: list[CallResult] = []  # Not yet given to the engine.
        self._settled: deque[str] = deque(maxlen=_REMEMBERED_REFS)  # Only to save sending them again.
        self.trouble: str | None = None

    async def finish(self, request: Request, needs: NeedsWallet) -> Reply:
        """Ask the wallet what a command is waiting for, and run the command again with the answer."""
        for _ in range(MAX_PASSES):
            if not (await self.send(needs.due) and await self._ask_for(needs, request.body)):
                await self.record()  # First, so that `wallet_pending` shows the caller why.
                return self.unavailable()
            result = await self._engine(resumed(request, *self._take()))
            if isinstance(result, Reply):
                return result
            needs = result
        return refuse(Refusal("unavailable", "the cost of this command keeps changing: send it again"))

    async def send(self, due: Sequence[Transfer]) -> bool:
        """Send credits and rollbacks in order, and stop at the first that is not settled."""
        self.trouble = None
        for transfer in due:
            if transfer.ref not in self._settled:
                answer = await self._ask(_call_for(transfer), due[-1])  # One wait for the stream covers all.
                if answer is None:
                    return False
                if answer.error and not settles(transfer, answer.error.code):
                    self.trouble = answer.error.describe()
                    return False
                self._settled.append(transfer.ref)
        return True

    async def record(self) -> None:
        """Store what the wallet has said. If that fails, the transfers stay due and are sent again."""
        if self._results:
            await self._engine(RecordResults(self._player, self._take()).as_request())

    async def recover(self) -> None:
        """Settle what any worker left: roll back old intents, and send all that is due."""
        result = await self._engine(RecoverTransfers(self._player, self._take()).as_request())
        if isinstance(result, NeedsWallet):
            await self.send(result.due)
        else:
            self.trouble = result.message or None

    def unavailable(self) -> Reply:
        return refuse(Refusal("unavailable", f"the wallet is unavailable: {self.trouble}"))

    async def _ask_for(self, needs: NeedsWallet, command: Command) -> bool:
        if intent := needs.debit:
            return await self._ask(_debit_for(intent, command), intent) is not None
        return bool(needs.due) or await self._ask(Balance()) is not None

    async def _ask(
        self, call: WalletRequest, once_published: TransferEvent | None = None
    ) -> WalletAnswer | None:
        try:
            if once_published:
                await self._stream(once_published)
            answer = await self._wallet(self._player, call)
        except UnknownOutcomeError as error:
            self.trouble = str(error)
            self._results.append(CallResult(call, self.trouble))
            return None
        self._results.append(CallResult(call, answer))
        return answer

    def _take(self) -> tuple[CallResult, ...]:
        results, self._results = tuple(self._results), []
        return results


def _debit_for(intent: DebitRequested, command: Command) -> Debit:
    """Only a repeat of its command takes an intent up, so a repeated debit has the same bets."""
    bets = tuple([DebitedBet(bet.kind, bet.number, bet.amount) for bet in getattr(command, "bets", ())])
    return Debit(
        intent.ref, intent.amount, intent.table, intent.wallet_round, intent.reason, bets, command.id
    )


def _call_for(due: Transfer) -> Credit | Rollback:
    if isinstance(due, CreditDue):
        return Credit(due.ref, due.amount, due.table, due.wallet_round, due.reason, due.closes, due.debits)
    return Rollback(due.ref, due.amount, due.table, due.wallet_round)
