"""Replay one round from its own events and `TableOpened`, through the deciders that played it.

A round's events do not show bankrolls, pauses or the vault between rolls. The replay assumes whatever lets
the recorded step happen; a replay of the whole store knows them, and checks them too.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Final, Literal

from msgspec import Struct

from .. import events as ev
from ..account.state import Account
from ..dice import SeedOrigin, commitment_to
from ..events import TableEvent
from ..postings import postings
from ..rulebooks.rules import RULES_VERSION
from ..subjects import parse_subject
from ..table.decision import Decision
from ..table.layout import Layout
from ..table.state import Table, evolve
from . import inference
from .inference import Finding, RecordedSeeds, UnexplainedError
from .intents import roll_in

RoundVerdict = Literal["verified", "open", "failed"]
DiceProof = Literal["proven", "sealed", "dealer", "key_lost", "forced", "failed"]

_UNLIMITED: Final = 10**30
_LONG_AGO: Final = "0"  # Sorts before every time.


class Replay(Struct, frozen=True):
    """`findings` are in the order of the events. `dice` says what the seed shows."""

    findings: list[Finding]
    ended: bool
    dice: DiceProof

    @property
    def verdict(self) -> RoundVerdict:
        return "failed" if self.findings else "verified" if self.ended else "open"


def replay(opened: ev.TableOpened, round: int, events: Sequence[TableEvent]) -> Replay:
    started = events[0] if events else None
    ended = next((event for event in events if type(event) is ev.RoundEnded), None)
    if type(started) is not ev.RoundStarted:
        missing = Finding(started.version if started else 1, f"round {round} lacks its RoundStarted")
        return Replay([missing], ended is not None, "failed")
    findings = [*_strays(opened, round, events)]
    if departure := _first_departure(Table.opened(opened), started, events):
        findings.append(departure)
    dice: DiceProof = "dealer"
    if opened.dice_source == "fair":
        rolls = [event for event in events if type(event) is ev.DiceRolled]
        dice = "sealed" if ended is None else "key_lost" if ended.server_seed is None else "proven"
        if ended and (unfair := check_dice(started.commitment, rolls, ended)):
            findings += unfair
            dice = "failed"
        elif any(rolled.forced for rolled in rolls):
            dice = "forced"
    return Replay(sorted(findings, key=lambda finding: finding.version), ended is not None, dice)


def _strays(opened: ev.TableOpened, round: int, events: Sequence[TableEvent]) -> Iterator[Finding]:
    for last, event in pairwise([opened, *events]):
        name = type(event).__name__
        if (event.table, ev.round_of(event)) != (opened.table, round):
            yield Finding(event.version, f"{name} is not of round {round} at {opened.table}")
        elif event.version <= last.version:
            yield Finding(event.version, f"{name} is out of order: it follows version {last.version}")


def check_dice(commitment: str | None, rolls: Iterable[ev.DiceRolled], ended: ev.RoundEnded) -> list[Finding]:
    """Check the revealed seed against its commitment, and each unforced roll against the seed."""
    if ended.server_seed is None:
        return []
    try:
        seed = bytes.fromhex(ended.server_seed)
    except ValueError:
        seed = b""
    if len(seed) != 32 or commitment_to(seed) != commitment:
        return [Finding(ended.version, "the revealed seed is not the one that the round was committed to")]
    findings = []
    for rolled in rolls:
        fair = rolled.dice_from(seed)
        if fair != rolled.dice and not rolled.forced:
            shown = f"{rolled.dice[0]}-{rolled.dice[1]}"
            message = f"roll {rolled.roll} shows {shown}, and the seed gives {fair[0]}-{fair[1]}"
            findings.append(Finding(rolled.version, message))
    return findings


def _first_departure(table: Table, started: ev.RoundStarted, events: Sequence[TableEvent]) -> Finding | None:
    """After the first, nothing can be decided again."""
    table.rounds, table.min_bet, table.max_bet = started.round - 1, started.min_bet, started.max_bet
    if table.rules.shared:
        table.seats, table.shooter, table.hand = started.seats, started.shooter, started.hand
    done = 0
    while done < len(events):
        step = inference.step_at(events, done)
        table.version = step[0].version - 1
        try:
            if not done and started.previous_round is not None:
                step, given = step[:1], _carry_over(table, started)
            else:
                given = _redo_alone(table, started.round, step)
            if difference := inference.first_difference(step, given):
                return difference
            for event in step:
                evolve(table, event)
        except Exception as error:
            return inference.unexplained(step[0], error)
        done += len(step)
    return None


def _carry_over(table: Table, started: ev.RoundStarted) -> list[TableEvent]:
    """What a round inherits is taken as recorded: it is the outcome of the round before."""
    previous = Layout.start(started)
    previous.round = started.previous_round or 0
    if not 0 < previous.round < started.round:
        raise UnexplainedError(f"round {started.round} cannot follow round {previous.round}")
    if table.rules.shared == (started.player is not None):
        raise UnexplainedError("a round has its own player at a solo table, and only there")
    seeds = RecordedSeeds({}, started.seed_origin or SeedOrigin("", "", ""))
    version = min(started.rules_version, RULES_VERSION)
    decision = Decision(table, started.at, seeds, started.cause, rules_version=version)
    decision.start_round(started.player, previous)
    inference.adopt_commitment(decision.events, [started], 0)
    return decision.events


def _redo_alone(table: Table, round: int, step: Sequence[TableEvent]) -> list[TableEvent]:
    first, last = step[0], step[-1]
    verb = parse_subject(first.cause.subject).verb if first.cause else None
    table.busted = table.closed = False
    table.stopped_at = None
    if layout := table.layouts.get(round):
        table.min_bet, table.max_bet = getattr(first, "limits", None) or layout.limits
    if type(first) is ev.PlayerLeft:  # The round's events do not show since when a seat was idle.
        table.idle_since = {first.player: _LONG_AGO} if table.rules.unseat_seconds else {}
    if rolled := roll_in(step):
        table.vault = rolled.vault - sum(e.amount + e.fee for e in step if type(e) is ev.BetPlaced)
        table.forced = (rolled.dice,) if rolled.forced else ()
    elif verb in (None, "leave", "unseat"):  # They refund what the vault covers, so assume it held that.
        table.vault = sum(posting.bankroll for event in step for posting in postings(event))
    else:
        table.vault = _UNLIMITED
    if verb is None and type(last) is ev.RoundEnded and last.reason == "voided":
        table.closed, table.stopped_at = True, _LONG_AGO  # A pause or a restart may have held the clock.
        table.refund_on_close = getattr(first, "outcome", None) != "forfeited"
    barred = verb == "take_down"  # A barred player who cannot roll may take down more than others.
    serial = first.seed_origin.ticket if type(first) is ev.RoundStarted and first.seed_origin else 0
    account_of = partial(Account, opened=True, balance=_UNLIMITED, frozen=barred, first_ticket=serial)
    given = inference.redo(table, step, account_of)
    if len(given) > 1 and type(given[-1]) is ev.RoundStarted:
        given.pop()  # It belongs to the next round.
    return given
