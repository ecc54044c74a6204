"""The `table_events` query's request and reply."""

from typing import Annotated

from msgspec import Meta, Raw, Struct

from ...domain.commands import MAX_AMOUNT
from ...projections.requests import MAX_PAGE, Ask

_AFTER = "The last version that you have. Leave it out to learn only `version` and `epoch`."
_EPOCH = "What an event's id starts with. A restore changes it, and versions may then be used again."


class AskTableEvents(Ask, frozen=True):
    after: Annotated[Annotated[int, Meta(ge=0, le=MAX_AMOUNT)] | None, Meta(description=_AFTER)] = None
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE, description="The most events on a page.")] = MAX_PAGE


class TableEvents(Struct, frozen=True):
    """A table's events after a version, from the store: how a subscriber fills a gap."""

    events: Annotated[list[Raw], Meta(description="In order. Ask again if the last is below `version`.")]
    version: Annotated[int, Meta(description="The table's latest version.")]
    epoch: Annotated[str, Meta(description=_EPOCH)]
