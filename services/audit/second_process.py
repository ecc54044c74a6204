"""Part of an audit on a second core."""

import multiprocessing
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Generic, Self, TypeVar

from ..runtime.errors import DamageError, SetupError
from ..store import StoreError

_T = TypeVar("_T")


class SecondProcess(Generic[_T]):
    """Runs `work`, which must pickle, in a process that ends with the `with` block."""

    def __init__(self, work: Callable[[], _T]) -> None:
        context = multiprocessing.get_context("spawn")  # A fork would share open database connections.
        self._pipe, theirs = context.Pipe(duplex=False)
        self._process = context.Process(target=_work_and_send, args=(work, theirs), daemon=True)
        self._process.start()
        theirs.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        self._process.join()
        self._pipe.close()

    def result(self) -> _T:
        result: _T
        try:
            result, failure = self._pipe.recv()
        except EOFError:
            failure = "its second process ended early"
        self._process.join()
        if failure:
            raise StoreError(f"the audit could not finish: {failure}")
        return result


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)


def _work_and_send(work: Callable[[], object], pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # So that scratch files are removed.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    result = failure = None
    try:
        result = work()
    except (OSError, SetupError, DamageError) as error:
        failure = str(error)
    with suppress(BrokenPipeError):
        pipe.send((result, failure))
