"""A round as it was stored, and its check: each hash link, then the replay. It needs no store and no key."""

from typing import Final, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ...domain.events import Event, TableEvent, TableOpened
from ...domain.replay.inference import Finding
from ...domain.replay.round import DiceProof, Replay, RoundVerdict, replay
from ..people.money import Currency, show_money
from ..store.codec import NO_LINK, UnknownFormatError, decode_event, follows, link_of

MAX_PROBLEMS: Final = 20
UNREADABLE: Final = (msgspec.MsgspecError, ValueError, TypeError, RecursionError)


class Record(Struct, frozen=True):
    """`states` is each event's JSON by version; `links`, the links of other events that they follow.

    If it is the copy of a `player`, `left_out` says how it differs from the store.
    """

    table: str
    round: int
    opened: bytes
    states: dict[int, bytes]
    links: dict[int, bytes]
    currency: Currency | None = None
    player: str | None = None
    left_out: tuple[str, ...] = ()

    def link_before(self, version: int) -> bytes | None:
        state = self.states.get(version - 1)
        return link_of(state) if state else self.links.get(version - 1)

    @property
    def last_link(self) -> str:
        return link_of(next(reversed(self.states.values()), self.opened)).decode(errors="replace")


class Signature(Struct, frozen=True):
    """Whether a round is in a signed checkpoint. `trusted`: the key was given, and not just found with it."""

    status: Literal["signed", "unsigned", "failed"]
    key: str | None = None
    trusted: bool = False
    origin: str | None = None
    size: int | None = None
    reason: str | None = None


class Checked(Struct, frozen=True):
    """`events` are those that could be read. `first_wrong` is the version of the first problem.

    `totals` says which sums are sure to lack no event: all, those of the play but not corrections, or none.
    """

    record: Record
    opened: TableOpened | None
    events: list[TableEvent]
    verdict: RoundVerdict
    problems: list[str]
    dice: DiceProof
    first_wrong: int | None
    signature: Signature = Signature("unsigned", reason="no checkpoint was looked for")
    from_file: bool = False
    totals: Literal["all", "play", "none"] = "all"

    @property
    def outcome(self) -> str:
        """The verdict as it is given. Anyone could have made an unsigned file."""
        unsigned = self.from_file and self.signature.status == "unsigned"
        return "consistent" if unsigned and self.verdict == "verified" else self.verdict

    def money(self, amount: int, *, signed: bool = False, code: bool = False) -> str:
        return show_money(amount, self.record.currency, signed=signed, code=code)

    def failing(self, problem: str) -> "Checked":
        return replace(self, verdict="failed", problems=[*self.problems, problem])


def check(record: Record) -> Checked:
    findings: list[Finding] = []
    first = _read(1, record.opened, NO_LINK, findings)
    opened = first if type(first) is TableOpened and first.table == record.table else None
    if opened is None:
        findings.append(Finding(1, f"{record.table} lacks its TableOpened"))
    events = []
    for version, state in record.states.items():
        event = _read(version, state, record.link_before(version), findings)
        if isinstance(event, TableEvent):
            events.append(event)
        elif event is not None:
            findings.append(Finding(version, f"{type(event).__name__} is not a table's event"))
    replayed = replay(opened, record.round, events) if opened else Replay([], False, "failed")
    findings = sorted(replayed.findings + findings, key=lambda finding: finding.version)
    problems = [str(finding)[:1000] for finding in findings[:MAX_PROBLEMS]]
    if len(findings) > MAX_PROBLEMS:
        problems.append(f"and {len(findings) - MAX_PROBLEMS} more")
    verdict: RoundVerdict = "failed" if findings else replayed.verdict
    first_wrong = findings[0].version if findings else None
    return Checked(record, opened, events, verdict, problems, replayed.dice, first_wrong)


def _read(version: int, state: bytes, previous: bytes | None, findings: list[Finding]) -> Event | None:
    linked = previous is not None and follows(state, previous)
    event = problem = None
    try:
        event = decode_event(state)
    except UnknownFormatError:
        if linked:
            raise
        problem = "the event does not match its hash link: something was added to it"
    except UNREADABLE as error:
        problem = f"the event is unreadable: {error}" if state else "it is missing"
    else:
        name = type(event).__name__
        if previous is None:
            problem = f"the event before {name} is missing, so its link cannot be checked"
        elif not linked:
            problem = f"{name} does not match its hash link: it or the link was changed"
        elif event.version != version:
            problem = f"{name} says that it is version {event.version}"
    if problem:
        findings.append(Finding(version, problem))
    return event
