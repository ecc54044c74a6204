"""What a table's events do to players' cash. It restates the postings, to catch a mistake in them."""

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any, Final

from ...domain import events as ev
from ...domain.postings import Movement

# What an event adds to the cash of its `player`, if it has one.
GAINS: Final[dict[type[ev.Event], Callable[[Any], int]]] = {
    ev.BetPlaced: lambda event: -event.amount - event.fee,
    ev.BetSettled: attrgetter("payout"),
    ev.PayoutAdjusted: attrgetter("amount"),
    ev.VaultFunded: lambda event: -event.amount,
    ev.VaultSkimmed: attrgetter("amount"),
}


def movements(step: Iterable[Any]) -> dict[str, Movement]:
    """By player. A tap that uses a ticket is in its player's account even if it moves nothing."""
    moved: dict[str, Movement] = {}
    for event in step:
        if gain_of := GAINS.get(type(event)):
            if event.player and (gain := gain_of(event)):
                movement = moved.get(event.player) or moved.setdefault(event.player, Movement())
                movement.change += gain
                movement.round = getattr(event, "round", 0)
        elif type(event) is ev.RoundStarted and event.seed_origin and event.seed_origin.ticket:
            moved[event.seed_origin.salt] = Movement(round=event.round, ticket=True)
    return moved
