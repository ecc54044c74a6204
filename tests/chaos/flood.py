"""Load that costs almost nothing to make: frames built beforehand, and replies that are only counted."""

import json
import socket
import threading
import time
from collections import Counter
from contextlib import suppress

from tests.chaos.callers import PREFIX
from tests.chaos.cluster import Broken

_SERIAL = b"#" * 10  # Replaced in each chunk, so that every id is new.
_MARKS = {"replies": b"MSG _INBOX.flood ", "ok": b'{"ok":true', "busy": b'"code":"busy"'}
_MARKS |= {"unavailable": b'"code":"unavailable"', "no responders": b"NATS/1.0 503", "ping": b"PING\r\n"}
_CHUNK = 100


def chunks(requests):
    """Each is a number of requests, and their frames."""
    frames = []
    for number, (subject, body) in enumerate(requests):
        payload = json.dumps({"id": f"{_SERIAL.decode()}-{number}", **body}).encode()
        frames.append(
            b"PUB %b _INBOX.flood %d\r\n%b\r\n" % ((PREFIX + subject).encode(), len(payload), payload)
        )
    parts = (frames[start : start + _CHUNK] for start in range(0, len(frames), _CHUNK))
    return [(len(part), b"".join(part)) for part in parts]


class Flood:
    def __init__(self, port):
        self.sent, self.counts = 0, Counter(dict.fromkeys(_MARKS, 0))
        self._port, self._writing = port, threading.Lock()

    def __enter__(self):
        self._socket = socket.create_connection(("127.0.0.1", self._port))
        self._write(
            b'CONNECT {"verbose":false,"headers":true,"no_responders":true}\r\nSUB _INBOX.flood 1\r\n'
        )
        threading.Thread(target=self._read, daemon=True).start()
        return self

    def __exit__(self, *_):
        with self._socket, suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    @property
    def unanswered(self):
        return self.sent - self.counts["replies"]

    def steadily(self, chunks, *, window=1000, seconds=120):
        """Send each chunk, with at most `window` requests waiting, and wait for the last reply."""
        deadline = time.monotonic() + seconds
        for chunk in chunks:
            self._wait(window - _CHUNK, deadline)
            self._send(chunk)
        self._wait(0, deadline)

    def at_rate(self, chunks, per_second, seconds):
        """Whatever comes back."""
        started, before = time.monotonic(), self.sent
        for chunk in chunks:
            if (elapsed := time.monotonic() - started) > seconds:
                return
            if (early := (self.sent - before) / per_second - elapsed) > 0.002:
                time.sleep(early)
            self._send(chunk)

    def _wait(self, unanswered, deadline):
        while self.unanswered > unanswered:
            if time.monotonic() > deadline:
                raise Broken(f"{self.unanswered} requests were not answered in time")
            time.sleep(0.002)

    def _send(self, chunk):
        self.sent += chunk[0]
        self._write(chunk[1].replace(_SERIAL, b"%010d" % self.sent))

    def _write(self, data):
        with self._writing:
            self._socket.sendall(data)

    def _read(self):
        tail = b""
        with suppress(OSError):
            while data := self._socket.recv(2**20):
                data, pings = tail + data, self.counts["ping"]
                for name, mark in _MARKS.items():  # A mark that lies wholly in the tail was counted before.
                    self.counts[name] += data.count(mark, max(0, len(tail) - len(mark) + 1))
                tail = data[-32:]
                if self.counts["ping"] > pings:
                    self._write(b"PONG\r\n")
