"""Sending commands, by who may send them. Every one takes `id` and `actor`."""

import asyncio
import uuid
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date
from typing import Any, Final, Generic, TypedDict, TypeVar, Unpack

import msgspec

from ...domain.commands import Expect, RollDice, RuleChanges
from ...domain.dice import Dice
from ...domain.errors import Refusal
from ...domain.events import DiceSource, Event, LimitKind, Period, RoundEnded
from ...domain.views import LayoutView
from ..messages.replies import Problem
from ..messages.requests import command_route
from ..messages.subjects import COMMANDS, PREFIX
from .decoding import read
from .errors import Unfair
from .fairness import DiceVerifier, remember
from .refusals import Refused, refused
from .results import CashierResult, DealerResult, OperatorResult, PlayerResult, Result
from .wire import Wire, body_of, checked

MAX_REMEMBERED_ROLLS: Final = 10_000
RESULTS: Final[dict[str, type[Result]]] = {
    "cashier": CashierResult,
    "operator": OperatorResult,
    "player": PlayerResult,
    "dealer": DealerResult,
    "test": Result,
}
_R = TypeVar("_R", bound=Result)


def result_type(subject: str) -> type[Result]:
    try:
        return RESULTS[command_route(subject).role]
    except Refusal as refusal:
        raise refused(refusal.code, refusal.message) from None


class Sender:
    """What the roles of one client share. It sends their commands, and checks the dice in each reply."""

    def __init__(self, wire: Wire, actor: str | None, verifier: DiceVerifier) -> None:
        self.wire, self.verifier, self.actor = wire, verifier, actor
        # What the client chose for recent rolls, so that a repeat of the id is a repeat of the content.
        self._rolls: OrderedDict[tuple[str, str], dict[str, Any]] = OrderedDict()

    def id_for(self, given: str | None = None) -> str:
        return uuid.uuid4().hex if given is None else given

    def chosen_for(self, address: str, id: str) -> dict[str, Any]:
        return remember(self._rolls, (address, id), {}, MAX_REMEMBERED_ROLLS)

    async def send(self, kind: type[_R], subject: str, id: str, body: bytes) -> _R:
        reply, replayed = await self.wire.ask(subject, body, id)
        result = read(kind, reply)
        result.id, result.replayed, result.reply = id, replayed, reply
        route = command_route(subject)
        is_roll = (route.role, route.verb) == ("player", "roll")
        roll = msgspec.json.decode(body, type=RollDice) if is_roll else None
        await self.verify(route.table or "", route.player or "", result, roll)
        return result

    async def verify(self, table: str, player: str, result: Result, roll: RollDice | None) -> None:
        """Check the dice in a reply, which answers `roll` if that is given. Raises Unfair."""
        try:
            if roll:
                self.verifier.own_roll(table, player, roll, result)
            result.verified = await self.check_events(result.events)
            if isinstance(result, PlayerResult):
                await self.check_layout(table, result.layout)
        except Unfair as unfair:
            unfair.result = result
            raise

    async def check_events(self, events: Iterable[Event]) -> tuple[int, ...]:
        """The rounds that they end and prove."""
        verified: tuple[int, ...] = ()
        for event in events:
            try:
                if self.verifier.saw(event) and isinstance(event, RoundEnded):
                    verified += (event.round,)
            except Unfair as unfair:
                await self._raise_unless_lost(unfair)
        return verified

    async def check_layout(self, table: str, layout: LayoutView) -> None:
        try:
            self.verifier.promised(table, layout.round, layout.commitment, layout.now)
        except Unfair as unfair:
            await self._raise_unless_lost(unfair)

    async def _raise_unless_lost(self, unfair: Unfair) -> None:
        """If a restore has lost the round that was promised, another has its number. That one is unproved."""
        if unfair.promised_at:
            with suppress(Exception):  # No failure to ask may hide the finding.
                health = await asyncio.wait_for(self.wire.query("health"), self.wire.timeout_seconds)
                if unfair.promised_at < health.get("restored_at", ""):
                    return
        raise unfair


def outcome_in(kind: type[_R], reply: dict[str, Any], id: str) -> _R | Refused:
    """A receipt's reply, as the result or the refusal that it was."""
    outcome: _R | Refused
    if reply["ok"]:
        outcome = read(kind, reply | {"reply": reply})
    else:
        error = read(Problem, reply["error"])
        outcome = refused(error.code, error.message, details=error.details)
    outcome.id, outcome.replayed = id, True
    return outcome


class Options(TypedDict, total=False):
    id: str | None  # By default a new one. One id on one subject has one outcome.
    actor: str | None  # Who is behind the command; by default the client's.


class PlayOptions(Options, total=False):
    expect: LayoutView | Expect | None  # Refuse the command if the layout has moved on from this one.


def expectation(seen: LayoutView | Expect | None) -> Expect | None:
    return Expect(seen.round, seen.rolls) if isinstance(seen, LayoutView) else seen


class Role(Generic[_R]):
    """Sends the commands of one subject prefix. A new command is one method that calls `_send`."""

    def __init__(self, sender: Sender, result: type[_R], role: str, *names: str) -> None:
        self._sender, self._result, self._role = sender, result, role
        self._address = ".".join((role, *names))

    async def _send(self, verb: str, options: Mapping[str, Any], **fields: Any) -> _R:
        id, actor = self._sender.id_for(options.get("id")), options.get("actor")
        fields |= {**options, "id": id, "actor": self._sender.actor if actor is None else actor}
        if "expect" in options:
            fields["expect"] = expectation(options["expect"])
        body = body_of(COMMANDS[self._role][verb], fields)
        return await self._sender.send(self._result, f"{PREFIX}{self._address}.{verb}", id, body)


class Cashier(Role[CashierResult]):
    """Moves one player's money in and out, and protects them."""

    def __init__(self, sender: Sender, player: str) -> None:
        self.player = checked("player", player)
        super().__init__(sender, CashierResult, "cashier", player)

    async def deposit(self, amount: int, **options: Unpack[Options]) -> CashierResult:
        """The first deposit creates the account."""
        return await self._send("deposit", options, amount=amount)

    async def withdraw(self, amount: int, **options: Unpack[Options]) -> CashierResult:
        return await self._send("withdraw", options, amount=amount)

    async def withdraw_all(self, **options: Unpack[Options]) -> CashierResult:
        """The amount is in the `Withdrawn` event. With nothing to withdraw there is no event."""
        return await self._send("withdraw", options, all=True)

    async def set_limit(
        self, kind: LimitKind, period: Period, amount: int | None, **options: Unpack[Options]
    ) -> CashierResult:
        """None lifts the limit. Tightening holds at once, and loosening after 24 hours."""
        return await self._send("set_limit", options, kind=kind, period=period, amount=amount)

    async def exclude(self, until: date | str, **options: Unpack[Options]) -> CashierResult:
        """Self-exclusion, which can be extended and never shortened."""
        return await self._send("exclude", options, until=until)

    async def freeze(self, reason: str, **options: Unpack[Options]) -> CashierResult:
        return await self._send("freeze", options, reason=reason)

    async def unfreeze(self, **options: Unpack[Options]) -> CashierResult:
        return await self._send("unfreeze", options)

    async def write_off(self, ref: str, reason: str, **options: Unpack[Options]) -> CashierResult:
        """End a credit or a rollback that the outside wallet will not take."""
        return await self._send("write_off", options, ref=ref, reason=reason)


class Operator(Role[OperatorResult]):
    """Runs one table."""

    def __init__(self, sender: Sender, table: str) -> None:
        self.table = checked("table", table)
        super().__init__(sender, OperatorResult, "operator", table)

    async def open(
        self,
        rulebook: str,
        vault: int,
        *,
        min_bet: int = 1,
        max_bet: int = 10_000,
        dice_source: DiceSource = "fair",
        rules: RuleChanges | None = None,
        labels: Mapping[str, str] | None = None,
        **options: Unpack[Options],
    ) -> OperatorResult:
        terms = {"min_bet": min_bet, "max_bet": max_bet, "dice_source": dice_source, "rules": rules}
        labels = dict(labels or {})
        return await self._send("open", options, rulebook=rulebook, vault=vault, labels=labels, **terms)

    async def fund(
        self, amount: int, *, from_: str | None = None, **options: Unpack[Options]
    ) -> OperatorResult:
        """`from_` is a player, such as the table's owner, whose own cash it is."""
        return await self._send("fund", options, amount=amount, **{"from": from_})

    async def skim(self, amount: int, *, to: str | None = None, **options: Unpack[Options]) -> OperatorResult:
        """`to` is a player, who gets it as cash."""
        return await self._send("skim", options, amount=amount, to=to)

    async def skim_all(self, *, to: str | None = None, **options: Unpack[Options]) -> OperatorResult:
        """Down to the liability. The amount is in the `VaultSkimmed` event, if there is one."""
        return await self._send("skim", options, all=True, to=to)

    async def set_labels(self, labels: Mapping[str, str], **options: Unpack[Options]) -> OperatorResult:
        """Replaces them all. `LabelsSet` has the vault's balance at that moment."""
        return await self._send("set_labels", options, labels=dict(labels))

    async def set_limits(self, min_bet: int, max_bet: int, **options: Unpack[Options]) -> OperatorResult:
        return await self._send("set_limits", options, min_bet=min_bet, max_bet=max_bet)

    async def pause(self, *, drain: bool = False, **options: Unpack[Options]) -> OperatorResult:
        """With `drain`, rounds in play go on, and no new one starts."""
        return await self._send("pause", options, **({"drain": True} if drain else {}))

    async def resume(self, **options: Unpack[Options]) -> OperatorResult:
        return await self._send("resume", options)

    async def void(
        self, round: int, reason: str, *, refund: bool = True, **options: Unpack[Options]
    ) -> OperatorResult:
        return await self._send("void", options, round=round, reason=reason, refund=refund)

    async def adjust(
        self, player: str, round: int, amount: int, reason: str, **options: Unpack[Options]
    ) -> OperatorResult:
        """From the vault to the bankroll, or back if the amount is negative."""
        return await self._send("adjust", options, player=player, round=round, amount=amount, reason=reason)

    async def unseat(self, player: str, **options: Unpack[Options]) -> OperatorResult:
        return await self._send("unseat", options, player=player)

    async def close(self, *, refund: bool = True, **options: Unpack[Options]) -> OperatorResult:
        """For good. Open rounds are voided."""
        return await self._send("close", options, refund=refund)


class Dealer(Role[DealerResult]):
    """Reports the throws at one table with dealer's dice."""

    def __init__(self, sender: Sender, table: str) -> None:
        self.table = checked("table", table)
        super().__init__(sender, DealerResult, "dealer", table)

    async def close_bets(self, **options: Unpack[PlayOptions]) -> DealerResult:
        return await self._send("close_bets", options)

    async def open_bets(self, **options: Unpack[PlayOptions]) -> DealerResult:
        return await self._send("open_bets", options)

    async def roll(
        self, dice: Dice, *, player: str | None = None, **options: Unpack[PlayOptions]
    ) -> DealerResult:
        """At a solo table, say whose throw it was. At a shared one, close the bets first."""
        return await self._send("roll", options, dice=dice, player=player)
