"""The process manager: it carries one player's transfers between the engine and the wallet.

It decides nothing and remembers nothing that matters. Every step is stored by the engine before the next is
taken, so it may die anywhere, and several may work for one player at once.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from typing import Final, Protocol

import structlog

from ....domain.account.wallet import Transfer, settles
from ....domain.commands import Command
from ....domain.errors import Refusal
from ....domain.events import CreditDue, DebitRequested, TransferEvent
from ...engine.engine import BROKEN
from ...messages.requests import Reply, Request, refuse
from ...messages.wallet import Balance, Credit, Debit, DebitedBet, Rollback, WalletAnswer, WalletRequest
from .handlers import CallResult, NeedsWallet, recording, resumed

MAX_PASSES: Final = 6  # A command starts again if its cost changes while its debit is on the way.
MAX_LANES: Final = 10_000
MAX_WAITING_COMMANDS: Final = 10_000
MAX_WAITING_IN_A_LANE: Final = 64
UNPUBLISHED: Final = "it is asked only for what the event stream has, and the relay or JetStream is behind"
_REMEMBERED_REFS: Final = 64

Respond = Callable[[Reply], None]

log = structlog.get_logger()


class Ports(Protocol):
    """All that a process manager waits for."""

    async def ask_engine(self, request: Request) -> Reply | NeedsWallet: ...

    async def ask_wallet(self, player: str, call: WalletRequest) -> WalletAnswer | str:
        """The answer, or why the outcome is unknown."""

    async def is_published(self, event: TransferEvent) -> bool:
        """Waits a little while for the stream to have it."""


def unavailable(trouble: str | None) -> Reply:
    return refuse(Refusal("unavailable", f"the wallet is unavailable: {trouble}"))


class ProcessManager:
    """For one caller at a time. `trouble` is why the wallet's last answer was no good, or None."""

    def __init__(self, player: str, ports: Ports) -> None:
        self._player, self._ports = player, ports
        self._results: list[CallResult] = []  # Not yet given to the engine.
        self._settled: deque[str] = deque(maxlen=_REMEMBERED_REFS)  # Only to save sending them again.
        self.trouble: str | None = None

    async def finish(self, request: Request, needs: NeedsWallet) -> Reply:
        """Ask the wallet what a command is waiting for, and run the command again with the answer."""
        for _ in range(MAX_PASSES):
            await self.send(needs.due)
            if needs.debit and not self.trouble:
                await self._ask(_debit_for(needs.debit, request.body), needs.debit)
            elif not needs.due:
                await self._ask(Balance())
            if self.trouble:
                await self.record()  # First, so that `wallet_pending` shows the caller why.
                return unavailable(self.trouble)
            result = await self._ports.ask_engine(resumed(request, *self._take()))
            if isinstance(result, Reply):
                return result
            needs = result
        return refuse(Refusal("unavailable", "the cost of this command keeps changing: send it again"))

    async def send(self, due: Sequence[Transfer]) -> None:
        """Send credits and rollbacks in order, and stop at the first that is not settled."""
        self.trouble = None
        for transfer in due:
            if transfer.ref not in self._settled:
                answer = await self._ask(_call_for(transfer), due[-1])  # One wait for the stream covers all.
                if answer and answer.error and not settles(transfer, answer.error.code):
                    self.trouble = answer.error.describe()
                if self.trouble:
                    return
                self._settled.append(transfer.ref)

    async def record(self) -> None:
        """Store what the wallet has said. If that fails, the transfers stay due and are sent again."""
        if self._results:
            await self._ports.ask_engine(recording(self._player, *self._take()))

    async def recover(self) -> None:
        """Settle what any worker left: roll back old intents, and send all that is due."""
        result = await self._ports.ask_engine(recording(self._player, *self._take(), recover=True))
        if isinstance(result, NeedsWallet):
            await self.send(result.due)
        else:
            self.trouble = result.message or None

    async def _ask(
        self, call: WalletRequest, once_published: TransferEvent | None = None
    ) -> WalletAnswer | None:
        may_ask = once_published is None or await self._ports.is_published(once_published)
        said = await self._ports.ask_wallet(self._player, call) if may_ask else UNPUBLISHED
        self._results.append((call, said))
        if isinstance(said, str):
            self.trouble = said
            return None
        return said

    def _take(self) -> list[CallResult]:
        results, self._results = self._results, []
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


class _Lane(ProcessManager):
    """A process manager with what is waiting for it. Its task says whether all went well."""

    task: asyncio.Task[bool]

    def __init__(self, player: str, ports: Ports) -> None:
        super().__init__(player, ports)
        self.commands: deque[tuple[Request, NeedsWallet, Respond]] = deque()
        self.due: tuple[Transfer, ...] = ()
        self.must_recover = False


class Lanes:
    """One for each player with wallet work, so that a slow answer holds up nobody else.

    Only a fast path: whatever is dropped here is still in the store, where the sweeper finds it.
    """

    def __init__(self, ports: Ports) -> None:
        self._ports = ports
        self._lanes: dict[str, _Lane] = {}
        self.waiting = 0

    def finish(self, request: Request, respond: Respond, needs: NeedsWallet) -> None:
        lane = self._lane(needs.player) if self.waiting < MAX_WAITING_COMMANDS else None
        if lane is None or len(lane.commands) >= MAX_WAITING_IN_A_LANE:
            respond(refuse(Refusal("busy", "too many commands are waiting for the wallet")))
        else:
            lane.commands.append((request, needs, respond))
            self.waiting += 1

    def send(self, transfers: list[Transfer]) -> None:
        """These have just been committed."""
        for transfer in transfers:
            if transfer.behind:  # Others go first, and only the account knows which.
                self.recover(transfer.player)
            elif lane := self._lane(transfer.player):
                lane.due = (transfer,)

    def recover(self, player: str) -> asyncio.Task[bool] | None:
        """None if there is no room."""
        if (lane := self._lane(player)) is None:
            return None
        lane.must_recover = True
        return lane.task

    async def settled(self, player: str, seconds: float) -> None:
        if lane := self._lanes.get(player):
            await asyncio.wait([lane.task], timeout=seconds)

    async def close(self) -> None:
        """Cancelling this cancels them."""
        await asyncio.gather(*(lane.task for lane in self._lanes.values()))

    def _lane(self, player: str) -> _Lane | None:
        lane = self._lanes.get(player)
        if lane is None and len(self._lanes) < MAX_LANES:
            lane = self._lanes[player] = _Lane(player, self._ports)
            lane.task = asyncio.create_task(self._run(player, lane))
        return lane

    async def _run(self, player: str, lane: _Lane) -> bool:
        try:
            while lane.commands or lane.due or lane.must_recover:
                due, must_recover = lane.due, lane.must_recover
                lane.due, lane.must_recover = (), False
                if must_recover or due:
                    await (lane.recover() if must_recover else lane.send(due))
                else:
                    request, needs, _ = lane.commands[0]
                    self._answer_next(lane, await lane.finish(request, needs))
                if lane.trouble:  # Otherwise each waiting command would time out in turn.
                    lane.due, lane.must_recover = (), False
                    while lane.commands:
                        self._answer_next(lane, unavailable(lane.trouble))
                if not lane.commands:  # Otherwise the next command stores the results, in its own append.
                    await lane.record()
        except Exception:
            log.exception("wallet work failed", player=player)
            while lane.commands:
                self._answer_next(lane, BROKEN)
            return False
        finally:
            del self._lanes[player]
        return lane.trouble is None

    def _answer_next(self, lane: _Lane, reply: Reply) -> None:
        *_, respond = lane.commands.popleft()
        self.waiting -= 1
        respond(reply)
