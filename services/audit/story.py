"""A round told step by step, for the terminal and the page alike."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Final

from msgspec import Struct

from ...domain import events as ev
from ...domain.bets.bet import Bet
from ...domain.replay.inference import step_at
from ...domain.replay.round import DiceProof
from ...domain.table.betting import describe
from ...domain.table.layout import Layout
from .round_record import Checked

DICE_PROOFS: Final[dict[DiceProof, str]] = {
    "proven": "The revealed seed matches the commitment, and gives every roll.",
    "sealed": "The seed stays secret until the round ends, so the dice cannot be checked yet.",
    "dealer": "The dealer reported these dice: there is no seed to check them against.",
    "key_lost": "The seed's key was lost, so the dice of this round cannot be checked.",
    "failed": "The dice could not be derived from the committed seed.",
}
VERDICTS: Final = {
    "verified": "Every event is what the rules give, and matches its hash link.",
    "open": "The round is still in play. So far every event is what the rules give.",
    "failed": "The record is not what the rules and the hash links give.",
}
_ENDINGS: Final = {
    "decided": "The round is decided",
    "cleared": "The round ends with no bet left",
    "expired": "The round has expired",
    "voided": "The round is voided",
    "reseeded": "The round ends to get a new seed; its bets carry on",
}
_OUTCOMES: Final = {
    "won": "wins",
    "lost": "loses",
    "pushed": "pushes",
    "returned": "is returned",
    "forfeited": "is forfeited",
}


class Line(Struct, frozen=True):
    """One event in words. `change` is what it did to its player's bankroll."""

    version: int
    text: str
    change: int
    outcome: str | None


class Step(Struct, frozen=True):
    """One command or act of the house, and the puck and the bets that it leaves."""

    at: str
    by: str
    actor: str | None
    lines: list[Line]
    rolled: ev.DiceRolled | None
    point: int | None
    bets: list[Bet]
    settled: list[ev.BetSettled]
    starts_round: bool


def tell(checked: Checked) -> list[Step]:
    steps, done = [], 0
    layout: Layout | None = None
    while done < len(checked.events):
        events = step_at(checked.events, done)
        done += len(events)
        for event in events:
            if type(event) is ev.RoundStarted:
                layout = Layout.start(event)
            elif layout and checked.opened:
                with suppress(LookupError, ArithmeticError):  # A failed round is shown as far as it can be.
                    layout.evolve(checked.opened.rules, event)
                if type(event) is ev.RoundEnded and event.reason != "reseeded":
                    layout.point = None
        steps.append(_step(events, layout))
    return steps


def _step(events: Sequence[ev.TableEvent], layout: Layout | None) -> Step:
    first, cause = events[0], events[0].cause
    role, name = [*cause.subject.split("."), "", "", "", ""][2:4] if cause else ("house", "")
    return Step(
        first.at,
        name if role == "player" else f"the {role}",
        cause.actor if cause else None,
        [Line(e.version, _say(e), ev.bankroll_change(e), getattr(e, "outcome", None)) for e in events],
        first if type(first) is ev.DiceRolled else None,
        layout.point if layout else None,
        list(layout.bets.values()) if layout else [],
        [event for event in events if type(event) is ev.BetSettled],
        type(first) is ev.RoundStarted,
    )


def bet_name(bet: Bet | ev.BetEvent) -> str:
    return describe((bet.kind, bet.number, bet.dice)).replace("dont_", "don't ").replace("_", " ")


def _say(event: ev.TableEvent) -> str:
    match event:
        case ev.RoundStarted():
            return _started(event)
        case ev.BetPlaced():
            fee = f", plus {event.fee:,} commission" if event.fee else ""
            if event.bet_id != event.version:
                return f"{event.player} raises {bet_name(event)} by {event.amount:,}{fee}"
            return f"{event.player} bets {event.amount:,} on {bet_name(event)}{fee}"
        case ev.DiceRolled():
            return _rolled(event)
        case ev.BetSettled():
            return _settled(event)
        case ev.BetMoved():
            return f"{event.player}'s {bet_name(event).rpartition(' ')[0]} moves to {event.number}"
        case ev.WorkingSet():
            call = {True: "on", False: "off", None: "back to the table's default"}[event.working]
            return f"{event.player} calls {bet_name(event)} {call}"
        case ev.VaultBusted():
            return f"The vault busts: it owes {event.due:,} and can pay only {event.paid:,}"
        case ev.RoundExpired():
            return f"The clock runs out, and {event.forfeited:,} is forfeited"
        case ev.RoundEnded():
            return _ENDINGS[event.reason] + (f": “{event.note}”" if event.note else "")
        case ev.PayoutAdjusted():
            return f"A correction for {event.player}: “{event.reason}”"
        case ev.PlayerJoined():
            return f"{event.player} takes seat {event.seat}"
        case ev.PlayerLeft():
            return f"{event.player} leaves" + ("; their bets hold the seat" if event.holds_seat else "")
        case ev.DicePassed():
            return f"The dice pass to {event.shooter or 'nobody'}"
        case ev.BetsClosed():
            return "No more bets"
        case ev.BetsOpened():
            return "No roll: betting reopens"
    return type(event).__name__


def _started(event: ev.RoundStarted) -> str:
    text = f"Round {event.round} starts, with limits of {event.min_bet:,} to {event.max_bet:,}"
    if event.carried:
        bets = ", ".join(f"{bet.player}'s {bet_name(bet)} of {bet.stake:,}" for bet in event.carried)
        text += f". Carried from round {event.previous_round}: {bets}"
    return text + (f". The point is {event.point}" if event.point else "")


def _rolled(event: ev.DiceRolled) -> str:
    before, after = event.point_before, event.point_after
    if before is None:
        call = f"the point is {after}" if after else "a come-out"
    elif after:
        call = f"the point is still {after}"
    else:
        call = {7: "seven out", before: "the point is made"}.get(event.total, "the puck goes off")
    return f"Roll {event.roll}: {event.dice[0]}-{event.dice[1]} makes {event.total}, {call}"


def _settled(event: ev.BetSettled) -> str:
    text = f"{event.player}'s {bet_name(event)} of {event.stake:,} {_OUTCOMES[event.outcome]}"
    if event.payout < event.due:
        text += f", and is paid {event.payout:,} of the {event.due:,} due"
    elif event.outcome == "won":
        text += f" {event.net:,}" + (f" after {event.fee:,} commission" if event.fee else "")
    return text + (", and stays" if event.stays else "")
