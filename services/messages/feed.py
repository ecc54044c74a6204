"""The queries by which a reader of events fills a gap: `feed` and `table_events`."""

from typing import Annotated, Final

from msgspec import Meta, Raw, Struct

from ...domain.commands import Count, Name
from ...domain.meanings import means
from ...projections.requests import MAX_PAGE, Ask

EVENT_ID_PATTERN: Final = r"^[0-9a-f]{1,32}-[0-9a-f]{1,16}-[0-9]{1,18}:[0-9]{1,18}$(?!\n)"
_Id = Annotated[str, Meta(pattern=EVENT_ID_PATTERN)]
_RESTORED_TO = (
    "Null unless the store was restored since the epoch of `after`. Then the events that you have "
    "with a higher position are undone, and `events` starts from here."
)


class AskFeed(Ask, frozen=True):
    after: Annotated[_Id | None, means("The id of your last event. By default, from the first.")] = None
    table: Annotated[Name | None, means("Only this table's events.")] = None
    player: Annotated[Name | None, means("Only the events of this player's account.")] = None
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE, description="The most events on a page.")] = MAX_PAGE


class Published(Struct, frozen=True):
    """An event, with the id that the stream gives it."""

    id: Annotated[str, means("`<epoch>:<position>`, as in its CloudEvent.")]
    data: Annotated[Raw, means("The event.")]


class FeedPage(Struct, frozen=True):
    """The published events after an id, from the store: how a reader fills a gap, or learns of a restore."""

    events: Annotated[list[Published], means("In the store's order.")]
    next: Annotated[str | None, means("The `after` of the next page, or null on the last.")]
    head: Annotated[str, means("The store's epoch and last position, written as an id.")]
    restored_to: Annotated[int | None, means(_RESTORED_TO)]


_AFTER = "The last version that you have. Leave it out to learn only `version` and `epoch`."
_EPOCH = "What an event's id starts with. A restore changes it, and versions may then be used again."


class AskTableEvents(Ask, frozen=True):
    after: Annotated[Count | None, means(_AFTER)] = None
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE, description="The most events on a page.")] = MAX_PAGE


class TableEvents(Struct, frozen=True):
    """A table's events after a version, from the store: how a subscriber fills a gap."""

    events: Annotated[list[Raw], means("In order. Ask again if the last is below `version`.")]
    version: Annotated[int, means("The table's latest version.")]
    epoch: Annotated[str, means(_EPOCH)]
