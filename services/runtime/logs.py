"""Structured logs on standard error: JSON, or readable lines on a terminal."""

import atexit
import json
import logging
import os
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Final

import msgspec
import structlog
from structlog.typing import EventDict

MAX_WAITING_LINES: Final = 50_000
_WRITE_SECONDS: Final = 0.05
_PIPE_BYTES: Final = 4096  # A write of this size is never mixed with another process's.
_encode = msgspec.json.Encoder(enc_hook=repr).encode


class _Writer:
    """Writes from its own thread: a slow reader of the log loses the oldest lines, and stops no game."""

    def __init__(self) -> None:
        self._lines: deque[bytes] = deque(maxlen=MAX_WAITING_LINES)
        self._writing = threading.Lock()
        self._has_lines = threading.Event()
        self.debug = self.info = self.warning = self.error = self.critical = self._add
        threading.Thread(target=self._run, name="log", daemon=True).start()
        atexit.register(self._finish)

    def _add(self, line: bytes) -> None:
        self._lines.append(line)
        if not self._has_lines.is_set():
            self._has_lines.set()

    def _run(self) -> None:
        while self._has_lines.wait():
            time.sleep(_WRITE_SECONDS)  # To gather lines into few writes.
            self._has_lines.clear()
            with self._writing, suppress(OSError):
                self._write()

    def _write(self) -> None:
        chunk = b""
        for _ in range(len(self._lines)):
            line = self._lines.popleft() + b"\n"
            if len(chunk) + len(line) > _PIPE_BYTES:
                os.write(2, chunk)
                chunk = b""
            chunk += line
        if chunk:
            os.write(2, chunk)

    def _finish(self) -> None:
        deadline = time.monotonic() + 1
        while (self._lines or self._writing.locked()) and time.monotonic() < deadline:
            time.sleep(0.01)


def _as_json(_: Any, level: str, event: EventDict) -> tuple[tuple[bytes], dict[str, Any]]:
    if "exc_info" in event:
        event = structlog.processors.format_exc_info(_, level, event)
    event["level"], event["timestamp"] = level, datetime.now(UTC)
    try:
        line = _encode(event)
    except UnicodeError:  # A file's name that is not UTF-8.
        line = _encode({key: ascii(value) for key, value in event.items()})
    # JSON allows characters that a terminal acts on, such as U+202E.
    if not line.isascii() or b"\x7f" in line:
        line = json.dumps(json.loads(line), separators=(",", ":")).encode()
    return (line,), {}


def _escaped(value: Any) -> Any:
    return ascii(value) if isinstance(value, str) and not value.isprintable() else value


def _for_people() -> list[Any]:
    # A plain traceback: the rich one prints local variables, which can hold keys.
    render = structlog.dev.ConsoleRenderer(
        colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback, sort_keys=False
    )

    def as_line(logger: Any, level: str, event: EventDict) -> bytes:
        event = structlog.processors.format_exc_info(logger, level, event)
        trace = event.pop("exception", "")
        shown = {key: _escaped(value) for key, value in event.items() if value is not None}
        if trace:
            shown["exception"] = "\n".join(f"  {_escaped(line)}" for line in trace.split("\n"))
        return render(logger, level, shown).encode(errors="replace")

    return [structlog.processors.add_log_level, structlog.processors.TimeStamper("%H:%M:%S"), as_line]


class _Forwarder(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        structlog.get_logger().error(record.getMessage(), logger=record.name, exc_info=record.exc_info)


def configure(level: str, format: str) -> None:
    writer = _Writer()
    console = format == "console" or (format == "auto" and sys.stderr.isatty())
    structlog.configure(
        processors=_for_people() if console else [_as_json],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: writer,
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(level=logging.ERROR, handlers=[_Forwarder(logging.ERROR)], force=True)
