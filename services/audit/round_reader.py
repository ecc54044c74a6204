"""Reading a round from the store: whole for an audit, or a page at a time for a query."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Final

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from ...domain.errors import Refusal
from ...domain.table.state import unknown_table
from ...projections.lobby import labels_of
from ...projections.requests import number_in
from ...projections.rounds import MODEL, versions_of
from ..messages.round_audit import AskRound, RoundAudit, RoundRecord
from ..store import DamageError, EventStore, ReadModelStore, StoreError
from ..store.codec import LINK_BYTES, link_of
from ..store.event_store import table_stream
from .round_record import UNREADABLE, Checked, Record, check

_PAGE: Final = 5000
_ENVELOPE_BYTES: Final = 200
_ENTRY_BYTES: Final = 115  # What an event takes in a record besides itself: its version, and a link.


def audit_round(store: EventStore, read_models: ReadModelStore, table: str, round: int) -> Checked:
    """Check a round, whatever state the read models are in. They only save time, and are never written."""
    currency = None
    with suppress(DamageError):  # `audit --all` reports it.
        currency = store.identity().currency
    if indexed := _indexed(store, read_models, table, round):
        checked = check(replace(_read_record(store, table, round, indexed), currency=currency))
        if checked.verdict != "failed":
            return checked
    # The index may be what is wrong, so look for the round in the table's whole stream.
    versions = _scan(store.rows_of(table_stream(table)), round)
    return check(replace(_read_record(store, table, round, versions), currency=currency))


def _read_record(store: EventStore, table: str, round: int, versions: list[int]) -> Record:
    before = {version - 1 for version in versions}.difference(versions)
    found = store.pick(table_stream(table), sorted({1, *versions, *before}))
    if not found:
        raise unknown_table(table)
    if not versions:
        raise Refusal("unknown_round", f"table {table} has had no round {round}")
    states = {version: as_bytes(found.get(version)) for version in versions}
    links = {version: link_of(as_bytes(found[version])) for version in sorted(before) if version in found}
    return Record(table, round, as_bytes(found.get(1)), states, links)


def table_name(read_models: ReadModelStore, table: str) -> str | None:
    """Its label `name` as it is now, if the read models can be read."""
    with suppress(StoreError), read_models.reading() as reader:
        return labels_of(reader, table).get("name")
    return None


def as_bytes(state: object) -> bytes:
    """An edit by hand can leave text, or anything else, in SQLite's column."""
    return state if isinstance(state, bytes) else state.encode() if isinstance(state, str) else b""


def _indexed(store: EventStore, read_models: ReadModelStore, table: str, round: int) -> list[int]:
    """The versions that the index has, and those in the events that it has yet to reach."""
    try:
        watermark = read_models.watermarks().get(MODEL.name)
        if watermark is None or not store.has_passed(watermark):
            return []
        with read_models.reading() as reader:
            versions = versions_of(reader, table, round)
    except (StoreError, ValueError, TypeError, AttributeError):
        return []
    return sorted({*versions, *_scan(_since(store, table, watermark.position), round)})


def _since(store: EventStore, table: str, position: int) -> Iterator[tuple[int, bytes]]:
    head, stream = store.head(), table_stream(table)
    while entries := store.entries(position, _PAGE, head):
        yield from ((entry[2], entry[4]) for entry in entries if entry[1] == stream)
        position = entries[-1][0]


def _scan(rows: Iterable[tuple[int, bytes]], round: int) -> list[int]:
    mark, versions = b'"round":%d,' % round, []
    for version, stored in rows:
        if mark in (state := as_bytes(stored)):
            with suppress(AttributeError, *UNREADABLE):  # The check says what is wrong with it.
                if msgspec.json.decode(state).get("round") != round:
                    continue
            versions.append(version)
    return versions


def read_indexed(
    store: EventStore, models: ReadModelStore, table: str, round: int, after: int = 0, limit: int = 0
) -> Record:
    """The round's events past version `after`, or its first if there are none."""
    with models.reading() as reader:
        versions = versions_of(reader, table, round, after, limit or None)
        versions = versions or versions_of(reader, table, round, 0, 1)
    return _read_record(store, table, round, versions)


def answer_round(
    store: EventStore, read_models: ReadModelStore, ask: AskRound, table: str, max_bytes: int
) -> RoundAudit:
    checked = check(read_indexed(store, read_models, table, ask.round))
    states = (item for item in checked.record.states.items() if not checked.problems or _is_json(item[1]))
    page, following = _page(states, ask, max_bytes - len(msgspec.json.encode(checked.problems)), 1)
    return RoundAudit(list(page.values()), checked.verdict, checked.problems, checked.dice, following)


def answer_record(
    store: EventStore, read_models: ReadModelStore, ask: AskRound, table: str, max_bytes: int
) -> RoundRecord:
    """It reads little more than a page, however long the round is."""
    after, most = number_in(ask.after), ask.limit or max_bytes // (_ENTRY_BYTES + LINK_BYTES)
    record = read_indexed(store, read_models, table, ask.round, after, most + 1)
    page, following = _page([(1, record.opened), *record.states.items()], ask, max_bytes, _ENTRY_BYTES)
    links = {}
    for version, state in page.items():
        if not _is_json(bytes(state)):
            raise DamageError(f"version {version} of table {table} is unreadable: audit the store itself")
        if (link := record.links.get(version - 1)) and (version - 1 != after or after == 1):
            links[version - 1] = link.decode(errors="replace")
    return RoundRecord(page, links, following)


def _page(
    states: Iterable[tuple[int, bytes]], ask: AskRound, max_bytes: int, extra_bytes: int
) -> tuple[dict[int, Raw], str | None]:
    """The events that are asked for and fit, by version, and the cursor of the next page."""
    after, room = number_in(ask.after), max_bytes - _ENVELOPE_BYTES
    page: dict[int, Raw] = {}
    for version, state in states:
        if version <= after:
            continue
        if (room := room - len(state) - extra_bytes) < 0 or len(page) == ask.limit:
            if not page:
                message = f"version {version} does not fit in this NATS server's max_payload"
                raise Refusal("too_large", message)
            return page, str(max(page))
        page[version] = Raw(state)
    return page, None


def _is_json(state: bytes) -> bool:
    try:
        msgspec.json.decode(state)
    except UNREADABLE:
        return False
    return True
