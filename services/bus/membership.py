"""Which workers are alive, and whose turn each job is. Only speed depends on their agreeing."""

import asyncio
import secrets
from collections.abc import Callable
from hashlib import blake2b
from typing import Final

import msgspec
import structlog
from msgspec import Struct

from .connection import Connection, frame

INTERNAL: Final = "craps.internal."
BEAT_SECONDS: Final = 0.4
_BEATS_TO_LIVE: Final = 4
_BEATS_TO_DEAF: Final = 10
_MAX_PEERS: Final = 1000
_MAX_REMEMBERED: Final = 100_000
_HELLO: Final = INTERNAL + "hello"

log = structlog.get_logger()


class _Hello(Struct):
    id: str
    roles: frozenset[str]  # Those that it can serve just now.
    strained: bool = False  # Commands are queueing there.


class Membership:
    """Each worker also hears its own hello: the one true test that its connection works both ways."""

    def __init__(self, connection: Connection) -> None:
        self.id = secrets.token_hex(8)
        self.roles: Callable[[], frozenset[str]] = frozenset
        self.is_strained: Callable[[], bool] = lambda: False
        self.on_echo: Callable[[], None] = lambda: None
        self.alone = True  # No other worker takes commands.
        self._connection = connection
        self._beats = 0  # Time is counted in beats, so a worker that was frozen does not bury the others.
        self._strained_until = -1
        self._echoed: int | None = None
        self._heard: dict[str, tuple[frozenset[str], int]] = {}
        self._owners: dict[tuple[str, str], str] = {}

    @property
    def connected(self) -> bool:
        heard = self._echoed is not None and self._beats - self._echoed <= _BEATS_TO_LIVE
        return heard and self._connection.is_connected

    @property
    def strained(self) -> bool:
        """Whether any worker has just said so."""
        return self._beats <= self._strained_until

    async def start(self) -> None:
        await self._connection.listen(_HELLO, self._hear)

    async def run(self) -> None:
        while True:
            self.announce()
            await asyncio.sleep(BEAT_SECONDS)
            self._beats += 1
            for peer, (_, beat) in list(self._heard.items()):
                if self._beats - beat > _BEATS_TO_LIVE:
                    self.forget(peer)
            silence = self._beats - (self._echoed or 0)
            if silence % _BEATS_TO_DEAF == 0 and self._connection.is_connected:
                log.error("this worker cannot hear itself: reconnecting", needs=f"{INTERNAL}>")
                await self._connection.force_reconnect()

    def announce(self) -> None:
        hello = _Hello(self.id, self.roles(), self.is_strained())
        self._connection.send(frame(_HELLO.encode(), msgspec.json.encode(hello)))

    def _hear(self, _subject: bytes, _reply: bytes, body: bytes, _headers: bytes) -> None:
        hello = msgspec.json.decode(body, type=_Hello)
        known = self._heard.get(hello.id)
        if not hello.id.isalnum() or (known is None and len(self._heard) >= _MAX_PEERS):
            return
        self._heard[hello.id] = hello.roles, self._beats
        if hello.strained:
            self._strained_until = self._beats + 1
        if known is None or known[0] != hello.roles:
            self._changed()
        if hello.id == self.id:
            self._echoed = self._beats
            self.on_echo()
        elif known is None:
            self.announce()

    def forget(self, peer: str) -> None:
        if self._heard.pop(peer, None):
            self._changed()

    def _changed(self) -> None:
        self._owners.clear()
        self.alone = not any(self.serves(peer, "commands") for peer in self._heard if peer != self.id)

    def serves(self, peer: str, role: str) -> bool:
        return peer in self._heard and role in self._heard[peer][0]

    def is_alive(self, peer: str) -> bool:
        return peer in self._heard

    def owner(self, role: str, key: str = "") -> str:
        """Rendezvous hashing: when a worker comes or goes, only its own share moves."""
        owner = self._owners.get((role, key))
        if owner is None:
            if len(self._owners) >= _MAX_REMEMBERED:
                self._owners.clear()
            able = (peer for peer in self._heard if self.serves(peer, role))
            owner = max(
                able, key=lambda peer: blake2b(f"{peer} {role} {key}".encode()).digest(), default=self.id
            )
            self._owners[role, key] = owner
        return owner

    def leads(self, role: str) -> bool:
        return self.owner(role) == self.id
