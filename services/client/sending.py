"""Sending a command, for any role."""

import uuid
from collections import OrderedDict
from typing import Any, Final, TypeVar

import msgspec

from ...domain.commands import RollDice
from ...domain.errors import Refusal
from ...domain.events import DiceRolled
from ..messages.requests import command_route
from ..messages.subjects import COMMANDS, PREFIX
from .decoding import read
from .errors import Unfair
from .fairness import DiceVerifier
from .refusals import refused
from .results import CashierResult, DealerResult, OperatorResult, PlayerResult, Result
from .wire import Wire, body_of

MAX_REMEMBERED_ROLLS: Final = 10_000
RESULTS: Final[dict[str, type[Result]]] = {
    "cashier": CashierResult,
    "operator": OperatorResult,
    "player": PlayerResult,
    "dealer": DealerResult,
}
_R = TypeVar("_R", bound=Result)


def result_type(subject: str) -> type[Result]:
    try:
        return RESULTS[command_route(subject).role]
    except Refusal as refusal:
        raise refused(refusal.code, refusal.message, refusal.status) from None


class Sender:
    """Gives each command its idempotency key and actor, and checks the dice in its reply."""

    def __init__(self, wire: Wire, actor: str | None) -> None:
        self.wire, self.verifier, self._actor = wire, DiceVerifier(), actor
        # What the client chose for recent rolls, so that a repeat of the id is a repeat of the content.
        self._rolls: OrderedDict[tuple[str, str], dict[str, Any]] = OrderedDict()

    @staticmethod
    def new_id() -> str:
        return uuid.uuid4().hex

    def chosen_for(self, address: str, id: str) -> dict[str, Any]:
        chosen = self._rolls.setdefault((address, id), {})
        if len(self._rolls) > MAX_REMEMBERED_ROLLS:
            self._rolls.popitem(last=False)
        return chosen

    async def command(self, kind: type[_R], address: str, verb: str, fields: dict[str, Any]) -> _R:
        """`address` is the role and its names, which are checked already."""
        id = self.new_id() if fields.get("id") is None else fields["id"]
        actor = self._actor if fields.get("actor") is None else fields["actor"]
        body = body_of(COMMANDS[address.partition(".")[0]][verb], fields | {"id": id, "actor": actor})
        return await self.send(kind, f"{PREFIX}{address}.{verb}", id, body)

    async def send(self, kind: type[_R], subject: str, id: str, body: bytes) -> _R:
        reply, replayed = await self.wire.ask(subject, body, id)
        result = read(kind, reply)
        result.id, result.replayed, result.reply = id, replayed, reply
        route = command_route(subject)
        try:
            result.verified = self.verifier.saw(result.events)
            if isinstance(result, PlayerResult) and (table := route.table):
                self.verifier.promised(table, result.layout.round, result.layout.commitment)
                if route.verb == "roll":
                    _check_own_roll(table, msgspec.json.decode(body, type=RollDice), result)
        except Unfair as unfair:
            unfair.result = result
            raise
        return result


def _check_own_roll(table: str, sent: RollDice, result: Result) -> None:
    """A house that could pick the client seed, the round or the roll's number could pick the dice."""
    for rolled in result.events_of(DiceRolled):
        if rolled.client_seed != sent.client_seed:
            raise Unfair(table, rolled.round, "the roll did not use the client seed that was sent")
        seen = sent.expect
        asked = (table, seen.round, seen.rolls + 1) if seen and isinstance(seen.rolls, int) else None
        if asked and asked != (rolled.table, rolled.round, rolled.roll):
            raise Unfair(table, rolled.round, "the roll is not the one that was asked for")
