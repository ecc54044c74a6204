"""A real backend to throw away: `craps serve` in a temporary folder, on a free loopback port."""

import asyncio
import os
import socket
import sys
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Final, Self, TypeVar

from ...domain.clock import Time
from ...domain.dice import Dice
from ..client import Client
from ..runtime.errors import SetupError
from ..runtime.subprocesses import Child

_START_SECONDS: Final = 120
_STOP_SECONDS: Final = 20
_PORT_ATTEMPTS: Final = 5
_TO_LOG: Final = 'log=$1; shift; exec "$@" >"$log" 2>&1'
_T = TypeVar("_T")


def free_port(wanted: int = 0) -> int:
    """That port on loopback, or any other if it is taken."""
    with suppress(OSError), socket.create_server(("127.0.0.1", wanted)) as probe:
        return int(probe.getsockname()[1])
    return wanted and free_port()


def own_environment() -> dict[str, str]:
    """Ours without the CRAPS_ settings, which could point at a real store. Where nats-server is stays."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("CRAPS_") or name == "CRAPS_NATS_SERVER"
    }


class Sandbox:
    """A context manager around `craps serve`, which dies with this process. `args` are more flags for it.

    With `wallet` the players' cash stays in a wallet that you serve. `test_controls` allows `dice` and
    `advance`. `projections` is a folder of your own read models.
    """

    url: str
    data: Path
    log: Path

    def __init__(
        self,
        *args: str,
        namespace: str | None = None,
        wallet: bool = False,
        test_controls: bool = False,
        projections: Path | str | None = None,
    ) -> None:
        self.namespace, self._test_controls = namespace, test_controls or "--test-controls" in args
        switches = {"--wallet": wallet, "--test-controls": test_controls}
        self._args = [*args, *(flag for flag, on in switches.items() if on)]
        if namespace:
            self._args.append(f"--namespace={namespace}")
        if projections:
            self._args.insert(0, f"--projections={projections}")

    def client(self, **options: Any) -> Client:
        """A client of this backend, for `async with`."""
        options.setdefault("timeout_seconds", 10)  # Test machines are often busy.
        options.setdefault("namespace", self.namespace)
        options.setdefault("accept_forced_dice", self._test_controls)
        return Client(self.url, **options)

    def dice(self, table: str, *throws: Dice) -> None:
        """What the next fair rolls at an open table give, the house's included."""
        self._control(lambda craps: craps.next_dice(table, *throws))

    def advance(self, seconds: float) -> Time:
        """Move the backend's clock on. It gives the new time, once all that fell due has happened."""
        return self._control(lambda craps: craps.advance(seconds))

    def _control(self, call: Callable[[Client], Awaitable[_T]]) -> _T:
        """It blocks, on a loop of its own, so that it works in a plain test and in an async one."""
        if not self._test_controls:
            raise SetupError("this backend has no test controls: make it with Sandbox(test_controls=True)")

        async def connected() -> _T:
            async with self.client() as craps:
                return await call(craps)

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, connected()).result()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            folder = stack.enter_context(TemporaryDirectory(prefix="craps-", ignore_cleanup_errors=True))
            self.data, self.log = Path(folder, "data"), Path(folder, "backend.log")
            for _ in range(_PORT_ATTEMPTS):
                if (failure := self._start(free_port(), stack)) is None:
                    self._stack = stack.pop_all()
                    return self
                if "is in use" not in failure:  # Someone can take the port first.
                    break
            raise SetupError(str(failure))

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _start(self, port: int, stack: ExitStack) -> str | None:
        """Why it did not start, or None."""
        self.url = f"nats://127.0.0.1:{port}"
        self.log.write_bytes(b"")
        serve = [sys.executable, "-P", "-m", "craps.services.cli", "serve", "--data", str(self.data)]
        serve += [*self._args, "--port", str(port), "--log-format", "json", "--log-level", "info"]
        child = Child("craps serve", ["sh", "-c", _TO_LOG, "sh", str(self.log), *serve], own_environment())
        stack.callback(child.stop, _STOP_SECONDS)
        deadline = time.monotonic() + _START_SECONDS
        while child.running and time.monotonic() < deadline:
            if b'"serving"' in self.log.read_bytes():
                return None
            time.sleep(0.02)
        lines = self.log.read_text(errors="replace").strip().splitlines() or ["it did not start in time"]
        said = [line.removeprefix("craps: ") for line in lines if line.startswith("craps: ")]
        return said[-1] if said else f"the backend did not start: {' '.join(lines[-10:])}"
