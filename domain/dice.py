"""Fair dice: a seed is committed to when a round starts, and revealed when it ends."""

import hashlib
import hmac
from collections.abc import Mapping
from itertools import count
from typing import Annotated

from msgspec import Meta, Struct

from .errors import Refusal

Dice = tuple[int, int]
ALL_THROWS: tuple[Dice, ...] = tuple((a, b) for a in range(1, 7) for b in range(1, 7))

_FAIR_BYTES = 252  # The largest multiple of 6 in a byte: higher values would favour the low faces.


def commitment_to(seed: bytes) -> str:
    return hashlib.sha256(seed).hexdigest()


def throw(seed: bytes, table: str, round: int, roll: int, client_seed: str) -> Dice:
    faces: list[int] = []
    for block in count():
        message = f"{table}:{round}:{roll}:{block}:{client_seed}".encode()
        # Not `hmac.digest`, which gives up the interpreter's lock and must wait to get it back.
        for byte in hmac.new(seed, message, "sha256").digest():
            if byte < _FAIR_BYTES:
                faces.append(byte % 6 + 1)
                if len(faces) == 2:
                    return faces[0], faces[1]
    raise AssertionError("count() does not end")


class SeedOrigin(Struct, frozen=True, omit_defaults=True, gc=False):
    """What a round's seed is derived from. It is public: without the key it tells nothing."""

    key: Annotated[str, Meta(description="The id of the secret key.")]
    salt: Annotated[str, Meta(description="Random text; with a `ticket`, the player.")]
    epoch: Annotated[str, Meta(description="The store's epoch when the round started.")]
    ticket: Annotated[int, Meta(description="The serial of the ticket that started the round.")] = 0


class Ticket(Struct, frozen=True, gc=False):
    """A promise of the seed for one player's next round at one table."""

    origin: SeedOrigin
    text: str
    commitment: str


class Seeds(Struct, frozen=True):
    """The secret keys by id, the ids that may roll no more, and the origin that new rounds get."""

    keys: Mapping[str, bytes]
    fresh: SeedOrigin
    retired: frozenset[str] = frozenset()

    def __repr__(self) -> str:
        return f"Seeds(fresh={self.fresh})"  # The keys must not reach a log or a traceback.

    def seed(self, origin: SeedOrigin, table: str, round: int) -> bytes | None:
        """The round's seed, or None if its key was retired and is lost."""
        key = self.keys.get(origin.key)
        if key is not None:
            if origin.ticket:  # Promised before the round had a number.
                message = f"{table}:{origin.salt}:{origin.ticket}:{origin.epoch}".encode()
                return hashlib.blake2b(message, key=key, digest_size=32, person=b"ticket").digest()
            message = f"{table}:{round}:{origin.salt}".encode()
            return hashlib.blake2b(message, key=key, digest_size=32).digest()
        if origin.key in self.retired:
            return None
        raise Refusal("unavailable", f"this worker does not hold seed key {origin.key}")

    def ticket(self, table: str, player: str, serial: int) -> Ticket:
        """Derived, not stored. Using it moves the serial on, and a restore changes the epoch."""
        origin = SeedOrigin(self.fresh.key, player, self.fresh.epoch, serial)
        seed = self.seed(origin, table, 0)
        assert seed is not None
        commitment = commitment_to(seed)
        return Ticket(origin, f"{serial}-{commitment[:32]}", commitment)

    def dice(self, origin: SeedOrigin, table: str, round: int, roll: int, client_seed: str) -> Dice:
        seed = self.seed(origin, table, round)
        assert seed is not None, "a round whose key is retired is reseeded before it can roll"
        return throw(seed, table, round, roll, client_seed)

    def is_spent(self, origin: SeedOrigin) -> bool:
        """Whether the seed may be known outside: the store was restored, or the key retired."""
        return origin.epoch != self.fresh.epoch or origin.key in self.retired
