"""Fair dice: a seed is committed to when a round starts, and revealed when it ends."""

import hashlib
import hmac
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Annotated, Final

from msgspec import Meta, Struct

from .clock import Time
from .errors import Refusal

Dice = tuple[int, int]
ALL_THROWS: tuple[Dice, ...] = tuple((a, b) for a in range(1, 7) for b in range(1, 7))

PERIOD_SECONDS: Final = 120  # Each period's seeds come from a secret of its own.
STALE_PERIODS: Final = 5  # A seed this old serves one more roll, since a copy of the database may give it.
TICKET_PERIODS: Final = 60  # No ticket is good for more than two hours.

_FACE_OF_BYTE: Final = bytes(byte % 6 + 1 for byte in range(256))
_UNFAIR_BYTES: Final = bytes(range(252, 256))  # Past the last multiple of 6, they would favour the low faces.


def period_of(time: Time) -> int:
    return int(datetime.fromisoformat(time).timestamp()) // PERIOD_SECONDS


def commitment_to(seed: bytes) -> str:
    return hashlib.sha256(seed).hexdigest()


def throw(seed: bytes, table: str, round: int, roll: int, client_seed: str) -> Dice:
    """`round` is 0 for a ticketed roll: the house numbers that round after it has the client seed."""
    faces, block = b"", 0
    while len(faces) < 2:
        message = f"{table}:{round}:{roll}:{block}:{client_seed}".encode()
        # Not `hmac.digest`, which gives up the interpreter's lock and must wait to get it back.
        faces += hmac.HMAC(seed, message, "sha256").digest().translate(_FACE_OF_BYTE, _UNFAIR_BYTES)
        block += 1
    return faces[0], faces[1]


class SeedOrigin(Struct, frozen=True, omit_defaults=True, gc=False):
    """What a round's seed is derived from. It is public, and tells nothing without the key and the secret."""

    key: Annotated[str, Meta(description="The id of the secret key.")]
    salt: Annotated[str, Meta(description="Random text; with a `ticket`, the player.")]
    epoch: Annotated[str, Meta(description="The store's epoch when the round started.")]
    ticket: Annotated[int, Meta(description="The serial of the ticket that started the round.")] = 0
    period: Annotated[
        int, Meta(description="Whose secret it needs: Unix time // 120. Before format 3 there was none.")
    ] = 0

    @property
    def ticket_holder(self) -> str | None:
        return self.salt if self.ticket else None


class NextRound(Struct, frozen=True, gc=False):
    """The seed that is promised for the round that this player's next tap starts."""

    ticket: Annotated[str, Meta(description="Send it with the tap. It starts one round at most.")]
    commitment: Annotated[str, Meta(description="SHA-256 of that round's secret seed.")]


class Seeds(Struct, frozen=True):
    """Derives seeds from a key, which is never in the database, and a secret, which is nowhere else."""

    keys: Mapping[str, bytes]  # By id.
    fresh: SeedOrigin  # What new rounds get.
    retired: frozenset[str] = frozenset()  # The keys that may roll no more.
    secret_of: Callable[[str, int], str | None] = lambda epoch, period: None
    derived: dict[tuple[SeedOrigin, str, int], bytes] = {}  # A cache, since a tap needs its seed four times.

    def __repr__(self) -> str:
        return f"Seeds(fresh={self.fresh})"  # The keys must not reach a log or a traceback.

    def seed(self, origin: SeedOrigin, table: str, round: int) -> bytes | None:
        """The round's seed, or None if its key or its secret is lost and it can roll no more."""
        key = self.keys.get(origin.key)
        if key is None:
            if origin.key in self.retired:
                return None
            raise Refusal("unavailable", f"this worker does not hold seed key {origin.key}")
        of = origin, table, 0 if origin.ticket else round
        if seed := self.derived.get(of):
            return seed
        if origin.ticket:  # Promised before the round had a number.
            message, person = f"{table}:{origin.salt}:{origin.ticket}:{origin.epoch}", b"ticket"
        else:
            message, person = f"{table}:{round}:{origin.salt}", b""
        if origin.period:
            secret = self.secret_of(origin.epoch, origin.period)
            if secret is None:
                if origin.epoch != self.fresh.epoch:
                    return None
                raise Refusal("unavailable", "seed_secrets has lost a row: run `craps restore --in-place`")
            message = f"{message}:{secret}"
        seed = hashlib.blake2b(message.encode(), key=key, digest_size=32, person=person).digest()
        return self.derived.setdefault(of, seed)

    def reveal(self, origin: SeedOrigin, table: str, round: int, commitment: str | None) -> bytes | None:
        """A secret that a failover lost may have been drawn again, and would give a seed that never was."""
        seed = self.seed(origin, table, round)
        if seed and origin.epoch != self.fresh.epoch and commitment_to(seed) != commitment:
            return None
        return seed

    def ticket(self, table: str, player: str, serial: int) -> NextRound:
        """Derived, not stored. Using it moves the serial on, and a restore changes the epoch."""
        fresh = self.fresh
        return self._ticket(SeedOrigin(fresh.key, player, fresh.epoch, serial, fresh.period), table)

    def redeem(self, text: str, table: str, player: str, serial: int, since: Time) -> SeedOrigin | None:
        """The origin that a ticket promised, if it is good. `since` is when the player last used one.

        A copy of the key and the database can forge tickets of the periods that it holds. So a stale ticket
        is good only for a player who has used none since it went stale.
        """
        fresh, named = self.fresh, text.partition("-")[0]
        if not named.isdecimal() or not -1 <= fresh.period - (period := int(named)) < TICKET_PERIODS:
            return None
        origin = SeedOrigin(fresh.key, player, fresh.epoch, serial, period)
        if period != fresh.period and self.secret_of(fresh.epoch, period) is None:
            return None
        if self.is_stale(origin) and not (since and period_of(since) < period + STALE_PERIODS):
            return None
        return origin if self._ticket(origin, table).ticket == text else None

    def _ticket(self, origin: SeedOrigin, table: str) -> NextRound:
        seed = self.seed(origin, table, 0)
        assert seed is not None
        commitment = commitment_to(seed)
        return NextRound(f"{origin.period}-{commitment[:24]}", commitment)

    def dice(self, origin: SeedOrigin, table: str, round: int, roll: int, client_seed: str) -> Dice:
        seed = self.seed(origin, table, round)
        assert seed is not None, "a round whose seed is spent is reseeded before it can roll"
        return throw(seed, table, round, roll, client_seed)

    def is_spent(self, origin: SeedOrigin) -> bool:
        """Whether the seed may be known outside: the store was restored, or the key retired."""
        return origin.epoch != self.fresh.epoch or origin.key in self.retired

    def is_stale(self, origin: SeedOrigin) -> bool:
        """A seed from a clock that was fast is stale too."""
        return abs(self.fresh.period - origin.period) >= STALE_PERIODS
