"""The Merkle log of a store. Its leaves are the links of the tables' and accounts' events, in order.

The table `merkle_hashes` keeps the root of each tile of 256 leaves (level 0), and of each complete subtree
above those. Anything smaller is hashed again from the events, so a proof reads a few hundred rows at most.
"""

from binascii import unhexlify
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import chain
from typing import Final

from ....domain.errors import Refusal
from ...audit import merkle
from ...messages.checkpoints import Inclusion
from ...runtime.errors import DamageError
from ...store import EventStore
from ...store.database import marks
from .status import signing_status

TILE: Final = 256
_TILES_PER_WRITE: Final = 64
_CACHED_TILES: Final = 64
_CACHED_NODES: Final = 4096


class MerkleLog:
    """The log through the position `head`. It caches what it reads, so make one for each job."""

    def __init__(self, store: EventStore, head: int) -> None:
        self._store, self.head = store, head
        self._node = lru_cache(_CACHED_NODES)(partial(_read_node, store))
        self._leaves_after = lru_cache(_CACHED_TILES)(partial(_read_leaves, store, head))
        (last,) = store.database.select("SELECT max(number) FROM merkle_hashes WHERE level = 0")[0]
        self._stored_tiles: int = 0 if last is None else last + 1

    def grow(self) -> bool:
        """Store the hashes of some more tiles. True once no complete tile is left."""
        if rows := list(self._rows_from(self._stored_tiles, _TILES_PER_WRITE)):
            sql = f"INSERT INTO merkle_hashes VALUES {marks(rows, '(?, ?, ?, ?)')} ON CONFLICT DO NOTHING"
            with self._store.database.writing() as session:  # Another signer would write the same rows.
                session.execute(sql, *chain(*rows))
        added = sum(level == 0 for level, *_ in rows)
        self._stored_tiles += added
        return added < _TILES_PER_WRITE

    def check_tile(self, number: int) -> None:
        """Raises DamageError unless the tile's events still give its stored hash, and those above it."""
        rows = list(self._rows_from(number, 1))
        if not rows or any(self._node(level, n) != (unhexlify(hash), end) for level, n, hash, end in rows):
            where = f"positions {self._end_of(number - 1) + 1} to {self._end_of(number)}"
            raise DamageError(f"the events at {where} are not those that went into the tree")

    def _rows_from(self, first: int, tiles: int) -> Iterator[tuple[int, int, str, int]]:
        """The rows of `merkle_hashes` that the events give for these tiles, and for what they complete."""
        positions, hashes = _read_leaves(self._store, self.head, self._end_of(first - 1), tiles)
        levels = [level for level in reversed(range(first.bit_length())) if first >> level & 1]
        frontier = merkle.Frontier(first, [self._node(level, (first >> level) - 1)[0] for level in levels])
        for end in range(TILE, len(hashes) + 1, TILE):
            for level, node in enumerate(frontier.add(merkle.root_of(hashes[end - TILE : end]))):
                yield level, (frontier.size >> level) - 1, node.hex(), positions[end - 1]

    @property
    def reach(self) -> int:
        """The position of the last leaf in a stored tile."""
        return self._end_of(self._stored_tiles - 1)

    def size_at(self, position: int) -> int:
        """How many leaves lie at or before this position."""
        whole = bisect_left(range(self._stored_tiles), position, key=self._end_of)
        positions, _ = self._leaves_after(self._end_of(whole - 1))
        return whole * TILE + bisect_right(positions, position)

    def root(self, size: int) -> bytes:
        return self._hash(range(size))

    def inclusion(self, index: int, size: int) -> list[bytes]:
        return [self._hash(subtree) for subtree in merkle.inclusion_path(index, size)]

    def consistency(self, old_size: int, size: int) -> list[bytes]:
        return [self._hash(subtree) for subtree in merkle.consistency_path(old_size, size)]

    def _hash(self, subtree: range) -> bytes:
        tiles, rest = divmod(len(subtree), TILE)
        if not tiles:
            number, first = divmod(subtree.start, TILE)
            hashes = self._leaves_after(self._end_of(number - 1))[1][first : first + rest] if rest else []
            if len(hashes) < rest:
                raise DamageError(f"the store has fewer than {subtree.stop} events")
            return merkle.root_of(hashes)
        if not rest and tiles.bit_count() == 1:
            return self._node(tiles.bit_length() - 1, subtree.start // len(subtree))[0]
        return merkle.node_hash(*map(self._hash, merkle.children(subtree)))

    def _end_of(self, tile: int) -> int:
        return self._node(0, tile)[1] if tile >= 0 else 0


def _read_node(store: EventStore, level: int, number: int) -> tuple[bytes, int]:
    """A stored hash, and the position of its last leaf."""
    sql = "SELECT hash, position FROM merkle_hashes WHERE level = ? AND number = ?"
    rows = store.database.select(sql, level, number)
    try:
        return bytes.fromhex(rows[0][0]), int(rows[0][1])
    except (IndexError, ValueError, TypeError):
        raise DamageError(f"merkle_hashes lacks hash {number} of level {level}") from None


def _read_leaves(store: EventStore, head: int, after: int, tiles: int = 1) -> tuple[list[int], list[bytes]]:
    """Their positions, and their hashes."""
    links = store.links(after, tiles * TILE, head)
    try:
        return [position for position, _ in links], merkle.leaf_hashes(unhexlify(link) for _, link in links)
    except (ValueError, TypeError):
        raise DamageError("an event has no hash link: `craps audit --all` finds it") from None


def signed_part(store: EventStore, size: int) -> MerkleLog:
    """The log as far as it is signed, or a Refusal if that is not as far as `size`."""
    status = signing_status(store)
    if status.note is None:
        raise Refusal("not_offered", status.reason or "nothing is signed yet")
    if size > status.size:
        raise Refusal("bad_request", f"the latest checkpoint has {status.size} events")
    return MerkleLog(store, status.position)


def inclusions(store: EventStore, stream: str, versions: Sequence[int], size: int) -> Iterator[Inclusion]:
    """For those of these events that are among the log's first `size`, in the stream's order."""
    log = signed_part(store, size)
    for version, position in sorted(store.positions(stream, versions).items()):
        if position <= log.head and (index := log.size_at(position) - 1) < size:
            yield Inclusion(version, index, log.inclusion(index, size))
