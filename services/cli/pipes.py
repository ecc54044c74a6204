"""Output into a pipe whose reader leaves early, as `head` does.

That is no error, and it must not hide one either: a failed audit still exits with 1. So the rest of the
output is thrown away, and the command runs to its end. One that has no end asks `is_unread`.
"""

import io
import sys
from typing import Any


class _Pipe(io.FileIO):
    broken = False

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            self.broken = True
            return memoryview(data).nbytes


def outlive_readers() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is not None and stream is getattr(sys, f"__{name}__") and not stream.isatty():
            stream.flush()
            pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
            by_line = bool(stream.line_buffering or stream.write_through)
            setattr(sys, name, io.TextIOWrapper(pipe, stream.encoding, stream.errors, line_buffering=by_line))


def is_unread() -> bool:
    raw = getattr(getattr(sys.stdout, "buffer", None), "raw", None)
    return isinstance(raw, _Pipe) and raw.broken
