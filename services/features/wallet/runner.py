"""The wallet's part of a worker: it stands between the dispatcher and the handlers, and runs the sweeper."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from operator import countOf
from typing import Final

from msgspec.json import decode
from msgspec.structs import replace
from nats.errors import NoRespondersError
from prometheus_client import Counter

from ....domain.clock import Time, seconds_between
from ....domain.errors import Refusal
from ....projections.bankroll import Bankroll
from ....projections.player_rounds import PlayerRounds
from ....projections.wallet_pending import waiting_players
from ...messages import wallet
from ...messages.books import Statement
from ...messages.requests import Reply, Request, answer, encode, refuse
from ...runtime.jobs import Job
from ...server.ports import Handling, Queries
from ...server.queue import QueuedRequest
from ...store import ReadModelStore
from ...worker.wiring import Wiring
from .handlers import NeedsWallet, Owed, refusal_for, resumed
from .process_manager import Lanes, Ports, Respond, unavailable
from .publication import Publication

SWEEP_SECONDS: Final = 0.5
MAX_PLAYERS_IN_A_SWEEP: Final = 256
MAX_BACKOFF_SECONDS: Final = 4
_BUSY_RETRIES: Final = 20
MAX_BALANCES_WAITING: Final = 2000
MAX_BALANCES_OF_A_PLAYER: Final = 32
_SETTLE_SECONDS: Final = 0.25
# A player needs no deposit here, so one who has no account has only not played yet.
_NO_HISTORY: Final = {
    "statement": Statement([], None),
    "staff_statement": Statement([], None),
    "rounds": PlayerRounds([], None),
}


class WalletRunner(Job):
    """A decorator of the engine's port. A command that needs no debit passes straight through it."""

    name, vital = "the wallet's sweeper", False

    def __init__(self, handling: Handling, wiring: Wiring, publication: Publication) -> None:
        self._commands, self._deliver, self._wiring = handling.commands, handling.deliver, wiring
        self._sweeper = Sweeper(wiring.read_models, wiring.clock.now)
        self.is_published = publication.wait_for
        self.lanes = Lanes(self)
        self.queries = Balances(handling.queries, self, self.lanes)
        about, labels = "Calls to the wallet, by verb and outcome", ("verb", "outcome")
        self.calls = Counter("craps_wallet_calls", about, labels, registry=None)
        self.seconds = Counter("craps_wallet_call_seconds", "Time spent calling the wallet", registry=None)

    @property
    def busy(self) -> bool:
        return self._commands.busy or self.lanes.waiting > 0

    def submit(self, queued: QueuedRequest) -> None:
        request = queued.request

        def respond(reply: Reply) -> None:
            self._deliver([(queued, reply)])

        if request.route.role == "query" and request.route.verb == "layout" and request.body.allowed:
            self.queries.with_cash(request, respond)
        else:
            queued.if_deferred = partial(self.lanes.finish, request, respond)
            self._commands.submit(queued)

    async def ask_engine(self, request: Request) -> Reply | NeedsWallet:
        """The wallet's answer is worth a short wait for room: without it the transfer is sent again."""
        for _ in range(_BUSY_RETRIES):
            results: asyncio.Queue[Reply | NeedsWallet] = asyncio.Queue(1)
            put = results.put_nowait
            try:
                self._commands.submit(QueuedRequest(request, then=put, if_deferred=put))
            except Refusal as refusal:
                put(refuse(refusal))
            if (result := await results.get()).code != "busy":
                break
            await asyncio.sleep(0.05)
        return result

    async def ask_wallet(self, player: str, call: wallet.WalletRequest) -> wallet.WalletAnswer | str:
        connection, seconds = self._wiring.connection, self._wiring.settings.wallet_timeout
        started, outcome = time.monotonic(), "unknown"
        try:
            body = await connection.ask(wallet.wallet_subject(player, call), encode(call), seconds)
            said = wallet.read_answer(body)
            outcome = "ok" if said.ok else "refused"
            return said
        except wallet.UnknownOutcomeError as error:
            return str(error)
        except NoRespondersError:
            return "nothing is serving the wallet's subjects"
        except TimeoutError:
            return "the wallet did not answer in time"
        finally:
            self.calls.labels(type(call).__name__.lower(), outcome).inc()
            self.seconds.inc(time.monotonic() - started)

    async def step(self) -> None:
        if not (self._wiring.readiness.refusal is None and await self._sweep() and self._sweeper.has_more):
            await asyncio.sleep(SWEEP_SECONDS)

    async def _sweep(self) -> bool:
        """False if nothing went well: a wallet that is down gets one page of calls for each pause."""
        players, membership = await self.thread.run(self._sweeper.next_players), self._wiring.membership
        ours = (player for player in players if membership.owner("commands", player) == membership.id)
        tasks = [task for player in ours if (task := self.lanes.recover(player))]
        if not tasks:
            return True
        done, _ = await asyncio.wait(tasks, timeout=SWEEP_SECONDS)
        return any(task.result() for task in done)

    async def finish(self) -> None:
        await self.lanes.close()


class Balances:
    """In front of the query handler. `layout` and `bankroll` ask the wallet for cash, and then the engine."""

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
        cash = await self._ports.ask_wallet(player, wallet.Balance())
        reply = await self._ports.ask_engine(resumed(request, (wallet.Balance(), cash)))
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


class Sweeper:
    """Goes round the players with something pending, a page at a time.

    The backoff follows from a transfer's age, so it takes no memory, however many are waiting.
    """

    def __init__(self, read_models: ReadModelStore, clock: Callable[[], Time]) -> None:
        self._read_models, self._clock = read_models, clock
        self._after = ""
        self._laps = 0

    @property
    def has_more(self) -> bool:
        return bool(self._after)

    def next_players(self) -> list[str]:
        """Those on the next page whose turn it is. It blocks."""
        with self._read_models.reading() as reader:
            page = waiting_players(reader, self._after, MAX_PLAYERS_IN_A_SWEEP)
        now, lap = self._clock(), self._laps
        self._after = page[-1][0] if len(page) == MAX_PLAYERS_IN_A_SWEEP else ""
        self._laps += not self._after
        return [player for player, since in page if _is_turn(abs(seconds_between(since, now)), lap)]


def _is_turn(age_seconds: float, lap: int) -> bool:
    """The wait doubles with the age. A new transfer is left to the worker that made it."""
    if age_seconds < SWEEP_SECONDS:
        return False
    wait_seconds = min(MAX_BACKOFF_SECONDS, age_seconds / 3)
    laps: int = 1 << max(0, int(wait_seconds / SWEEP_SECONDS).bit_length() - 1)
    return lap % laps == 0
