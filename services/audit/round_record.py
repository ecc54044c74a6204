"""A round as it was stored, and its check: each hash link, then the replay. It needs no store and no key."""

from collections.abc import Iterator
from typing import Final

import msgspec
from msgspec import Struct

from ...domain.events import Event, TableEvent, TableOpened
from ...domain.replay.inference import Finding
from ...domain.replay.round import DiceProof, Replay, RoundVerdict, replay
from ..store.hash_chain import NO_LINK, decode_event, follows, link_of

MAX_ROUND_EVENTS: Final = 100_000
MAX_PROBLEMS: Final = 20
UNREADABLE: Final = (msgspec.MsgspecError, ValueError, TypeError, RecursionError)


class Record(Struct, frozen=True):
    """`states` is each event's JSON by version; `links`, the links of other events that they follow."""

    table: str
    round: int
    opened: bytes
    states: dict[int, bytes]
    links: dict[int, bytes]

    def link_before(self, version: int) -> bytes | None:
        state = self.states.get(version - 1)
        return link_of(state) if state else self.links.get(version - 1)

    @property
    def last_link(self) -> str:
        return link_of(next(reversed(self.states.values()), self.opened)).decode(errors="replace")


class Checked(Struct, frozen=True):
    """`events` are those that could be read. `first_wrong` is the version of the first problem."""

    record: Record
    opened: TableOpened | None
    events: list[TableEvent]
    verdict: RoundVerdict
    problems: list[str]
    dice: DiceProof
    first_wrong: int | None


def check(record: Record) -> Checked:
    findings: list[Finding] = []
    opened = _read(1, record.opened, NO_LINK, findings)
    events = list(_events(record, findings))
    if type(opened) is TableOpened and opened.table == record.table:
        outcome = replay(opened, record.round, events)
    else:
        opened, outcome = None, Replay([Finding(1, f"{record.table} lacks its TableOpened")], False, "failed")
    findings = sorted(outcome.findings + findings, key=lambda finding: finding.version)
    problems = [str(finding)[:1000] for finding in findings[:MAX_PROBLEMS]]
    if len(findings) > MAX_PROBLEMS:
        problems.append(f"and {len(findings) - MAX_PROBLEMS} more")
    verdict: RoundVerdict = "failed" if findings else outcome.verdict
    return Checked(
        record, opened, events, verdict, problems, outcome.dice, findings[0].version if findings else None
    )


def _events(record: Record, findings: list[Finding]) -> Iterator[TableEvent]:
    for version, state in record.states.items():
        event = _read(version, state, record.link_before(version), findings)
        if isinstance(event, TableEvent):
            yield event
        elif event is not None:
            findings.append(Finding(version, f"{type(event).__name__} is not a table's event"))


def _read(version: int, state: bytes, previous: bytes | None, findings: list[Finding]) -> Event | None:
    try:
        event = decode_event(state)
    except UNREADABLE as error:
        findings.append(Finding(version, f"the event is unreadable: {error}" if state else "it is missing"))
        return None
    name = type(event).__name__
    if previous is None:
        findings.append(
            Finding(version, f"the event before {name} is missing, so its link cannot be checked")
        )
    elif not follows(state, previous):
        findings.append(Finding(version, f"{name} does not match its hash link: it or the link was changed"))
    elif event.version != version:
        findings.append(Finding(version, f"{name} says that it is version {event.version}"))
    return event
