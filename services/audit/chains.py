"""That the store's history is whole: each stream's hash chain, and their tree against checkpoints."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Final

from msgspec import Struct

from ..store import DamageError, EventStore, UnknownFormatError, identity
from ..store.codec import NO_LINK, follows, link_of
from ..store.event_store import Entry
from . import merkle
from .notes import Note, NoteError, TreeHead, VerifierKey, origin_of
from .round_reader import as_bytes
from .signature import signed_log

PER_PLACE: Final = 10  # One edit can throw out everything after it in its stream.
MAX_LISTED: Final = 1000
_PAGE: Final = 500  # Small enough to stay in the processor's cache.
_BEFORE_ALL: Final = -(2**63)  # A row may have been slipped in before the first.
_SOURCES: Final = {"given": "the checkpoint that was given", "store": "its own latest checkpoint"}


def place_name(stream: str) -> str:
    kind = {"t:": "table ", "a:": "account "}.get(stream[:2])
    return kind + stream[2:] if kind else stream


class Problems:
    """A bounded list: a few problems for each place, and a count of the rest."""

    def __init__(self) -> None:
        self.listed: list[tuple[str, str]] = []
        self.unlisted = 0
        self._counts: Counter[str] = Counter()

    def add(self, place: str, message: str) -> None:
        """`place` is a stream, or a word such as "money"."""
        if len(self.listed) < MAX_LISTED and self._counts[place] < PER_PLACE:
            self._counts[place] += 1
            self.listed.append((place, message[:1000]))
        else:
            self.unlisted += 1

    def add_row(self, stream: str, version: object, position: int, message: str) -> None:
        self.add(stream, f"version {version} (position {position}): {message}")


def pages(store: EventStore, head: int, *, everything: bool) -> Iterator[list[Entry]]:
    position = _BEFORE_ALL
    while entries := store.entries(position, _PAGE, head, everything=everything):
        yield entries
        position = entries[-1][0]


class Chains:
    """Follows every chain through `head`, and hashes their tree afresh, for its root at `sizes`."""

    def __init__(self, store: EventStore, head: int, sizes: Collection[int]) -> None:
        self.problems, self.roots = Problems(), {0: merkle.EMPTY_ROOT}
        ends: dict[str, tuple[int, bytes]] = {}  # Each stream's last version and link so far.
        tree = merkle.Frontier()
        for entries in pages(store, head, everything=False):
            for leaf in merkle.leaf_hashes(map(merkle.leaf_of, self._follow(entries, ends))):
                tree.add(leaf)
                if tree.size in sizes:
                    self.roots[tree.size] = tree.root()
        self.leaves, own = tree.size, dict(store.rows_of(identity.STREAM))
        positions = store.positions(identity.STREAM, list(own))
        self._follow([(positions[n], identity.STREAM, n, "", state) for n, state in own.items()], ends)

    def _follow(self, entries: list[Entry], ends: dict[str, tuple[int, bytes]]) -> list[bytes]:
        links = []
        for position, stream, version, _, stored in entries:
            state = stored if type(stored) is bytes else as_bytes(stored)
            last, previous = ends.get(stream) or (0, NO_LINK)
            links.append(link := link_of(state))
            ends[stream] = version if type(version) is int else last, link
            if version != last + 1 or not follows(state, previous):
                self.problems.add_row(stream, version, position, _why(version, last))
        return links


def _why(version: object, last: int) -> str:
    if version == last + 1:
        return "it does not match its hash link: it or the event before it was changed"
    if type(version) is int and version > last:
        return f"it follows version {last}, so events are missing or out of order"
    return f"it is out of order: it follows version {last}"


class Comparison(Struct, frozen=True):
    """A checkpoint that the store's events were compared with. `key` is None if no signature was checked."""

    source: str  # "given", or "store" for the latest that the store holds itself.
    origin: str
    size: int
    key: str | None
    agrees: bool


class CheckpointCheck:
    """The chains' tree against the checkpoint that is `given`, and against the store's own latest."""

    def __init__(self, store: EventStore, given: Note | None, keys: Sequence[VerifierKey]) -> None:
        self.problems: list[str] = []
        self.claims: list[tuple[str, TreeHead, VerifierKey | None]] = []
        self._epoch = None
        if given:
            self._claim("given", given, keys)
        with suppress(DamageError, UnknownFormatError):  # The audit of the store's own stream reports it.
            self._epoch = next(reversed(store.identity().epochs), None)
            self._claim_own(store, () if given else keys)

    def _claim_own(self, store: EventStore, keys: Sequence[VerifierKey]) -> None:
        note, key, fault = signed_log().latest(store)
        if fault is not None:
            self.problems.append(f"the signer has stopped: {fault}")
        if note is not None:
            try:
                named = [VerifierKey.parse(key)] if key and fault is None else []
                self._claim("store", Note.parse(note), keys or named)
            except (NoteError, TypeError, AttributeError) as error:
                self.problems.append(f"the store's own checkpoint is damaged: {error}")
        elif keys:
            self.problems.append("the store holds no checkpoint to check --key against")

    def _claim(self, source: str, note: Note, keys: Sequence[VerifierKey]) -> None:
        if (signer := note.signer(keys)) or not keys:
            self.claims.append((source, note.head, signer))
        else:
            self.problems.append(f"{_SOURCES[source]} is not signed by {', '.join(map(str, keys))}")

    def compare(self, chains: Chains) -> Iterator[Comparison]:
        for source, head, signer in self.claims:
            if problem := self._difference(head, chains.leaves, chains.roots.get(head.size)):
                self.problems.append(f"the store does not extend {_SOURCES[source]}: {problem}")
            yield Comparison(source, head.origin, head.size, str(signer) if signer else None, not problem)

    def _difference(self, head: TreeHead, size: int, root: bytes | None) -> str | None:
        epoch = self._epoch
        if epoch and (head.epoch is None or head.epoch.store != epoch.store):
            return f"that is of the log {head.origin}, and this store's is {origin_of(epoch)}"
        if root == head.root:
            return None
        problem = f"its first {head.size} events are not those that were signed"
        if root is None:
            problem = f"{head.size} events were signed, and the store has only {size}"
        if epoch and head.origin != origin_of(epoch):
            problem += f". The store says that it was restored, to position {epoch.base}"
        return problem
