"""The shape of everything that a worker runs."""

import asyncio
import time
from functools import cached_property
from typing import Final

from .threads import Threads

TICK_SECONDS: Final = 0.4


def until_tick(ticks: float = 1) -> float:
    """Seconds to the next multiple of this many ticks. Timers that coincide cost only one wake-up."""
    period = ticks * TICK_SECONDS
    return period - (time.monotonic() + 0.01) % period + 0.01  # A timer may fire just early.


async def rest(ticks: float = 1) -> None:
    await asyncio.sleep(until_tick(ticks))


class Job:
    """A supervised loop. The worker starts its jobs in order, and repeats the `step` of each."""

    name: str  # For messages: "the relay".
    role: str | None = None  # The role that it serves, if it serves one.
    able = True  # While False, the role is left to other workers.
    vital = True  # While its steps fail, the worker is not ready.
    stuck_seconds: float | None = None  # A step that takes longer counts as failing.

    @cached_property
    def thread(self) -> Threads:
        """For its calls that block."""
        return Threads(1, self.name)

    async def start(self) -> None:
        """The next job starts when this returns. An error here stops the worker."""

    async def step(self) -> None:
        """Do some work, or wait for some. After an error it is called again."""
        await asyncio.Event().wait()

    async def drain(self) -> None:
        """At shutdown, while every job still runs: take nothing new, and answer what was taken."""

    async def finish(self) -> None:
        """After the last step: catch up, if that is quick. The next worker does whatever is left."""
