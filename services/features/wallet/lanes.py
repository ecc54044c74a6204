"""One lane for each player with wallet work, so that a slow answer holds up nobody else."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Final

import structlog

from ....domain.account.wallet import Transfer
from ....domain.errors import Refusal
from ...messages.requests import Reply, Request, refuse
from .process_manager import AskEngine, AskWallet, AwaitStream, ProcessManager
from .steps import NeedsWallet

MAX_LANES: Final = 10_000
MAX_WAITING_COMMANDS: Final = 10_000
MAX_WAITING_IN_A_LANE: Final = 64
_FAILED: Final = refuse(Refusal("internal", "the request failed; the log has the cause"))

log = structlog.get_logger()


class _Lane:
    """What is waiting for one player's process manager."""

    def __init__(self, manager: ProcessManager) -> None:
        self.manager = manager
        self.commands: deque[tuple[Request, NeedsWallet, Callable[[Reply], None]]] = deque()
        self.due: tuple[Transfer, ...] = ()
        self.recover = False


class Lanes:
    """Only a fast path: whatever is dropped here is still in the store, where the sweeper finds it."""

    def __init__(self, engine: AskEngine, wallet: AskWallet, stream: AwaitStream) -> None:
        self.ask_engine, self.ask_wallet, self._stream = engine, wallet, stream
        self._lanes: dict[str, _Lane] = {}
        self._tasks: dict[str, asyncio.Task[bool]] = {}
        self.waiting = 0

    def finish(self, request: Request, respond: Callable[[Reply], None], needs: NeedsWallet) -> None:
        lane = self._lane(needs.player) if self.waiting < MAX_WAITING_COMMANDS else None
        if lane is None or len(lane.commands) >= MAX_WAITING_IN_A_LANE:
            respond(refuse(Refusal("busy", "too many commands are waiting for the wallet")))
        else:
            lane.commands.append((request, needs, respond))
            self.waiting += 1

    def send(self, transfers: list[Transfer]) -> None:
        """These have just been committed."""
        for transfer in transfers:
            if (lane := self._lane(transfer.player)) is None:
                continue
            if transfer.behind:  # Others go first, and only the account knows which.
                lane.recover = True
            else:
                lane.due = (transfer,)

    def recover(self, player: str) -> asyncio.Task[bool] | None:
        """A task that says whether all went well, or None if there is no room."""
        if (lane := self._lane(player)) is None:
            return None
        lane.recover = True
        return self._tasks[player]

    async def settled(self, player: str, seconds: float) -> None:
        if task := self._tasks.get(player):
            await asyncio.wait([task], timeout=seconds)

    async def close(self, seconds: float) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks.values(), timeout=seconds)
        for task in self._tasks.values():
            task.cancel()

    def _lane(self, player: str) -> _Lane | None:
        lane = self._lanes.get(player)
        if lane is None and len(self._lanes) < MAX_LANES:
            lane = self._lanes[player] = _Lane(
                ProcessManager(player, self.ask_engine, self.ask_wallet, self._stream)
            )
            self._tasks[player] = asyncio.create_task(self._run(player, lane))
        return lane

    async def _run(self, player: str, lane: _Lane) -> bool:
        manager = lane.manager
        try:
            while lane.commands or lane.due or lane.recover:
                await self._step(lane)
                if manager.trouble:  # Otherwise each waiting command would time out in turn.
                    lane.due, lane.recover = (), False
                    self._refuse_waiting(lane, manager.unavailable())
                if not lane.commands:  # Otherwise the next command stores the results, in its own append.
                    await manager.record()
        except Exception:
            log.exception("wallet work failed", player=player)
            self._refuse_waiting(lane, _FAILED)
            return False
        finally:
            del self._lanes[player], self._tasks[player]
        return manager.trouble is None

    async def _step(self, lane: _Lane) -> None:
        if lane.recover:
            lane.due, lane.recover = (), False
            await lane.manager.recover()
        elif lane.due:
            due, lane.due = lane.due, ()
            await lane.manager.send(due)
        else:
            request, needs, respond = lane.commands[0]
            reply = await lane.manager.finish(request, needs)
            lane.commands.popleft()
            self.waiting -= 1
            respond(reply)

    def _refuse_waiting(self, lane: _Lane, reply: Reply) -> None:
        self.waiting -= len(lane.commands)
        while lane.commands:
            lane.commands.popleft()[2](reply)
