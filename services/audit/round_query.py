"""Finding a round in the store, and the `round` query."""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Raw

from ...domain.errors import Refusal
from ...domain.table.state import unknown_table
from ...projections.asking import number_in
from ...projections.rounds import MODEL, versions_of
from ..messages.replies import MAX_REPLY_BYTES
from ..messages.round_audit import AskRound, RoundAudit
from ..store import EventStore, ReadModelStore, StoreError
from ..store.event_store import table_stream
from ..store.hash_chain import link_of
from .round_record import MAX_ROUND_EVENTS, UNREADABLE, Checked, Record, check

_PAGE = 5000


class _InRound(msgspec.Struct):
    round: int | None = None


_in_round = msgspec.json.Decoder(_InRound).decode


def answer_round(store: EventStore, views: ReadModelStore, ask: AskRound, table: str) -> RoundAudit:
    after = number_in(ask.after)
    with views.reading() as reader:
        versions = versions_of(reader, table, ask.round)
    checked = check(read_record(store, table, ask.round, versions))
    room = MAX_REPLY_BYTES - 200 - len(msgspec.json.encode(checked.problems))
    events: list[Raw] = []
    following = None
    for version, state in checked.record.states.items():
        if version <= after or (checked.problems and not is_json(state)):
            continue
        if (room := room - len(state) - 1) < 0 or len(events) == ask.limit:
            following = str(after)
            break
        events.append(Raw(state))
        after = version
    return RoundAudit(events, checked.verdict, checked.problems, checked.dice, following)


def is_json(state: bytes) -> bool:
    try:
        msgspec.json.decode(state)
    except UNREADABLE:
        return False
    return True


def audit_round(store: EventStore, views: ReadModelStore, table: str, round: int) -> Checked:
    """Check a round, whatever state the read models are in. They only save time, and are never written."""
    indexed = _indexed(store, views, table, round)
    if indexed:
        checked = check(read_record(store, table, round, indexed))
        if checked.verdict != "failed":
            return checked
    # The fault may be the index's, so the events get the last word.
    return check(read_record(store, table, round, _scan(_whole_stream(store, table), round)))


def read_record(store: EventStore, table: str, round: int, versions: list[int]) -> Record:
    if len(versions) > MAX_ROUND_EVENTS:
        message = f"round {round} has over {MAX_ROUND_EVENTS} events: `craps audit --all` checks it"
        raise Refusal("too_large", message, limit=MAX_ROUND_EVENTS)
    before = {version - 1 for version in versions}.difference(versions)
    found = store.pick(table_stream(table), sorted({1, *versions, *before}))
    if not found:
        raise unknown_table(table)
    if not versions:
        raise Refusal("unknown_round", f"table {table} has had no round {round}")
    states = {version: as_bytes(found.get(version)) for version in versions}
    links = {version: link_of(as_bytes(found[version])) for version in sorted(before) if version in found}
    return Record(table, round, as_bytes(found.get(1)), states, links)


def as_bytes(state: object) -> bytes:
    """An edit by hand can leave text, or anything else, in SQLite's column."""
    return state if isinstance(state, bytes) else state.encode() if isinstance(state, str) else b""


def _indexed(store: EventStore, views: ReadModelStore, table: str, round: int) -> list[int]:
    """The versions that the index has, and those in the events that it has yet to reach."""
    try:
        checkpoint = views.checkpoints().get(MODEL.name)
        if checkpoint is None or not store.has_passed(checkpoint):
            return []
        with views.reading() as reader:
            versions = versions_of(reader, table, round)
    except (StoreError, ValueError, TypeError, AttributeError):
        return []
    return sorted({*versions, *_scan(_since(store, table, checkpoint.position), round)})


def _since(store: EventStore, table: str, position: int) -> Iterator[tuple[int, bytes]]:
    head, stream = store.head(), table_stream(table)
    while entries := store.entries(position, _PAGE, head):
        yield from ((entry[2], entry[4]) for entry in entries if entry[1] == stream)
        position = entries[-1][0]


def _whole_stream(store: EventStore, table: str) -> Iterator[tuple[int, bytes]]:
    sql = """SELECT originator_version, state FROM stored_events
             WHERE originator_id = ? AND originator_version > ? ORDER BY originator_version LIMIT ?"""
    after = 0
    while True:
        with store.database.reading() as session:
            rows = session.select(sql, table_stream(table), after, _PAGE)
        yield from rows
        if len(rows) < _PAGE:
            return
        after = rows[-1][0]


def _scan(rows: Iterable[tuple[int, bytes]], round: int) -> list[int]:
    mark, versions = b'"round":%d,' % round, []
    for version, stored in rows:
        if mark in (state := as_bytes(stored)):
            try:
                if _in_round(state).round != round:
                    continue
            except UNREADABLE:
                pass  # The check says what is wrong with it.
            versions.append(version)
    return versions
