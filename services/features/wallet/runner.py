"""The wallet's part of a worker: it stands between the dispatcher and the engine, and runs the sweeper."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Final

from nats.errors import NoRespondersError
from prometheus_client import Counter

from ....domain.clock import Time, seconds_between
from ....domain.errors import Refusal
from ....projections.wallet_pending import waiting_players
from ...messages.requests import Reply, Request, encode, refuse
from ...messages.wallet import UnknownOutcomeError, WalletAnswer, WalletRequest, read_answer, wallet_subject
from ...runtime.jobs import Job
from ...runtime.threads import Threads
from ...server.ports import Handling
from ...server.queue import QueuedRequest
from ...store import ReadModelStore
from .balances import Balances
from .lanes import Lanes
from .process_manager import AwaitStream
from .steps import NeedsWallet

if TYPE_CHECKING:
    from ...worker.wiring import Wiring

SWEEP_SECONDS: Final = 0.5
MAX_PLAYERS_IN_A_SWEEP: Final = 256
MAX_BACKOFF_SECONDS: Final = 4
_BUSY_RETRIES: Final = 20
_FINISH_SECONDS: Final = 2


class WalletRunner(Job):
    """A decorator of the engine's port. A command that needs no debit passes straight through it."""

    name, vital = "the wallet's sweeper", False

    def __init__(self, handling: Handling, wiring: "Wiring", stream: AwaitStream) -> None:
        self._commands, self._deliver = handling.commands, handling.deliver
        self._membership, self._readiness = wiring.membership, wiring.readiness
        self._sweeper, self._thread = Sweeper(wiring.read_models, wiring.clock.now), Threads(1, "sweeper")
        self._connection, self._timeout_seconds = wiring.connection, wiring.settings.wallet_timeout
        self.lanes = Lanes(self._ask_engine, self._ask_wallet, stream)
        self.queries = Balances(handling.queries, self.lanes)
        about, labels = "Calls to the wallet, by verb and outcome", ("verb", "outcome")
        self.calls = Counter("craps_wallet_calls", about, labels, registry=None)
        self.call_seconds = Counter(
            "craps_wallet_call_seconds", "Time spent calling the wallet", registry=None
        )

    @property
    def busy(self) -> bool:
        return self._commands.busy or self.lanes.waiting > 0

    @property
    def is_full(self) -> bool:
        return self._commands.is_full

    def submit(self, ticket: QueuedRequest) -> None:
        request = ticket.request

        def respond(reply: Reply) -> None:
            self._deliver([(ticket, reply)])

        if request.route.role == "query" and request.route.verb == "layout" and request.body.allowed:
            self.queries.layout(request, respond)
        else:
            ticket.if_deferred = partial(self.lanes.finish, request, respond)
            self._commands.submit(ticket)

    async def _ask_engine(self, request: Request) -> Reply | NeedsWallet:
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

    async def _ask_wallet(self, player: str, call: WalletRequest) -> WalletAnswer:
        """Raises UnknownOutcomeError unless the wallet gives a well-formed answer in time."""
        subject, started, outcome = wallet_subject(player, call), time.monotonic(), "unknown"
        try:
            answer = read_answer(await self._connection.ask(subject, encode(call), self._timeout_seconds))
            outcome = "ok" if answer.ok else "refused"
            return answer
        except NoRespondersError:
            raise UnknownOutcomeError("nothing is serving the wallet's subjects") from None
        except TimeoutError:
            raise UnknownOutcomeError("the wallet did not answer in time") from None
        finally:
            self.calls.labels(type(call).__name__.lower(), outcome).inc()
            self.call_seconds.inc(time.monotonic() - started)

    async def step(self) -> None:
        if self._readiness.refusal is None and await self._sweep() and self._sweeper.has_more:
            return
        await asyncio.sleep(SWEEP_SECONDS)

    async def _sweep(self) -> bool:
        """False if nothing went well: a wallet that is down gets one page of calls for each pause."""
        players, membership = await self._thread.run(self._sweeper.next_players), self._membership
        ours = (player for player in players if membership.owner("commands", player) == membership.id)
        tasks = [task for player in ours if (task := self.lanes.recover(player))]
        if not tasks:
            return True
        done, _ = await asyncio.wait(tasks, timeout=SWEEP_SECONDS)
        return any(task.result() for task in done)

    async def finish(self) -> None:
        await self.lanes.close(_FINISH_SECONDS)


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
