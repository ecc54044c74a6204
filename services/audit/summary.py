"""A round's result in plain words, for someone who did not ask for a ledger."""

from collections.abc import Iterator

from ...domain import events as ev
from .round_record import Checked
from .round_results import Result


def headline(result: Result, checked: Checked) -> str:
    outcome = f"won {result.net:,}" if result.net > 0 else f"lost {-result.net:,}"
    if not any(type(event) is ev.RoundEnded for event in checked.events):
        return f"So far you have {outcome}" if result.net else "So far you are even"
    return f"You {outcome} in this round" if result.net else "You broke even in this round"


def explanation(result: Result, checked: Checked) -> Iterator[str]:
    own = [e for e in checked.events if type(e) is ev.BetSettled and e.player == result.player]
    ended = next((event for event in checked.events if type(event) is ev.RoundEnded), None)
    if result.carried_in:
        yield f"You began with {result.carried_in:,} on the table from the round before."
    yield f"You put down {result.wagered:,}, and got back {result.paid:,}, stakes included."
    if result.carried_out:
        where = "stayed on the table for the next round" if ended else "is still on the table"
        yield f"Another {result.carried_out:,} {where}. A bet counts in the round that decides it."
    if forfeited := sum(event.stake for event in own if event.outcome == "forfeited"):
        yield f"Bets of {forfeited:,} were forfeited."
    if short := sum(event.due - event.payout for event in own if event.due > event.payout):
        yield f"The table could not pay in full, and you got {short:,} less than was due."
    if ended:
        yield _ending(ended, [event for event in checked.events if type(event) is ev.DiceRolled])
    if result.adjusted:
        change = f"paid you {result.adjusted:,}" if result.adjusted > 0 else f"took back {-result.adjusted:,}"
        yield f"Apart from that, the house {change} as a correction."


def _ending(ended: ev.RoundEnded, rolls: list[ev.DiceRolled]) -> str:
    if ended.reason == "decided" and rolls:
        number, (one, other) = rolls[-1].roll, rolls[-1].dice
        return f"The round was decided on roll {number}, when the dice showed {one} and {other}."
    return {
        "expired": "The round ended because its time ran out.",
        "voided": "The house cancelled the round.",
        "reseeded": "The round ended so that the dice could get a new seed.",
    }.get(ended.reason, "The round ended with no bet left.")
