"""The shape of everything that a worker runs, and how it waits: for a tick, a signal or a thread."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from queue import SimpleQueue
from typing import Any, Final, TypeVar, TypeVarTuple

TICK_SECONDS: Final = 0.4
_T = TypeVar("_T")
_Args = TypeVarTuple("_Args")


def until_tick(ticks: float = 1) -> float:
    """Seconds to the next multiple of this many ticks. Timers that coincide cost only one wake-up."""
    period = ticks * TICK_SECONDS
    return period - (time.monotonic() + 0.01) % period + 0.01  # A timer may fire just early.


async def rest(ticks: float = 1) -> None:
    await asyncio.sleep(until_tick(ticks))


class Wakeup:
    """A level-triggered signal. A notice can be lost, so whoever waits also looks again after a while."""

    def __init__(self) -> None:
        self._event = asyncio.Event()

    def set(self, *_notice: bytes) -> None:
        self._event.set()

    async def wait(self, seconds: float) -> bool:
        """Return True once it has been set since the last wait, or False after this long."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._event.wait()
        was_set = self._event.is_set()
        self._event.clear()
        return was_set


class Threads:
    """A thread pool. Unlike the standard one, it holds up no exit while a frozen database blocks it."""

    def __init__(self, count: int, name: str) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]]] = SimpleQueue()
        self._places = asyncio.Semaphore(count)  # Callers wait here, where a time-out can remove them.
        for _ in range(count):
            threading.Thread(target=self._work, name=name, daemon=True).start()

    async def run(self, job: Callable[[*_Args], _T], *args: *_Args) -> _T:
        await self._places.acquire()
        future: asyncio.Future[_T] = asyncio.get_running_loop().create_future()
        self._jobs.put((lambda: job(*args), future))
        return await future

    def _work(self) -> None:
        while True:
            self._do(*self._jobs.get())

    def _do(self, job: Callable[[], Any], future: "asyncio.Future[Any]") -> None:
        try:
            outcome = future.set_result, job()
        except Exception as error:
            outcome = future.set_exception, error
        with suppress(RuntimeError):  # The loop has closed.
            future.get_loop().call_soon_threadsafe(self._finish, future, *outcome)

    def _finish(self, future: "asyncio.Future[Any]", settle: Callable[[Any], None], outcome: Any) -> None:
        self._places.release()  # Only now, even if the caller gave up long ago.
        if not future.cancelled():
            settle(outcome)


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
