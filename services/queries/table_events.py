"""A table's events by version, for subscribers that have missed some."""

from typing import Final

from msgspec import Raw

from ...domain.table.state import unknown_table
from ..messages.table_events import AskTableEvents, TableEvents
from ..store.event_store import table_stream
from .endpoint import Endpoint, Sources


def table_events(sources: Sources, ask: AskTableEvents, table: str) -> TableEvents:
    store, stream = sources.store, table_stream(table)
    version = store.versions([stream]).get(stream)
    if version is None:
        raise unknown_table(table)
    events: list[Raw] = []
    if ask.after is not None and ask.after < version:
        room = sources.max_reply_bytes - 200
        for state in store.read(stream, ask.after, min(ask.limit, version - ask.after)):
            if (room := room - len(state) - 1) < 0:
                break
            events.append(Raw(state))
    return TableEvents(events, version, str(store.identity().epoch))


ENDPOINTS: Final = (
    Endpoint("table_events", ("table",), AskTableEvents, TableEvents, table_events, costly=True),
)
