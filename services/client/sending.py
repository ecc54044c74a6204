"""Sending a command, for any role."""

import asyncio
import uuid
from collections import OrderedDict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Final, TypeVar

import msgspec

from ...domain.commands import RollDice
from ...domain.errors import Refusal
from ...domain.events import Event, RoundEnded
from ...domain.views import LayoutView
from ..messages.replies import Problem
from ..messages.requests import command_route
from ..messages.subjects import COMMANDS, PREFIX
from .decoding import read
from .errors import Unfair
from .fairness import DiceVerifier, remember
from .refusals import Refused, refused
from .results import CashierResult, DealerResult, OperatorResult, PlayerResult, Result
from .wire import Wire, body_of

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
    """Gives each command its idempotency key and actor, and checks the dice in its reply."""

    def __init__(self, wire: Wire, actor: str | None, verifier: DiceVerifier) -> None:
        self.wire, self.verifier, self._actor = wire, verifier, actor
        # What the client chose for recent rolls, so that a repeat of the id is a repeat of the content.
        self._rolls: OrderedDict[tuple[str, str], dict[str, Any]] = OrderedDict()

    def id_for(self, given: str | None = None) -> str:
        return uuid.uuid4().hex if given is None else given

    def chosen_for(self, address: str, id: str) -> dict[str, Any]:
        return remember(self._rolls, (address, id), {}, MAX_REMEMBERED_ROLLS)

    async def command(self, kind: type[_R], address: str, verb: str, fields: dict[str, Any]) -> _R:
        """`address` is the role and its names, which are checked already."""
        id = self.id_for(fields.get("id"))
        actor = self._actor if fields.get("actor") is None else fields["actor"]
        body = body_of(COMMANDS[address.partition(".")[0]][verb], fields | {"id": id, "actor": actor})
        return await self.send(kind, f"{PREFIX}{address}.{verb}", id, body)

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
