"""A round told step by step, for the terminal and the page alike."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Final

from msgspec import Struct

from ...domain import events as ev
from ...domain.bets.bet import Bet
from ...domain.narration import bet_name as bet_name
from ...domain.narration import describe
from ...domain.replay.inference import step_at
from ...domain.replay.round import DiceProof
from ...domain.table.layout import Layout
from .round_record import Checked

DICE_PROOFS: Final[dict[DiceProof, str]] = {
    "proven": "The revealed seed matches the commitment, and gives every roll.",
    "sealed": "The seed stays secret until the round ends, so the dice cannot be checked yet.",
    "dealer": "The dealer reported these dice: there is no seed to check them against.",
    "key_lost": "The seed's key was lost, so the dice of this round cannot be checked.",
    "forced": "A test chose some of these dice, so they do not follow from the seed.",
    "failed": "The dice could not be derived from the committed seed.",
}
VERDICTS: Final = {
    "verified": "Every event is what the rules give, and matches its hash link.",
    "open": "The round is still in play. So far every event is what the rules give.",
    "failed": "The record is not what the rules and the hash links give.",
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


def _say(event: ev.TableEvent) -> str:
    text = describe(event)
    starts_with_a_name = isinstance(event, ev.BetEvent | ev.PlayerJoined | ev.PlayerLeft)
    return text if starts_with_a_name else text[0].upper() + text[1:]
