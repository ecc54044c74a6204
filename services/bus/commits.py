"""Waking the jobs that follow the log when any worker has committed."""

import asyncio
from typing import Final

from .connection import Connection
from .membership import INTERNAL

_COMMITTED: Final = INTERNAL + "committed"


def announce_commit(connection: Connection) -> None:
    connection.tell(_COMMITTED)


class Wakeup:
    """A level-triggered signal. A notice can be lost, so whoever waits also looks again after a while."""

    def __init__(self) -> None:
        self._event, self._is_set = asyncio.Event(), False

    async def on_commit(self, connection: Connection) -> None:
        """From here on, every commit sets it."""
        await connection.listen(_COMMITTED, lambda *_: self.set())

    def set(self) -> None:
        self._is_set = True
        self._event.set()

    async def wait(self, seconds: float) -> bool:
        """Return True once it has been set since the last wait, or False after this long."""
        if not self._event.is_set():
            timer = asyncio.get_running_loop().call_later(max(0, seconds), self._event.set)
            try:
                await self._event.wait()
            finally:
                timer.cancel()
        self._event.clear()
        was_set, self._is_set = self._is_set, False
        return was_set
