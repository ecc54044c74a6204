"""One step of a replay: work out which command or timer left these events, and decide it again.

No rule is restated here. What the deciders give is compared with what was recorded.
"""

from collections.abc import Callable, Sequence
from typing import Any, Final

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from .. import commands as cmd
from .. import events as ev
from ..account.state import Account
from ..catalog import BY_BODY, BY_VERB, Row
from ..clock import Time
from ..decider import ACCOUNT, TABLE, Context, Decider
from ..dice import ALL_THROWS, Dice, SeedOrigin, Seeds
from ..errors import Refusal
from ..events import AccountEvent, Cause, Event, TableEvent
from ..rulebooks.rules import RULES_VERSION
from ..subjects import parse_subject
from ..table.decision import Decision
from ..table.operating import restart_clocks
from ..table.state import Table
from ..table.upkeep import Outage, extend_clock, upkeep
from .intents import roll_in, valid

_STAND_IN: Final = bytes(32)
_NO_ORIGIN: Final = SeedOrigin("", "", "")
_LONG_AGO: Final = "0001"
_ACCOUNT_EVENTS: Final = frozenset(ev.ACCOUNT_EVENTS)
_THROWS: Final = frozenset(ALL_THROWS)


class Finding(Struct, frozen=True):
    """Something wrong with the event at `version`."""

    version: int
    message: str

    def __str__(self) -> str:
        return f"version {self.version}: {self.message}"


class UnexplainedError(Exception):
    """No command or timer that the rules accept leaves such an event."""


class RecordedSeeds(Seeds, frozen=True):
    """Stands in for the secret keys with what a step recorded. `check_dice` verifies those seeds."""

    thrown: Dice = (1, 1)
    revealed: bytes | None = _STAND_IN
    ending: int = 0  # The round whose seed is `revealed`.
    reseeded: bool = False
    ticket_period: int = 0

    def seed(self, origin: SeedOrigin, table: str, round: int) -> bytes | None:
        return self.revealed if round == self.ending else _STAND_IN

    def reveal(self, origin: SeedOrigin, table: str, round: int, commitment: str | None) -> bytes | None:
        return self.seed(origin, table, round)

    def dice(self, origin: SeedOrigin, table: str, round: int, roll: int, client_seed: str) -> Dice:
        return self.thrown

    def redeem(self, text: str, table: str, player: str, serial: int, since: Time) -> SeedOrigin | None:
        return SeedOrigin(self.fresh.key, player, self.fresh.epoch, serial, self.ticket_period)

    def is_spent(self, origin: SeedOrigin) -> bool:
        return self.reseeded

    def is_stale(self, origin: SeedOrigin) -> bool:
        return self.reseeded


_UNUSED: Final = RecordedSeeds({}, _NO_ORIGIN)


def step_at(events: Sequence[TableEvent], start: int) -> Sequence[TableEvent]:
    """The events from `start` that one command, or one act of the house, left."""
    first, end, count = events[start], start + 1, len(events)
    while end < count:
        event = events[end]
        if event.at != first.at or event.cause != first.cause:
            break
        if first.cause is None and not _same_act(first, events[end - 1], event):
            break
        end += 1
    return events[start:end]


def _same_act(first: TableEvent, last: TableEvent, event: TableEvent) -> bool:
    """Timers' events have no command id, so the steps of one instant are told apart by their shape."""
    if ev.ClockExtended in (type(last), type(event)):
        return False
    if type(event) is ev.RoundStarted:
        return type(last) is ev.RoundEnded
    if type(first) is ev.PlayerLeft or type(event) is ev.PlayerLeft:  # An idle seat, and perhaps its dice.
        return type(last) is ev.PlayerLeft and type(event) is ev.DicePassed and event.previous == last.player
    if type(event) is ev.DiceRolled or type(last) in (ev.RoundStarted, ev.RoundEnded, ev.ClockRestarted):
        return False
    if type(event) is ev.RoundEnded and event.reason == "reseeded":
        return False
    return ev.round_of(last) == ev.round_of(event) and event.version == last.version + 1


def _start_in(step: Sequence[TableEvent]) -> ev.RoundStarted | None:
    """The last round that a step starts. A tap can start two: its own, and one for the bets left."""
    first, last = step[0], step[-1]
    return last if type(last) is ev.RoundStarted else first if type(first) is ev.RoundStarted else None


def _seeds_in(step: Sequence[TableEvent], started: ev.RoundStarted | None) -> RecordedSeeds:
    first, last, rolled = step[0], step[-1], roll_in(step)
    ended = step[-2] if started is last and len(step) > 1 else last
    if started is None and rolled is None and type(ended) is not ev.RoundEnded:
        return _UNUSED
    origin = (started.seed_origin if started else None) or _NO_ORIGIN
    if origin.ticket:  # Only a ticket of the player's own may give this origin again.
        origin = replace(origin, ticket=0)
    thrown = rolled.dice if rolled else (1, 1)
    if thrown not in _THROWS:
        raise UnexplainedError(f"no dice show {thrown[0]} and {thrown[1]}")
    period = first.seed_origin.period if type(first) is ev.RoundStarted and first.seed_origin else 0
    seeds = RecordedSeeds({}, origin, thrown=thrown, ticket_period=period)
    if type(ended) is not ev.RoundEnded:
        return seeds
    try:
        revealed = None if ended.server_seed is None else bytes.fromhex(ended.server_seed)
    except ValueError:
        raise UnexplainedError("the seed that it goes on to reveal is not hexadecimal") from None
    # A seed can only be lost once it is spent, and then the house ends its round before any roll.
    if revealed is None and (first.cause is not None or rolled):
        revealed = _STAND_IN
    return replace(seeds, revealed=revealed, ending=ended.round, reseeded=ended.reason == "reseeded")


def _infer(row: Row, step: Sequence[Event]) -> cmd.Command:
    try:
        if callable(row.infer):
            return row.infer(step)
        make: Callable[..., cmd.Command] = row.body
        return valid(make(*[getattr(step[0], field) for field in row.infer], id="-"))
    except (AttributeError, ValueError):
        raise UnexplainedError(f"no valid {row.verb} command leaves it") from None


def _command(cause: Cause, step: Sequence[Event], owner: str) -> tuple[cmd.Command, str | None]:
    """The command behind a step of the table or account `owner`, and the player whom it is from or about."""
    route = parse_subject(cause.subject)
    row = BY_VERB.get((route.role, route.verb))
    of_an_account = type(step[0]) in _ACCOUNT_EVENTS
    if not row or (route.table or route.player) != owner or of_an_account == bool(route.table):
        raise UnexplainedError(f"{cause.subject} is no command for {owner}")
    command = _infer(row, step)
    return command, route.player or getattr(command, "player", None)


def _decide(decider: Decider[Any, Any], command: cmd.Command, state: Any, context: Context) -> list[Any]:
    try:
        return decider.decide(command, state, context)
    except Refusal as refusal:
        raise UnexplainedError(f"the rules refuse its command: {refusal.message} ({refusal.code})") from None


def redo(table: Table, step: Sequence[TableEvent], account_of: Callable[[str], Account]) -> list[TableEvent]:
    """The events that the rules give for the command or timer behind `step`. The table is only read."""
    first, started = step[0], _start_in(step)
    seeds, version = _seeds_in(step, started), started.rules_version if started else RULES_VERSION
    if not 1 <= version <= RULES_VERSION:
        raise UnexplainedError(f"it has version {version} of the rules: upgrade craps-backend")
    if first.cause is None:
        events = _redo_upkeep(table, first, Context(first.at, None, seeds, rules_version=version))
    else:
        command, player = _command(first.cause, step, table.name)
        if type(command) is cmd.ReportRoll and not table.rules.shared:
            player = getattr(first, "shooter", None)
            command = replace(command, player=player)
        account = account_of(player) if player else None
        if account and type(first) is ev.DiceRolled:
            # A barred player may roll bets out. A roll need not write the account, so the order is unknown.
            account = replace(account, frozen=True)
        context = Context(first.at, first.cause, seeds, account, rules_version=version)
        events = _decide(TABLE, command, table, context)
    if events and started:
        adopt_commitment(events, step, 0)
        adopt_commitment(events, step, -1)
    return events


def _redo_upkeep(table: Table, first: TableEvent, context: Context) -> list[TableEvent]:
    if type(first) is ev.ClockRestarted:
        return restart_clocks(Decision(table, first.at, context.seeds), first.stopped_at, "outage")
    if type(first) is ev.ClockExtended and table.rules.idle == "forfeit":
        return extend_clock(Decision(table, first.at, context.seeds), table.layouts[first.round])
    rounds = [] if type(first) is ev.PlayerLeft else [ev.round_of(first) or 0]
    for events in upkeep(table, rounds, context, Outage(), {}):
        return events
    raise UnexplainedError("it has no command behind it, and no timer was due")


def adopt_commitment(given: list[TableEvent], recorded: Sequence[TableEvent], index: int) -> None:
    """A new round's seed is secret, so its commitment is taken as recorded until the round ends."""
    ours, theirs = given[index], recorded[index]
    if type(ours) is ev.RoundStarted and type(theirs) is ev.RoundStarted and ours.commitment:
        given[index] = replace(ours, commitment=theirs.commitment or ours.commitment)


def redo_opening(step: Sequence[TableEvent]) -> list[TableEvent]:
    opened = step[0]
    if type(opened) is not ev.TableOpened:
        raise UnexplainedError("a table starts with TableOpened")
    context = Context(opened.at, opened.cause, table=opened.table, rulebooks={opened.rulebook: opened.rules})
    return _decide(TABLE, _infer(BY_BODY[cmd.OpenTable], step), None, context)


def redo_cashier(account: Account, event: AccountEvent) -> list[AccountEvent]:
    if event.cause is None:
        raise UnexplainedError("it has no command behind it")
    command, _ = _command(event.cause, [event], account.player)
    # An exclusion need only end after the machine's own time, which is not recorded.
    wall = _LONG_AGO if type(command) is cmd.Exclude else ""
    return _decide(ACCOUNT, command, account, Context(event.at, event.cause, wall=wall))


def first_difference(recorded: Sequence[Event], given: Sequence[Event]) -> Finding | None:
    """The first difference between a recorded step and what the rules give."""
    for theirs, ours in zip(recorded, given, strict=False):
        if theirs == ours:
            continue
        name = type(theirs).__name__
        if type(theirs) is not type(ours):
            return Finding(theirs.version, f"{name} stands where the rules give {type(ours).__name__}")
        fields = [f for f in ours.__struct_fields__ if getattr(ours, f) != getattr(theirs, f)]
        has, gives = (", ".join(f"{f} {_shown(getattr(e, f))}" for f in fields) for e in (theirs, ours))
        return Finding(theirs.version, f"{name} has {has}, and the rules give {gives}")
    if len(recorded) > len(given):
        extra = recorded[len(given)]
        return Finding(extra.version, f"the rules give no {type(extra).__name__} here")
    if len(given) > len(recorded):
        missing = given[len(recorded)]
        return Finding(missing.version, f"the rules give a {type(missing).__name__} here, which is missing")
    return None


def unexplained(event: Event, error: Exception) -> Finding:
    """Forged events can break a decider in any way, as they need not fit the state that it relies on."""
    why = str(error) if isinstance(error, UnexplainedError) else "it does not fit the events before it"
    return Finding(event.version, f"{type(event).__name__} cannot be replayed: {why}")


def _shown(value: object) -> str:
    text = msgspec.json.encode(value).decode()
    return text if len(text) <= 200 else text[:200] + "…"
