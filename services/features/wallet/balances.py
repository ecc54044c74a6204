"""The queries that need a player's cash, `layout` and `bankroll`: they ask the wallet, then the engine."""

import asyncio
from operator import countOf
from typing import Final

from msgspec.json import decode
from msgspec.structs import replace

from ....domain.errors import Refusal
from ....projections.bankroll import Bankroll
from ....projections.player_rounds import PlayerRounds
from ...messages.books import Statement
from ...messages.requests import Reply, Request, answer, refuse
from ...messages.wallet import Balance
from ...server.ports import Queries
from .handlers import Owed, refusal_for, resumed
from .process_manager import Lanes, Ports, Respond, unavailable

MAX_BALANCES_WAITING: Final = 2000
MAX_BALANCES_OF_A_PLAYER: Final = 32
_SETTLE_SECONDS: Final = 0.25
# A player needs no deposit here, so one who has no account has only not played yet.
_NO_HISTORY: Final = {
    "statement": Statement([], None),
    "staff_statement": Statement([], None),
    "rounds": PlayerRounds([], None),
}


class Balances:
    """Stands in front of the query handler."""

    def __init__(self, queries: Queries, ports: Ports, lanes: Lanes) -> None:
        self._queries, self._ports, self._lanes = queries, ports, lanes
        self._tasks: dict[asyncio.Task[None], str] = {}  # With the player whom each is for.

    @property
    def busy(self) -> bool:
        return bool(self._tasks) or self._queries.busy

    def submit(self, request: Request, then: Respond, reply_to: bytes) -> None:
        verb, player = request.route.verb, request.route.player or ""

        def respond(reply: Reply) -> None:
            is_new = reply.code == "unknown_player"
            if verb == "bankroll" and (is_new or not reply.code):
                totals = Bankroll(player, *[0] * 9) if is_new else decode(reply.body, type=Bankroll)
                self.with_cash(request, then, totals)
            else:
                then(answer(_NO_HISTORY[verb]) if is_new and verb in _NO_HISTORY else reply)

        self._queries.submit(request, respond, reply_to)

    def with_cash(self, request: Request, then: Respond, totals: Bankroll | None = None) -> None:
        """Answer `layout` or, given the read model's `totals`, `bankroll`."""
        player = request.route.player or ""

        async def run() -> None:
            then(await self._answer(request, player, totals))

        own = countOf(self._tasks.values(), player)
        if len(self._tasks) >= MAX_BALANCES_WAITING or own >= MAX_BALANCES_OF_A_PLAYER:
            then(refuse(Refusal("busy", "too many queries are waiting for the wallet")))
        else:
            self._tasks[task := asyncio.create_task(run())] = player
            task.add_done_callback(self._tasks.pop)

    async def _answer(self, request: Request, player: str, totals: Bankroll | None) -> Reply:
        await self._lanes.settled(player, _SETTLE_SECONDS)  # Or a credit on its way could count twice.
        cash = await self._ports.ask_wallet(player, Balance())
        reply = await self._ports.ask_engine(resumed(request, (Balance(), cash)))
        assert isinstance(reply, Reply)  # Only commands are deferred.
        if totals is None or reply.code:  # If the wallet is down, a layout uses its last reported balance.
            return reply
        if isinstance(cash, str):
            return unavailable(cash)
        if cash.error:
            return refuse(refusal_for(cash.error))
        return answer(
            replace(totals, balance=cash.balance, owed=decode(reply.body, type=Owed).owed, transferred=0)
        )
