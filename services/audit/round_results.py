"""What a round came to for each player: the figures that `craps rounds` gives, summed from its own events."""

from collections.abc import Iterable

from msgspec import Struct

from ...domain import events as ev


class Result(Struct):
    """`net` is what the bets that were settled in this round won or lost, whenever they were placed.

    So a bet that is carried on counts in the round that decides it. Until then it is in `carried_out`, and
    the next round has it in `carried_in`. Corrections are apart, in `adjusted`.
    """

    player: str
    net: int = 0
    wagered: int = 0
    paid: int = 0
    carried_in: int = 0
    carried_out: int = 0
    adjusted: int = 0


def results(events: Iterable[ev.TableEvent]) -> list[Result]:
    found: dict[str, Result] = {}

    def of(player: str) -> Result:
        return found.get(player) or found.setdefault(player, Result(player))

    for event in events:
        if type(event) is ev.BetPlaced:
            of(event.player).wagered += event.amount + event.fee
        elif type(event) is ev.BetSettled:
            of(event.player).paid += event.payout
            of(event.player).net += event.net
        elif type(event) is ev.PayoutAdjusted:
            of(event.player).adjusted += event.amount
        elif type(event) is ev.RoundStarted:
            for bet in event.carried:
                of(bet.player).carried_in += bet.stake + bet.fee
    for result in found.values():
        result.carried_out = result.carried_in + result.wagered - result.paid + result.net
    return list(found.values())
