"""Running blocking calls off the event loop."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeVar, TypeVarTuple

_T = TypeVar("_T")
_Args = TypeVarTuple("_Args")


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
