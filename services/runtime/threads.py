"""Running blocking calls off the event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

_T = TypeVar("_T")


class Threads:
    """Unlike the standard pool's, these do not hold up an exit while a frozen database blocks them."""

    def __init__(self, count: int, name: str) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()
        self._places = asyncio.Semaphore(count)  # Callers wait here, where a time-out can remove them.
        for _ in range(count):
            threading.Thread(target=self._work, name=name, daemon=True).start()

    async def run(self, job: Callable[[], _T]) -> _T:
        await self._places.acquire()
        result: Future[_T] = Future()
        result.set_running_or_notify_cancel()
        finished = asyncio.wrap_future(result)
        finished.add_done_callback(self._free_place)
        self._jobs.put((job, result))
        return await asyncio.shield(finished)

    def _free_place(self, finished: "asyncio.Future[Any]") -> None:
        self._places.release()
        if not finished.cancelled():
            finished.exception()  # Seen, in case its caller has given up.

    def _work(self) -> None:
        while True:
            job, result = self._jobs.get()
            try:
                result.set_result(job())
            except Exception as error:
                result.set_exception(error)
            del job, result
