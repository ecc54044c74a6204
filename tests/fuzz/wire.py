"""A NATS client on a plain socket: it sends bytes that a real client would refuse to."""

import json
import socket
from itertools import count
from typing import NamedTuple

INBOX = b"_INBOX.wire"


class Answer(NamedTuple):
    subject: bytes
    headers: bytes
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def code(self):
        return self.json.get("error", {}).get("code")


def frame(subject, body=b"", reply=b"", headers=None):
    """`headers` is the whole block, well formed or not."""
    if headers is None:
        return b"PUB %b %b %d\r\n%b\r\n" % (subject, reply, len(body), body)
    sizes = len(headers), len(headers) + len(body)
    return b"HPUB %b %b %d %d\r\n%b%b\r\n" % (subject, reply, *sizes, headers, body)


class Wire:
    def __init__(self, port, seconds=60):
        self._socket = socket.create_connection(("127.0.0.1", port), timeout=seconds)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._incoming, self._serial, self._answers = self._socket.makefile("rb"), count(), {}
        self.send(b'CONNECT {"verbose":false,"pedantic":false,"headers":true}\r\nSUB %b.> 1\r\n' % INBOX)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._incoming.close()
        self._socket.close()

    def send(self, data):
        self._socket.sendall(data)

    def ask(self, subject, body=b"", headers=None):
        return self.ask_together([(subject, body, headers)])[0]

    def ask_together(self, requests):
        """One write, so that the requests are likely to share a batch."""
        inboxes = [b"%b.%d" % (INBOX, next(self._serial)) for _ in requests]
        self.send(b"".join(frame(s, b, to, h) for (s, b, h), to in zip(requests, inboxes, strict=True)))
        return [self._wait_for(inbox) for inbox in inboxes]

    def _wait_for(self, inbox):
        while inbox not in self._answers:
            line = self._incoming.readline()
            assert line and not line.startswith(b"-ERR"), f"the server hung up: {line}"
            words = line.split()
            if words[0] == b"PING":
                self.send(b"PONG\r\n")
            elif words[0] in (b"MSG", b"HMSG"):
                data = self._incoming.read(int(words[-1]) + 2)[:-2]
                split = int(words[-2]) if words[0] == b"HMSG" else 0
                self._answers[words[1]] = Answer(words[1], data[:split], data[split:])
        return self._answers.pop(inbox)
