"""A round told step by step, for the terminal and the page alike: to staff, or to one of its players."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from ...domain import events as ev
from ...domain.bets.bet import Bet, Hand
from ...domain.postings import postings
from ...domain.replay.inference import step_at
from ...domain.replay.round import DiceProof
from ...domain.subjects import parse_subject
from ...domain.table.layout import Layout
from ..people.money import Currency
from ..people.narration import bet_name, describe
from ..people.times import show_time
from .players_copy import WITHHELD, names_in, renamed
from .results import Result, results
from .round_record import Checked

_ABOUT_THE_SEED: Final[dict[DiceProof, str]] = {
    "proven": "The revealed seed matches the commitment, and gives every roll.",
    "sealed": "The seed stays secret until the round ends, so the dice cannot be checked yet.",
    "dealer": "The dealer reported these dice: there is no seed to check them against.",
    "forced": "A test forced some of these dice, so they prove nothing.",
    "key_lost": "The round's seed was lost, so its dice cannot be checked.",
    "failed": "The dice could not be derived from the committed seed.",
}
_VERDICTS: Final = {
    "verified": "Every event is what the rules give, and matches its hash link.",
    "consistent": "Every event is what the rules give. But anyone could have made an unsigned file.",
    "open": "The round is still in play. So far every event is what the rules give.",
    "failed": "The record did not pass its checks.",
}
_UNSURE: Final = {
    "all": "",
    "play": "This file cannot show that it has every correction, so they are not added up.",
    "none": "This file cannot show that it has every event of the round, so it gives no totals.",
}
_MOST_NAMED: Final = 8  # Rolls in one sentence.
YOU: Final = "You"
_OF_YOU: Final = re.compile(r"\bYou('s\b| (?:bet|raise|call|take|leave)s\b)?")
_ENDINGS: Final = {
    "expired": "The round ended because its time ran out.",
    "voided": "The house cancelled the round.",
    "reseeded": "Play went on in the next round, with a new seed for the dice.",
}
_OUTCOMES: Final = {"pushed": "a tie", "returned": "given back"}


class Line(Struct, frozen=True):
    """One event in words. `change` is what it did to its player's bankroll."""

    version: int
    text: str
    change: int
    player: str | None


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
    started: ev.RoundStarted | None
    hand: Hand | None = None

    @property
    def main_line(self) -> Line:
        """The act itself: a roll, or else the first event. A round's start only comes with it."""
        if self.rolled:
            return next(line for line in self.lines if line.version == self.rolled.version)
        return self.lines[1 if self.started and len(self.lines) > 1 else 0]

    @property
    def doubt(self) -> str | None:
        """Why the house could have chosen this step's roll, even if the seed gives it."""
        if self.rolled is None or self.rolled.client_seed is None:
            return "the dealer threw"
        if self.rolled.forced:
            return "a test chose the dice"
        if self.rolled.cause is None:
            return "the house threw"
        if not self.rolled.client_seed:
            return "no client seed was sent"
        if self.started and not self.rolled.ticketed:
            origin = self.started.seed_origin
            chosen = "round's number" if origin and origin.ticket else "seed"
            return f"the house picked the {chosen} after it saw the client seed"
        return None


class RollProof(Struct, frozen=True):
    """A roll is proved for nobody but its shooter. If it is not even for them, `doubt` says why."""

    roll: int
    proved_for: str | None
    doubt: str | None


class DiceVerdict(Struct, frozen=True):
    title: str
    text: str
    proved: bool = False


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
        steps.append(_step(events, layout, checked.record.currency))
    return steps


def _step(events: Sequence[ev.TableEvent], layout: Layout | None, currency: Currency | None) -> Step:
    first, cause = events[0], events[0].cause
    route = parse_subject(cause.subject) if cause else None
    return Step(
        at=first.at,
        by=(route.player or f"the {route.role or 'caller'}") if route else "the house",
        actor=cause.actor if cause else None,
        lines=[_line(event, currency) for event in events],
        rolled=next((event for event in events if type(event) is ev.DiceRolled), None),
        point=layout.point if layout else None,
        bets=list(layout.bets.values()) if layout else [],
        settled=[event for event in events if type(event) is ev.BetSettled],
        started=first if type(first) is ev.RoundStarted else None,
        hand=layout.hand if layout else None,
    )


def _line(event: ev.TableEvent, currency: Currency | None) -> Line:
    text = describe(event, currency)
    if not isinstance(event, ev.BetEvent | ev.PlayerJoined | ev.PlayerLeft):  # These start with a name.
        text = text[0].upper() + text[1:]
    change = sum(posting.bankroll for posting in postings(event))
    return Line(event.version, text, change, getattr(event, "player", None))


def when(at: str, tz: str) -> str:
    try:
        return show_time(at, tz)
    except (ValueError, OverflowError):  # A failed round can hold anything.
        return at


def _doubts(proofs: Sequence[RollProof]) -> str:
    """A sentence for each reason, with the rolls that it holds for."""
    rolls: dict[str, list[str]] = {}
    for proof in proofs:
        if proof.doubt:
            rolls.setdefault(proof.doubt, []).append(str(proof.roll))
    return " ".join(f"{_naming(numbers)}: {doubt}." for doubt, numbers in rolls.items())


def _naming(rolls: list[str]) -> str:
    if len(rolls) > _MOST_NAMED:
        return f"{len(rolls)} of the rolls"
    return f"Rolls {', '.join(rolls[:-1])} and {rolls[-1]}" if rolls[1:] else f"Roll {rolls[0]}"


class Story:
    """A round's steps and results, and what may be said of its record."""

    def __init__(self, checked: Checked) -> None:
        self.checked, self.steps, self.results = checked, tell(checked), results(checked.events)
        self.started = next((event for event in checked.events if type(event) is ev.RoundStarted), None)
        self.ended = next((event for event in checked.events if type(event) is ev.RoundEnded), None)
        unchecked = {"sealed": "the seed is still secret", "key_lost": "the seed was lost"}.get(checked.dice)
        if checked.verdict == "failed":
            unchecked = "the round fails its checks"
        rolls = [(step.rolled, step.doubt or unchecked) for step in self.steps if step.rolled]
        self.proofs = [RollProof(one.roll, None if doubt else one.shooter, doubt) for one, doubt in rolls]

    def about_dice(self) -> str:
        """What the seed shows, and what it does not."""
        text, doubts = _ABOUT_THE_SEED[self.checked.dice], _doubts(self.proofs)
        return f"{text} Not proved: {doubts}" if doubts and self.checked.dice != "dealer" else text

    def about_record(self) -> str:
        if self.checked.verdict == "open" and self.checked.from_file:
            return "The file stops before the round's end. That far, every event is what the rules give."
        return _VERDICTS[self.checked.outcome]

    def about_totals(self) -> str:
        return _UNSURE[self.checked.totals]

    def about_signature(self) -> str:
        signature = self.checked.signature
        if signature.status == "unsigned":
            return f"This record is unsigned, so it binds nobody ({signature.reason})."
        if signature.status == "failed":
            return "The signature does not hold."
        text = f"The round is in a log of {signature.size:,} events, signed by {signature.key}"
        text += ", the key given." if signature.trusted else ". Compare that with the house's own key."
        is_covered = self.checked.totals == "all" or not self.checked.record.currency
        return text if is_covered else f"{text} It does not cover the currency."

    def about_copy(self) -> str:
        left_out = "; ".join(self.checked.record.left_out)
        return f"This is a player's copy. It leaves out {left_out}." if self.checked.record.player else ""


class PlayersStory(Story):
    """A player's copy in words that speak to them: the reader is You, and the others are numbered."""

    def __init__(self, copy: Checked) -> None:
        others = [name for name in names_in(copy.events) if name != copy.record.player]
        names = {name: f"Player {number}" for number, name in enumerate(others, 2)}
        events = renamed(tuple(copy.events), names | {copy.record.player or "": YOU})
        super().__init__(replace(copy, events=list(events)))
        self.own = next((result for result in self.results if result.player == YOU), Result(YOU))
        self._settled = [bet for step in self.steps for bet in step.settled if bet.player == YOU]

    def own_steps(self) -> Iterator[Step]:
        """What the reader did, and what befell the whole table. Others' bets are left to the felt."""
        for step in self.steps:
            if lines := [line for line in step.lines if line.player in (None, YOU)]:
                yield replace(step, lines=[replace(line, text=_to_you(line.text)) for line in lines])

    def dice_verdict(self) -> DiceVerdict:
        proofs = [
            one if one.proved_for in (None, YOU) else RollProof(one.roll, None, "another player threw")
            for one in self.proofs
        ]
        proved, doubts = sum(proof.proved_for == YOU for proof in proofs), _doubts(proofs)
        if self.checked.verdict == "failed":
            return DiceVerdict("The dice are not proved", "This round did not pass its checks.")
        if not proofs:
            return DiceVerdict("No dice were thrown", "So there is nothing to prove about them.")
        if not proved:
            if len({proof.doubt for proof in proofs}) == 1:
                doubts = f"{proofs[0].doubt}.".capitalize()
            if self.checked.dice == "proven":
                doubts += " They do follow from the seed that the house committed to."
            return DiceVerdict("The dice are not proved for you", doubts)
        held = "if the commitment below is the one that you were shown, and the client seeds were your own"
        if proved < len(proofs):
            title = f"The dice are not all proved for you: {proved} of {len(proofs)} rolls"
            return DiceVerdict(title, f"{doubts} The house could not have chosen the rest, {held}.")
        text = f"The house could not have chosen them, {held}."
        return DiceVerdict("The dice are proved for you", text, proved=True)

    def bets(self) -> Iterator[tuple[str, int, str, int | None]]:
        """The name, stake, fate and result of each of the reader's bets."""
        for bet in self._settled:
            fate = _OUTCOMES.get(bet.outcome, bet.outcome) + (f" on roll {bet.roll}" if bet.roll else "")
            yield bet_name(bet), bet.stake, fate, bet.net
        for standing in self.steps[-1].bets:
            if standing.player == YOU:
                yield bet_name(standing), standing.stake, "left on the table", None

    def headline(self) -> str:
        if self.checked.totals == "none":
            return "Your bets in this file"
        net = self.own.net
        outcome = f"{'won' if net > 0 else 'lost'} {self.checked.money(abs(net), code=True)}"
        if not self.ended:
            return f"So far you have {outcome}" if net else "So far you are even"
        return f"You {outcome} in this round" if net else "You broke even in this round"

    def explanation(self) -> Iterator[str]:
        own, money, totals = self.own, self.checked.money, self.checked.totals
        if totals != "none":
            if own.carried_in:
                yield f"You began with {money(own.carried_in)} on the table from the round before."
            yield f"You put down {money(own.wagered)}, and got back {money(own.paid)}, stakes included."
            if own.carried_out:
                where = "stayed on the table for the next round" if self.ended else "is still on the table"
                yield f"Another {money(own.carried_out)} {where}. A bet counts in the round that decides it."
            if fees := sum(bet.fee for bet in self._settled):
                yield f"Your result is after {money(fees)} of commission."
            if short := sum(bet.due - bet.payout for bet in self._settled if bet.due > bet.payout):
                yield f"The table could not pay in full, and you got {money(short)} less than was due."
        if self.ended and self.ended.reason in _ENDINGS:
            yield _ENDINGS[self.ended.reason]
        if own.adjusted and totals == "all":
            change = "paid you" if own.adjusted > 0 else "took back"
            yield f"Apart from that, the house {change} {money(abs(own.adjusted))} as a correction."
        yield self.about_totals()


def _to_you(text: str) -> str:
    def mend(found: re.Match[str]) -> str:
        you, rest = "you" if found.start() else YOU, found[1] or ""
        return f"{you}r" if rest == "'s" else you + rest[:-1]

    text = text.replace(f": “{WITHHELD}”", "")
    return _OF_YOU.sub(mend, text.replace("their bets", "your bets"))
