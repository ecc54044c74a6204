"""The processes that a worker starts. On Linux they never outlive it."""

import ctypes
import fcntl
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Final

from .errors import SetupError
from .files import drafting, locking

_START_SECONDS: Final = 60  # nats-server may first have a long stream to recover.
_HANDOVER_SECONDS: Final = 1.5  # A server that was just killed takes a moment to let go.
# A stream's limit is reserved, even if it is moved to a small disk.
_LEAST_FILE_STORE_BYTES: Final = 16 * 10**9
_PR_SET_PDEATHSIG: Final = 1


def _die_with_parent() -> Callable[[], None]:
    prctl, parent = ctypes.CDLL(None).prctl, os.getpid()

    def arrange() -> None:
        prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent:
            os._exit(1)

    return arrange


class Child:
    """A process of ours. Start it from the main thread.

    It has its own session, so that Ctrl-C reaches only the worker, which drains first.
    """

    def __init__(self, name: str, command: list[str], env: dict[str, str] | None = None) -> None:
        self.name, self._command, self._env = name, command, env
        self.start()

    def start(self) -> None:
        self.process = subprocess.Popen(
            self._command,
            env=self._env,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=_die_with_parent() if sys.platform == "linux" else None,  # noqa: PLW1509 - no lock
        )

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def stop(self, patience_seconds: float) -> None:
        self.process.terminate()
        try:
            self.process.wait(patience_seconds)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


def _soon(attempt: Callable[[], object]) -> None:
    deadline = time.monotonic() + _HANDOVER_SECONDS
    while True:
        try:
            attempt()
            return
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def find_nats_server(setting: str | None = None) -> str | None:
    """Beside this Python, on PATH, or where Debian puts it. A wrong setting is replaced by no other copy."""
    folders = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path(), "/usr/sbin"])
    return shutil.which(os.path.expanduser(setting or "nats-server"), path=folders)  # noqa: PTH111 - keeps "./"


def own_server_is_running(data: Path) -> bool:
    """Whether a `craps serve` holds the lock on this folder's nats-server."""
    try:
        with locking(data / "nats", wait=False):
            return False
    except OSError as error:
        return isinstance(error, BlockingIOError)


def _write_config(folder: Path) -> Path:
    # By default, one caller that stops reading stalls the rest for 10 seconds. And the stream may use only
    # 75% of the disk that is free at the start, so a large one would be refused after a restart.
    limit = max(shutil.disk_usage(folder).total, _LEAST_FILE_STORE_BYTES)
    with drafting(path := folder / "nats-server.conf", private=False) as file:
        file.write(b'write_deadline: "1s"\njetstream { max_file_store: %d }\n' % limit)
    return path


def start_nats_server(data: Path, port: int, program: str | None) -> Child:
    found = find_nats_server(program)
    if found is None:
        raise SetupError(
            f"{program or 'nats-server'} was not found: install the nats-server package (apt, brew), "
            "give its path with --nats-server, or a running server with --nats"
        )
    try:
        _soon(lambda: socket.create_server(("127.0.0.1", port)).close())
    except OSError as error:
        raise SetupError(
            f"port {port} is in use or not allowed ({os.strerror(error.errno or 0)}): "
            "choose another with --port, or use the server that is there with --nats"
        ) from None
    folder = data / "nats"
    folder.mkdir(exist_ok=True)
    lock = os.open(folder, os.O_RDONLY)  # Held until this process ends.
    try:
        _soon(lambda: fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB))
    except OSError:
        raise SetupError(f"another `craps serve` is using {data}: stop it, or join it with --nats") from None
    log_file = folder / "nats-server.log"
    options = ["-a", "127.0.0.1", "-p", str(port), "-js", "-sd", str(folder), "-l", str(log_file)]
    options += ["-c", str(_write_config(folder))]
    try:
        child = Child("nats-server", [found, *options, "--log_size_limit", str(16 * 2**20)])
    except OSError as error:
        raise SetupError(f"cannot run {found}: {error.strerror}") from None
    deadline = time.monotonic() + _START_SECONDS
    while child.running and time.monotonic() < deadline:
        try:
            socket.create_connection(("127.0.0.1", port), timeout=1).close()
            return child
        except OSError:
            time.sleep(0.01)
    child.stop(1)
    raise SetupError(f"nats-server did not start: see {log_file}")
