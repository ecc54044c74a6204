"""The engine's handlers in a wallet store, and what they and the process manager say to each other.

They run on the engine's thread, and never wait for the wallet. None of these steps is stored or sent.
"""

from collections.abc import Callable
from functools import partial
from typing import Final

from msgspec import Struct

from ....domain.account.wallet import Transfer
from ....domain.clock import later
from ....domain.errors import Refusal
from ....domain.events import DebitRequested
from ....domain.house import Handled
from ...engine import Engine
from ...engine.handlers import Handlers, cause_of, player_of
from ...engine.receipts import Outcome, digest_of
from ...engine.unit_of_work import UnitOfWork
from ...messages.requests import Deferred, Reply, Request, Route, answer, refuse
from ...messages.wallet import Balance, Debit, WalletAnswer, WalletProblem, WalletRequest
from ...store.database import NewRows
from ...store.identity import Identity
from .house import WalletHouse

_GRACE_SECONDS: Final = 3  # Past the time-out: for the caller to try again, and take the same debit up.

CallResult = tuple[WalletRequest, WalletAnswer | str]  # A call, and its answer or why there is none.


class NeedsWallet(Deferred, frozen=True):
    """The wallet must take what is `due`, and then the `debit`. With neither, it must know the player."""

    player: str
    due: tuple[Transfer, ...]
    debit: DebitRequested | None = None


class ResumedRequest(Request, frozen=True, kw_only=True):
    """A request, run with what the wallet has said since it came."""

    results: tuple[CallResult, ...]


class Owed(Struct, frozen=True):
    """The engine's part of the answer to `bankroll`."""

    owed: int


def resumed(request: Request, *results: CallResult) -> ResumedRequest:
    return ResumedRequest(request.route, request.body, request.traceparent, results=results)


def recording(player: str, *results: CallResult, recover: bool = False) -> ResumedRequest:
    """Only stores the results, and gives NeedsWallet if anything is still due.

    To `recover` is also to roll back the debits that their commands have left.
    """
    route = Route("", "wallet", "recover" if recover else "record", player)
    return ResumedRequest(route, None, results=results)


class WalletHandlers(Handlers):
    """`grace_seconds` is how long an intent is left to whoever made it, before any worker rolls it back."""

    house: WalletHouse

    def __init__(
        self, house: WalletHouse, unit: UnitOfWork, identity: Identity, grace_seconds: float
    ) -> None:
        super().__init__(house, unit, identity)
        self._grace_seconds = grace_seconds
        house.epochs_in_doubt = identity.in_doubt

    def handle(self, request: Request) -> Outcome | Reply | Deferred:
        route, player = request.route, player_of(request)
        if player is None:
            return super().handle(request)
        answers = self._record(player, request.results) if isinstance(request, ResumedRequest) else {}
        if route.role == "wallet":
            if route.verb == "recover":
                self.house.abandon(player, later(self.house.now, -self._grace_seconds))
            return needs if (needs := self._needs(player)).due else answer(Owed(0))
        if route.role == "query":
            return self._query(request, player, answers.get(None))
        if route.table is None:
            return super().handle(request)
        result = self._command(request, route.table, player, answers)
        return self.outcome(route, player, result) if isinstance(result, Handled) else result

    def _record(self, player: str, results: tuple[CallResult, ...]) -> dict[str | None, WalletAnswer]:
        """Store what became of credits and rollbacks. Gives debits' answers by `ref`, and the balance's."""
        answers = {}
        for call, said in results:
            ref = None if isinstance(call, Balance) else call.ref
            if isinstance(said, str):
                self.house.failed(player, ref or "", said)
            elif isinstance(call, Balance | Debit):
                answers[ref] = said
            else:
                self.house.answered(player, call.ref, said)
        return answers

    def _command(
        self, request: Request, table: str, player: str, answers: dict[str | None, WalletAnswer]
    ) -> Handled | Reply | NeedsWallet:
        house, command, cause = self.house, request.body, cause_of(request)
        digest = digest_of(command)
        house.abandon(player)
        if said := answers.get(None):
            if said.error:
                raise refusal_for(said.error)
            house.open_account(player, said.balance or 0)
        if intent := self.unit.account(player).wallet.intent_of(cause):
            if intent.digest != digest:
                message = "this id was used on this subject for a different request"
                return refuse(Refusal("id_reused", message))
            if intent.epoch in house.epochs_in_doubt:
                message = "this command may have been carried out before a restore, and waits for an operator"
                return refuse(Refusal("unavailable", message))
            if (said := answers.get(intent.ref)) is None:
                return self._needs(player, intent)
            if said.error:
                house.refused(intent, said.error.code)
                raise refusal_for(said.error, needed=intent.amount)
            if handled := house.complete(command, intent, said.balance or 0, cause):
                return handled
        begun = house.begin(command, table, player, cause, digest)
        return begun if isinstance(begun, Handled) else self._needs(player, begun)

    def _needs(self, player: str, debit: DebitRequested | None = None) -> NeedsWallet:
        return NeedsWallet(player, self.unit.account(player).wallet.due, debit)

    def _query(self, request: Request, player: str, said: WalletAnswer | None) -> Reply:
        if request.route.verb == "bankroll":
            return answer(Owed(self.unit.account(player).wallet.owed))
        self.house.cash = said.balance if said and said.ok else None
        try:
            return self.query(request)
        finally:
            self.house.cash = None


def wallet_engine(
    make_engine: Callable[..., Engine],
    on_commit: Callable[[NewRows], None],
    timeout_seconds: float,
) -> Engine:
    handlers = partial(WalletHandlers, grace_seconds=timeout_seconds + _GRACE_SECONDS)
    return make_engine(house=WalletHouse, handlers=handlers, on_commit=on_commit)


def refusal_for(problem: WalletProblem, needed: int = 0) -> Refusal:
    if problem.code == "insufficient_funds":
        return Refusal("insufficient_funds", problem.message or "the wallet holds too little", needed=needed)
    refusal = Refusal("wallet_refused", f"the wallet {problem.describe()}")
    refusal.details["code"] = problem.code  # The constructor has a `code` of its own.
    return refusal
