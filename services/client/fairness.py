"""The client's half of commit and reveal."""

from collections import OrderedDict
from collections.abc import Iterable
from typing import Final

from msgspec import Struct

from ...domain.dice import Dice, commitment_to, throw
from ...domain.events import DiceRolled, Event, RoundEnded, RoundStarted
from ...domain.views import LayoutView
from .errors import Unfair

MAX_ROUNDS: Final = 50_000
MAX_TICKETS: Final = 50_000
MAX_ROLLS: Final = 200  # In one round. The chance that a round has more is below 1 in 10^18.


class _Promise(Struct):
    commitment: str
    rolls: dict[int, tuple[str, Dice]] = {}
    is_proof: bool = True  # False if a roll was forced, or was made before the commitment was in hand.


class DiceVerifier:
    """Keeps each open round's commitment and rolls, to check against its seed. An LRU of MAX_ROUNDS."""

    def __init__(self, *, accept_forced: bool = False) -> None:
        self.accept_forced = accept_forced
        self._rounds: OrderedDict[tuple[str, int], _Promise] = OrderedDict()
        self._tickets: OrderedDict[tuple[str, str], str] = OrderedDict()  # Each one's commitment.

    def forget(self) -> None:
        self._rounds.clear()

    def shown(self, table: str, layout: LayoutView) -> None:
        """Keep what a layout promises: the open round's commitment, or the next one's."""
        self.promised(table, layout.round, layout.commitment)
        if layout.next:
            self._tickets[table, layout.next.ticket] = layout.next.commitment
            self._tickets.move_to_end((table, layout.next.ticket))
            if len(self._tickets) > MAX_TICKETS:
                self._tickets.popitem(last=False)

    def tapped(self, started: RoundStarted, ticket: str | None) -> None:
        """A tap started this round. The house had the client seed already, so only a ticket can bind it."""
        commitment = self._tickets.get((started.table, ticket or ""))
        self._rounds.pop((started.table, started.round), None)
        if commitment and commitment != started.commitment:
            problem = (
                f"the ticket promised the commitment {commitment}, and the round has {started.commitment}"
            )
            raise Unfair(started.table, started.round, problem)
        self.promised(started.table, started.round, started.commitment)
        if commitment is None:
            self.unproven(started.table, started.round)

    def unproven(self, table: str, round: int) -> None:
        """The round's seed is still checked, but it will not count as proved."""
        if promise := self._rounds.get((table, round)):
            promise.is_proof = False

    def promised(self, table: str, round: int | None, commitment: str | None) -> None:
        if round is None or commitment is None:
            return
        known = self._rounds.setdefault((table, round), _Promise(commitment))
        self._rounds.move_to_end((table, round))
        if len(self._rounds) > MAX_ROUNDS:
            self._rounds.popitem(last=False)
        if known.commitment != commitment:
            self._rounds[table, round] = _Promise(commitment)
            raise Unfair(table, round, f"the commitment was {known.commitment}, and is now {commitment}")

    def saw(self, events: Iterable[Event]) -> tuple[int, ...]:
        """The rounds that these events end and prove. Raises Unfair."""
        verified = []
        for event in events:
            if isinstance(event, RoundStarted):
                self.promised(event.table, event.round, event.commitment)
            elif isinstance(event, DiceRolled):
                self._rolled(event)
            elif isinstance(event, RoundEnded):
                promise = self._rounds.pop((event.table, event.round), None)
                if promise and _is_proved(promise, event):
                    verified.append(event.round)
        return tuple(verified)

    def _rolled(self, event: DiceRolled) -> None:
        promise = self._rounds.get((event.table, event.round))
        if event.forced:
            if not self.accept_forced:
                problem = (
                    f"roll {event.roll} was forced by a test control, and this client does not accept that"
                )
                raise Unfair(event.table, event.round, problem)
            self.unproven(event.table, event.round)
        elif promise and len(promise.rolls) < MAX_ROLLS:
            roll = event.client_seed or "", event.dice
            if promise.rolls.setdefault(event.roll, roll) != roll:
                del self._rounds[event.table, event.round]
                raise Unfair(event.table, event.round, f"roll {event.roll} was told in two different ways")


def _is_proved(promise: _Promise, ended: RoundEnded) -> bool:
    table, round = ended.table, ended.round
    if ended.server_seed is None:  # The seed key was lost. Such a round can be voided, but never decided.
        if ended.reason == "decided":
            raise Unfair(table, round, "it was decided, and its seed was not revealed")
        return False
    try:
        seed = bytes.fromhex(ended.server_seed)
    except ValueError:
        raise Unfair(table, round, "the revealed seed is not hex") from None
    if commitment_to(seed) != promise.commitment:
        raise Unfair(table, round, f"the revealed seed does not match the commitment {promise.commitment}")
    for roll, (client_seed, dice) in promise.rolls.items():
        if (due := throw(seed, table, round, roll, client_seed)) != dice:
            raise Unfair(table, round, f"roll {roll} was {dice}, and the seed gives {due}")
    return promise.is_proof
