"""Every stream's versions and hash links, in the store's order."""

from collections.abc import Iterator
from typing import Final

from ..store import EventStore, identity
from ..store.event_store import RECEIPT_TOPIC, Entry
from ..store.hash_chain import NO_LINK, follows, link_of
from .problems import Problems
from .round_reader import as_bytes
from .signed_log import Tree

_PAGE: Final = 500  # Small enough to stay in the processor's cache.


def pages(store: EventStore, head: int) -> Iterator[list[Entry]]:
    """All rows through `head`, even one that was slipped in before the first."""
    position = -(2**63)
    while entries := store.entries(position, _PAGE, head, everything=True):
        yield entries
        position = entries[-1][0]


def check_chains(store: EventStore, head: int, tree: Tree | None = None) -> Problems:
    """The links of tables' and accounts' events also go into the `tree`."""
    problems = Problems()
    ends: dict[str, tuple[int, bytes]] = {}  # Each stream's last version and link so far.
    for entries in pages(store, head):
        leaves = []
        for position, stream, version, topic, stored in entries:
            if topic == RECEIPT_TOPIC and stream[:2] == "r:":
                continue
            state = stored if type(stored) is bytes else as_bytes(stored)
            last, previous = ends.get(stream) or (0, NO_LINK)
            link = link_of(state)
            ends[stream] = version if type(version) is int else last, link
            if version != last + 1 or not follows(state, previous):
                problems.add(stream, f"version {version} (position {position}): {_why(version, last)}")
            if stream != identity.STREAM:
                leaves.append(link)
        if tree:
            tree.extend(leaves)
    return problems


def _why(version: object, last: int) -> str:
    if version == last + 1:
        return "it does not match its hash link: it or the event before it was changed"
    if type(version) is int and version > last:
        return f"it follows version {last}, so events are missing or out of order"
    return f"it is out of order: it follows version {last}"
