"""Which workers are alive, and whose turn each job is. Only speed depends on their agreeing."""

import secrets
import time
from functools import lru_cache
from hashlib import blake2b
from typing import Any, Final

import msgspec
import structlog
from msgspec import Struct

from ..runtime.jobs import TICK_SECONDS, Job, rest
from ..runtime.readiness import Readiness
from .connection import Connection

INTERNAL: Final = "craps.internal."
TICKS: Final = INTERNAL + "tick."
COMMITTED: Final = INTERNAL + "committed"  # Wakes the jobs that follow the log.
NUDGE: Final = INTERNAL + "project"  # A query is waiting for the read models.
READ_MODELS: Final = "read models"  # The role of a worker that can answer from all of its own.
BEAT_SECONDS: Final = TICK_SECONDS
_BEATS_TO_LIVE: Final = 4
_BEATS_TO_DEAF: Final = 10
_MAX_PEERS: Final = 1000
_MAX_REMEMBERED: Final = 100_000
HELLO: Final = INTERNAL + "hello"

log = structlog.get_logger()


class Hello(Struct):
    """What a worker says of itself at each beat."""

    id: str
    roles: frozenset[str]  # Those that it can serve just now.
    strained: bool = False
    fault: str | None = None
    leaving: bool = False
    group: str = ""  # Work is shared only within a group.
    about: dict[str, Any] | None = None  # Not membership's business. Release 1.0 sends none.


class Membership(Job):
    """Group membership by heartbeats, with roles and keys shared out by rendezvous hashing.

    Each worker also hears its own hello, which proves that its connection works both ways.
    """

    name = "membership"

    def __init__(self, connection: Connection, readiness: Readiness, id: str = "") -> None:
        self.id = id or secrets.token_hex(8)
        self.peers: dict[str, Hello] = {}  # This worker is among them.
        self.group, self.about = "", dict[str, Any]()
        self.echoes = 0
        self.beaten_at = time.monotonic()
        self._connection, self._readiness = connection, readiness
        # Count beats and not seconds, so that a paused worker does not declare its peers dead.
        self._beats = 0
        self._strained_until = -1
        self._echoed_at = 0
        self._heard_at: dict[str, int] = {}
        self.owner = lru_cache(_MAX_REMEMBERED)(self._choose_owner)
        self._shared: frozenset[str] = frozenset()

    @property
    def connected(self) -> bool:
        return self.id in self.peers and self._connection.is_connected

    @property
    def strained(self) -> bool:
        """Whether any worker has just said so."""
        return self._beats <= self._strained_until

    async def start(self) -> None:
        await self._connection.listen(HELLO, self._hear)
        self.announce()

    async def step(self) -> None:
        await rest(BEAT_SECONDS / TICK_SECONDS)
        self._beats, self.beaten_at = self._beats + 1, time.monotonic()
        for peer, heard_at in list(self._heard_at.items()):
            if self._beats - heard_at > _BEATS_TO_LIVE:
                self.forget(peer)
        self._readiness.report("NATS", None if self.connected else "NATS is unavailable")
        self.announce()
        if (self._beats - self._echoed_at) % _BEATS_TO_DEAF == 0 and self._connection.is_connected:
            needs = self._connection.access.subject(f"{INTERNAL}>")
            log.error("this worker cannot hear itself: reconnecting", needs=needs)
            await self._connection.force_reconnect()

    def announce(self, *, leaving: bool = False) -> None:
        readiness = self._readiness
        fault = readiness.reason and readiness.reason[:500]
        hello = Hello(self.id, readiness.roles, readiness.strained, fault, leaving, self.group, self.about)
        self._connection.tell(HELLO, msgspec.json.encode(hello))

    def describe(self, group: str, about: dict[str, Any]) -> None:
        """Set what the next hellos say."""
        regrouped, self.group, self.about = group != self.group, group, about
        if regrouped:
            self._changed()

    def _hear(self, _subject: bytes, _reply: bytes, body: bytes, _headers: bytes) -> None:
        hello = msgspec.json.decode(body, type=Hello)
        known = self.peers.get(hello.id)
        if hello.leaving or not hello.id.isalnum() or (known is None and len(self.peers) >= _MAX_PEERS):
            self.forget(hello.id)
            return
        self.peers[hello.id], self._heard_at[hello.id] = hello, self._beats
        if hello.strained:
            self._strained_until = self._beats + 3  # A full queue is empty now and then.
        if known is None or (known.roles, known.group) != (hello.roles, hello.group):
            self._changed()
        if hello.id == self.id:
            self._echoed_at = self._beats
            self.echoes += 1
            self._readiness.report("NATS", None)
        elif known is None:
            self.announce()

    def forget(self, peer: str) -> None:
        if self.peers.pop(peer, None):
            del self._heard_at[peer]
            self._changed()

    def _changed(self) -> None:
        self.owner.cache_clear()
        others = (peer for peer in self.peers.values() if peer.id != self.id and peer.group == self.group)
        self._shared = frozenset(role for peer in others for role in peer.roles)

    def is_shared(self, role: str) -> bool:
        """Whether another worker serves this role."""
        return role in self._shared

    def is_served(self, role: str) -> bool:
        """Whether another worker, of any group, serves it. This one's own last hello may be out of date."""
        return any(role in hello.roles for hello in self.peers.values() if hello.id != self.id)

    def serves(self, peer: str, role: str) -> bool:
        hello = self.peers.get(peer)
        return hello is not None and hello.group == self.group and role in hello.roles

    def is_alive(self, peer: str) -> bool:
        return peer in self.peers

    def _choose_owner(self, role: str, key: str = "") -> str:
        """When a worker comes or goes, only its own share of the keys moves."""
        able = (peer for peer in self.peers if self.serves(peer, role))
        return max(able, key=lambda peer: blake2b(f"{peer} {role} {key}".encode()).digest(), default=self.id)

    def offers(self, role: str) -> bool:
        """Whether this worker can serve it just now."""
        return role in self._readiness.roles

    def leads(self, role: str) -> bool:
        return self.owner(role) == self.id and self.offers(role)
