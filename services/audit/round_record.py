"""A round as it was stored, and its check: each hash link, then the replay. It needs no store and no key."""

from collections.abc import Iterator
from typing import Final, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ...domain.events import Event, TableEvent, TableOpened
from ...domain.replay.inference import Finding
from ...domain.replay.round import DiceProof, Replay, RoundReplay, RoundVerdict
from ..store.codec import UnknownFormatError, decode_event
from ..store.hash_chain import NO_LINK, follows, link_of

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


class Signature(Struct, frozen=True):
    """Whether a round is in a signed checkpoint. `trusted`: the key was given, and not just found with it."""

    status: Literal["signed", "unsigned", "failed"]
    key: str | None = None
    trusted: bool = False
    origin: str | None = None
    size: int | None = None
    reason: str | None = None


class Checked(Struct, frozen=True):
    """`events` are those that could be read. `first_wrong` is the version of the first problem."""

    record: Record
    opened: TableOpened | None
    events: list[TableEvent]
    verdict: RoundVerdict
    problems: list[str]
    dice: DiceProof
    first_wrong: int | None
    signature: Signature = Signature("unsigned", reason="no checkpoint was looked for")

    def failing(self, problem: str) -> "Checked":
        return replace(self, verdict="failed", problems=[*self.problems, problem])


class RoundCheck:
    """The check of one round, which takes its events a part at a time and keeps none of them."""

    def __init__(self, table: str, round: int, opened: bytes) -> None:
        self._findings: list[Finding] = []
        self._unlisted = 0
        event = self._read(1, opened, NO_LINK)
        self.opened = event if type(event) is TableOpened and event.table == table else None
        self._replay = RoundReplay(self.opened, round) if self.opened else None
        if self.opened is None:
            self._findings.append(Finding(1, f"{table} lacks its TableOpened"))

    def feed(self, part: Record) -> list[TableEvent]:
        """A part ends where a command does. Gives those of its events that can be read."""
        events = list(self._events(part))
        if self._replay:
            self._replay.feed(events)
        return events

    def outcome(self, record: Record, events: list[TableEvent]) -> Checked:
        replayed = self._replay.outcome() if self._replay else Replay([], False, "failed")
        findings = sorted(replayed.findings + self._findings, key=lambda finding: finding.version)
        problems = [str(finding)[:1000] for finding in findings[:MAX_PROBLEMS]]
        if (more := len(findings) + self._unlisted - MAX_PROBLEMS) > 0:
            problems.append(f"and {more} more")
        return Checked(
            record=record,
            opened=self.opened,
            events=events,
            verdict="failed" if findings else replayed.verdict,
            problems=problems,
            dice=replayed.dice,
            first_wrong=findings[0].version if findings else None,
        )

    def _events(self, part: Record) -> Iterator[TableEvent]:
        for version, state in part.states.items():
            event = self._read(version, state, part.link_before(version))
            if isinstance(event, TableEvent):
                yield event
            elif event is not None:
                self._found(version, f"{type(event).__name__} is not a table's event")

    def _read(self, version: int, state: bytes, previous: bytes | None) -> Event | None:
        linked = previous is not None and follows(state, previous)
        try:
            event = decode_event(state)
        except UnknownFormatError:
            if linked:
                raise
            self._found(version, "the event does not match its hash link: something was added to it")
            return None
        except UNREADABLE as error:
            self._found(version, f"the event is unreadable: {error}" if state else "it is missing")
            return None
        name = type(event).__name__
        if previous is None:
            self._found(version, f"the event before {name} is missing, so its link cannot be checked")
        elif not linked:
            self._found(version, f"{name} does not match its hash link: it or the link was changed")
        elif event.version != version:
            self._found(version, f"{name} says that it is version {event.version}")
        return event

    def _found(self, version: int, message: str) -> None:
        if len(self._findings) < MAX_PROBLEMS:
            self._findings.append(Finding(version, message))
        else:
            self._unlisted += 1


def check(record: Record) -> Checked:
    checking = RoundCheck(record.table, record.round, record.opened)
    return checking.outcome(record, checking.feed(record))
